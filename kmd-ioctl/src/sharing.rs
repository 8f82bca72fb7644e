//! Memory and fences as file descriptors, which other drivers and processes understand.

use std::os::fd::{BorrowedFd, OwnedFd};

use nix::errno::Errno;

use crate::{GpuAddress, Memory, Result, Syncobj};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceStatus {
    Pending,
    Done,
    Failed(Errno),
}

/// A descriptor of the wrong kind gives `Error::BadDescriptor`.
pub trait Sharing: Send + Sync {
    /// Binds the first `size` bytes of a dma-buf at `address`. Both are multiples of
    /// [`crate::SMALL_PAGE`]. A shorter dma-buf gives `Error::BufferTooShort`.
    fn import_dma_buf(
        &self,
        dma_buf: BorrowedFd<'_>,
        address: GpuAddress,
        size: u64,
    ) -> Result<Box<dyn Memory>>;

    /// A reference to the syncobj itself, whichever fence it holds later.
    fn export_syncobj(&self, syncobj: Syncobj) -> Result<OwnedFd>;

    fn import_syncobj(&self, descriptor: BorrowedFd<'_>) -> Result<Syncobj>;

    /// The syncobj's fence, if it holds one, as a sync_file: readable once the fence has finished.
    fn export_fence(&self, syncobj: Syncobj) -> Result<Option<OwnedFd>>;

    fn fence_status(&self, sync_file: BorrowedFd<'_>) -> Result<FenceStatus>;

    /// Gives `target` a fence that finishes when those of all `sources` have. Each holds one.
    fn join_fences(&self, sources: &[Syncobj], target: Syncobj) -> Result<()>;

    /// Adds 1 to `eventfd`, once, when the first fence that the syncobj holds from now has finished.
    fn notify_when_finished(&self, syncobj: Syncobj, eventfd: BorrowedFd<'_>) -> Result<()>;
}
