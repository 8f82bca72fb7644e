//! `cl_khr_semaphore`, which every back end has.

use anyhow::ensure;
use opencl_client::sharing::*;
use opencl_client::sys::*;
use opencl_client::{Context, code};

use crate::cases;
use crate::events::stage::*;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let mut cases = cases![
        a_wait_on_a_released_semaphore_is_reported,
        wrong_calls_change_nothing,
        handles_are_refused_unless_they_are_advertised,
    ];
    cases.extend(staged![
        a_wait_follows_its_signal_and_holds_nothing_else,
        a_wait_may_come_before_its_signal,
        a_failed_signal_fails_its_wait,
        two_queues_take_turns,
    ]);
    Rung::new(
        "events_semaphores",
        "semaphores order commands as events do",
        cases,
    )
}

fn a_wait_follows_its_signal_and_holds_nothing_else(stage: &Stage) -> Outcome {
    let (first, second) = (stage.queue(IN_ORDER)?, stage.queue(OUT_OF_ORDER)?);
    let (one, other) = (stage.semaphore(&[])?, stage.semaphore(&[])?);
    let (gate, digits) = (stage.gate()?, stage.word(0)?);
    first.signal(&[&one], &[])?.wait()?;
    stage.append(&first, &digits, 1, &[&gate])?;
    first.signal(&[&other], &[])?;
    assert_eq!([one.is_signalled()?, other.is_signalled()?], [true, false]);
    let wait = second.wait_for(&[&one, &other], &[])?;
    assert!(!one.is_signalled()?);
    drop((one, other));
    let last = stage.append(&second, &digits, 2, &[&wait])?;
    stage.launch(&second, &[])?.wait()?;
    stage.assert_held([&wait, &last])?;
    gate.complete()?;
    last.wait()?;
    assert_eq!(stage.value(&digits)?, 12);
    Ok(())
}

fn a_wait_may_come_before_its_signal(stage: &Stage) -> Outcome {
    let (first, second) = (stage.queue(IN_ORDER)?, stage.queue(IN_ORDER)?);
    let (semaphore, gate, digits) = (stage.semaphore(&[])?, stage.gate()?, stage.word(0)?);
    second.wait_for(&[&semaphore], &[])?;
    let last = stage.append(&second, &digits, 2, &[])?;
    stage.append(&first, &digits, 1, &[&gate])?;
    first.signal(&[&semaphore], &[])?;
    stage.assert_held([&last])?;
    gate.complete()?;
    last.wait()?;
    assert_eq!(stage.value(&digits)?, 12);
    Ok(())
}

fn a_failed_signal_fails_its_wait(stage: &Stage) -> Outcome {
    let (queue, gate) = (stage.queue(OUT_OF_ORDER)?, stage.gate()?);
    let (early, late) = (stage.semaphore(&[])?, stage.semaphore(&[])?);
    let early_wait = queue.wait_for(&[&early], &[])?;
    let signal = queue.signal(&[&early, &late], &[&gate])?;
    let late_wait = queue.wait_for(&[&late], &[])?;
    gate.set(FAILED)?;
    assert_failed([&signal, &early_wait, &late_wait])?;
    queue.signal(&[&late], &[])?;
    Ok(queue.wait_for(&[&late], &[])?.wait()?)
}

fn two_queues_take_turns(stage: &Stage) -> Outcome {
    let queues = [stage.queue(IN_ORDER)?, stage.queue(IN_ORDER)?];
    let (semaphore, digits) = (stage.semaphore(&[])?, stage.word(0)?);
    queues[0].signal(&[&semaphore], &[])?;
    for (digit, queue) in (1..=9).zip(queues.iter().cycle()) {
        queue.wait_for(&[&semaphore], &[])?;
        stage.append(queue, &digits, digit, &[])?;
        queue.signal(&[&semaphore], &[])?;
    }
    queues[0].finish()?;
    assert_eq!(stage.value(&digits)?, 123_456_789);
    Ok(())
}

