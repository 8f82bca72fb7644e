//! The whole engine, its lock, monitor and thread pools included, under shuttle's seeded schedulers.
//!
//! Time does not pass in the model, so no timeout can hide a lost wake-up.

mod device;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::mpsc;
use shuttle::{Config, FailurePersistence, Runner, thread};

use crate::*;
use device::{Flaw, ModelDevice};

/// Large enough to be streamed by a worker, and to go to a copy channel: a simulated GPU makes a
/// kernel of a smaller copy, which the model cannot run.
const LARGE: u64 = 544 << 10;

#[derive(Clone)]
struct World {
    scope: Arc<Scope>,
}

fn check(flaw: Flaw, gpus: usize, scenario: impl Fn(&World) + Clone + Send + Sync + 'static) {
    let schedules =
        std::env::var("KATYDID_MODEL_SCHEDULES").map_or(150, |count| count.parse().unwrap());
    let run = move || {
        let devices: Vec<_> = (0..gpus).map(|_| ModelDevice::new(flaw)).collect();
        let engine = Engine::with_settings(
            devices
                .iter()
                .map(|device| Arc::new(device.clone()) as _)
                .collect(),
            Settings::default(),
        );
        scenario(&World {
            scope: Scope::new(&engine, engine.gpus().to_vec(), Box::new(|_| {})),
        });
        assert_eq!(engine.turn().graph.backlog(), 0);
        engine.turn().stop_monitors();
        engine.callbacks.stop();
        engine.workers.stop();
        devices.iter().for_each(ModelDevice::switch_off);
    };
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = FailurePersistence::None;
    Runner::new(RandomScheduler::new_from_seed(1, schedules), config.clone()).run(run.clone());
    Runner::new(PctScheduler::new_from_seed(1, 3, schedules), config).run(run);
}

fn place(storage: &Arc<Storage>) -> Place {
    Place {
        storage: storage.clone(),
        offset: 0,
        row_pitch: 0,
        slice_pitch: 0,
    }
}

fn enqueue(queue: &Queue, work: Work, waits: &[&Event]) -> Event {
    let waits: Vec<Event> = waits.iter().copied().cloned().collect();
    queue
        .enqueue(Command {
            name: "test",
            work,
            waits: &waits,
            blocking: false,
            keep: Keep::new(),
        })
        .unwrap()
}

fn copy(from: &Arc<Storage>, to: &Arc<Storage>, bytes: u64) -> Work {
    Work::Copy {
        from: place(from),
        to: place(to),
        extent: [bytes, 1, 1],
    }
}

/// The first byte of a blocking read of `bytes`, unless it fails.
fn read(queue: &Queue, from: &Arc<Storage>, bytes: u64, waits: &[Event]) -> Option<u8> {
    let mut data = vec![0xee; bytes as usize];
    // SAFETY: the read blocks, and `data` holds all of it.
    let to = unsafe { HostPlace::new(data.as_mut_ptr(), 0, 0) };
    let work = Work::Read {
        from: place(from),
        to,
        extent: [bytes, 1, 1],
    };
    let event = queue
        .enqueue(Command {
            name: "read",
            work,
            waits,
            blocking: true,
            keep: Keep::new(),
        })
        .unwrap();
    (event.status() == Status::Complete).then(|| data[0])
}

impl World {
    fn queue(&self, gpu: usize, in_order: bool) -> Queue {
        Queue::new(
            &self.scope,
            &self.scope.gpus[gpu],
            QueueMode {
                in_order,
                profiling: false,
            },
        )
    }

    fn user_event(&self) -> Event {
        Event::user(&self.scope).unwrap()
    }

    /// A buffer that starts with 7, and two of zeroes.
    fn buffers(&self) -> [Arc<Storage>; 3] {
        [Some(&[7u8; 4][..]), None, None]
            .map(|initial| Storage::new(&self.scope, LARGE, initial).unwrap())
    }
}

fn free_work_passes_held_work(world: &World) {
    let (queue, gate, [source, held, free]) =
        (world.queue(0, false), world.user_event(), world.buffers());
    let blocked = enqueue(&queue, copy(&source, &held, 4), &[&gate]);
    let passing = enqueue(&queue, copy(&source, &free, 4), &[]);
    let releaser = thread::spawn(move || {
        assert_eq!(passing.wait(), Status::Complete);
        assert!(gate.set(Ok(())));
    });
    assert_eq!(read(&queue, &held, 4, &[blocked]), Some(7));
    releaser.join().unwrap();
}

fn data_follows_dependencies_across_channels(world: &World) {
    let (queues, [first, second, third]) = (
        [world.queue(0, false), world.queue(0, true)],
        world.buffers(),
    );
    let small = enqueue(&queues[0], copy(&first, &second, 4), &[]);
    enqueue(&queues[1], copy(&second, &third, LARGE), &[&small]);
    assert_eq!(read(&queues[1], &third, LARGE, &[]), Some(7));
    queues[0].finish();
}

#[test]
fn a_free_command_passes_a_held_one() {
    check(Flaw::None, 1, free_work_passes_held_work);
}

