//! Shares a GPU's few channels among any number of queues.
//!
//! A *lane* is a channel that runs one command at a time, so commands overlap by being on different
//! lanes. A command goes only where it waits for nothing but its own dependencies: on an idle lane,
//! or behind one of them. If there is no such lane, it stays in the graph.

mod geometry;
mod hardware;
mod lane;
mod launch;
mod plan;
mod positions;
mod ring;
mod script;
mod shader;

use std::collections::VecDeque;
use std::sync::Arc;

use kmd_ioctl::ChannelKind::{self, Compute, Copy};
use smallvec::SmallVec;

use crate::dispatch::Task;
use crate::gpu::PooledSyncobj;
use crate::graph::{Interval, NodeId};
use crate::{Error, Gpu, Result, Work};
pub(crate) use geometry::{BoxCopy, Corner};
pub(crate) use hardware::Head;
use lane::{Assignment, Lane};
pub use launch::{Cuts, PRINTF_BUFFER_BYTES};
pub(crate) use launch::{PrintfBuffer, learn_duration};
pub(crate) use plan::{Class, Fill, Plan, Transfer};
pub(crate) use positions::{LaneId, LaneSet, Position, Positions};
pub(crate) use script::Script;
pub(crate) use shader::Shader;

/// An idle lane takes its share of the parked commands, but no more than this.
const MAX_SHARE: usize = 32;

pub(crate) enum Placement {
    On(LaneId),
    AfterPredecessors,
    WhenALaneIsIdle(ChannelKind),
}

/// What the host has left to do when the GPU is done.
pub(crate) enum Epilogue {
    None,
    Print(PrintfBuffer),
}

/// A command has left its lane.
pub(crate) enum News {
    Done {
        node: NodeId,
        ran: Interval,
        epilogue: Epilogue,
    },
    /// `was_started` says that all of it had been written.
    /// `is_first` marks the command that the others on a dead lane were behind.
    Failed {
        node: NodeId,
        was_started: bool,
        is_first: bool,
        error: Error,
    },
}

/// Commands that depend on nothing unfinished, and found every lane of their kind busy.
#[derive(Default)]
struct Parked {
    nodes: VecDeque<NodeId>,
    /// A lane that is taking its share, and how many more it takes.
    taker: Option<(LaneId, usize)>,
}

pub(crate) struct Scheduler {
    gpu: Arc<Gpu>,
    lanes: Vec<Lane>,
    /// The lanes that have a command.
    busy: LaneSet,
    parked: [Parked; 2],
    news: VecDeque<News>,
}

impl Scheduler {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        let lanes = LaneId::all().map(|id| Lane::new(gpu.clone(), id)).collect();
        Self {
            gpu,
            lanes,
            busy: LaneSet::default(),
            parked: Default::default(),
            news: VecDeque::new(),
        }
    }

    fn lane(&self, id: LaneId) -> &Lane {
        &self.lanes[id.index()]
    }

    pub fn has_passed(&self, position: Position) -> bool {
        self.lane(position.lane).retired() >= position.serial
    }

    pub fn busy_lanes(&self) -> LaneSet {
        self.busy
    }

    /// The oldest piece of work on each busy lane.
    pub fn heads(&self) -> SmallVec<[Head; 4]> {
        self.busy
            .iter()
            .filter_map(|id| self.lane(id).head())
            .collect()
    }

    /// Grows with every piece of work.
    pub fn jobs(&self) -> u64 {
        self.lanes.iter().map(Lane::written).sum()
    }

    pub fn next_news(&mut self) -> Option<News> {
        self.news.pop_front()
    }
}

