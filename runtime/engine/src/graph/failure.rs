//! How a failure travels: along every edge that exists when it happens, and no later one.

use super::{Graph, NodeId, Phase};
use crate::Failure;

impl<T> Graph<T> {
    /// Ends every dependant of `origin` that has not been claimed. The claimed ones end with the
    /// failure when their work is over.
    pub(super) fn spread_failure(&mut self, origin: NodeId) {
        self.failure_wave = self.failure_wave.wrapping_add(1);
        let wave = self.failure_wave;
        let mut sources = vec![origin];
        while let Some(source) = sources.pop() {
            for index in 0..self.node(source).successors.len() {
                let edge = self.node(source).successors[index];
                let Some(node) = self.find_mut(edge.node) else {
                    continue;
                };
                if node.ignores_failure || !node.heeds(&edge) || node.last_failure_wave == wave {
                    continue;
                }
                node.last_failure_wave = wave;
                let is_news = node.failure.is_none();
                node.failure.get_or_insert(Failure::Dependency);
                match node.phase {
                    Phase::Waiting | Phase::Held | Phase::Ready => self.end(edge.node),
                    // It stands for its place in the queue, so the failure passes through.
                    Phase::Ended => {}
                    _ if is_news => {}
                    _ => continue,
                }
                sources.push(edge.node);
            }
        }
    }
}
