//! The engine's state, and what a thread does with its turn at the lock.
//!
//! When a turn ends, the graph has no step left, every batch is with the kernel, and a monitor is
//! watching each GPU whose progress somebody needs. So no flush is ever needed.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::dispatch::Task;
use crate::event::{Callback, Record};
use crate::graph::{Graph, NodeId, Outcome, Step};
use crate::monitor::Monitor;
use crate::pool::drop_deferring;
use crate::schedule::{Positions, Scheduler};
use crate::serial::Turnstile;
use crate::sharing::Gate;
use crate::sync::MutexGuard;
use crate::{Engine, Event, Gpu, Status, Times};

/// What a node is, for reports and traces. Each kind is numbered from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Label {
    UserEvent {
        number: u64,
    },
    Command {
        name: &'static str,
        number: u64,
        queue: u64,
    },
    Finish {
        queue: u64,
    },
    Gate(Gate),
    /// One of the engine's own transfers.
    Internal,
}

pub(crate) struct Node {
    pub record: Arc<Record>,
    pub label: Label,
    pub task: Option<Box<Task>>,
    /// Once started: the places in channels that its end implies.
    pub positions: Positions,
    /// Present once somebody needs to hear of this node without asking.
    watchers: Option<Box<Watchers>>,
}

#[derive(Default)]
pub(crate) struct Watchers {
    pub callbacks: Vec<(Status, Callback)>,
    /// They end as the node does.
    pub gates: Vec<Event>,
}

impl Node {
    pub fn new(record: Arc<Record>, label: Label) -> Self {
        Self {
            record,
            label,
            task: None,
            positions: Positions::default(),
            watchers: None,
        }
    }

    pub fn is_watched(&self) -> bool {
        self.watchers.is_some()
    }
}

#[derive(Default)]
struct Counts {
    queues: u64,
    commands: u64,
    user_events: u64,
}

pub(crate) struct State {
    pub graph: Graph<Node>,
    /// By the GPU's index, as `monitors` is.
    pub schedulers: Vec<Scheduler>,
    pub monitors: Vec<Monitor>,
    /// The nodes that threads are spinning on. Any of those threads makes all the progress needed.
    pub spinners: Vec<NodeId>,
    /// Work on the host, left for the thread that spins on its node.
    pub left_for_spinners: Vec<(NodeId, crate::pool::Task)>,
    /// Reads whose bytes have not reached the program's memory yet.
    pub downloads: usize,
    pub turnstile: Turnstile,
    watched_nodes: usize,
    counts: Counts,
}

impl State {
    pub fn new(gpus: &[Arc<Gpu>]) -> Self {
        Self {
            graph: Graph::default(),
            schedulers: gpus.iter().cloned().map(Scheduler::new).collect(),
            monitors: gpus.iter().map(|_| Monitor::default()).collect(),
            spinners: Vec::new(),
            left_for_spinners: Vec::new(),
            downloads: 0,
            turnstile: Turnstile::default(),
            watched_nodes: 0,
            counts: Counts::default(),
        }
    }

    /// Whether the end of work on a GPU must be noticed at once, and no spinning thread will.
    pub fn needs_prompt_monitor(&self) -> bool {
        self.spinners.is_empty() && self.watched_nodes + self.graph.backlog() > 0
    }

    pub fn watch(&mut self, id: NodeId) -> &mut Watchers {
        let watchers = &mut self.graph[id].watchers;
        self.watched_nodes += usize::from(watchers.is_none());
        watchers.get_or_insert_default()
    }

    pub fn discard(&mut self, id: NodeId) -> Node {
        let node = self.graph.discard(id);
        self.watched_nodes -= usize::from(node.is_watched());
        node
    }

    pub fn next_queue(&mut self) -> u64 {
        self.counts.queues += 1;
        self.counts.queues
    }

    pub fn next_user_event(&mut self) -> Label {
        self.counts.user_events += 1;
        Label::UserEvent {
            number: self.counts.user_events,
        }
    }

    pub fn next_command(&mut self, name: &'static str, queue: u64) -> Label {
        self.counts.commands += 1;
        Label::Command {
            name,
            number: self.counts.commands,
            queue,
        }
    }
}

pub(crate) struct Turn<'a> {
    pub engine: &'a Arc<Engine>,
    state: MutexGuard<'a, State>,
}

