//! `KATYDID_SERIAL`: one command at a time in the whole process, for finding races between them.

use std::collections::VecDeque;

use crate::graph::NodeId;

#[derive(Default)]
pub(crate) struct Turnstile {
    running: Option<NodeId>,
    waiting: VecDeque<NodeId>,
}

impl Turnstile {
    /// If another command is running, [`Self::next`] gives `id` back in its turn.
    pub fn admits(&mut self, id: NodeId) -> bool {
        let is_admitted = *self.running.get_or_insert(id) == id;
        if !is_admitted {
            self.waiting.push_back(id);
        }
        is_admitted
    }

    pub fn ended(&mut self, id: NodeId) {
        self.running.take_if(|running| *running == id);
    }

    pub fn next(&mut self) -> Option<NodeId> {
        let is_free = self.running.is_none();
        is_free.then(|| self.waiting.pop_front()).flatten()
    }
}
