//! Syncobjs that a real kernel keeps, with vgem's fences standing for simulated jobs.
//!
//! A vgem fence carries no error, and finishes by itself after ten seconds.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use bytemuck::Pod;
use kmd_ioctl::nouveau::uapi::{self, Request};
use kmd_ioctl::nouveau::{KernelNode, Node};
use nix::errno::Errno;

use crate::DrmNodes;

pub struct RealSyncobjs {
    pub node: KernelNode,
    vgem: Arc<KernelNode>,
}

/// Pending until it is dropped.
pub struct VgemFence {
    vgem: Arc<KernelNode>,
    fence: u32,
}

/// # Safety
/// Every pointer in `argument` is valid for what the request does with it.
unsafe fn call<T: Pod>(node: &KernelNode, request: Request<T>, mut argument: T) -> nix::Result<T> {
    loop {
        // SAFETY: the request's type gives it its size, and the caller vouches for the pointers.
        match unsafe { node.ioctl(request.code, (&raw mut argument).cast()) } {
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            result => return result.map(|()| argument),
        }
    }
}

impl RealSyncobjs {
    pub fn open(nodes: &DrmNodes) -> io::Result<Self> {
        Ok(Self {
            node: KernelNode::open(&nodes.syncobjs)?,
            vgem: Arc::new(KernelNode::open(&nodes.vgem)?),
        })
    }

    /// The syncobj's fence, as a sync_file.
    pub fn export(&self, handle: u32) -> nix::Result<OwnedFd> {
        let flags = uapi::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE;
        let export = uapi::SyncobjHandle {
            handle,
            flags,
            fd: -1,
            pad: 0,
        };
        // SAFETY: the argument has no pointer, and the descriptor that comes back is ours alone.
        unsafe {
            Ok(OwnedFd::from_raw_fd(
                call(&self.node, uapi::SYNCOBJ_HANDLE_TO_FD, export)?.fd,
            ))
        }
    }

    /// Puts one new fence into all of the syncobjs, or into none if one is unknown.
    pub fn attach_pending_fence(&self, handles: &[u32]) -> nix::Result<Option<VgemFence>> {
        if handles.is_empty() {
            return Ok(None);
        }
        self.require_known(handles)?;
        let (fence, sync_file) = self.new_fence()?;
        for &handle in handles {
            let flags = uapi::SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE;
            let import = uapi::SyncobjHandle {
                handle,
                flags,
                fd: sync_file.as_raw_fd(),
                pad: 0,
            };
            // SAFETY: the argument has no pointer.
            unsafe { call(&self.node, uapi::SYNCOBJ_FD_TO_HANDLE, import) }?;
        }
        Ok(Some(fence))
    }

    fn require_known(&self, handles: &[u32]) -> nix::Result<()> {
        let poll = uapi::SyncobjWait {
            handles: handles.as_ptr().expose_provenance() as u64,
            count_handles: handles.len() as u32,
            flags: uapi::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT,
            ..Default::default()
        };
        // SAFETY: `handles` outlives the call and has the length given.
        match unsafe { call(&self.node, uapi::SYNCOBJ_WAIT, poll) } {
            Ok(_) | Err(Errno::ETIME) => Ok(()),
            Err(errno) => Err(errno),
        }
    }

    /// vgem attaches fences to buffers only, so each fence borrows one.
    pub fn new_fence(&self) -> nix::Result<(VgemFence, OwnedFd)> {
        self.with_buffer(4, |handle| self.fence_on(handle))
    }

    pub fn new_dma_buf(&self, bytes: u32) -> nix::Result<OwnedFd> {
        self.with_buffer(bytes, |handle| self.share(handle))
    }

    fn with_buffer<T>(
        &self,
        bytes: u32,
        user: impl FnOnce(u32) -> nix::Result<T>,
    ) -> nix::Result<T> {
        let row = uapi::CreateDumb {
            height: 1,
            width: bytes / 4,
            bpp: 32,
            ..Default::default()
        };
        // SAFETY: the argument has no pointer.
        let handle = unsafe { call(&self.vgem, uapi::MODE_CREATE_DUMB, row) }?.handle;
        let result = user(handle);
        // SAFETY: the argument has no pointer.
        unsafe {
            call(
                &self.vgem,
                uapi::GEM_CLOSE,
                uapi::GemClose { handle, pad: 0 },
            )
        }?;
        result
    }

    fn share(&self, handle: u32) -> nix::Result<OwnedFd> {
        let share = uapi::PrimeHandle {
            handle,
            flags: (libc::O_CLOEXEC | libc::O_RDWR) as u32,
            fd: -1,
        };
        // SAFETY: the argument has no pointer, and the descriptor that comes back is ours alone.
        unsafe {
            Ok(OwnedFd::from_raw_fd(
                call(&self.vgem, uapi::PRIME_HANDLE_TO_FD, share)?.fd,
            ))
        }
    }

    fn fence_on(&self, handle: u32) -> nix::Result<(VgemFence, OwnedFd)> {
        let dma_buf = self.share(handle)?;
        let attach = uapi::VgemFenceAttach {
            handle,
            flags: uapi::VGEM_FENCE_WRITE,
            ..Default::default()
        };
        let export = uapi::ExportSyncFile {
            flags: uapi::DMA_BUF_SYNC_RW,
            fd: -1,
        };
        // SAFETY: no argument has a pointer, and the descriptors that come back are ours alone.
        unsafe {
            let fence = call(&self.vgem, uapi::VGEM_FENCE_ATTACH, attach)?.out_fence;
            let fence = VgemFence {
                vgem: self.vgem.clone(),
                fence,
            };
            let sync_file = call(&KernelNode(dma_buf.into()), uapi::EXPORT_SYNC_FILE, export)?.fd;
            Ok((fence, OwnedFd::from_raw_fd(sync_file)))
        }
    }
}

impl Drop for VgemFence {
    fn drop(&mut self) {
        let signal = uapi::VgemFenceSignal {
            fence: self.fence,
            flags: 0,
        };
        // SAFETY: the argument has no pointer.
        if let Err(errno) = unsafe { call(&self.vgem, uapi::VGEM_FENCE_SIGNAL, signal) } {
            log::error!("vgem finished a job's fence before the job ended: {errno}");
        }
    }
}
