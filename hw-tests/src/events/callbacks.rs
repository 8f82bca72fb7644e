//! Callbacks: each once, free to do anything, and in nobody's way.

use std::sync::mpsc;

use anyhow::Result;
use opencl_client::sys::{CL_COMPLETE, CL_RUNNING, CL_SUBMITTED};
use opencl_client::{Buffer, Event, Program, Queue};

use super::probe::{Kind, events};
use super::stage::{FAILED, IN_ORDER, OUT_OF_ORDER, PATIENCE, Stage, staged};
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    Rung::new(
        "events_callbacks",
        "callbacks fire once, may call the driver, and delay nothing",
        staged![
            each_fires_once_with_its_status_or_the_error,
            a_callback_may_enqueue_set_user_events_and_release_anything,
            a_slow_callback_delays_no_command_and_no_wait,
        ],
    )
}

fn each_fires_once_with_its_status_or_the_error(stage: &Stage) -> Outcome {
    let (sender, calls) = mpsc::channel();
    for (order, ending) in [IN_ORDER, OUT_OF_ORDER]
        .into_iter()
        .flat_map(|order| [(order, CL_COMPLETE), (order, FAILED)])
    {
        let (queue, gate) = (stage.queue(order)?, stage.gate()?);
        let probes = stage.probes(&queue, &[&gate])?;
        let watched = [events(&probes), vec![&gate]].concat();
        let mut registered = Vec::new();
        let mut register = |late: bool| -> Outcome {
            for (index, event) in watched.iter().enumerate() {
                // A user event is born submitted, so an early callback for that hears of no error.
                let triggers = [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE];
                for &trigger in &triggers[usize::from(*event == &gate)..] {
                    let (sender, key) = (sender.clone(), (index, trigger, late));
                    event.on(trigger, move |status| {
                        sender.send((key, status)).expect("the case listens")
                    })?;
                    registered.push(key);
                }
            }
            Ok(())
        };
        register(false)?;
        gate.set(ending)?;
        queue.finish()?;
        register(true)?;
        while !registered.is_empty() {
            let (key @ (index, trigger, _), status) = calls.recv_timeout(PATIENCE)?;
            let place = registered.iter().position(|&waiting| waiting == key);
            registered.swap_remove(place.unwrap_or_else(|| panic!("{key:?} fired twice")));
            let expected = if ending == FAILED {
                watched[index].status()?
            } else {
                trigger
            };
            assert_eq!(status, expected, "{key:?}");
            assert_eq!(status < 0, ending == FAILED, "{key:?}");
        }
    }
    stage.launch(&stage.observer, &[])?.wait()?;
    assert!(calls.try_recv().is_err(), "a callback fired twice");
    Ok(())
}

/// Each launch's callback enqueues the next, and owns the last reference to its own event.
struct Relay {
    program: Program,
    queues: [Queue; 2],
    count: Buffer,
    left: usize,
    done: Event,
}

impl Relay {
    fn pass_on(mut self) -> Result<()> {
        let Some(left) = self.left.checked_sub(1) else {
            let done = self.done.clone();
            drop(self);
            return Ok(done.complete()?);
        };
        self.left = left;
        let kernel = self
            .program
            .kernel("step_each", &[&self.count, &1u32, &1u32])?;
        let event = self.queues[left % 2].launch(&kernel, 1, &[])?;
        let own = event.clone();
        Ok(event.on_end(move |status| {
            assert_eq!((status, own.status()), (CL_COMPLETE, Ok(CL_COMPLETE)));
            drop(own);
            self.pass_on().expect("calls from a callback");
        })?)
    }
}

fn a_callback_may_enqueue_set_user_events_and_release_anything(stage: &Stage) -> Outcome {
    for pair in stage.pairs(0)? {
        println!("{pair}");
        let (count, done) = (stage.word(0)?, stage.gate()?);
        let (program, queues) = (stage.program.clone(), pair.queues);
        Relay {
            program,
            queues,
            count: count.clone(),
            left: 100,
            done: done.clone(),
        }
        .pass_on()?;
        done.wait()?;
        assert_eq!(stage.value(&count)?, 100);
    }
    // Failures relayed by callbacks, each of which ends the next command from inside the driver.
    let (queue, first) = (stage.queue(OUT_OF_ORDER)?, stage.gate()?);
    let mut gate = first.clone();
    for kind in Kind::ALL {
        let (probe, next) = (stage.probe(kind, &queue, &[&gate])?, stage.gate()?);
        gate = next.clone();
        probe
            .event
            .on_end(move |status| next.set(status).expect("set once"))?;
    }
    first.set(FAILED)?;
    assert!(gate.wait().is_err() && gate.status()? < 0);
    Ok(())
}

fn a_slow_callback_delays_no_command_and_no_wait(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        let ((entered, has_entered), (let_go, is_let_go)) =
            (mpsc::channel(), mpsc::channel::<()>());
        let gate = stage.gate()?;
        let slow = stage.launch(pair.queue(0), &[&gate])?;
        slow.on_end(move |_| {
            entered.send(()).expect("the case listens");
            is_let_go.recv().expect("the case lets go");
        })?;
        let behind = stage.probes(pair.queue(1), &[&slow])?;
        gate.complete()?;
        has_entered.recv_timeout(PATIENCE)?;

        slow.wait()?;
        Event::wait_for_all(&events(&behind))?;
        let later = stage.probes(pair.queue(0), &[])?;
        pair.finish()?;
        stage.assert_ran(behind.iter().chain(&later))?;
        Ok(let_go.send(())?)
    })
}
