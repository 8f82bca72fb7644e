//! Failure: what a failed event ends, and what it leaves alone.

use std::sync::{Barrier, mpsc};
use std::thread;

use anyhow::Result;
use opencl_client::sys::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_MAP_READ};
use opencl_client::{Event, Queue, code};

use super::probe::{Kind, Probe, events};
use super::stage::{
    FAILED, IN_ORDER, OUT_OF_ORDER, PATIENCE, Stage, assert_complete, assert_failed, staged,
};
use crate::ladder::{Case, Outcome, Rung};

const DEPENDENCY_FAILED: i32 = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

pub fn rung() -> Rung {
    let cases = staged![
        a_failed_user_event_ends_exactly_the_commands_that_depend_on_it,
        a_dependency_that_failed_earlier_counts_the_same,
        an_event_ends_once,
        the_queue_and_context_stay_usable,
        a_failure_breaks_no_order,
    ];
    let faults = [
        Case::new(
            "a_gpu_fault_ends_what_it_hit_and_a_new_context_works",
            || after_a_disaster("stray"),
        ),
        Case::new("a_timeout_ends_what_it_hit_and_a_new_context_works", || {
            after_a_disaster("endless")
        })
        .with_env("KATYDID_SIM_TIMEOUT_MS", "3000"),
    ]
    .map(|case| {
        case.with_simulated_gpus(2)
            .simulator_only("it kills a channel on purpose")
    });
    Rung::new(
        "events_failure",
        "a failure ends its dependants and nothing else",
        cases.chain(faults),
    )
}

fn a_failed_user_event_ends_exactly_the_commands_that_depend_on_it(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        let (doomed, sound) = (stage.gate()?, stage.gate()?);
        let mut bystanders = vec![
            stage.probe(Kind::Launch, pair.queue(0), &[&sound])?,
            stage.probe(Kind::Write, pair.queue(1), &[&sound])?,
        ];
        let mut chain: Vec<Probe> = Vec::new();
        for (turn, kind) in Kind::ALL.into_iter().enumerate() {
            if !pair.in_order && kind != Kind::Barrier {
                bystanders.push(stage.probe(kind, pair.queue(turn), &[&sound])?);
            }
            let previous = chain.last().map_or(&doomed, |probe| &probe.event);
            chain.push(stage.probe(kind, pair.queue(turn), &[&sound, previous])?);
        }
        doomed.set(FAILED)?;
        assert_failed(events(&chain))?;
        stage.assert_held(events(&bystanders))?;
        sound.complete()?;
        pair.finish()?;
        stage.assert_ran(&bystanders)?;
        assert_failed(events(&chain))?;
        stage.assert_untouched(&chain)
    })
}

fn a_dependency_that_failed_earlier_counts_the_same(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        let doomed = stage.gate()?;
        let command = stage.launch(pair.queue(0), &[&doomed])?;
        doomed.set(FAILED)?;
        let queue = pair.queue(1);
        for failed in [&doomed, &command] {
            let probes = stage.probes(queue, &[failed])?;
            assert_failed(events(&probes))?;
            assert_eq!(
                code(Event::wait_for_all(&events(&probes))),
                DEPENDENCY_FAILED
            );
            queue.finish()?;
            stage.assert_untouched(&probes)?;

            let (word, mut host) = (stage.word(1)?, [2u32]);
            assert_eq!(
                code(queue.read(&word, 0, &mut host, &[failed])),
                DEPENDENCY_FAILED
            );
            assert_eq!(
                code(queue.write(&word, 0, &host, &[failed])),
                DEPENDENCY_FAILED
            );
            assert_eq!(
                code(queue.map(&word, CL_MAP_READ, 0, 4, &[failed])),
                DEPENDENCY_FAILED
            );
            assert_eq!((stage.value(&word)?, host), (1, [2]));
        }
        Ok(())
    })
}

fn an_event_ends_once(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        let (sender, calls) = mpsc::channel();
        for (round, kind) in Kind::ALL.repeat(4).into_iter().enumerate() {
            let gates = [stage.gate()?, stage.gate()?];
            let probe = stage.probe(kind, pair.queue(round), &[&gates[0], &gates[1]])?;
            let sender = sender.clone();
            probe.event.on(CL_COMPLETE, move |status| {
                sender.send((round, status)).expect("the case listens")
            })?;
            let start = Barrier::new(2);
            thread::scope(|scope| {
                for gate in &gates {
                    scope.spawn(|| {
                        start.wait();
                        gate.set(FAILED).expect("set once");
                    });
                }
            });
            // A second call of an earlier round would arrive here.
            assert_eq!(
                calls.recv_timeout(PATIENCE)?,
                (round, probe.event.status()?)
            );
            assert_failed([&probe.event])?;
        }
        Ok(())
    })
}

