//! Events: the shared, lock-free view of a node of the graph.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use crate::gpu::PooledSyncobj;
use crate::graph::{Interval, NodeId};
use crate::trace::Anchor;
use crate::turn::Node;
use crate::{Engine, Error, Failure, Gpu, Result, Scope, Status, Times};

pub(crate) type Callback = Box<dyn FnOnce(Status) + Send>;

#[derive(Clone)]
pub struct Event(pub(crate) Arc<Record>);

pub(crate) struct Record {
    pub engine: Arc<Engine>,
    /// `None` for the engine's own transfers.
    pub scope: Option<Arc<Scope>>,
    pub gpu: Arc<Gpu>,
    /// Names a node for as long as the event has not ended.
    pub node: OnceLock<NodeId>,
    /// The [`Status::stage`] until there is an ending.
    stage: AtomicU8,
    ending: OnceLock<(Status, Option<Times>)>,
    /// Signalled when the event ends. A user event has one from the start, and a command once a
    /// thread sleeps on it.
    pub syncobj: OnceLock<Arc<PooledSyncobj>>,
    pub anchor: OnceLock<Anchor>,
    /// The program has the event, or a callback on it.
    pub is_held: AtomicBool,
}

impl Record {
    pub fn new(engine: &Arc<Engine>, scope: Option<&Arc<Scope>>, gpu: &Arc<Gpu>) -> Arc<Self> {
        Arc::new(Self {
            engine: engine.clone(),
            scope: scope.cloned(),
            gpu: gpu.clone(),
            node: OnceLock::new(),
            stage: AtomicU8::new(Status::Queued.stage()),
            ending: OnceLock::new(),
            syncobj: OnceLock::new(),
            anchor: OnceLock::new(),
            is_held: AtomicBool::new(false),
        })
    }

    pub fn status(&self) -> Status {
        const STAGES: [Status; 3] = [Status::Queued, Status::Submitted, Status::Running];
        self.ending.get().map_or_else(
            || STAGES[usize::from(self.stage.load(Ordering::Acquire))],
            |ending| ending.0,
        )
    }

    pub fn times(&self) -> Option<Times> {
        self.ending.get()?.1
    }

    /// Statuses only move forward.
    pub fn publish(&self, status: Status, times: Option<Times>) {
        if status.has_ended() {
            self.ending.get_or_init(|| (status, times));
        } else if !self.status().has_reached(status) {
            self.stage.store(status.stage(), Ordering::Release);
        }
    }

    /// The event's node, unless it has ended. The answer holds while the engine's lock does.
    pub fn pending_node(&self) -> Option<NodeId> {
        self.node
            .get()
            .copied()
            .filter(|_| self.ending.get().is_none())
    }
}

impl Event {
    pub fn user(scope: &Arc<Scope>) -> Result<Self> {
        let record = Record::new(&scope.engine, Some(scope), &scope.gpus[0]);
        let syncobj = Arc::new(record.gpu.empty_syncobj()?);
        record.syncobj.get_or_init(|| syncobj);
        record.publish(Status::Submitted, None);
        let mut turn = scope.engine.turn();
        let node = Node::new(record.clone(), turn.next_user_event());
        let id = turn.graph.add_user_event(node);
        turn.added(id, &[]);
        drop(turn);
        Ok(Self(record))
    }

    /// Sets a user event. When this returns, its dependants are submitted or have failed. False if
    /// it had been set before.
    pub fn set(&self, outcome: std::result::Result<(), i32>) -> bool {
        let mut turn = self.0.engine.turn();
        let Some(id) = self.0.pending_node().filter(|&id| turn.graph.is_unset(id)) else {
            return false;
        };
        turn.graph.finish(
            id,
            outcome.map(|()| Interval::default()).map_err(Failure::User),
        );
        turn.poll();
        true
    }

    /// The program has let go of a user event. If it is unset, work behind it can never run.
    pub fn abandon(&self) {
        let mut turn = self.0.engine.turn();
        let Some(id) = self.0.pending_node().filter(|&id| turn.graph.is_unset(id)) else {
            return;
        };
        if turn.graph.successors(id).next().is_none() {
            let node = turn.discard(id);
            drop(turn);
            return drop(node);
        }
        let message = crate::stall::describe_abandoned(&turn.graph, id);
        drop(turn);
        self.0.scope.iter().for_each(|scope| scope.report(&message));
    }

    /// Says whether the program can learn from this event how its command ended.
    pub fn set_held(&self, is_held: bool) {
        self.0.is_held.store(is_held, Ordering::Relaxed);
    }

    pub fn status(&self) -> Status {
        if !self.0.status().has_ended() {
            self.0.engine.turn().poll();
        }
        self.0.status()
    }

    /// Returns once the event has ended.
    pub fn wait(&self) -> Status {
        if !self.0.status().has_ended() {
            self.0.engine.turn().wait_for(&self.0);
        }
        self.0.status()
    }

    /// Calls `callback` once on the callback thread, with `trigger` or with the failure.
    pub fn on(&self, trigger: Status, callback: Callback) {
        let mut turn = self.0.engine.turn();
        turn.poll();
        match self
            .0
            .pending_node()
            .filter(|_| !self.0.status().has_reached(trigger))
        {
            Some(id) => turn.watch(id).callbacks.push((trigger, callback)),
            None => return turn.call(trigger, self.0.status(), callback),
        }
        // The monitor is needed first, and is woken as the turn ends.
        drop(turn);
        self.0.engine.callbacks.expect_task();
    }

    /// Known once a command of a profiling queue is complete.
    pub fn times(&self) -> Option<Times> {
        self.status();
        self.0.times()
    }

    /// Waits for one of the engine's own transfers.
    pub(crate) fn outcome(&self) -> Result<()> {
        match self.wait() {
            Status::Failed(Failure::OutOfResources) => Err(Error::OutOfMemory),
            Status::Failed(_) => Err(kmd_ioctl::Error::ChannelDead.into()),
            _ => Ok(()),
        }
    }
}