fn a_wait_on_a_released_semaphore_is_reported() -> Outcome {
    let stage = Stage::new()?;
    let wait = stage
        .queue(IN_ORDER)?
        .wait_for(&[&stage.semaphore(&[])?], &[])?;
    let report = stage.report(PATIENCE)?;
    let names_both =
        report.contains("a semaphore was released") && report.contains("semaphore wait");
    ensure!(names_both, "{report}");
    stage.assert_held([&wait])
}

fn wrong_calls_change_nothing() -> Outcome {
    let stage = Stage::new()?;
    let (device, queue) = (stage.device(), stage.queue(IN_ORDER)?);
    let handle = device.raw() as u64;
    for (properties, error) in [
        (&[][..], CL_INVALID_VALUE),
        (&[TYPE, 2], CL_INVALID_PROPERTY),
        (&[TYPE, BINARY, TYPE], CL_INVALID_PROPERTY),
        (&[TYPE, BINARY, DMA_BUF, 0], CL_INVALID_PROPERTY),
        (&[TYPE, BINARY, SEMAPHORE_DEVICES, 0], CL_INVALID_DEVICE),
        (&[TYPE, BINARY, SEMAPHORE_DEVICES, 8, 0], CL_INVALID_DEVICE),
        (
            &[TYPE, BINARY, SEMAPHORE_DEVICES, handle, handle, 0],
            CL_INVALID_DEVICE,
        ),
        (
            &[TYPE, BINARY, EXPORT_TYPES, SYNC_FD, OPAQUE_FD, 0],
            CL_INVALID_VALUE,
        ),
        (
            &[TYPE, BINARY, EXPORT_TYPES, DMA_BUF, 0],
            CL_INVALID_PROPERTY,
        ),
        (
            &[TYPE, BINARY, SYNC_FD, !0, OPAQUE_FD, !0],
            CL_INVALID_PROPERTY,
        ),
        (
            &[TYPE, BINARY, SYNC_FD, !0, EXPORT_TYPES, SYNC_FD, 0],
            CL_INVALID_OPERATION,
        ),
    ] {
        assert_eq!(
            code(stage.context.semaphore(device, properties)),
            error,
            "{properties:x?}"
        );
    }

    let (semaphore, failed) = (stage.semaphore(&[])?, stage.gate()?);
    let stranger = Context::new(&[device])?.semaphore(device, &[TYPE, BINARY])?;
    failed.set(FAILED)?;
    queue.signal(&[&semaphore], &[])?.wait()?;
    assert_eq!(code(queue.wait_for(&[], &[])), CL_INVALID_VALUE);
    assert_eq!(
        code(queue.wait_for(&[&semaphore, &stranger], &[])),
        CL_INVALID_CONTEXT
    );
    let after_failure = queue.wait_for(&[&semaphore], &[&failed]);
    assert_eq!(
        code(after_failure),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
    );
    assert_eq!(code(semaphore.export(device, SYNC_FD)), CL_INVALID_VALUE);
    const CL_INVALID_SEMAPHORE_KHR: i32 = -1142;
    assert_eq!(code(semaphore.import_again(-1)), CL_INVALID_SEMAPHORE_KHR);
    assert!(semaphore.is_signalled()?);
    Ok(())
}

fn handles_are_refused_unless_they_are_advertised() -> Outcome {
    let stage = Stage::new()?;
    for (properties, extension) in [
        (&[SYNC_FD, !0][..], "cl_khr_external_semaphore_sync_fd"),
        (
            &[EXPORT_TYPES, SYNC_FD, 0],
            "cl_khr_external_semaphore_sync_fd",
        ),
        (
            &[EXPORT_TYPES, OPAQUE_FD, 0],
            "cl_khr_external_semaphore_opaque_fd",
        ),
    ] {
        assert_eq!(stage.semaphore(properties).is_ok(), stage.has(extension)?);
    }
    Ok(())
}
