//! Queues. They own no hardware: a queue is only a way of adding edges to the graph.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::dispatch::{Duty, Task};
use crate::event::Record;
use crate::graph::{QueueOrder, Role};
use crate::turn::{Label, Node, Turn};
use crate::{Event, Gpu, Recording, Result, Scope, Status, Times, Work};

/// Objects that a command keeps alive. They are dropped under the engine's lock, before its status
/// shows, so their destructors reach the program only through [`crate::run_callback`].
pub type Keep = SmallVec<[Arc<dyn Any + Send + Sync>; 2]>;

#[derive(Clone, Copy, Debug)]
pub struct QueueMode {
    pub in_order: bool,
    pub profiling: bool,
}

pub struct Command<'a> {
    /// What reports and traces call it. A launch is called by its kernel's name instead.
    pub name: &'static str,
    pub work: Work,
    pub waits: &'a [Event],
    /// Return only once the command has ended.
    pub blocking: bool,
    pub keep: Keep,
}

/// Commands are submitted as they become ready, so there is nothing to flush, and dropping a queue
/// changes nothing for them.
pub struct Queue {
    scope: Arc<Scope>,
    gpu: Arc<Gpu>,
    number: u64,
    is_timed: bool,
    /// Locked only under the engine's lock.
    order: Mutex<QueueOrder>,
}

impl Queue {
    pub fn new(scope: &Arc<Scope>, gpu: &Arc<Gpu>, mode: QueueMode) -> Self {
        let number = scope.engine.turn().next_queue();
        Self {
            scope: scope.clone(),
            gpu: gpu.clone(),
            number,
            is_timed: mode.profiling || scope.engine.trace.is_some(),
            order: Mutex::new(QueueOrder::new(number, mode.in_order)),
        }
    }

    /// Fails only if a buffer cannot be allocated on the queue's GPU, and then changes nothing.
    pub fn enqueue(&self, command: Command<'_>) -> Result<Event> {
        let queued = self.time();
        command.work.prepare(&self.gpu)?;
        let (record, task) = self.task(command.work, command.keep, queued);
        let mut turn = self.scope.engine.turn();
        turn.poll();
        let label = turn.next_command(command.name, self.number);
        self.add(&mut turn, &record, task, label, command.waits);
        if command.blocking {
            turn.wait_for(&record);
        }
        Ok(Event(record))
    }

    /// Enqueues a finished recording of the queue's GPU, as one command that keeps `keep`.
    pub fn replay(
        &self,
        recording: &Arc<Recording>,
        waits: &[Event],
        mut keep: Keep,
    ) -> Result<Event> {
        let queued = self.time();
        let mut parts = recording.commands()?;
        let last = parts.pop().unwrap_or(Work::Nothing);
        keep.push(recording.clone());

        // One turn, so that no other thread's command comes between the parts.
        let mut turn = self.scope.engine.turn();
        turn.poll();
        let label = turn.next_command("command buffer", self.number);
        let (mut first, mut previous) = (None, None);
        for work in parts {
            let (record, task) = self.task(work, keep.clone(), queued);
            let waits = previous.as_ref().map_or(waits, std::slice::from_ref);
            self.add(&mut turn, &record, task, label, waits);
            first.get_or_insert_with(|| Event(record.clone()));
            previous = Some(Event(record));
        }
        let (record, mut task) = self.task(last, keep, queued);
        task.first_part = first;
        let waits = previous.as_ref().map_or(waits, std::slice::from_ref);
        self.add(&mut turn, &record, task, label, waits);
        Ok(Event(record))
    }

    /// The time, if the queue's commands are timed.
    fn time(&self) -> Option<u64> {
        self.is_timed.then(|| self.gpu.time())
    }

    fn task(
        &self,
        mut work: Work,
        mut keep: Keep,
        queued: Option<u64>,
    ) -> (Arc<Record>, Box<Task>) {
        self.gpu.pins.claim(&mut work, &mut keep);
        let times = queued.map(|queued| Times {
            queued,
            ..Times::default()
        });
        let mut task = Box::new(Task::new(Duty::Work(work), keep, times));
        task.has_buffers = self.scope.gpus.len() == 1;
        let record = Record::new(&self.scope.engine, Some(&self.scope), &self.gpu);
        (record, task)
    }

    fn add(
        &self,
        turn: &mut Turn<'_>,
        record: &Arc<Record>,
        task: Box<Task>,
        label: Label,
        waits: &[Event],
    ) {
        let role = match task.duty {
            Duty::Work(Work::Marker) => Role::Marker,
            Duty::Work(Work::Barrier) => Role::Barrier,
            _ => Role::Command,
        };
        let mut node = Node::new(record.clone(), label);
        node.task = Some(task);
        let list: SmallVec<[_; 4]> = waits
            .iter()
            .map(|event| event.0.node.get().copied())
            .collect();
        let list_failed = waits
            .iter()
            .any(|event| matches!(event.0.status(), Status::Failed(_)));
        let id = turn
            .graph
            .add_command(node, &mut self.order.lock(), role, &list, list_failed);
        for times in waits.iter().filter_map(|event| event.0.times()) {
            turn.graph.follows_end_at(id, times.end);
        }
        turn.added(id, waits);
    }

    /// Returns once every command enqueued so far has ended.
    pub fn finish(&self) {
        let record = Record::new(&self.scope.engine, Some(&self.scope), &self.gpu);
        let mut turn = self.scope.engine.turn();
        let node = Node::new(
            record.clone(),
            crate::turn::Label::Finish { queue: self.number },
        );
        let id = turn.graph.add_finish(node, &mut self.order.lock());
        turn.added(id, &[]);
        turn.wait_for(&record);
    }
}
