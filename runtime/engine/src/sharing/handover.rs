//! Gives a signal's fence to a syncobj that others can see.
//!
//! A kernel fence must finish without the host's help. So it exists only once all that the signal
//! depends on is with the kernel, and is then the join of those jobs' fences.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::own_syncobj::OwnSyncobj;
use crate::dispatch::Duty;
use crate::graph::NodeId;
use crate::schedule::Positions;
use crate::turn::Turn;
use crate::{Gpu, Result, Work};

/// A fence that a signal command owes.
pub struct Handover {
    target: Arc<OwnSyncobj>,
    /// Taken when the fence is in place.
    receipt: Option<SyncSender<()>>,
}

/// Gets a message when the fence is in place, and is disconnected if the command fails first.
pub(super) type Receipt = Receiver<()>;

impl Handover {
    pub(super) fn to(target: Arc<OwnSyncobj>) -> (Self, Receipt) {
        let (sender, receiver) = sync_channel(1);
        let receipt = Some(sender);
        (Self { target, receipt }, receiver)
    }
}

impl Drop for Handover {
    /// A syncobj cannot be given an error, and a signal that never came would hang its waiters.
    fn drop(&mut self) {
        let OwnSyncobj { gpu, handle } = &*self.target;
        if self.receipt.is_some()
            && let Err(error) = gpu.device.signal_syncobj(*handle)
        {
            log::warn!("cannot signal a shared semaphore: {error}");
        }
    }
}

impl Turn<'_> {
    /// `after` holds the unfinished positions that the signal follows. False if no fence can stand
    /// for its predecessors, so that it has to wait until they are gone.
    pub fn hand_over(&mut self, id: NodeId, gpu: &Gpu, after: &Positions) -> Result<bool> {
        // The host has the last part of a read to do.
        let needs_host = self.downloads > 0 || after.iter().any(|it| it.gpu() != gpu.index);
        if needs_host && self.graph.has_predecessors(id) {
            return Ok(false);
        }
        let jobs = self.schedulers[gpu.index].syncobjs_of(after)?;
        let jobs = Vec::from_iter(jobs.iter().map(|job| job.handle));
        let duty = self.graph[id].task.as_mut().map(|task| &mut task.duty);
        let Some(Duty::Work(Work::Signal(handovers))) = duty else {
            unreachable!("only a signal owes fences");
        };
        for handover in handovers {
            gpu.sharing()?.join_fences(&jobs, handover.target.handle)?;
            // Nobody need be listening.
            (handover.receipt.take().iter()).for_each(|receipt| _ = receipt.send(()));
        }
        Ok(true)
    }
}
