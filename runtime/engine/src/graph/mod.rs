//! The event graph: a pure state machine, with no thread, clock or device in it.
//!
//! A node is *ready* once nothing that it depends on still needs the host: each predecessor has
//! either been started on a GPU or is gone. Only ready nodes reach a channel, so held work takes no
//! hardware and blocks nothing.
//!
//! A node *ends* once, with its outcome, and is *gone* when it no longer orders anything. The two
//! differ only for a node that a failure ended early: it stays until its order edges are done, so
//! that the commands behind it keep their place.
//!
//! Every change leaves [`Step`]s for the owner to drain. Nothing recurses along a chain.

mod failure;
mod order;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use slab::Slab;
use smallvec::SmallVec;

use crate::Failure;
pub use order::{QueueOrder, Role};

/// An empty graph gives back room for more nodes than this.
const KEPT_CAPACITY: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    index: u32,
    generation: u32,
}

/// When a node ran, on the GPU's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
}

pub type Outcome = Result<Interval, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Answer with `claim` or `hold`, now or later.
    Ready(NodeId),
    /// The node was started, and now has nothing before it.
    Running(NodeId),
    /// The node's payload stays in the graph until the next call of [`Graph::next_step`].
    Ended(NodeId, Outcome),
}

#[derive(Clone, Copy, Debug)]
struct Edge {
    node: NodeId,
    /// Queue order outlives a failure of the later node; a wait list does not.
    is_order: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// A user event.
    Unset,
    /// Ready when every predecessor has started.
    Waiting,
    /// Ready when every predecessor is gone.
    Held,
    Ready,
    /// The owner is working on it, so a failure can no longer end it early.
    Claimed,
    Started,
    /// Its own work is over, but it cannot end before its predecessors.
    Finished,
    Ended,
}

impl Phase {
    fn is_backlog(self) -> bool {
        matches!(self, Self::Held | Self::Ready | Self::Claimed)
    }
}

struct Node<T> {
    payload: T,
    generation: u32,
    /// Zero outside any queue.
    queue: u64,
    phase: Phase,
    failure: Option<Failure>,
    ignores_failure: bool,
    /// Successors have been told that this node no longer needs the host.
    has_started: bool,
    unstarted_predecessors: u32,
    remaining_predecessors: u32,
    ran: Interval,
    /// The latest end among the predecessors that are gone.
    not_before: u64,
    last_failure_wave: u32,
    predecessors: SmallVec<[Edge; 2]>,
    successors: SmallVec<[Edge; 2]>,
}

enum Pending {
    Tell(Step),
    Remove(NodeId),
}

pub struct Graph<T> {
    nodes: Slab<Node<T>>,
    pending: VecDeque<Pending>,
    generation: u32,
    failure_wave: u32,
    backlog: usize,
}

impl<T> Default for Graph<T> {
    fn default() -> Self {
        Self {
            nodes: Slab::new(),
            pending: VecDeque::new(),
            generation: 0,
            failure_wave: 0,
            backlog: 0,
        }
    }
}

/// Adding nodes. Commands of a queue are added in [`order`].
impl<T> Graph<T> {
    /// Adds a node that only [`Self::finish`] moves.
    pub fn add_user_event(&mut self, payload: T) -> NodeId {
        self.insert(payload, Phase::Unset, 0, SmallVec::new())
    }

    /// Adds work that belongs to no queue and waits for nothing.
    pub fn add_free_work(&mut self, payload: T) -> NodeId {
        let id = self.insert(payload, Phase::Waiting, 0, SmallVec::new());
        self.advance(id);
        id
    }

    /// Every predecessor is in the graph.
    fn insert(
        &mut self,
        payload: T,
        phase: Phase,
        queue: u64,
        predecessors: SmallVec<[Edge; 2]>,
    ) -> NodeId {
        self.generation = self.generation.wrapping_add(1);
        let id = NodeId {
            index: self.nodes.vacant_key() as u32,
            generation: self.generation,
        };
        let mut unstarted_predecessors = 0;
        for edge in &predecessors {
            let predecessor = self.node_mut(edge.node);
            predecessor.successors.push(Edge { node: id, ..*edge });
            unstarted_predecessors += u32::from(!predecessor.has_started);
        }
        self.nodes.insert(Node {
            payload,
            generation: id.generation,
            queue,
            phase,
            failure: None,
            ignores_failure: false,
            has_started: false,
            unstarted_predecessors,
            remaining_predecessors: predecessors.len() as u32,
            ran: Interval::default(),
            not_before: 0,
            last_failure_wave: self.failure_wave,
            predecessors,
            successors: SmallVec::new(),
        });
        id
    }
}