impl Engine {
    pub(crate) fn turn(self: &Arc<Self>) -> Turn<'_> {
        Turn {
            engine: self,
            state: self.state.lock(),
        }
    }

    pub(crate) fn try_turn(self: &Arc<Self>) -> Option<Turn<'_>> {
        Some(Turn {
            engine: self,
            state: self.state.try_lock()?,
        })
    }
}

impl Turn<'_> {
    /// Comes straight after adding a node to the graph.
    pub fn added(&mut self, id: NodeId, waits: &[Event]) {
        self.graph[id].record.node.get_or_init(|| id);
        if let Some(trace) = &self.engine.trace {
            trace.added(&mut self.state.graph, id, waits);
        }
    }

    /// Retires what the GPUs have finished, and submits what that frees. True if any had.
    pub fn poll(&mut self) -> bool {
        let progressed = self
            .schedulers
            .iter_mut()
            .fold(false, |any, scheduler| scheduler.retire() | any);
        self.settle();
        progressed
    }

    /// Takes steps until neither the graph nor a scheduler has one left.
    pub fn settle(&mut self) {
        loop {
            while self.hear_schedulers() || self.step() || self.refill_lanes() {}
            if !self
                .schedulers
                .iter_mut()
                .fold(false, |any, scheduler| scheduler.flush() | any)
            {
                return;
            }
        }
    }

    fn step(&mut self) -> bool {
        match self.graph.next_step() {
            Some(Step::Ready(id)) => self.dispatch(id),
            Some(Step::Running(id)) => self.publish(id, Status::Running, None),
            Some(Step::Ended(id, outcome)) => self.end(id, outcome),
            None => return false,
        }
        true
    }

    fn end(&mut self, id: NodeId, outcome: Outcome) {
        self.turnstile.ended(id);
        let task = self.graph[id].task.as_ref();
        let times = task.zip(outcome.ok()).and_then(|(task, ran)| {
            let own = Times {
                start: ran.start,
                ..task.times?
            };
            let first = task.first_part.as_ref().and_then(|first| first.0.times());
            Some(Times {
                end: ran.end,
                ..first.unwrap_or(own)
            })
        });
        let status = outcome.map_or_else(Status::Failed, |_| Status::Complete);
        if let Some(trace) = &self.engine.trace {
            trace.ended(&self.graph[id], status, times);
        }
        let destructor_callbacks = drop_deferring(self.graph[id].task.take());
        self.publish(id, status, times);
        destructor_callbacks
            .into_iter()
            .for_each(|callback| self.engine.callbacks.push(callback));

        let node = &mut self.graph[id];
        let watchers = node.watchers.take();
        let is_user_event = matches!(node.label, Label::UserEvent { .. });
        if let Some(syncobj) = node.record.syncobj.get().cloned()
            && syncobj.signal()
            && is_user_event
            && outcome.is_ok()
        {
            let released: smallvec::SmallVec<[NodeId; 4]> = self.graph.successors(id).collect();
            for successor in released {
                self.graph[successor]
                    .task
                    .iter_mut()
                    .for_each(|task| task.gate = Some(syncobj.clone()));
            }
        }
        if let Some(watchers) = watchers {
            self.watched_nodes -= 1;
            (watchers.gates.iter()).for_each(|gate| self.open_gate(gate, outcome));
        }
    }

    pub fn publish(&mut self, id: NodeId, status: Status, times: Option<Times>) {
        let node = &mut self.graph[id];
        node.record.publish(status, times);
        let Some(watchers) = &mut node.watchers else {
            return;
        };
        let mut due: Vec<_> = watchers
            .callbacks
            .extract_if(.., |(trigger, _)| status.has_reached(*trigger))
            .collect();
        due.sort_by_key(|(trigger, _)| trigger.stage());
        due.into_iter()
            .for_each(|(trigger, callback)| self.call(trigger, status, callback));
    }

    pub fn call(&self, trigger: Status, status: Status, callback: Callback) {
        let told = if matches!(status, Status::Failed(_)) {
            status
        } else {
            trigger
        };
        self.engine.callbacks.push(Box::new(move || callback(told)));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.settle();
            self.rouse_monitors();
        }
    }
}

impl Deref for Turn<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
