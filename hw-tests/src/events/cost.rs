//! Cost: waits sleep, and great numbers of events do no harm. The benchmark has the figures.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use opencl_client::process::{open_files, processor_time};
use opencl_client::{Event, Range};

use super::stage::{FAILED, IN_ORDER, OUT_OF_ORDER, Stage, assert_complete, assert_failed};
use crate::clients::assert_same;
use crate::faults::census;
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

pub fn rung() -> Rung {
    let flat = case!(a_long_life_leaves_no_more_files_syncobjs_or_memory_objects)
        .with_env("KATYDID_SIM_CENSUS", ".")
        .simulator_only("it counts the kernel's objects");
    Rung::new(
        "events_cost",
        "waiting threads sleep, and the cost of a command does not grow with their number",
        cases![
            a_waiting_thread_sleeps,
            ten_thousand_launches_each_behind_its_own_user_event,
            twenty_thousand_pending_barriers,
            long_chains_end_without_recursion,
        ]
        .into_iter()
        .chain([flat]),
    )
}

fn a_waiting_thread_sleeps() -> Outcome {
    type Wait<'a> = dyn Fn(&Event) -> opencl_client::Result<()> + Sync + 'a;
    const PAUSE: Duration = Duration::from_millis(500);
    let stage = Stage::new()?;
    let (queue, word) = (&stage.observer, stage.word(0)?);
    let waits: [&Wait; 3] = [&|_| queue.finish(), &|event| event.wait(), &|_| {
        queue.read_all::<u32>(&word, &[]).map(drop)
    }];
    for wait in waits {
        let gate = stage.gate()?;
        let held = stage.launch(queue, &[&gate])?;
        let used = thread::scope(|scope| -> anyhow::Result<Duration> {
            let waiter = scope.spawn(|| wait(&held));
            thread::sleep(PAUSE / 5);
            let before = processor_time();
            thread::sleep(PAUSE);
            let used = processor_time() - before;
            gate.complete()?;
            waiter.join().expect("no panic")?;
            Ok(used)
        })?;
        // Spinning would use all of the pause, whatever the machine.
        assert!(
            used < PAUSE / 10,
            "the process used {used:?} while it waited"
        );
    }
    Ok(())
}

fn ten_thousand_launches_each_behind_its_own_user_event() -> Outcome {
    const COUNT: usize = 10_000;
    let stage = Stage::new()?;
    let (queue, words) = (
        stage.queue(OUT_OF_ORDER)?,
        stage.context.buffer_copying(0, &[0u32; COUNT])?,
    );
    let kernel = stage.program.kernel("step_each", &[&words, &1u32, &1u32])?;
    let mut gates = (0..COUNT)
        .map(|_| stage.gate())
        .collect::<Result<Vec<_>, _>>()?;
    for (index, gate) in gates.iter().enumerate() {
        queue.launch_unseen(&kernel, Range::new(&[1]).starting_at(&[index]), &[gate])?;
    }
    Rng::with_seed(1).shuffle(&mut gates);
    gates.iter().try_for_each(|gate| gate.complete())?;
    queue.finish()?;
    assert_same(
        &queue.read_all(&words, &[])?,
        &[1u32; COUNT],
        "the launches",
    );
    Ok(())
}

fn twenty_thousand_pending_barriers() -> Outcome {
    let stage = Stage::new()?;
    for order in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, gate, digits) = (stage.queue(order)?, stage.gate()?, stage.word(0)?);
        stage.append(&queue, &digits, 1, &[&gate])?;
        let mut pending = Vec::new();
        for _ in 0..20_000 {
            pending.extend([queue.marker(&[])?, queue.barrier(&[])?]);
        }
        let last = stage.append(&queue, &digits, 2, &[])?;
        stage.assert_held([&last])?;
        gate.complete()?;
        last.wait()?;
        assert_complete(&pending)?;
        assert_eq!(stage.value(&digits)?, 12);
    }
    Ok(())
}

fn long_chains_end_without_recursion() -> Outcome {
    let play = || -> Outcome {
        let stage = Stage::new()?;
        for fails in [true, false] {
            let (queue, gate) = (stage.queue(OUT_OF_ORDER)?, stage.gate()?);
            let last =
                (0..200_000).try_fold(gate.clone(), |previous, _| queue.marker(&[&previous]))?;
            if fails {
                gate.set(FAILED)?;
                assert_failed([&last])?;
            } else {
                gate.complete()?;
                last.wait()?;
            }
        }
        Ok(())
    };
    // Too small for even ten bytes a link.
    thread::Builder::new()
        .stack_size(1 << 20)
        .spawn(play)?
        .join()
        .expect("no panic")
}

fn a_long_life_leaves_no_more_files_syncobjs_or_memory_objects() -> Outcome {
    /// Pools and channels fill at the pace of the threads; a leak of one for each turn is far more.
    const SLACK: u64 = 100;
    let stage = Stage::new()?;
    let pairs = stage.pairs(0)?;
    let live_after = |turns: usize| -> anyhow::Result<[u64; 3]> {
        for (turn, pair) in (0..turns).zip(pairs.iter().cycle()) {
            let gate = stage.gate()?;
            let probes = stage.probes(pair.queue(turn), &[&gate])?;
            probes[0].event.on_end(|_| {})?;
            gate.set(if turn % 5 == 0 { FAILED } else { 0 })?;
            pair.finish()?;
        }
        Ok([open_files()? as u64, census()?.syncobjs, census()?.objects])
    };
    let (early, late) = (live_after(30)?, live_after(300)?);
    println!("files, syncobjs and memory objects: {early:?}, then {late:?}");
    assert!(
        early
            .iter()
            .zip(late)
            .all(|(early, late)| late <= early + SLACK)
    );
    Ok(())
}
