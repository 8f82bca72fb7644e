//! Queues as edges: in-order execution, barriers and markers.

use smallvec::SmallVec;

use super::{Edge, Graph, NodeId, Phase};
use crate::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Command,
    /// Waits for its list, or without one for all before it.
    Marker,
    /// A marker that all later commands wait for.
    Barrier,
}

/// The part of a queue's past that its next command can be ordered after.
pub struct QueueOrder {
    number: u64,
    in_order: bool,
    /// Every new command follows this one: the last barrier, or the last command if in order.
    gate: Option<NodeId>,
    /// Out of order: every earlier command is one of these, or is ordered before one.
    frontier: Vec<NodeId>,
    prune_at: usize,
}

impl QueueOrder {
    /// `number` is unique, and not zero.
    pub fn new(number: u64, in_order: bool) -> Self {
        Self {
            number,
            in_order,
            gate: None,
            frontier: Vec::new(),
            prune_at: 0,
        }
    }
}

impl<T> Graph<T> {
    /// `list` holds the entries of the wait list, `None` for one that is not a node any more.
    /// `list_failed` says that an entry has already ended with a failure.
    pub fn add_command(
        &mut self,
        payload: T,
        queue: &mut QueueOrder,
        role: Role,
        list: &[Option<NodeId>],
        mut list_failed: bool,
    ) -> NodeId {
        let follows_all = role != Role::Command && list.is_empty();
        let mut edges = self.order_edges(queue, follows_all);
        for &id in list.iter().flatten() {
            let Some(node) = self.find(id) else { continue };
            list_failed |= node.failure.is_some();
            // A barrier's list is how an out-of-order queue spells its order.
            let is_order = role == Role::Barrier && node.queue == queue.number;
            edges.push(Edge { node: id, is_order });
        }
        let id = self.insert(payload, Phase::Waiting, queue.number, edges);

        if queue.in_order || role == Role::Barrier {
            queue.gate = Some(id);
        }
        if !queue.in_order {
            if follows_all {
                queue.frontier.clear();
            }
            queue.frontier.push(id);
            if queue.frontier.len() > queue.prune_at {
                self.prune(queue);
            }
        }

        if list_failed {
            self.node_mut(id).failure = Some(Failure::Dependency);
            self.end(id);
        } else {
            self.advance(id);
        }
        id
    }

    /// Adds a node that follows all of the queue's commands, however they end, and orders nothing.
    pub fn add_finish(&mut self, payload: T, queue: &mut QueueOrder) -> NodeId {
        let edges = self.order_edges(queue, true);
        let id = self.insert(payload, Phase::Waiting, queue.number, edges);
        self.node_mut(id).ignores_failure = true;
        self.advance(id);
        id
    }

    fn order_edges(&self, queue: &mut QueueOrder, follows_all: bool) -> SmallVec<[Edge; 2]> {
        let edge = |&node| Edge {
            node,
            is_order: true,
        };
        if follows_all && !queue.in_order {
            self.prune(queue);
            queue.frontier.iter().map(edge).collect()
        } else {
            queue
                .gate
                .iter()
                .filter(|&&id| self.find(id).is_some())
                .map(edge)
                .collect()
        }
    }

    fn prune(&self, queue: &mut QueueOrder) {
        queue.frontier.retain(|&id| self.find(id).is_some());
        queue.prune_at = 2 * queue.frontier.len() + 32;
        queue.frontier.shrink_to(2 * queue.prune_at);
    }
}
