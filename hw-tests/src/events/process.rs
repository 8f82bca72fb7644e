//! The process: threads, exit and fork.

use std::sync::{Barrier, Mutex};
use std::thread;

use anyhow::ensure;
use opencl_client::process::Finished;

use super::probe::Kind;
use super::stage::{IN_ORDER, OUT_OF_ORDER, PATIENCE, Stage};
use crate::case;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let worked_twice = |process: &Finished| {
        process.succeeded()?;
        ensure!(
            process.stdout == "12\n123\n",
            "both handlers should print their digits"
        );
        Ok(())
    };
    Rung::new(
        "events_process",
        "threads, exit handlers and forks do the driver no harm",
        [
            case!(every_call_is_thread_safe_the_first_one_too),
            case!(threads_share_queues_and_a_program),
            case!(calls_work_from_atexit).judged_by(worked_twice),
            case!(exit_never_hangs_even_with_work_held),
            case!(in_a_forked_child_calls_fail_and_do_not_hang),
        ],
    )
}

fn on_threads(count: usize, play: impl Fn(usize) -> Outcome + Sync) -> Outcome {
    let (start, play) = (&Barrier::new(count), &play);
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                start.wait();
                play(index)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("no panic"))
    })
}

fn every_call_is_thread_safe_the_first_one_too() -> Outcome {
    on_threads(6, |_| {
        let stage = Stage::new()?;
        let probes = stage.probes(&stage.observer, &[])?;
        stage.observer.finish()?;
        stage.assert_ran(&probes)
    })
}

fn threads_share_queues_and_a_program() -> Outcome {
    let stage = Stage::new()?;
    let queues = [stage.queue(IN_ORDER)?, stage.queue(OUT_OF_ORDER)?];
    on_threads(6, |index| {
        for (turn, kind) in Kind::ALL.repeat(5).into_iter().enumerate() {
            let (queue, gate) = (&queues[(index + turn) % 2], stage.gate()?);
            let probe = stage.probe(kind, queue, &[&gate])?;
            gate.complete()?;
            if turn % 3 == 0 {
                queue.finish()
            } else {
                probe.event.wait()
            }?;
            stage.assert_ran([&probe])?;
        }
        Ok(())
    })
}

/// One handler is registered before the driver is loaded and one after, so that one of them runs
/// on each side of whatever the driver does at exit.
fn calls_work_from_atexit() -> Outcome {
    static KEPT: Mutex<Option<(Stage, opencl_client::Buffer)>> = Mutex::new(None);
    extern "C" fn append_and_print<const DIGIT: u32>() {
        let work = || -> Outcome {
            let kept = KEPT.lock().expect("no panic");
            let (stage, digits) = kept.as_ref().expect("the case has run");
            let (gate, done) = (stage.gate()?, stage.gate()?);
            let opened = done.clone();
            stage
                .append(&stage.queue(OUT_OF_ORDER)?, digits, DIGIT, &[&gate])?
                .on_end(move |status| opened.set(status).expect("set once"))?;
            gate.complete()?;
            done.wait()?;
            println!("{}", stage.value(digits)?);
            Ok(())
        };
        work().expect("calls at exit");
    }
    // SAFETY: the handlers are plain functions.
    let register = |handler| assert_eq!(unsafe { libc::atexit(handler) }, 0);
    register(append_and_print::<3>);
    let stage = Stage::new()?;
    let digits = stage.word(0)?;
    stage.append(&stage.observer, &digits, 1, &[])?.wait()?;
    *KEPT.lock().expect("no panic") = Some((stage, digits));
    register(append_and_print::<2>);
    Ok(())
}

fn exit_never_hangs_even_with_work_held() -> Outcome {
    let stage = Stage::new()?;
    let (queue, gate) = (stage.queue(IN_ORDER)?, stage.gate()?);
    let held = stage.probes(&queue, &[&gate])?;
    stage.assert_held(super::probe::events(&held))?;
    thread::spawn(move || queue.finish());

    let (entered, has_entered) = std::sync::mpsc::channel();
    let start = stage.gate()?;
    stage.launch(&stage.observer, &[&start])?.on_end(move |_| {
        entered.send(()).expect("the case listens");
        loop {
            thread::park();
        }
    })?;
    start.complete()?;
    has_entered.recv_timeout(PATIENCE)?;
    let _running = stage.probes(&stage.observer, &[])?;
    std::process::exit(0)
}

fn in_a_forked_child_calls_fail_and_do_not_hang() -> Outcome {
    let stage = Stage::new()?;
    let (queue, gate, digits) = (stage.queue(IN_ORDER)?, stage.gate()?, stage.word(0)?);
    stage.append(&queue, &digits, 1, &[])?.wait()?;
    let held = stage.append(&queue, &digits, 2, &[&gate])?;

    // SAFETY: the child makes only the calls under test, and leaves by `exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only asks to be killed with its parent.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        let failed = [
            gate.complete().is_err(),
            held.wait().is_err(),
            queue.finish().is_err(),
            queue.read(&digits, 0, &mut [0u32], &[]).is_err(),
            queue.marker(&[]).is_err(),
            stage.context.buffer(0, 4).is_err(),
            opencl_client::Context::new(&stage.devices).is_err(),
        ];
        std::process::exit(
            failed
                .iter()
                .position(|failed| !failed)
                .map_or(0, |call| call as i32 + 1),
        );
    }
    let mut status = -1;
    // SAFETY: the call only writes `status`.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(
        status,
        0,
        "call {} succeeded in the child, or it crashed",
        libc::WEXITSTATUS(status)
    );

    stage.assert_held([&held])?;
    gate.complete()?;
    held.wait()?;
    assert_eq!(stage.value(&digits)?, 12);
    Ok(())
}