/// What the owner tells the graph.
impl<T> Graph<T> {
    /// Takes a ready node. It must be finished in the end.
    pub fn claim(&mut self, id: NodeId) {
        self.change(id, Phase::Ready, Phase::Claimed);
    }

    /// Offers a ready or claimed node again once all its predecessors are gone.
    pub fn hold(&mut self, id: NodeId) {
        debug_assert!(matches!(self.node(id).phase, Phase::Ready | Phase::Claimed));
        self.set_phase(id, Phase::Held);
        self.advance(id);
    }

    /// A new node follows work that ended at `time` and has left the graph.
    pub fn follows_end_at(&mut self, id: NodeId, time: u64) {
        let node = self.node_mut(id);
        node.not_before = node.not_before.max(time);
    }

    /// A claimed node is on the GPU, so its successors may follow it there.
    pub fn start(&mut self, id: NodeId) {
        self.change(id, Phase::Claimed, Phase::Started);
        self.node_mut(id).has_started = true;
        self.advance(id);
        for index in 0..self.node(id).successors.len() {
            let successor = self.node(id).successors[index].node;
            if let Some(node) = self
                .find_mut(successor)
                .filter(|node| node.phase != Phase::Ended)
            {
                node.unstarted_predecessors -= 1;
                if node.phase == Phase::Waiting {
                    self.advance(successor);
                }
            }
        }
    }

    /// A user event was set, or the work of a claimed or started node is over.
    pub fn finish(&mut self, id: NodeId, outcome: Outcome) {
        debug_assert!(matches!(
            self.node(id).phase,
            Phase::Unset | Phase::Claimed | Phase::Started
        ));
        self.set_phase(id, Phase::Finished);
        let node = self.node_mut(id);
        match outcome {
            Ok(ran) => node.ran = ran,
            Err(failure) => node.failure = Some(failure),
        }
        if outcome.is_err() && node.remaining_predecessors > 0 {
            self.spread_failure(id);
        }
        self.advance(id);
    }

    /// Forgets an unset user event that nothing waits for. Its payload is returned.
    pub fn discard(&mut self, id: NodeId) -> T {
        debug_assert!(self.is_unset(id) && self.successors(id).next().is_none());
        self.nodes.remove(id.index as usize).payload
    }

    pub fn next_step(&mut self) -> Option<Step> {
        loop {
            match self.pending.pop_front() {
                Some(Pending::Remove(id)) => self.remove(id),
                Some(Pending::Tell(Step::Ready(id))) if !self.is_ready(id) => {}
                Some(Pending::Tell(step)) => return Some(step),
                None => break,
            }
        }
        if self.nodes.is_empty() && self.nodes.capacity() > KEPT_CAPACITY {
            (self.nodes, self.pending) = Default::default();
        }
        None
    }
}

/// What the owner asks.
impl<T> Graph<T> {
    /// False once a failure has ended a node that was ready.
    pub fn is_ready(&self, id: NodeId) -> bool {
        self.find(id).is_some_and(|node| node.phase == Phase::Ready)
    }

    pub fn is_unset(&self, id: NodeId) -> bool {
        self.find(id).is_some_and(|node| node.phase == Phase::Unset)
    }

    pub fn has_predecessors(&self, id: NodeId) -> bool {
        self.node(id).remaining_predecessors > 0
    }

    /// How many commands wait only for the engine: for a lane, a thread, or work that has started.
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// The nodes that this one still waits for.
    pub fn predecessors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let node = self.node(id);
        let binding = node
            .predecessors
            .iter()
            .filter(move |edge| node.heeds(edge));
        binding
            .map(|edge| edge.node)
            .filter(|&other| self.find(other).is_some())
    }

    /// The nodes that still wait for this one.
    pub fn successors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let edges = self.node(id).successors.iter();
        edges
            .filter(|edge| self.find(edge.node).is_some_and(|node| node.heeds(edge)))
            .map(|edge| edge.node)
    }
}