/// Choosing a lane.
impl Scheduler {
    /// `after` holds the unfinished positions that the command must follow.
    pub fn place(&mut self, class: Class, after: &Positions) -> Result<Placement> {
        if after
            .iter()
            .any(|position| position.gpu() != self.gpu.index)
        {
            return Ok(Placement::AfterPredecessors);
        }
        // A small transfer is quickest where the kernels around it run, unless others run there.
        let kind = match class {
            Class::Launch => Compute,
            Class::SmallTransfer
                if LaneId::of(Compute).all(|id| !self.busy.has(id)) && after.is_empty() =>
            {
                Compute
            }
            Class::SmallTransfer | Class::LargeTransfer => Copy,
        };
        let behind_a_dependency = after.iter().map(|position| position.lane).find(|&id| {
            (id.kind() == kind || class == Class::SmallTransfer)
                && self.lane(id).ends_at(after)
                && self.may_wait_on(id, after)
        });
        // Chains give way to parked commands, which could otherwise wait for ever.
        if let Some(id) =
            behind_a_dependency.filter(|id| self.parked[id.kind() as usize].nodes.is_empty())
        {
            return Ok(Placement::On(id));
        }
        let queue_is_empty = self.parked[kind as usize].nodes.is_empty();
        let mut idle = self
            .idle_lane(kind)
            .filter(|&id| after.is_empty() || (queue_is_empty && self.may_wait_on(id, after)));
        if let Some(id) = idle
            && let Err(error) = self.lanes[id.index()].open()
        {
            // A busy lane will do in the end. Without one, nothing can run.
            if LaneId::of(kind).all(|id| !self.busy.has(id)) {
                return Err(error);
            }
            idle = None;
        }
        Ok(match idle {
            Some(id) => Placement::On(id),
            None if after.is_empty() => Placement::WhenALaneIsIdle(kind),
            None => Placement::AfterPredecessors,
        })
    }

    /// Whether every kernel of the program's will have ended once `after` has passed.
    pub fn sms_are_free(&self, after: &Positions) -> bool {
        (self.busy.iter()).all(|id| !self.lane(id).has_kernel_beyond(after))
    }

    /// An open one if possible: opening takes milliseconds.
    fn idle_lane(&self, kind: ChannelKind) -> Option<LaneId> {
        let mut idle = LaneId::of(kind).filter(|&id| !self.busy.has(id));
        idle.clone()
            .find(|&id| self.lane(id).is_open())
            .or_else(|| idle.next())
    }

    /// One lane of each kind never waits for another, so that independent work always has one.
    fn may_wait_on(&self, id: LaneId, after: &Positions) -> bool {
        let waits_elsewhere = |id: LaneId, after: &Positions| {
            after
                .iter()
                .any(|position| position.lane != id && !self.has_passed(position))
        };
        !waits_elsewhere(id, after)
            || LaneId::of(id.kind())
                .any(|other| other != id && !waits_elsewhere(other, self.lane(other).after()))
    }

    pub fn park(&mut self, kind: ChannelKind, node: NodeId) {
        self.parked[kind as usize].nodes.push_back(node);
    }

    /// A parked command and its lane, or no lane if none is open and it must be placed afresh.
    pub fn unpark(&mut self) -> Option<(Option<LaneId>, NodeId)> {
        [Compute, Copy].into_iter().find_map(|kind| {
            let count = self.parked[kind as usize].nodes.len();
            let taker = self.parked[kind as usize]
                .taker
                .take()
                .filter(|&(id, left)| left > 0 && self.lane(id).accepts_more());
            if count == 0 {
                return None;
            }
            let share = count.div_ceil(LaneId::of(kind).count()).min(MAX_SHARE);
            let taker = taker.or_else(|| {
                self.idle_lane(kind)
                    .filter(|&id| self.lane(id).is_open())
                    .map(|id| (id, share))
            });
            if taker.is_none() && LaneId::of(kind).any(|id| self.busy.has(id)) {
                return None;
            }
            let parked = &mut self.parked[kind as usize];
            parked.taker = taker.map(|(id, left)| (id, left - 1));
            let node = parked.nodes.pop_front()?;
            if parked.nodes.is_empty() {
                parked.nodes.shrink_to(1024);
            }
            Some((taker.map(|(id, _)| id), node))
        })
    }
}

