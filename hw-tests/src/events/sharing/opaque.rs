//! `cl_khr_external_semaphore_opaque_fd`, between two contexts that share nothing else.

use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::Result;
use opencl_client::Queue;
use opencl_client::sharing::{EXPORT_TYPES, OPAQUE_FD, Semaphore};
use opencl_client::sys::CL_INVALID_PROPERTY;

use super::given;
use crate::cases;
use crate::events::stage::*;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let cases = cases![
        both_ends_are_one_semaphore,
        a_held_signal_holds_the_other_ends_wait,
        waits_that_come_early_take_one_signal_each,
        a_failed_signal_hangs_nobody,
        a_wrong_descriptor_is_refused,
    ];
    Rung::new(
        "events_opaque_semaphores",
        "a semaphore is shared as a syncobj",
        cases,
    )
}

struct End {
    stage: Stage,
    queue: Queue,
    semaphore: Semaphore,
}

impl End {
    fn new(properties: &[u64]) -> Result<Self> {
        let stage = Stage::new()?;
        stage.require("cl_khr_external_semaphore_opaque_fd")?;
        let (queue, semaphore) = (stage.queue(IN_ORDER)?, stage.semaphore(properties)?);
        Ok(Self {
            stage,
            queue,
            semaphore,
        })
    }

    fn pair() -> Result<[Self; 2]> {
        let exporter = Self::new(&[EXPORT_TYPES, OPAQUE_FD, 0])?;
        let descriptor = exporter
            .semaphore
            .export(exporter.stage.device(), OPAQUE_FD)?;
        Ok([exporter, Self::new(&[OPAQUE_FD, given(descriptor)])?])
    }

    fn signal(&self) -> Result<opencl_client::Event> {
        Ok(self.queue.signal(&[&self.semaphore], &[])?)
    }

    fn wait(&self) -> Result<opencl_client::Event> {
        Ok(self.queue.wait_for(&[&self.semaphore], &[])?)
    }
}

fn both_ends_are_one_semaphore() -> Outcome {
    let [one, other] = End::pair()?;
    for (from, to) in [(&one, &other), (&other, &one), (&one, &one)] {
        from.signal()?.wait()?;
        assert!(to.semaphore.is_signalled()?);
        to.wait()?.wait()?;
        assert!(!from.semaphore.is_signalled()?);

        let kernel = from.stage.launch(&from.queue, &[])?;
        from.signal()?;
        to.wait()?.wait()?;
        assert_complete([&kernel])?;
    }
    Ok(())
}

fn a_held_signal_holds_the_other_ends_wait() -> Outcome {
    let [from, to] = End::pair()?;
    let gate = from.stage.gate()?;
    let kernel = from.stage.launch(&from.queue, &[&gate])?;
    from.signal()?;
    let wait = to.wait()?;
    to.stage.assert_held([&wait])?;
    gate.complete()?;
    wait.wait()?;
    assert!(!from.semaphore.is_signalled()?);
    assert_complete([&kernel])
}

fn waits_that_come_early_take_one_signal_each() -> Outcome {
    let [from, to] = End::pair()?;
    let waits = [to.wait()?, to.wait()?, to.wait()?];
    for (index, wait) in waits.iter().enumerate() {
        to.stage.assert_held(&waits[index..])?;
        from.signal()?;
        wait.wait()?;
    }
    assert!(!from.semaphore.is_signalled()?);
    Ok(())
}

fn a_failed_signal_hangs_nobody() -> Outcome {
    let [from, to] = End::pair()?;
    let gate = from.stage.gate()?;
    let signal = from.queue.signal(&[&from.semaphore], &[&gate])?;
    let wait = to.wait()?;
    gate.set(FAILED)?;
    wait.wait()?;
    assert_failed([&signal])
}

fn a_wrong_descriptor_is_refused() -> Outcome {
    let (end, file) = (End::new(&[])?, File::open("/dev/null")?);
    for descriptor in [file.as_raw_fd(), -1, i32::MAX] {
        let import = end.stage.semaphore(&[OPAQUE_FD, descriptor as u64]);
        assert_eq!(opencl_client::code(import), CL_INVALID_PROPERTY);
    }
    file.metadata()?;
    Ok(())
}
