//! Nodes that the engine sets itself, as the program sets a user event.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use kmd_ioctl::FenceStatus;

use crate::event::Record;
use crate::graph::{Interval, Outcome};
use crate::turn::{Label, Node, Turn};
use crate::{Event, Failure, Gpu, Result, Scope, Status};

/// What a gate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    /// A signal that had not been made when its wait was enqueued.
    Signal,
    /// A sync_file.
    Fence,
}

impl Event {
    pub(super) fn gate(scope: &Arc<Scope>, gate: Gate) -> Self {
        let record = Record::new(&scope.engine, Some(scope), &scope.gpus[0]);
        let mut turn = scope.engine.turn();
        let id = (turn.graph).add_user_event(Node::new(record.clone(), Label::Gate(gate)));
        turn.added(id, &[]);
        Self(record)
    }

    /// A gate that ends as the fence does, or `None` if the fence has succeeded already.
    pub(super) fn gate_for_fence(
        scope: &Arc<Scope>,
        gpu: &Arc<Gpu>,
        sync_file: OwnedFd,
    ) -> Option<Self> {
        if gpu.fence_status(sync_file.as_fd()) == Ok(FenceStatus::Done) {
            return None;
        }
        let gate = Self::gate(scope, Gate::Fence);
        let (watched, gpu) = (gate.clone(), gpu.clone());
        let on_end = move |sync_file: BorrowedFd<'_>| match gpu.fence_status(sync_file) {
            Ok(FenceStatus::Done) => watched.open(Ok(())),
            other => watched.fail_for(other),
        };
        if let Err(error) = scope.engine.watcher.once_readable(sync_file, on_end) {
            gate.open(Err((&error).into()));
        }
        Some(gate)
    }

    pub(super) fn open(&self, outcome: std::result::Result<(), Failure>) {
        let mut turn = self.0.engine.turn();
        turn.open_gate(self, outcome.map(|()| Interval::default()));
        turn.poll();
    }

    /// Fails a gate whose fence did not succeed, and tells its scope.
    pub(super) fn fail_for(&self, status: Result<FenceStatus>) {
        let message = match status {
            Ok(FenceStatus::Failed(errno)) => format!("an imported fence failed: {errno}"),
            Ok(_) => "an imported fence was closed before it finished".into(),
            Err(error) => format!("cannot ask how an imported fence ended: {error}"),
        };
        if let Some(scope) = self.0.scope.clone() {
            scope.report_soon(message);
        }
        self.open(Err(Failure::DeviceFault));
    }

    /// Makes this gate end as `command` does.
    pub(super) fn follow(self, command: &Event) {
        let mut turn = command.0.engine.turn();
        match (command.0.pending_node(), command.0.status()) {
            (Some(id), _) => turn.watch(id).gates.push(self),
            (None, Status::Failed(failure)) => turn.open_gate(&self, Err(failure)),
            (None, _) => turn.open_gate(&self, Ok(Interval::default())),
        }
    }

    /// Whether it cannot end until the program sets a user event or signals a semaphore.
    pub(super) fn needs_the_program(&self) -> bool {
        let turn = self.0.engine.turn();
        let is_programs = |&id: &_| {
            turn.graph.is_unset(id) && !matches!(turn.graph[id].label, Label::Gate(Gate::Fence))
        };
        (self.0.pending_node()).is_some_and(|id| {
            crate::stall::ancestors(&turn.graph, id)
                .iter()
                .any(is_programs)
        })
    }
}

impl Turn<'_> {
    pub fn open_gate(&mut self, gate: &Event, outcome: Outcome) {
        if let Some(id) = gate.0.pending_node().filter(|&id| self.graph.is_unset(id)) {
            self.graph.finish(id, outcome);
        }
    }
}

impl Gpu {
    pub(super) fn fence_status(&self, sync_file: BorrowedFd<'_>) -> Result<FenceStatus> {
        Ok(self.sharing()?.fence_status(sync_file)?)
    }
}