/// Running commands.
impl Scheduler {
    /// Makes the command the lane's current one, for [`Self::feed`] to write.
    pub fn assign(
        &mut self,
        id: LaneId,
        node: NodeId,
        task: &mut Task,
        plan: Plan,
        after: Positions,
    ) {
        let mut waits: SmallVec<[_; 2]> = task
            .gate
            .take()
            .filter(|gate| gate.gpu.index == self.gpu.index)
            .into_iter()
            .collect();
        let mut failure = None;
        for position in after.iter().filter(|position| position.lane != id) {
            if self.lane(id).after().covers(position) {
                continue;
            }
            // The kernel refuses a wait on a syncobj that has no job yet.
            match self.lanes[position.lane.index()].flush() {
                Ok(()) => waits.extend(self.lane(position.lane).syncobj_of(position.serial)),
                Err(error) => {
                    self.stop(position.lane, &error);
                    failure = Some(error);
                }
            }
        }
        let assignment = Assignment {
            node,
            plan,
            waits,
            after,
            is_timed: task.times.is_some()
                || matches!(&task.duty, crate::dispatch::Duty::Work(Work::Launch(launch)) if launch.stopwatch.is_some()),
        };
        let lane = &mut self.lanes[id.index()];
        match failure.map_or_else(|| lane.assign(assignment), Err) {
            Ok(()) => self.busy.insert(id),
            Err(error) => self.news.push_back(News::Failed {
                node,
                was_started: false,
                is_first: true,
                error,
            }),
        }
    }

    /// The syncobjs of the jobs that end at or soon after these positions, each with its fence.
    pub fn syncobjs_of(&mut self, positions: &Positions) -> Result<Vec<Arc<PooledSyncobj>>> {
        let mut syncobjs = Vec::new();
        for Position { lane, serial, .. } in positions.iter() {
            let flushed = self.lanes[lane.index()].flush();
            flushed.inspect_err(|error| self.stop(lane, error))?;
            syncobjs.extend(self.lane(lane).syncobj_of(serial));
        }
        Ok(syncobjs)
    }

    /// The command that the lane has not written all of yet.
    pub fn unwritten(&self, id: LaneId) -> Option<NodeId> {
        self.lane(id).unwritten()
    }

    pub fn lane_to_resume(&self) -> Option<LaneId> {
        self.busy.iter().find(|&id| self.lane(id).can_resume())
    }

    /// Writes what fits of the lane's current command. Once that is all of it, returns the
    /// positions that its end implies.
    pub fn feed(&mut self, id: LaneId, work: &Work, ends_batch: bool) -> Option<Positions> {
        let fed = self.lanes[id.index()].feed(work, ends_batch);
        fed.inspect_err(|error| self.stop(id, error)).ok()?
    }

    /// Sends every open batch to the kernel. True if that failed, and so left news.
    pub fn flush(&mut self) -> bool {
        for id in self.busy.iter() {
            if let Err(error) = self.lanes[id.index()].flush() {
                self.stop(id, &error);
            }
        }
        !self.news.is_empty()
    }

    /// True if any work has ended since the last call.
    pub fn retire(&mut self) -> bool {
        let mut progressed = false;
        for id in self.busy.iter() {
            let lane = &mut self.lanes[id.index()];
            let retired = lane.retire(&mut self.news);
            progressed |= !matches!(retired, Ok(false));
            match retired {
                Err(error) => self.stop(id, &error),
                Ok(_) if lane.is_idle() => self.busy.remove(id),
                Ok(_) => {}
            }
        }
        progressed
    }

    /// Gives back what idle lanes hold for speed.
    pub fn trim(&mut self) {
        self.lanes
            .iter_mut()
            .filter(|lane| lane.is_idle())
            .for_each(Lane::trim);
    }
}

/// Failures.
impl Scheduler {
    /// `head`'s fence has finished, so if it has still not reported, it never will.
    pub fn stop_if_stuck_at(&mut self, head: &Head) {
        self.retire();
        if self.lane(head.lane).retired() < head.serial {
            self.stop(head.lane, &kmd_ioctl::Error::ChannelDead.into());
        }
    }

    pub fn stop_all(&mut self, error: &Error) {
        self.busy.iter().for_each(|id| self.stop(id, error));
    }

    /// Closes the lane and fails its commands. Idle lanes go too: the fault may have killed them
    /// unseen, and the next command deserves a fresh one.
    fn stop(&mut self, id: LaneId, error: &Error) {
        self.busy.remove(id);
        for other in LaneId::all().filter(|&other| !self.busy.has(other)) {
            self.lanes[other.index()].close(error, &mut self.news);
        }
    }
}
