//! Stand-ins for the descriptors of fences and syncobjs.
//!
//! A sync_file is a socket that turns readable when its status is sent, so any process can poll
//! it. A syncobj's descriptor is a pipe that nothing is written to. Only the simulated GPU that
//! made one can take it back in.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use kmd_ioctl::nouveau::{self, uapi};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{MsgFlags, recv, send};

use super::fence::Fence;
use super::syncobj::Syncobj;
use super::{Kernel, State, forbid, require};

/// Tells one open file from all others.
pub type Inode = (u64, u64);

pub fn inode_of(descriptor: BorrowedFd<'_>) -> nix::Result<Inode> {
    nix::sys::stat::fstat(descriptor).map(|stat| (stat.st_dev, stat.st_ino))
}

#[derive(Clone)]
enum Exported {
    Fence(Fence),
    Syncobj(Syncobj),
}

/// What each descriptor stands for, with our end of it.
#[derive(Default)]
pub struct Descriptors(HashMap<Inode, (Arc<OwnedFd>, Exported)>);

impl Descriptors {
    pub fn forget_closed(&mut self) {
        self.0.retain(|_, (ours, _)| {
            let hang_up = &mut [PollFd::new(ours.as_fd(), PollFlags::empty())];
            poll(hang_up, PollTimeout::ZERO) != Ok(1)
        });
    }

    fn add(&mut self, ours: Arc<OwnedFd>, theirs: OwnedFd, what: Exported) -> nix::Result<OwnedFd> {
        self.forget_closed();
        self.0.insert(inode_of(theirs.as_fd())?, (ours, what));
        Ok(theirs)
    }

    fn find(&self, descriptor: BorrowedFd<'_>) -> nix::Result<Exported> {
        let found = self.0.get(&inode_of(descriptor)?);
        let found = found.ok_or_else(|| forbid("a descriptor that this GPU did not export"))?;
        Ok(found.1.clone())
    }

    fn fence(&self, sync_file: BorrowedFd<'_>) -> nix::Result<Fence> {
        match self.find(sync_file)? {
            Exported::Fence(fence) => Ok(fence),
            Exported::Syncobj(_) => Err(Errno::EINVAL),
        }
    }
}

/// Our end, and the sync_file.
pub fn new_sync_file() -> nix::Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) = UnixStream::pair().map_err(|_| Errno::EMFILE)?;
    Ok((ours.into(), theirs.into()))
}

/// Nobody may be listening any more, so an error means nothing.
pub fn finish_sync_file(ours: &OwnedFd, result: nix::Result<()>) {
    let status = result.map_or_else(|errno| -(errno as i32), |()| 1);
    _ = send(
        ours.as_raw_fd(),
        &status.to_ne_bytes(),
        MsgFlags::MSG_NOSIGNAL,
    );
}

/// Of a stand-in or of a real one.
pub fn sync_file_status(sync_file: BorrowedFd<'_>) -> nix::Result<i32> {
    let mut status = [0; 4];
    let flags = MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT;
    match recv(sync_file.as_raw_fd(), &mut status, flags) {
        // The process that ran the job has ended.
        Ok(0) => Ok(-(Errno::ESRCH as i32)),
        Ok(_) | Err(Errno::EAGAIN) => Ok(i32::from_ne_bytes(status)),
        Err(Errno::ENOTSOCK) => nouveau::sync_file_status(sync_file),
        Err(errno) => Err(errno),
    }
}

impl Kernel {
    fn export_fence(&self, state: &mut State, fence: Fence) -> nix::Result<OwnedFd> {
        let (ours, theirs) = new_sync_file()?;
        let ours = Arc::new(ours);
        state.syncobjs.tell_sync_file(fence.clone(), ours.clone());
        self.announce_fences(state);
        state.descriptors.add(ours, theirs, Exported::Fence(fence))
    }

    pub(super) fn syncobj_export(&self, export: &mut uapi::SyncobjHandle) -> nix::Result<()> {
        require(export.pad == 0, Errno::EINVAL)?;
        let mut state = self.state.lock();
        let descriptor = match export.flags {
            0 => {
                let syncobj = state.syncobjs.get(export.handle).or(Err(Errno::EINVAL))?;
                let (theirs, ours) = nix::unistd::pipe2(nix::fcntl::OFlag::O_CLOEXEC)?;
                (state.descriptors).add(ours.into(), theirs, Exported::Syncobj(syncobj))?
            }
            uapi::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE => {
                let fence = state.syncobjs.fence(export.handle)?;
                self.export_fence(&mut state, fence)?
            }
            _ => return Err(Errno::EINVAL),
        };
        export.fd = descriptor.into_raw_fd();
        Ok(())
    }

    pub(super) fn syncobj_import(
        &self,
        import: &mut uapi::SyncobjHandle,
        descriptor: BorrowedFd<'_>,
    ) -> nix::Result<()> {
        require(import.pad == 0, Errno::EINVAL)?;
        let mut state = self.state.lock();
        match (import.flags, state.descriptors.find(descriptor)) {
            (0, Ok(Exported::Syncobj(syncobj))) => import.handle = state.syncobjs.add(syncobj),
            (uapi::SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE, Ok(Exported::Fence(fence))) => {
                state.syncobjs.replace(&[import.handle], Some(&fence))?;
                self.announce_fences(&mut state);
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    pub(super) fn merge_sync_files(&self, parts: [BorrowedFd<'_>; 2]) -> nix::Result<OwnedFd> {
        let mut state = self.state.lock();
        let [first, second] = parts.map(|part| state.descriptors.fence(part));
        let merged = state.syncobjs.merge([first?, second?]);
        self.export_fence(&mut state, merged)
    }
}
