//! The answer to "why is my program stuck?"

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use opencl_client::process::Finished;
use opencl_client::{Event, HostMemory};

use super::stage::{IN_ORDER, OUT_OF_ORDER, PATIENCE, Stage};
use crate::case;
use crate::clients::platform::silent;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    Rung::new(
        "events_stall_report",
        "a stuck program is told which user event holds which commands",
        [
            case!(a_stuck_wait_names_its_chain_and_root)
                .with_env("KATYDID_STALL_MS", "100")
                .judged_by(logged),
            case!(work_behind_a_released_user_event_is_reported).judged_by(logged),
            case!(a_healthy_program_prints_nothing)
                .with_env("KATYDID_STALL_MS", "5000")
                .judged_by(silent),
            case!(a_long_wait_is_not_reported_unasked).judged_by(silent),
        ],
    )
}

fn names_the_chain(report: &str) -> Outcome {
    for part in ["user event", "append", "fill", "read"] {
        ensure!(
            report.contains(part),
            "the report does not mention {part:?}:\n{report}"
        );
    }
    Ok(())
}

fn logged(process: &Finished) -> Outcome {
    process.succeeded()?;
    names_the_chain(&process.stderr)
}

/// A kernel behind `gate`, a fill behind it by queue order, and a read behind that from elsewhere.
pub(super) fn hold_a_chain(stage: &Stage, gate: &Event) -> Result<Event> {
    let (first, second, word) = (
        stage.queue(IN_ORDER)?,
        stage.queue(OUT_OF_ORDER)?,
        stage.word(0)?,
    );
    stage.append(&first, &word, 1, &[gate])?;
    let fill = first.fill(&word, 0, 4, &[5u32], &[])?;
    Ok(second.start_read(&word, 0, HostMemory::zeroed(4), &[&fill])?)
}

fn a_stuck_wait_names_its_chain_and_root() -> Outcome {
    let stage = Stage::new()?;
    let gate = stage.gate()?;
    let last = hold_a_chain(&stage, &gate)?;
    let waiter = thread::spawn(move || last.wait());
    names_the_chain(&stage.report(PATIENCE)?)?;
    gate.complete()?;
    Ok(waiter.join().expect("no panic")?)
}

fn work_behind_a_released_user_event_is_reported() -> Outcome {
    let stage = Stage::new()?;
    let gate = stage.gate()?;
    let last = hold_a_chain(&stage, &gate)?;
    drop(gate);
    names_the_chain(&stage.report(PATIENCE)?)?;
    stage.assert_held([&last])
}

fn waits_a_while(pause: Duration) -> Outcome {
    let stage = Stage::new()?;
    drop(stage.gate()?);
    let gate = stage.gate()?;
    let last = hold_a_chain(&stage, &gate)?;
    let waiter = thread::spawn(move || last.wait());
    thread::sleep(pause);
    gate.complete()?;
    drop(gate);
    waiter.join().expect("no panic")?;
    assert_eq!(stage.report(Duration::ZERO).ok(), None);
    Ok(())
}

fn a_healthy_program_prints_nothing() -> Outcome {
    waits_a_while(Duration::from_millis(50))
}

fn a_long_wait_is_not_reported_unasked() -> Outcome {
    waits_a_while(Duration::from_secs(1))
}
