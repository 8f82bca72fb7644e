//! The boundary with the kernel: ioctl and mmap on one open DRM file.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::ptr::NonNull;

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;

use super::uapi;
use crate::{Annotation, GpuAddress};

/// An open render node, or something that answers as one.
pub trait Node: Send + Sync {
    /// Makes one ioctl, and does not repeat it.
    ///
    /// # Safety
    /// `argument` points to as many writable bytes as `code` says, and every pointer in them is
    /// valid for what the request does with it.
    unsafe fn ioctl(&self, code: u32, argument: *mut c_void) -> nix::Result<()>;

    /// Maps an object, shared and writable, at its `map_handle`.
    fn mmap(&self, offset: u64, bytes: usize) -> nix::Result<Box<dyn Mapping>>;

    /// 0 pending, 1 done, or minus an errno.
    fn sync_file_status(&self, sync_file: BorrowedFd<'_>) -> nix::Result<i32>;

    /// A sync_file that finishes when both have. This node exported them.
    fn merge_sync_files(
        &self,
        first: BorrowedFd<'_>,
        second: BorrowedFd<'_>,
    ) -> nix::Result<OwnedFd>;

    /// As [`crate::Device::annotate`].
    fn annotate(&self, _address: GpuAddress, _annotation: Annotation) {}
}

/// An object in the CPU's address space, until this is dropped.
pub trait Mapping: Send + Sync {
    fn start(&self) -> NonNull<u8>;
}

impl Mapping for MmapRaw {
    fn start(&self) -> NonNull<u8> {
        NonNull::new(self.as_mut_ptr()).expect("mmap never chooses the null address")
    }
}

/// A file that the real kernel answers for.
pub struct KernelNode(pub File);

impl KernelNode {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).open(path).map(Self)
    }
}

/// # Safety
/// As for [`Node::ioctl`].
unsafe fn system_ioctl(fd: BorrowedFd<'_>, code: u32, argument: *mut c_void) -> nix::Result<()> {
    // SAFETY: the caller vouches for the argument, and the descriptor is open while borrowed.
    Errno::result(unsafe { libc::ioctl(fd.as_raw_fd(), code as libc::Ioctl, argument) }).map(drop)
}

impl Node for KernelNode {
    unsafe fn ioctl(&self, code: u32, argument: *mut c_void) -> nix::Result<()> {
        // SAFETY: the contract is the same.
        unsafe { system_ioctl(self.0.as_fd(), code, argument) }
    }

    fn mmap(&self, offset: u64, bytes: usize) -> nix::Result<Box<dyn Mapping>> {
        match MmapOptions::new()
            .offset(offset)
            .len(bytes)
            .map_raw(&self.0)
        {
            Ok(mapping) => Ok(Box::new(mapping)),
            Err(error) => Err(Errno::try_from(error).unwrap_or(Errno::EINVAL)),
        }
    }

    fn sync_file_status(&self, sync_file: BorrowedFd<'_>) -> nix::Result<i32> {
        sync_file_status(sync_file)
    }

    fn merge_sync_files(
        &self,
        first: BorrowedFd<'_>,
        second: BorrowedFd<'_>,
    ) -> nix::Result<OwnedFd> {
        let mut merge = uapi::SyncMerge {
            fd2: second.as_raw_fd(),
            ..Default::default()
        };
        // SAFETY: the structure is the request's, and the descriptor that comes back is ours alone.
        unsafe {
            system_ioctl(first, uapi::MERGE.code, (&raw mut merge).cast())?;
            Ok(OwnedFd::from_raw_fd(merge.fence))
        }
    }
}

/// As [`Node::sync_file_status`], of a sync_file of the real kernel's.
pub fn sync_file_status(sync_file: BorrowedFd<'_>) -> nix::Result<i32> {
    let mut info = uapi::SyncFileInfo::default();
    // SAFETY: the structure is the request's, and with no room for fences its pointer is unused.
    unsafe { system_ioctl(sync_file, uapi::FILE_INFO.code, (&raw mut info).cast()) }?;
    Ok(info.status)
}
