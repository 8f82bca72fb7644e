//! Independent commands run beside a long kernel.

use std::thread;
use std::time::Duration;

use anyhow::ensure;
use opencl_client::process::thread_time;
use opencl_client::{Event, Queue};

use super::probe::Kind;
use super::stage::{OUT_OF_ORDER, PROFILING, Stage};
use crate::ladder::{Case, Outcome, Rung};

pub fn rung() -> Rung {
    let kinds = [
        ("read", Kind::Read),
        ("write", Kind::Write),
        ("copy", Kind::Copy),
        ("kernel", Kind::Launch),
    ];
    let passes = kinds.map(|(name, kind)| {
        Case::new(
            format!("a_long_kernel_does_not_hold_up_a_small_{name}"),
            move || passes_a_long_kernel(kind),
        )
    });
    let sleeps = crate::case!(a_thread_that_waits_for_a_long_kernel_sleeps);
    let serial = crate::case!(nothing_overlaps_when_asked).with_env("KATYDID_SERIAL", "1");
    Rung::new(
        "events_overlap",
        "independent commands run side by side",
        passes.into_iter().chain([sleeps, serial]),
    )
}

/// A kernel this long has given anything the time to pass it.
const LONGEST: Duration = Duration::from_secs(2);

/// Launches ever longer kernels, each of which ends by itself, until `is_enough` is satisfied.
/// So no case depends on the speed of the device or the load of the machine.
fn with_longer_kernels(
    stage: &Stage,
    queue: &Queue,
    mut is_enough: impl FnMut(&Event) -> anyhow::Result<bool>,
) -> Outcome {
    let word = stage.word(1)?;
    for rounds in (12..32).map(|power| 1u32 << power) {
        let long = queue.task(&stage.program.kernel("spin", &[&word, &rounds])?, &[])?;
        if is_enough(&long)? {
            return Ok(());
        }
        ensure!(
            length(&long)? < LONGEST,
            "not even beside a kernel of {:?}",
            length(&long)?
        );
    }
    anyhow::bail!("the kernel never grew long")
}

fn length(command: &Event) -> anyhow::Result<Duration> {
    command.wait()?;
    let times = command.times()?;
    Ok(Duration::from_nanos(times.end - times.start))
}

fn passes_a_long_kernel(kind: Kind) -> Outcome {
    let stage = Stage::new()?;
    let shared = stage.queue(PROFILING | OUT_OF_ORDER)?;
    for [slow, quick] in [
        [stage.queue(PROFILING)?, stage.queue(PROFILING)?],
        [shared.clone(), shared],
    ] {
        with_longer_kernels(&stage, &slow, |long| {
            thread::sleep(Duration::from_millis(2));
            let small = stage.probe(kind, &quick, &[])?;
            small.event.wait()?;
            let still_running = long.status()? > 0;
            stage.assert_ran([&small])?;
            long.wait()?;
            Ok(still_running && long.times()?.start < small.event.times()?.start)
        })?;
    }
    Ok(())
}

fn a_thread_that_waits_for_a_long_kernel_sleeps() -> Outcome {
    let stage = Stage::new()?;
    with_longer_kernels(&stage, &stage.queue(PROFILING)?, |long| {
        let before = thread_time();
        let length = length(long)?;
        Ok(length > Duration::from_millis(100) && thread_time() - before < length / 20)
    })
}

fn nothing_overlaps_when_asked() -> Outcome {
    let stage = Stage::new()?;
    let (queue, gate) = (stage.queue(PROFILING | OUT_OF_ORDER)?, stage.gate()?);
    let (words, mut commands) = (stage.context.buffer(0, 1 << 20)?, Vec::new());
    for _ in 0..6 {
        let word = stage.word(1)?;
        commands.push(queue.task(&stage.program.kernel("spin", &[&word, &5000u32])?, &[&gate])?);
        commands.push(queue.fill(&words, 0, 1 << 20, &[0u8], &[&gate])?);
    }
    gate.complete()?;
    queue.finish()?;
    let mut times = commands
        .iter()
        .map(Event::times)
        .collect::<Result<Vec<_>, _>>()?;
    times.sort_by_key(|times| times.start);
    ensure!(
        times.windows(2).all(|pair| pair[0].end <= pair[1].start),
        "{times:?}"
    );
    Ok(())
}
