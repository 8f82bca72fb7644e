//! `cl_khr_external_semaphore_sync_fd`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use opencl_client::sharing::{DMA_BUF, EXPORT_TYPES, SYNC_FD};
use opencl_client::sys::*;
use opencl_client::{HostMemory, code, process};

use super::{given, other_driver};
use crate::events::stage::*;
use crate::ladder::{Outcome, Rung, skip};
use crate::{case, cases};

/// More than there are channels.
const HELD_QUEUES: usize = 20;
/// Set in the process that [`our_fence_wakes_poll_in_another_process`] starts.
const POLLER: &str = "KATYDID_TEST_POLLER";

pub fn rung() -> Rung {
    let mut cases = cases![
        a_foreign_fence_holds_a_command_until_it_is_signalled,
        a_fence_that_never_signals_holds_only_its_dependants,
        a_failed_fence_fails_its_dependants,
        our_fence_wakes_poll_in_another_process,
        an_export_takes_the_signal,
        wrong_descriptors_stay_the_programs,
        no_descriptor_is_kept,
    ];
    cases.push(case!(a_stuck_wait_names_the_fence).with_env("KATYDID_STALL_MS", "100"));
    cases.extend(staged![an_exported_fence_follows_the_work_before_it]);
    Rung::new(
        "events_sync_files",
        "fences come from other drivers, and go to them",
        cases,
    )
}

fn stage() -> Result<Stage> {
    let stage = Stage::new()?;
    stage.require("cl_khr_external_semaphore_sync_fd")?;
    Ok(stage)
}