fn the_queue_and_context_stay_usable(stage: &Stage) -> Outcome {
    for (order, carrier) in [
        (IN_ORDER, Kind::Fill),
        (OUT_OF_ORDER, Kind::Barrier),
        (OUT_OF_ORDER, Kind::Marker),
    ] {
        for finishes in [false, true] {
            println!("properties {order}, through {carrier:?}, finishing: {finishes}");
            let (queue, doomed) = (stage.queue(order)?, stage.gate()?);
            stage.launch(&queue, &[&doomed])?;
            let mut carried = vec![stage.probe(carrier, &queue, &[])?];
            if carrier != Kind::Marker {
                carried.extend(stage.probes(&queue, &[])?);
            }
            doomed.set(FAILED)?;
            assert_failed(events(&carried))?;
            if finishes {
                queue.finish()?;
            }
            let (later, listed) = (
                stage.probes(&queue, &[])?,
                stage.launch(&queue, &[&carried[0].event])?,
            );
            queue.finish()?;
            stage.assert_ran(&later)?;
            assert_failed([&listed])?;
            stage.assert_untouched(&carried)?;
        }
    }
    Ok(())
}

fn a_failure_breaks_no_order(stage: &Stage) -> Outcome {
    for first_status in [CL_COMPLETE, FAILED] {
        for kind in Kind::ALL {
            println!("in order, {kind:?} fails");
            across_a_failure(stage, IN_ORDER, first_status, |queue, _, doomed| {
                Ok(stage.probe(kind, queue, &[doomed])?.event)
            })?;
        }
        println!("a barrier with a list fails");
        across_a_failure(stage, OUT_OF_ORDER, first_status, |queue, first, doomed| {
            Ok(queue.barrier(&[first, doomed])?)
        })?;
        println!("a barrier without a list fails");
        across_a_failure(stage, OUT_OF_ORDER, first_status, |queue, _, doomed| {
            stage.launch(queue, &[doomed])?;
            Ok(queue.barrier(&[])?)
        })?;
    }
    Ok(())
}

/// A held kernel, then what `middle` enqueues, which fails, then another kernel.
fn across_a_failure(
    stage: &Stage,
    order: u64,
    first_status: i32,
    middle: impl Fn(&Queue, &Event, &Event) -> Result<Event>,
) -> Outcome {
    let (queue, digits) = (stage.queue(order)?, stage.word(0)?);
    let (gate, doomed) = (stage.gate()?, stage.gate()?);
    let first = stage.append(&queue, &digits, 1, &[&gate])?;
    let middle = middle(&queue, &first, &doomed)?;
    doomed.set(FAILED)?;
    assert_failed([&middle])?;
    let last = stage.append(&queue, &digits, 3, &[])?;
    stage.assert_held([&first, &last])?;
    gate.set(first_status)?;
    queue.finish()?;
    if first_status == CL_COMPLETE {
        assert_complete([&first, &last])?;
        assert_eq!(stage.value(&digits)?, 13);
    } else {
        assert_failed([&first, &last])?;
        assert_eq!(stage.value(&digits)?, 0);
    }
    Ok(())
}

fn after_a_disaster(kernel: &str) -> Outcome {
    let source = "
        kernel void stray(global uint *word) { *(global uint *)(ulong)*word = 1; }
        kernel void endless(global volatile uint *word) { while (*word) {} }";
    let stage = Stage::on(2)?;
    let (program, word) = (stage.context.build(source, "")?, stage.word(0x1000)?);
    let (queue, gate, never) = (stage.queue(OUT_OF_ORDER)?, stage.gate()?, stage.gate()?);
    let hit = queue.task(&program.kernel(kernel, &[&word])?, &[&gate])?;
    let held = stage.probes(&queue, &[&hit, &never])?;
    let elsewhere = stage.probes(&stage.context.queue(stage.devices[0], IN_ORDER)?, &[&hit])?;
    let behind = stage.probes(&stage.queue(IN_ORDER)?, &[&hit])?;
    gate.complete()?;
    for probes in [&held, &elsewhere, &behind] {
        assert_eq!(
            code(Event::wait_for_all(&events(probes))),
            DEPENDENCY_FAILED
        );
        assert_failed(events(probes))?;
    }
    assert_failed([&hit])?;
    println!("{}", stage.report(PATIENCE)?);

    let fresh = Stage::on(2)?;
    for pair in fresh.pairs(0)? {
        for queue in &pair.queues {
            let probes = fresh.probes(queue, &[])?;
            queue.finish()?;
            fresh.assert_ran(&probes)?;
        }
    }
    Ok(())
}
