//! nouveau's job timeout, made short: work that can be cut must survive it, and the rest must fail
//! cleanly.

use std::time::Duration;

use anyhow::{Result, ensure};
use opencl_client::sys::{CL_COMPLETE, CL_QUEUE_PROFILING_ENABLE};
use opencl_client::{Event, Kernel, Queue, Range};

use super::{Reports, SIMULATOR_ONLY};
use crate::cases;
use crate::clients::{Setup, devices};
use crate::ladder::{Case, Outcome, Rung};

const TIMEOUT: Duration = Duration::from_millis(400);

pub fn rung() -> Rung {
    let cases: Vec<Case> = cases![
        a_launch_longer_than_the_timeout_is_cut,
        a_batch_longer_than_the_timeout_is_cut,
        a_replay_longer_than_the_timeout_is_cut,
        a_stray_write_fails_its_replay_and_no_later_one,
        an_endless_kernel_fails_and_is_stopped,
        a_stray_write_fails_its_kernel_and_its_dependants,
    ];
    let shortened = |case: Case| {
        case.with_env("KATYDID_SIM_TIMEOUT_MS", TIMEOUT.as_millis().to_string())
            .simulator_only(SIMULATOR_ONLY)
    };
    Rung::new(
        "timeouts",
        "long work survives a job timeout, and a kernel that hangs or faults harms no other",
        cases.into_iter().map(shortened),
    )
}

const SOURCE: &str = "
    kernel void count(global uint *total, uint steps) {
        uint state = get_global_id(0) + 1;
        for (uint step = 0; step < steps; step++) state ^= state >> 7;
        if (state != 0) atomic_inc(total);
    }
    kernel void spin(volatile global uint *total) { while (true) total[0]++; }
    kernel void stray(global uint *total) { total[1ul << 42] = 1; }";

/// Doubles the amount of work until it has taken the GPU several timeouts. `enqueue` returns its
/// commands in order, and how many work-items it counts.
fn grow_past_the_timeout(
    steps: u32,
    enqueue: impl Fn(&Setup, &Queue, &Kernel, usize) -> Result<(Vec<Event>, usize)>,
) -> Outcome {
    let setup = Setup::new()?;
    let queue = setup
        .context
        .queue(setup.device, CL_QUEUE_PROFILING_ENABLE)?;
    for amount in (0..).map(|doublings| 64 << doublings) {
        // A new program, of which the driver has learnt nothing.
        let total = setup.buffer(&[0u32])?;
        let kernel = setup
            .context
            .build(SOURCE, "")?
            .kernel("count", &[&total, &steps])?;
        let (events, items) = enqueue(&setup, &queue, &kernel, amount)?;
        Event::wait_for_all(&events.iter().collect::<Vec<_>>())?;
        assert_eq!(setup.read::<u32>(&total)?, [items as u32]);
        let took =
            Duration::from_nanos(events[events.len() - 1].times()?.end - events[0].times()?.start);
        if took > 2 * TIMEOUT {
            break;
        }
    }
    Ok(())
}

fn a_launch_longer_than_the_timeout_is_cut() -> Outcome {
    grow_past_the_timeout(10, |_, queue, kernel, amount| {
        let items = amount * 1024;
        Ok((
            vec![queue.launch(kernel, Range::new(&[items]).in_groups(&[1]), &[])?],
            items,
        ))
    })
}

/// A user event releases the launches together, which invites the driver to make one job of them.
fn a_batch_longer_than_the_timeout_is_cut() -> Outcome {
    grow_past_the_timeout(100_000, |setup, queue, kernel, amount| {
        let gate = setup.context.user_event()?;
        let launches = (0..amount)
            .map(|_| queue.launch(kernel, 1, &[&gate]))
            .collect::<Result<_, _>>()?;
        gate.complete()?;
        Ok((launches, amount))
    })
}

/// The kernel is timed first, so that the replay is written in advance.
fn a_replay_longer_than_the_timeout_is_cut() -> Outcome {
    grow_past_the_timeout(100_000, |_, queue, kernel, amount| {
        queue.launch(kernel, 1, &[])?.wait()?;
        let buffer = queue.command_buffer()?;
        (0..amount).try_for_each(|_| buffer.launch(kernel, 1, &[]).map(drop))?;
        buffer.finalize()?;
        Ok((vec![queue.replay(&buffer, &[])?], amount + 1))
    })
}

fn a_stray_write_fails_its_replay_and_no_later_one() -> Outcome {
    let (device, reports) = (devices(1)?[0], Reports::default());
    let context = reports.context(device)?;
    let (queue, words) = (
        context.queue(device, 0)?,
        context.buffer_copying(0, &[1u64, 0])?,
    );
    let source = "kernel void add(global ulong *words) { words[words[0]]++; }";
    let kernel = context.build(source, "")?.kernel("add", &[&words])?;
    queue.task(&kernel, &[])?.wait()?;
    let buffer = queue.command_buffer()?;
    (0..3).try_for_each(|_| buffer.launch(&kernel, 1, &[]).map(drop))?;
    buffer.finalize()?;
    queue.write(&words, 0, &[1u64 << 42], &[])?;
    ensure!(
        queue.replay(&buffer, &[])?.wait().is_err(),
        "the replay passed"
    );
    reports.expect_one()?;
    queue.write(&words, 0, &[1u64], &[])?;
    queue.replay(&buffer, &[])?;
    assert_eq!(queue.read_all::<u64>(&words, &[])?, [1, 4]);
    Ok(())
}

fn fails_alone(kernel: &str) -> Outcome {
    let (device, reports) = (devices(1)?[0], Reports::default());
    let context = reports.context(device)?;
    let (queue, other_queue) = (context.queue(device, 0)?, context.queue(device, 0)?);
    let (total, spare) = (context.buffer_copying(0, &[0u32])?, context.buffer(0, 4)?);
    let broken = queue.launch(
        &context.build(SOURCE, "")?.kernel(kernel, &[&total])?,
        1,
        &[],
    )?;
    let dependant = other_queue.fill(&spare, 0, 4, &[1u32], &[&broken])?;
    ensure!(dependant.wait().is_err(), "the dependant passed");
    ensure!(
        broken.status()? < CL_COMPLETE && dependant.status()? < CL_COMPLETE,
        "not both have failed"
    );
    reports.expect_one()?;

    // A timeout does not stop the chip, so the driver must have.
    queue.write(&total, 0, &[5u32], &[])?;
    let fresh = Setup::new()?;
    let counted = fresh.buffer(&[0u32])?;
    fresh.queue.launch(
        &fresh
            .context
            .build(SOURCE, "")?
            .kernel("count", &[&counted, &1u32])?,
        100,
        &[],
    )?;
    assert_eq!(fresh.read::<u32>(&counted)?, [100]);
    assert_eq!(queue.read_all::<u32>(&total, &[])?, [5]);
    Ok(())
}

fn an_endless_kernel_fails_and_is_stopped() -> Outcome {
    fails_alone("spin")
}

fn a_stray_write_fails_its_kernel_and_its_dependants() -> Outcome {
    fails_alone("stray")
}
