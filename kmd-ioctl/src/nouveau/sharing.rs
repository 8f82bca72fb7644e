//! dma-bufs, sync_files and syncobj descriptors.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use nix::errno::Errno;
use parking_lot::Mutex;

use super::file::{DrmFile, error_of};
use super::memory::AddressSpace;
use super::uapi;
use crate::{Error, FenceStatus, GpuAddress, Memory, Result, Sharing, Syncobj};

pub(super) struct DrmSharing {
    file: Arc<DrmFile>,
    space: Arc<AddressSpace>,
    /// Every import of one dma-buf gets the same handle, which the first to close takes from all.
    importing: Mutex<()>,
}

fn is_refusal(error: &Error) -> bool {
    matches!(
        error,
        Error::System {
            errno: Errno::EINVAL | Errno::EBADF | Errno::ENOTTY,
            ..
        }
    )
}

fn refusal_means(meaning: Error) -> impl FnOnce(Error) -> Error {
    |error| if is_refusal(&error) { meaning } else { error }
}

impl DrmSharing {
    pub fn new(file: &Arc<DrmFile>, space: &Arc<AddressSpace>) -> Self {
        Self {
            file: file.clone(),
            space: space.clone(),
            importing: Mutex::default(),
        }
    }

    fn export(&self, Syncobj(handle): Syncobj, flags: u32) -> Result<OwnedFd> {
        let export = uapi::SyncobjHandle {
            handle,
            flags,
            fd: -1,
            pad: 0,
        };
        let details = format_args!("syncobj={handle} flags={flags}");
        let export = self
            .file
            .call_flat(uapi::SYNCOBJ_HANDLE_TO_FD, export, details)?;
        // SAFETY: the ioctl opened this descriptor for us alone.
        Ok(unsafe { OwnedFd::from_raw_fd(export.fd) })
    }

    fn import(&self, descriptor: BorrowedFd<'_>, handle: u32, flags: u32) -> Result<Syncobj> {
        let fd = descriptor.as_raw_fd();
        let import = uapi::SyncobjHandle {
            handle,
            flags,
            fd,
            pad: 0,
        };
        let details = format_args!("fd={fd} syncobj={handle} flags={flags}");
        let import = self
            .file
            .call_flat(uapi::SYNCOBJ_FD_TO_HANDLE, import, details);
        Ok(Syncobj(
            import.map_err(refusal_means(Error::BadDescriptor))?.handle,
        ))
    }
}

impl Sharing for DrmSharing {
    fn import_dma_buf(
        &self,
        dma_buf: BorrowedFd<'_>,
        address: GpuAddress,
        size: u64,
    ) -> Result<Box<dyn Memory>> {
        let _importing = self.importing.lock();
        let fd = dma_buf.as_raw_fd();
        let import = uapi::PrimeHandle {
            handle: 0,
            flags: 0,
            fd,
        };
        let import = self
            .file
            .call_flat(uapi::PRIME_FD_TO_HANDLE, import, format_args!("fd={fd}"));
        let handle = import.map_err(refusal_means(Error::BadDescriptor))?.handle;
        let memory = self.space.bind_object(handle, address, size);
        // The binding keeps the object alive.
        self.file.close_gem(handle);
        memory.map_err(refusal_means(Error::BufferTooShort))
    }

    fn export_syncobj(&self, syncobj: Syncobj) -> Result<OwnedFd> {
        self.export(syncobj, 0)
    }

    fn import_syncobj(&self, descriptor: BorrowedFd<'_>) -> Result<Syncobj> {
        self.import(descriptor, 0, 0)
    }

    fn export_fence(&self, syncobj: Syncobj) -> Result<Option<OwnedFd>> {
        match self.export(syncobj, uapi::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE) {
            Err(error) if is_refusal(&error) => Ok(None),
            other => other.map(Some),
        }
    }

    fn fence_status(&self, sync_file: BorrowedFd<'_>) -> Result<FenceStatus> {
        let status = self.file.node.sync_file_status(sync_file);
        log::trace!(target: "ioctl", "FILE_INFO fd={} -> {status:?}", sync_file.as_raw_fd());
        let status = status.map_err(|errno| error_of(uapi::FILE_INFO.name, errno));
        Ok(match status.map_err(refusal_means(Error::BadDescriptor))? {
            0 => FenceStatus::Pending,
            1.. => FenceStatus::Done,
            error => FenceStatus::Failed(Errno::from_raw(error.wrapping_neg())),
        })
    }

    fn join_fences(&self, sources: &[Syncobj], target: Syncobj) -> Result<()> {
        let fence_of = |&source| self.export_fence(source)?.ok_or(Error::NoFence);
        let Some((first, others)) = sources.split_first() else {
            return self.file.replace_fence(uapi::SYNCOBJ_SIGNAL, target);
        };
        let joined = others.iter().try_fold(fence_of(first)?, |joined, source| {
            let merged =
                (self.file.node).merge_sync_files(joined.as_fd(), fence_of(source)?.as_fd());
            log::trace!(target: "ioctl", "MERGE syncobj={} -> {merged:?}", source.0);
            merged.map_err(|errno| error_of(uapi::MERGE.name, errno))
        })?;
        let flags = uapi::SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE;
        self.import(joined.as_fd(), target.0, flags).map(drop)
    }

    fn notify_when_finished(
        &self,
        Syncobj(handle): Syncobj,
        eventfd: BorrowedFd<'_>,
    ) -> Result<()> {
        let request = uapi::SyncobjEventfd {
            handle,
            fd: eventfd.as_raw_fd(),
            ..Default::default()
        };
        let details = format_args!("syncobj={handle}");
        self.file
            .call_flat(uapi::SYNCOBJ_EVENTFD, request, details)
            .map(drop)
    }
}
