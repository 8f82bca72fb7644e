//! Binary syncobjs, with their waits, eventfds and sync_files.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kmd_ioctl::nouveau::uapi;
use nix::errno::Errno;
use nix::time::ClockId;
use parking_lot::Mutex;

use super::descriptors::finish_sync_file;
use super::fence::Fence;
use super::handles::Handles;
use super::{Kernel, State, require};

/// A syncobj's fence, or the place for its next one. A waiter holds the slot and not the
/// syncobj, so it keeps to the first fence that it finds.
type Slot = Arc<OnceLock<Fence>>;

/// Several handles and descriptors may name one.
#[derive(Clone)]
pub struct Syncobj(Arc<Mutex<Slot>>);

#[derive(Default)]
pub struct Syncobjs {
    handles: Handles<Syncobj>,
    /// Pending fences, each with the two that it waits for, which come earlier or are a job's.
    merges: Vec<([Fence; 2], Fence)>,
    watchers: Vec<(Slot, Watcher)>,
}

enum Watcher {
    Eventfd {
        eventfd: OwnedFd,
        when_available: bool,
    },
    /// Our end of it.
    SyncFile(Arc<OwnedFd>),
}

impl Syncobjs {
    pub fn count(&self) -> usize {
        self.handles.count()
    }

    pub fn add(&mut self, syncobj: Syncobj) -> u32 {
        self.handles.insert(syncobj)
    }

    pub fn get(&self, handle: u32) -> nix::Result<Syncobj> {
        self.handles.get(handle).cloned().ok_or(Errno::ENOENT)
    }

    fn slot(&self, handle: u32) -> nix::Result<Slot> {
        Ok(self.get(handle)?.0.lock().clone())
    }

    pub fn merge(&mut self, parts: [Fence; 2]) -> Fence {
        let merged = Fence::default();
        self.merges.push((parts, merged.clone()));
        merged
    }

    pub fn tell_sync_file(&mut self, fence: Fence, ours: Arc<OwnedFd>) {
        self.watchers
            .push((Arc::new(fence.into()), Watcher::SyncFile(ours)));
    }

    pub fn fence(&self, handle: u32) -> nix::Result<Fence> {
        self.slot(handle)?.get().cloned().ok_or(Errno::EINVAL)
    }

    /// Changes all of the syncobjs or none.
    pub fn replace(&mut self, handles: &[u32], fence: Option<&Fence>) -> nix::Result<()> {
        let syncobjs = handles.iter().map(|&handle| self.get(handle));
        for syncobj in syncobjs.collect::<nix::Result<Vec<_>>>()? {
            let mut slot = syncobj.0.lock();
            if slot.get().is_some() {
                *slot = Slot::default();
            }
            if let Some(fence) = fence {
                slot.get_or_init(|| fence.clone());
            }
        }
        Ok(())
    }
}

impl Watcher {
    /// Returns true if it fired. Nobody may be listening any more, so errors mean nothing.
    fn fire_if_due(&self, fence: &Fence) -> bool {
        match (self, fence.result()) {
            (
                Self::Eventfd {
                    eventfd,
                    when_available,
                },
                result,
            ) if *when_available || result.is_some() => {
                _ = nix::unistd::write(eventfd, &1u64.to_ne_bytes());
            }
            (Self::SyncFile(ours), Some(result)) => finish_sync_file(ours, result),
            _ => return false,
        }
        true
    }
}

impl Kernel {
    /// Follows every change to a fence or a syncobj.
    pub(super) fn announce_fences(&self, state: &mut State) {
        state.syncobjs.merges.retain(|([first, second], merged)| {
            let results = first.result().zip(second.result());
            results
                .inspect(|&(first, second)| merged.finish(first.and(second)))
                .is_none()
        });
        state
            .syncobjs
            .watchers
            .retain(|(slot, watcher)| match slot.get() {
                Some(fence) => !watcher.fire_if_due(fence),
                // Once its syncobj is destroyed, no fence can come.
                None => Arc::strong_count(slot) > 1,
            });
        self.fences_changed.notify_all();
    }

    pub(super) fn syncobj_create(&self, create: &mut uapi::SyncobjCreate) -> nix::Result<()> {
        let slot = match create.flags {
            0 => Slot::default(),
            uapi::SYNCOBJ_CREATE_SIGNALED => Arc::new(Fence::finished().into()),
            _ => return Err(Errno::EINVAL),
        };
        create.handle = self
            .state
            .lock()
            .syncobjs
            .add(Syncobj(Arc::new(Mutex::new(slot))));
        Ok(())
    }

    pub(super) fn syncobj_destroy(&self, destroy: &mut uapi::SyncobjDestroy) -> nix::Result<()> {
        let mut state = self.state.lock();
        state
            .syncobjs
            .handles
            .remove(destroy.handle)
            .ok_or(Errno::EINVAL)?;
        state.descriptors.forget_closed();
        self.announce_fences(&mut state);
        Ok(())
    }

    /// Signals with a finished fence, or resets with none.
    pub(super) fn syncobj_replace(&self, handles: &[u32], fence: Option<Fence>) -> nix::Result<()> {
        require(!handles.is_empty(), Errno::EINVAL)?;
        let mut state = self.state.lock();
        state.syncobjs.replace(handles, fence.as_ref())?;
        self.announce_fences(&mut state);
        Ok(())
    }

    pub(super) fn syncobj_wait(
        &self,
        wait: &mut uapi::SyncobjWait,
        handles: &[u32],
    ) -> nix::Result<()> {
        let (all, for_submit) = (
            uapi::SYNCOBJ_WAIT_FLAGS_WAIT_ALL,
            uapi::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT,
        );
        require(
            wait.flags & !(all | for_submit) == 0 && !handles.is_empty(),
            Errno::EINVAL,
        )?;
        let mut state = self.state.lock();
        let slots = handles.iter().map(|&handle| state.syncobjs.slot(handle));
        let slots = slots.collect::<nix::Result<Vec<_>>>()?;
        require(
            wait.flags & for_submit != 0 || slots.iter().all(|slot| slot.get().is_some()),
            Errno::EINVAL,
        )?;
        let is_finished = |slot: &Slot| slot.get().is_some_and(|fence| fence.result().is_some());
        let deadline = Duration::from_nanos(wait.timeout_nsec.max(0) as u64);
        loop {
            if let Some(first) = slots.iter().position(is_finished)
                && (wait.flags & all == 0 || slots.iter().all(is_finished))
            {
                wait.first_signaled = first as u32;
                return Ok(());
            }
            let left = deadline
                .checked_sub(ClockId::CLOCK_MONOTONIC.now()?.into())
                .ok_or(Errno::ETIME)?;
            self.fences_changed.wait_for(&mut state, left);
        }
    }

    pub(super) fn syncobj_eventfd(
        &self,
        request: &uapi::SyncobjEventfd,
        eventfd: BorrowedFd<'_>,
    ) -> nix::Result<()> {
        require(
            request.flags & !uapi::SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE == 0 && request.point == 0,
            Errno::EINVAL,
        )?;
        let eventfd = eventfd.try_clone_to_owned().map_err(|_| Errno::EBADF)?;
        let mut state = self.state.lock();
        let slot = state.syncobjs.slot(request.handle)?;
        state.syncobjs.watchers.push((
            slot,
            Watcher::Eventfd {
                eventfd,
                when_available: request.flags != 0,
            },
        ));
        self.announce_fences(&mut state);
        Ok(())
    }
}
