//! Binary syncobjs, with their waits, eventfds and sync_files.

use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kmd_ioctl::nouveau::uapi;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv, send};
use nix::time::ClockId;

use super::fence::Fence;
use super::handles::Handles;
use super::{Kernel, State, forbid, require};

/// A syncobj's fence, or the place for its next one. A waiter holds the slot and not the
/// syncobj, so it keeps to the first fence that it finds.
type Slot = Arc<OnceLock<Fence>>;

#[derive(Default)]
pub struct Syncobjs {
    slots: Handles<Slot>,
    watchers: Vec<(Slot, Watcher)>,
}

enum Watcher {
    Eventfd {
        eventfd: OwnedFd,
        when_available: bool,
    },
    /// Our end of a sync_file. The other turns readable when the status is sent, as a real one does.
    SyncFile(UnixStream),
}

impl Syncobjs {
    pub fn count(&self) -> usize {
        self.slots.count()
    }

    fn slot(&self, handle: u32) -> nix::Result<Slot> {
        self.slots.get(handle).cloned().ok_or(Errno::ENOENT)
    }

    pub fn fence(&self, handle: u32) -> nix::Result<Fence> {
        self.slot(handle)?.get().cloned().ok_or(Errno::EINVAL)
    }

    /// Changes all of the syncobjs or none.
    pub fn replace(&mut self, handles: &[u32], fence: Option<&Fence>) -> nix::Result<()> {
        require(
            handles
                .iter()
                .all(|&handle| self.slots.get(handle).is_some()),
            Errno::ENOENT,
        )?;
        for &handle in handles {
            let slot = self.slots.get_mut(handle).ok_or(Errno::ENOENT)?;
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
            (Self::SyncFile(socket), Some(result)) => {
                let status = result.map_or_else(|errno| -(errno as i32), |()| 1);
                _ = send(
                    socket.as_raw_fd(),
                    &status.to_ne_bytes(),
                    MsgFlags::MSG_NOSIGNAL,
                );
            }
            _ => return false,
        }
        true
    }
}

pub fn sync_file_status(sync_file: BorrowedFd<'_>) -> nix::Result<i32> {
    let mut status = [0; 4];
    match recv(
        sync_file.as_raw_fd(),
        &mut status,
        MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT,
    ) {
        Ok(_) | Err(Errno::EAGAIN) => Ok(i32::from_ne_bytes(status)),
        Err(errno) => Err(errno),
    }
}

impl Kernel {
    /// Follows every change to a fence or a syncobj.
    pub(super) fn announce_fences(&self, state: &mut State) {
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
        create.handle = self.state.lock().syncobjs.slots.insert(slot);
        Ok(())
    }

    pub(super) fn syncobj_destroy(&self, destroy: &mut uapi::SyncobjDestroy) -> nix::Result<()> {
        let mut state = self.state.lock();
        state
            .syncobjs
            .slots
            .remove(destroy.handle)
            .ok_or(Errno::EINVAL)?;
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

    pub(super) fn syncobj_export(&self, export: &mut uapi::SyncobjHandle) -> nix::Result<()> {
        if export.flags != uapi::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE {
            return Err(forbid("to export anything but a sync_file"));
        }
        let mut state = self.state.lock();
        let fence = state.syncobjs.fence(export.handle)?;
        let (ours, theirs) = UnixStream::pair().map_err(|_| Errno::EMFILE)?;
        state
            .syncobjs
            .watchers
            .push((Arc::new(fence.into()), Watcher::SyncFile(ours)));
        self.announce_fences(&mut state);
        export.fd = theirs.into_raw_fd();
        Ok(())
    }
}