impl<T> Node<T> {
    fn heeds(&self, edge: &Edge) -> bool {
        edge.is_order || self.phase != Phase::Ended
    }
}

impl<T> Graph<T> {
    /// Takes the step, if any, that the node's counts now allow.
    fn advance(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        let is_free = node.remaining_predecessors == 0;
        match node.phase {
            Phase::Waiting if node.unstarted_predecessors == 0 => self.offer(id),
            Phase::Held if is_free => self.offer(id),
            Phase::Started if is_free => self.pending.push_back(Pending::Tell(Step::Running(id))),
            Phase::Finished if is_free => {
                let failed = node.failure.is_some();
                self.end(id);
                if failed {
                    self.spread_failure(id);
                }
            }
            Phase::Ended if is_free => self.pending.push_back(Pending::Remove(id)),
            _ => {}
        }
    }

    fn offer(&mut self, id: NodeId) {
        self.set_phase(id, Phase::Ready);
        self.pending.push_back(Pending::Tell(Step::Ready(id)));
    }

    fn end(&mut self, id: NodeId) {
        self.set_phase(id, Phase::Ended);
        if self.node(id).remaining_predecessors > 0 {
            self.node_mut(id).remaining_predecessors = self.predecessors(id).count() as u32;
        }
        let node = self.node_mut(id);
        node.ran.start = node.ran.start.max(node.not_before);
        node.ran.end = node.ran.end.max(node.ran.start);
        let outcome = node.failure.map_or(Ok(node.ran), Err);
        self.pending
            .push_back(Pending::Tell(Step::Ended(id, outcome)));
        self.advance(id);
    }

    fn remove(&mut self, id: NodeId) {
        let gone = self.nodes.remove(id.index as usize);
        let end = gone.ran.end.max(gone.not_before);
        // All counts first: a failure that `advance` spreads counts predecessors afresh.
        let mut unblocked: SmallVec<[NodeId; 4]> = SmallVec::new();
        for edge in &gone.successors {
            let Some(node) = self.find_mut(edge.node).filter(|node| node.heeds(edge)) else {
                continue;
            };
            node.not_before = node.not_before.max(end);
            node.remaining_predecessors -= 1;
            if !gone.has_started && node.phase != Phase::Ended {
                node.unstarted_predecessors -= 1;
            }
            if node.remaining_predecessors == 0
                || (node.phase == Phase::Waiting && node.unstarted_predecessors == 0)
            {
                unblocked.push(edge.node);
            }
        }
        // Waiting nodes first, for the same reason: they may be ended by another's failure.
        let is_finished = |graph: &Self, id| graph.node(id).phase == Phase::Finished;
        let (finished, others): (SmallVec<[NodeId; 4]>, SmallVec<[NodeId; 4]>) =
            unblocked.into_iter().partition(|&id| is_finished(self, id));
        others
            .into_iter()
            .chain(finished)
            .for_each(|id| self.advance(id));
    }

    fn change(&mut self, id: NodeId, from: Phase, to: Phase) {
        assert_eq!(self.node(id).phase, from);
        self.set_phase(id, to);
    }

    fn set_phase(&mut self, id: NodeId, phase: Phase) {
        let old = std::mem::replace(&mut self.node_mut(id).phase, phase);
        self.backlog += usize::from(phase.is_backlog());
        self.backlog -= usize::from(old.is_backlog());
    }

    fn find(&self, id: NodeId) -> Option<&Node<T>> {
        self.nodes
            .get(id.index as usize)
            .filter(|node| node.generation == id.generation)
    }

    fn find_mut(&mut self, id: NodeId) -> Option<&mut Node<T>> {
        self.nodes
            .get_mut(id.index as usize)
            .filter(|node| node.generation == id.generation)
    }

    fn node(&self, id: NodeId) -> &Node<T> {
        self.find(id).expect("the node is in the graph")
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node<T> {
        self.find_mut(id).expect("the node is in the graph")
    }
}

impl<T> Index<NodeId> for Graph<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.node(id).payload
    }
}

impl<T> IndexMut<NodeId> for Graph<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.node_mut(id).payload
    }
}
