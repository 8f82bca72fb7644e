//! A program without events or a context callback still hears of a fault, and one that has other
//! ways to hear of it is not told twice.

use std::sync::mpsc;

use anyhow::Result;
use opencl_client::sys::{CL_COMPLETE, CL_OUT_OF_RESOURCES};
use opencl_client::{Buffer, Context, Kernel, Queue, code};

use super::{Reports, SIMULATOR_ONLY};
use crate::cases;
use crate::clients::devices;
use crate::ladder::{Case, Outcome, Rung};
use crate::rig::PATIENCE;

pub fn rung() -> Rung {
    let cases: Vec<Case> = cases![
        a_finish_tells_once,
        a_finish_tells_if_the_event_was_released_unread,
        a_blocking_read_tells,
        a_wait_on_another_event_tells,
        a_held_event_tells_instead,
        an_events_callback_tells_instead,
        the_contexts_callback_tells_instead,
        another_context_is_not_told,
    ];
    Rung::new(
        "hidden_faults",
        "no fault passes for success",
        (cases.into_iter()).map(|case| case.simulator_only(SIMULATOR_ONLY)),
    )
}

struct Faulty {
    context: Context,
    queue: Queue,
    word: Buffer,
    stray: Kernel,
}

impl Faulty {
    fn new() -> Result<Self> {
        Self::within(Context::new(&devices(1)?)?)
    }

    fn within(context: Context) -> Result<Self> {
        let source = "kernel void stray(global uint *word) { word[1ul << 42] = 1; }";
        let word = context.buffer_copying(0, &[7u32])?;
        Ok(Self {
            queue: context.queue(devices(1)?[0], 0)?,
            stray: context.build(source, "")?.kernel("stray", &[&word])?,
            word,
            context,
        })
    }

    /// Later commands then do not fail as the kernel's dependants.
    fn after_an_unread_fault() -> Result<Self> {
        let faulty = Self::new()?;
        let launch = faulty.queue.task(&faulty.stray, &[])?;
        faulty.queue.finish()?;
        drop(launch);
        Ok(faulty)
    }

    fn assert_works(&self) -> Outcome {
        self.queue.finish()?;
        assert_eq!(self.queue.read_all::<u32>(&self.word, &[])?, [7]);
        Ok(())
    }
}

fn a_finish_tells_once() -> Outcome {
    let faulty = Faulty::new()?;
    faulty.queue.launch_unseen(&faulty.stray, 1, &[])?;
    assert_eq!(code(faulty.queue.finish()), CL_OUT_OF_RESOURCES);
    faulty.assert_works()
}

fn a_finish_tells_if_the_event_was_released_unread() -> Outcome {
    let faulty = Faulty::after_an_unread_fault()?;
    assert_eq!(code(faulty.queue.finish()), CL_OUT_OF_RESOURCES);
    faulty.assert_works()
}

fn a_blocking_read_tells() -> Outcome {
    let faulty = Faulty::after_an_unread_fault()?;
    let read = faulty.queue.read_all::<u32>(&faulty.word, &[]);
    assert_eq!(code(read), CL_OUT_OF_RESOURCES);
    faulty.assert_works()
}

fn a_wait_on_another_event_tells() -> Outcome {
    let faulty = Faulty::after_an_unread_fault()?;
    let marker = faulty.queue.marker(&[])?;
    assert_eq!(code(marker.wait()), CL_OUT_OF_RESOURCES);
    assert_eq!(marker.status()?, CL_COMPLETE);
    faulty.assert_works()
}

fn a_held_event_tells_instead() -> Outcome {
    let faulty = Faulty::new()?;
    let launch = faulty.queue.task(&faulty.stray, &[])?;
    faulty.queue.finish()?;
    assert_eq!(launch.status()?, CL_OUT_OF_RESOURCES);
    drop(launch);
    faulty.assert_works()
}

fn an_events_callback_tells_instead() -> Outcome {
    let (faulty, (sender, statuses)) = (Faulty::new()?, mpsc::channel());
    let tell = move |status| sender.send(status).unwrap();
    faulty.queue.task(&faulty.stray, &[])?.on_end(tell)?;
    faulty.queue.finish()?;
    assert_eq!(statuses.recv_timeout(PATIENCE)?, CL_OUT_OF_RESOURCES);
    faulty.assert_works()
}

fn the_contexts_callback_tells_instead() -> Outcome {
    let reports = Reports::default();
    let faulty = Faulty::within(reports.context(devices(1)?[0])?)?;
    faulty.queue.launch_unseen(&faulty.stray, 1, &[])?;
    faulty.assert_works()?;
    reports.expect_one()
}

fn another_context_is_not_told() -> Outcome {
    let faulty = Faulty::after_an_unread_fault()?;
    Faulty::new()?.assert_works()?;
    let other_queue = faulty.context.queue(devices(1)?[0], 0)?;
    assert_eq!(code(other_queue.finish()), CL_OUT_OF_RESOURCES);
    Ok(())
}