#[test]
fn dependencies_hold_across_channels() {
    check(Flaw::None, 1, data_follows_dependencies_across_channels);
}

#[test]
#[should_panic(expected = "Some(0)")]
fn a_dropped_dependency_is_caught() {
    check(
        Flaw::DropsDependencies,
        1,
        data_follows_dependencies_across_channels,
    );
}

#[test]
#[should_panic(expected = "deadlock")]
fn a_dropped_wake_up_is_caught() {
    check(Flaw::DropsWakeUps, 1, free_work_passes_held_work);
}

#[test]
fn a_buffer_follows_its_commands_between_gpus() {
    check(Flaw::None, 2, |world| {
        let (queues, gate, [first, second, third]) = (
            [0, 1].map(|gpu| world.queue(gpu, true)),
            world.user_event(),
            world.buffers(),
        );
        let here = enqueue(&queues[0], copy(&first, &second, 4), &[&gate]);
        let there = enqueue(&queues[1], copy(&second, &third, 4), &[&here]);
        let releaser = thread::spawn(move || gate.set(Ok(())));
        assert_eq!(read(&queues[0], &third, 4, &[there]), Some(7));
        assert!(releaser.join().unwrap());
    });
}

#[test]
fn two_failures_at_once_end_an_event_once() {
    check(Flaw::None, 1, |world| {
        let (queue, gates) = (
            world.queue(0, true),
            [world.user_event(), world.user_event()],
        );
        let command = enqueue(&queue, Work::Nothing, &[&gates[0], &gates[1]]);
        let failers = gates.map(|gate| {
            let command = command.clone();
            thread::spawn(move || gate.set(Err(-1)) && command.status().has_ended())
        });
        let (sender, told) = mpsc::channel();
        command.on(
            Status::Complete,
            Box::new(move |status| sender.send(status).unwrap()),
        );
        queue.finish();
        assert_eq!(
            told.iter().collect::<Vec<_>>(),
            [Status::Failed(Failure::Dependency)]
        );
        assert!(failers.into_iter().all(|failer| failer.join().unwrap()));
    });
}

#[test]
fn a_callback_makes_progress_with_no_caller_and_may_block() {
    check(Flaw::None, 1, |world| {
        let (queue, [source, target, _]) = (Arc::new(world.queue(0, false)), world.buffers());
        let (first, second) = (world.user_event(), world.user_event());
        let (blocking, releasing) = (first.clone(), first);
        let (done, callback_queue, callback_target) =
            (second.clone(), queue.clone(), target.clone());
        let copied = enqueue(&queue, copy(&source, &target, 4), &[]);
        copied.on(
            Status::Complete,
            Box::new(move |_| {
                blocking.wait();
                assert_eq!(read(&callback_queue, &callback_target, 4, &[]), Some(7));
                done.set(Ok(()));
            }),
        );
        enqueue(&queue, Work::Marker, &[]).on(
            Status::Complete,
            Box::new(move |_| _ = releasing.set(Ok(()))),
        );
        assert_eq!(second.wait(), Status::Complete);
    });
}

#[test]
fn more_work_than_channels_all_runs() {
    check(Flaw::None, 1, |world| {
        let (queue, gate, [source, target, _]) = (
            Arc::new(world.queue(0, false)),
            world.user_event(),
            world.buffers(),
        );
        let ended = Arc::new(AtomicUsize::new(0));
        let adders = [(); 2].map(|()| {
            let (queue, gate, source, target, ended) = (
                queue.clone(),
                gate.clone(),
                source.clone(),
                target.clone(),
                ended.clone(),
            );
            thread::spawn(move || {
                let events: Vec<_> = (0..4)
                    .map(|_| enqueue(&queue, copy(&source, &target, 4), &[&gate]))
                    .collect();
                ended.fetch_add(
                    events
                        .iter()
                        .filter(|event| event.wait() == Status::Complete)
                        .count(),
                    Ordering::Relaxed,
                );
            })
        });
        gate.set(Ok(()));
        adders.into_iter().for_each(|adder| adder.join().unwrap());
        assert_eq!(ended.load(Ordering::Relaxed), 8);
    });
}

#[test]
fn after_a_fault_dependants_fail_and_new_work_runs() {
    // The first job uploads the source.
    check(Flaw::FaultsJob(2), 1, |world| {
        let (queue, gate, [first, second, third]) =
            (world.queue(0, false), world.user_event(), world.buffers());
        let hit = enqueue(&queue, copy(&first, &second, 4), &[]);
        let elsewhere = enqueue(&queue, copy(&second, &third, LARGE), &[&hit]);
        let held = enqueue(&queue, Work::Nothing, &[&elsewhere, &gate]);
        queue.finish();
        assert_eq!(hit.status(), Status::Failed(Failure::DeviceFault));
        assert!(
            [elsewhere, held]
                .iter()
                .all(|event| event.status() == Status::Failed(Failure::Dependency))
        );
        assert_eq!(read(&queue, &first, 4, &[]), Some(7));
    });
}