fn becomes_readable(descriptor: &impl AsRawFd, patience: Duration) -> bool {
    let mut entry = libc::pollfd {
        fd: descriptor.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: there is one entry.
    unsafe { libc::poll(&mut entry, 1, patience.as_millis() as i32) };
    entry.revents & libc::POLLIN != 0
}

fn a_foreign_fence_holds_a_command_until_it_is_signalled() -> Outcome {
    let (stage, other) = (stage()?, other_driver()?);
    let (queue, digits) = (stage.queue(IN_ORDER)?, stage.word(0)?);
    let semaphore = stage.semaphore(&[SYNC_FD, -1i64 as u64])?;
    assert!(semaphore.is_signalled()?);
    queue.wait_for(&[&semaphore], &[])?;
    stage.append(&queue, &digits, 1, &[])?.wait()?;

    let (fence, sync_file) = other.fence()?;
    semaphore.import_again(sync_file.into_raw_fd())?;
    assert!(!semaphore.is_signalled()?);
    let wait = queue.wait_for(&[&semaphore], &[])?;
    let kernel = stage.append(&queue, &digits, 2, &[])?;
    stage.assert_held([&wait, &kernel])?;
    assert_eq!(stage.value(&digits)?, 1);

    // Nothing calls the driver until the kernel has run.
    let (sender, ended) = std::sync::mpsc::channel();
    kernel.on_end(move |status| _ = sender.send(status))?;
    fence.finish(Ok(()));
    assert_eq!(ended.recv_timeout(PATIENCE)?, CL_COMPLETE);
    assert_eq!(stage.value(&digits)?, 12);
    Ok(())
}

fn a_fence_that_never_signals_holds_only_its_dependants() -> Outcome {
    let (stage, other) = (stage()?, other_driver()?);
    stage.launch(&stage.observer, &[])?.wait()?;
    let (fence, sync_file) = other.fence()?;
    let (mut held, mut queues) = (Vec::new(), Vec::new());
    for _ in 0..HELD_QUEUES {
        let semaphore = stage.semaphore(&[SYNC_FD, given(sync_file.try_clone()?)])?;
        let queue = stage.queue(OUT_OF_ORDER)?;
        held.push(stage.launch(&queue, &[&queue.wait_for(&[&semaphore], &[])?])?);
        queues.push(queue);
    }
    stage.launch(&queues[0], &[])?.wait()?;
    stage.assert_held(&held)?;
    // The process ends with the work still held.
    std::mem::forget(fence);
    Ok(())
}

fn a_failed_fence_fails_its_dependants() -> Outcome {
    let (stage, other) = (stage()?, other_driver()?);
    if other.is_vgem() {
        skip("vgem's fences carry no error");
    }
    let (queue, digits, (fence, sync_file)) =
        (stage.queue(IN_ORDER)?, stage.word(0)?, other.fence()?);
    let wait = queue.wait_for(&[&stage.semaphore(&[SYNC_FD, given(sync_file)])?], &[])?;
    let kernel = stage.append(&queue, &digits, 1, &[])?;
    fence.finish(Err(simulator::Errno::EIO));
    queue.finish()?;
    assert_failed([&wait, &kernel])?;
    assert_eq!(stage.value(&digits)?, 0);
    let report = stage.report(PATIENCE)?;
    ensure!(report.contains("imported fence failed: EIO"), "{report}");
    Ok(())
}

fn a_stuck_wait_names_the_fence() -> Outcome {
    let (stage, other) = (stage()?, other_driver()?);
    let (fence, sync_file) = other.fence()?;
    let semaphore = stage.semaphore(&[SYNC_FD, given(sync_file)])?;
    let wait = stage.queue(IN_ORDER)?.wait_for(&[&semaphore], &[])?;
    let waiter = thread::spawn(move || wait.wait());
    let report = stage.report(PATIENCE)?;
    ensure!(
        report.contains("an imported fence -> command 1 (semaphore wait"),
        "{report}"
    );
    fence.finish(Ok(()));
    Ok(waiter.join().expect("no panic")?)
}

/// The kernel runs until the test writes to the memory that they share.
fn our_fence_wakes_poll_in_another_process() -> Outcome {
    if std::env::var_os(POLLER).is_some() {
        for patience in [Duration::ZERO, PATIENCE] {
            println!("{}", becomes_readable(&std::io::stdin(), patience));
        }
        return Ok(());
    }
    let (stage, other) = (stage()?, other_driver()?);
    let source =
        "kernel void linger(volatile global uint *words) { while (!words[0]); words[1] = 7; }";
    let (program, queue) = (stage.context.build(source, "")?, stage.queue(IN_ORDER)?);
    let shared = super::dma_bufs::Foreign::new(&other, 4096)?;
    let words = stage
        .context
        .buffer_with(&[DMA_BUF, shared.descriptor()?], 0, 8)?;
    let semaphore = stage.semaphore(&[EXPORT_TYPES, SYNC_FD, 0])?;
    queue.acquire(&[&words], &[])?;
    queue.task(&program.kernel("linger", &[&words])?, &[])?;
    queue.release(&[&words], &[])?;
    queue.signal(&[&semaphore], &[])?;

    let mut poller = Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(POLLER, "1")
        .stdin(semaphore.export(stage.device(), SYNC_FD)?)
        .stdout(Stdio::piped())
        .spawn()?;
    let mut answers = BufReader::new(poller.stdout.take().expect("it is piped")).lines();
    assert_eq!(answers.next().transpose()?.as_deref(), Some("false"));
    shared.store(&[1]);
    assert_eq!(answers.next().transpose()?.as_deref(), Some("true"));
    assert_eq!(shared.load(2), [1, 7]);
    ensure!(poller.wait()?.success());
    Ok(())
}

fn an_exported_fence_follows_the_work_before_it(stage: &Stage) -> Outcome {
    stage.require("cl_khr_external_semaphore_sync_fd")?;
    let (queue, semaphore) = (
        stage.queue(OUT_OF_ORDER)?,
        stage.semaphore(&[EXPORT_TYPES, SYNC_FD, 0])?,
    );
    let (gate, digits, result) = (stage.gate()?, stage.word(0)?, HostMemory::zeroed(4));
    let kernel = stage.append(&stage.observer, &digits, 4, &[])?;
    let read = queue.start_read(&digits, 0, result, &[&kernel])?;
    queue.signal(&[&semaphore], &[&read, &stage.launch(&queue, &[])?])?;
    assert!(becomes_readable(
        &semaphore.export(stage.device(), SYNC_FD)?,
        PATIENCE
    ));
    assert_eq!(result.load::<u32>(), [4]);

    // No kernel fence can wait for a user event, so the export does.
    let kernel = stage.launch(&queue, &[&gate])?;
    queue.signal(&[&semaphore], &[&kernel])?;
    let device = stage.device();
    thread::scope(|scope| {
        let export = scope.spawn(|| semaphore.export(device, SYNC_FD));
        stage.assert_held([&kernel])?;
        assert!(!export.is_finished());
        gate.complete()?;
        assert!(becomes_readable(
            &export.join().expect("no panic")?,
            PATIENCE
        ));
        assert_complete([&kernel])
    })
}

fn an_export_takes_the_signal() -> Outcome {
    let stage = stage()?;
    let (queue, semaphore) = (
        stage.queue(IN_ORDER)?,
        stage.semaphore(&[EXPORT_TYPES, SYNC_FD, 0])?,
    );
    let export = || semaphore.export(stage.device(), SYNC_FD);
    assert_eq!(code(export()), CL_INVALID_OPERATION);
    queue.signal(&[&semaphore], &[])?.wait()?;
    assert!(
        stage
            .semaphore(&[SYNC_FD, given(export()?)])?
            .is_signalled()?
    );
    assert!(!semaphore.is_signalled()?);
    assert_eq!(code(export()), CL_INVALID_OPERATION);

    let gate = stage.gate()?;
    queue.signal(&[&semaphore], &[&gate])?;
    gate.set(FAILED)?;
    assert_eq!(code(export()), CL_INVALID_OPERATION);
    Ok(())
}

fn wrong_descriptors_stay_the_programs() -> Outcome {
    let (stage, file) = (stage()?, File::open("/dev/null")?);
    let semaphore = stage.semaphore(&[SYNC_FD, u32::MAX.into()])?;
    for descriptor in [file.as_raw_fd(), -2, i32::MAX] {
        assert_eq!(
            code(stage.semaphore(&[SYNC_FD, descriptor as u64])),
            CL_INVALID_PROPERTY
        );
        assert_eq!(code(semaphore.import_again(descriptor)), CL_INVALID_VALUE);
    }
    file.metadata()?;
    assert!(semaphore.is_signalled()?);
    Ok(())
}

fn no_descriptor_is_kept() -> Outcome {
    let stage = stage()?;
    let (first, second) = (stage.queue(IN_ORDER)?, stage.queue(IN_ORDER)?);
    let (source, digits) = (
        stage.semaphore(&[EXPORT_TYPES, SYNC_FD, 0])?,
        stage.word(0)?,
    );
    let round = || -> Outcome {
        stage.append(&first, &digits, 1, &[])?;
        first.signal(&[&source], &[])?;
        let sync_file: OwnedFd = source.export(stage.device(), SYNC_FD)?;
        second.wait_for(&[&stage.semaphore(&[SYNC_FD, given(sync_file)])?], &[])?;
        Ok(second.finish()?)
    };
    round()?;
    // The watcher's own, and the simulator's end of the last fence.
    let limit = process::open_files()? + 2;
    (0..20).try_for_each(|_| round())?;
    eventually(|| Ok(process::open_files()? <= limit))
}
