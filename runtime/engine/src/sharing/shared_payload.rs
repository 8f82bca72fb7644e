//! The state of a semaphore that other processes or drivers hold too: a syncobj's fence.
//!
//! A signal puts a fence in, and a wait takes it out. A wait that finds none has the kernel tell it
//! when the next one has finished.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use kmd_ioctl::FenceStatus;
use nix::sys::eventfd::{EfdFlags, EventFd};
use parking_lot::Mutex;

use super::Gate;
use super::own_syncobj::OwnSyncobj;
use super::watcher::failure_of;
use crate::{Event, Result, Scope};

pub(super) struct SharedPayload {
    scope: Arc<Scope>,
    pub syncobj: Arc<OwnSyncobj>,
    /// The gates of waits that came before their signals. The kernel knows of the first.
    early_waits: Mutex<VecDeque<Event>>,
}

impl SharedPayload {
    pub fn new(scope: &Arc<Scope>, syncobj: Arc<OwnSyncobj>) -> Arc<Self> {
        Arc::new(Self {
            scope: scope.clone(),
            syncobj,
            early_waits: Mutex::default(),
        })
    }

    /// `None` without a fence.
    pub fn status(&self) -> Result<Option<FenceStatus>> {
        let status = |fence: OwnedFd| self.syncobj.gpu.fence_status(fence.as_fd());
        self.syncobj.fence()?.map(status).transpose()
    }

    /// Takes the next signal, and gives what a wait for it depends on.
    pub fn take_signal(self: &Arc<Self>) -> Result<Option<Event>> {
        let mut early_waits = self.early_waits.lock();
        if early_waits.is_empty() {
            if let Some(fence) = self.syncobj.fence()? {
                self.syncobj.reset()?;
                return Ok(Event::gate_for_fence(&self.scope, &self.syncobj.gpu, fence));
            }
            self.listen()?;
        }
        early_waits.push_back(Event::gate(&self.scope, Gate::Signal));
        Ok(early_waits.back().cloned())
    }

    fn listen(self: &Arc<Self>) -> Result<()> {
        let eventfd = EventFd::from_flags(EfdFlags::EFD_CLOEXEC).map_err(failure_of("eventfd"))?;
        let OwnSyncobj { gpu, handle } = &*self.syncobj;
        (gpu.sharing()?).notify_when_finished(*handle, eventfd.as_fd())?;
        let payload = self.clone();
        (self.scope.engine.watcher).once_readable(eventfd.into(), move |_| payload.hear())
    }

    /// The fence that the first early wait needs has finished.
    fn hear(self: &Arc<Self>) {
        let mut early_waits = self.early_waits.lock();
        let gate = early_waits.pop_front().expect("a wait was listening");
        let status = self.status().and_then(|status| match status {
            // That fence has been replaced or removed since.
            None | Some(FenceStatus::Pending) => Ok(FenceStatus::Done),
            Some(finished) => self.syncobj.reset().map(|()| finished),
        });
        if !early_waits.is_empty()
            && let Err(error) = self.listen()
        {
            (early_waits.drain(..)).for_each(|gate| gate.open(Err((&error).into())));
        }
        drop(early_waits);
        match status {
            Ok(FenceStatus::Done) => gate.open(Ok(())),
            other => gate.fail_for(other),
        }
    }
}
