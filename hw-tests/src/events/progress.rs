//! Progress: what can run, runs.

use opencl_client::Event;
use opencl_client::sys::CL_COMPLETE;

use super::probe::{Kind, events};
use super::stage::{IN_ORDER, OUT_OF_ORDER, Stage, assert_complete, eventually, staged};
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    Rung::new(
        "events_progress",
        "held work holds up nothing but what depends on it",
        staged![
            a_command_whose_dependencies_are_met_runs_whatever_else_is_held,
            a_marker_or_barrier_with_a_list_waits_for_that_list_alone,
            a_marker_or_barrier_without_a_list_waits_for_all_before_it,
            held_work_takes_no_hardware,
            no_flush_is_ever_needed,
            releasing_a_queue_flushes_it_and_does_not_block,
        ],
    )
}

fn a_command_whose_dependencies_are_met_runs_whatever_else_is_held(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        if pair.in_order && pair.is_one_queue() {
            return Ok(());
        }
        let (gate, open) = (stage.gate()?, stage.gate()?);
        open.complete()?;
        let kinds = Kind::ALL
            .into_iter()
            .filter(|&kind| kind != Kind::Barrier || !pair.is_one_queue());
        let held = kinds
            .map(|kind| stage.probe(kind, pair.queue(0), &[&gate]))
            .collect::<Result<Vec<_>, _>>()?;
        for kind in Kind::ALL {
            let free = stage.probe(
                kind,
                pair.queue(1),
                &Vec::from_iter(kind.gathers().then_some(&open)),
            )?;
            free.event.wait()?;
            stage.assert_ran([&free])?;
        }
        stage.assert_held(events(&held))?;
        stage.assert_untouched(&held)?;
        gate.complete()?;
        pair.finish()?;
        stage.assert_ran(&held)
    })
}

fn a_marker_or_barrier_with_a_list_waits_for_that_list_alone(stage: &Stage) -> Outcome {
    for pair in stage.pairs(0)?.iter().filter(|pair| !pair.in_order) {
        for (kind, sync) in Kind::ALL
            .into_iter()
            .flat_map(|kind| [(kind, Kind::Marker), (kind, Kind::Barrier)])
        {
            println!("{pair}: {sync:?} on {kind:?}");
            let (queue, unrelated, gate) = (pair.queue(0), stage.gate()?, stage.gate()?);
            let bystander = stage.launch(queue, &[&unrelated])?;
            let listed = stage.probe(kind, pair.queue(1), &[&gate])?;
            let waiter = stage.probe(sync, queue, &[&listed.event])?;
            let later = stage.launch(queue, &[])?;
            if sync == Kind::Barrier || (kind == Kind::Barrier && pair.is_one_queue()) {
                stage.assert_held([&later])?;
            } else {
                later.wait()?;
            }
            stage.assert_held([&waiter.event])?;
            gate.complete()?;
            Event::wait_for_all(&[&waiter.event, &later])?;
            stage.assert_ran([&listed])?;
            stage.assert_held([&bystander])?;
            unrelated.complete()?;
            pair.finish()?;
        }
    }
    Ok(())
}

fn a_marker_or_barrier_without_a_list_waits_for_all_before_it(stage: &Stage) -> Outcome {
    for order in [IN_ORDER, OUT_OF_ORDER] {
        let queue = stage.queue(order)?;
        for (kind, sync) in Kind::ALL
            .into_iter()
            .flat_map(|kind| [(kind, Kind::Marker), (kind, Kind::Barrier)])
        {
            println!("properties {order}: {sync:?} after {kind:?}");
            let gate = stage.gate()?;
            let held = stage.probe(kind, &queue, &[&gate])?;
            let between = stage.launch(&queue, &[])?;
            let waiter = stage.probe(sync, &queue, &[])?;
            let later = stage.launch(&queue, &[])?;
            if order == IN_ORDER || [kind, sync].contains(&Kind::Barrier) {
                stage.assert_held([&later])?;
            } else {
                later.wait()?;
            }
            stage.assert_held([&waiter.event])?;
            gate.complete()?;
            waiter.event.wait()?;
            assert_complete([&between])?;
            stage.assert_ran([&held])?;
            queue.finish()?;
        }
    }
    Ok(())
}

fn held_work_takes_no_hardware(stage: &Stage) -> Outcome {
    let mut held = Vec::new();
    for index in 0..600 {
        let order = [IN_ORDER, OUT_OF_ORDER][index / Kind::ALL.len() % 2];
        let queue = stage
            .context
            .queue(stage.devices[index % stage.devices.len()], order)?;
        let gate = stage.gate()?;
        let probe = stage.probe(Kind::ALL[index % Kind::ALL.len()], &queue, &[&gate])?;
        queue.flush()?;
        held.push((queue, gate, probe));
    }

    let program = stage.context.build(
        "kernel void last(global int *x) { x[(1 << 22) - 1] = 5; }",
        "",
    )?;
    let (queue, large) = (stage.queue(IN_ORDER)?, stage.context.buffer(0, 4 << 22)?);
    queue.task(&program.kernel("last", &[&large])?, &[])?;
    let mut word = [0];
    queue.read(&large, (4 << 22) - 4, &mut word, &[])?;
    assert_eq!(word, [5]);

    stage.assert_held(held.iter().map(|(_, _, probe)| &probe.event))?;
    for (queue, gate, probe) in held.iter().rev() {
        gate.complete()?;
        queue.finish()?;
        stage.assert_ran([probe])?;
    }
    Ok(())
}

fn no_flush_is_ever_needed(stage: &Stage) -> Outcome {
    let ways: [&dyn Fn(&Event) -> Outcome; 4] = [
        &|event| Ok(event.wait()?),
        &|event| eventually(|| Ok(event.status()? == CL_COMPLETE)),
        &|event| {
            let gate = stage.gate()?;
            let opened = gate.clone();
            event.on_end(move |status| opened.set(status).expect("set once"))?;
            Ok(gate.wait()?)
        },
        &|event| Ok(stage.launch(&stage.observer, &[event])?.wait()?),
    ];
    for order in [IN_ORDER, OUT_OF_ORDER] {
        let queue = stage.queue(order)?;
        for (kind, way) in Kind::ALL
            .into_iter()
            .flat_map(|kind| ways.map(|way| (kind, way)))
        {
            let probe = stage.probe(kind, &queue, &[&stage.launch(&queue, &[])?])?;
            way(&probe.event)?;
            stage.assert_ran([&probe])?;
        }
    }
    Ok(())
}

fn releasing_a_queue_flushes_it_and_does_not_block(stage: &Stage) -> Outcome {
    for order in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, gate) = (stage.queue(order)?, stage.gate()?);
        let (free, held) = (stage.probes(&queue, &[])?, stage.probes(&queue, &[&gate])?);
        drop(queue);
        Event::wait_for_all(&events(&free))?;
        stage.assert_ran(&free)?;
        stage.assert_held(events(&held))?;
        gate.complete()?;
        Event::wait_for_all(&events(&held))?;
        stage.assert_ran(&held)?;
    }
    Ok(())
}
