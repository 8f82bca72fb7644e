//! Anonymous memory that is safe to pin. After a fork, older kernels may give the parent a copy of
//! a private page, and leave the GPU with the child's.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::rm::system;
use crate::{Error, Result};

pub struct SharedPages {
    start: NonNull<c_void>,
    bytes: NonZeroUsize,
}

// SAFETY: this type only hands the pointer out, and unmaps it once.
unsafe impl Send for SharedPages {}
// SAFETY: as above.
unsafe impl Sync for SharedPages {}

impl SharedPages {
    pub fn new(bytes: u64) -> Result<Self> {
        let bytes = NonZeroUsize::new(bytes as usize).ok_or(Error::OutOfMemory)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing mapping changes.
        let start = unsafe { mmap_anonymous(None, bytes, access, MapFlags::MAP_SHARED) };
        let start = start.map_err(|errno| system("mmap", errno.into()))?;
        Ok(Self { start, bytes })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start.cast()
    }
}

impl Drop for SharedPages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and its users hold `self`.
        _ = unsafe { munmap(self.start, self.bytes.get()) };
    }
}
