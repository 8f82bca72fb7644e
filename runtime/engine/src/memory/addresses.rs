//! GPU addresses. Those that kernels see are reserved on the host too, so that they are unique
//! across GPUs and can be shared with the host.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use kmd_ioctl::{GpuAddress, KERNEL_RANGE_END, LARGE_PAGE, LOW_ADDRESS_END};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use parking_lot::Mutex;

use crate::{Error, Result};

/// A range of whole large pages that nothing else in the process uses.
pub struct Reservation {
    /// The host's mapping and its length. A low range has none.
    mapping: Option<(NonNull<c_void>, usize)>,
    pub address: GpuAddress,
    pub bytes: u64,
}

// SAFETY: the pointer is only passed to `munmap`, once.
unsafe impl Send for Reservation {}
// SAFETY: as above.
unsafe impl Sync for Reservation {}

impl Reservation {
    /// With `host_access` the range is also ordinary zeroed memory on the host.
    pub fn new(bytes: u64, host_access: bool) -> Result<Self> {
        let bytes = bytes
            .max(1)
            .checked_next_multiple_of(LARGE_PAGE)
            .ok_or(Error::OutOfMemory)?;
        let length = NonZeroUsize::MIN.saturating_add(bytes.saturating_add(LARGE_PAGE) as usize);
        let access = if host_access {
            ProtFlags::PROT_READ | ProtFlags::PROT_WRITE
        } else {
            ProtFlags::PROT_NONE
        };
        // SAFETY: the kernel picks the address, so no existing mapping changes.
        let mapping = unsafe {
            mmap_anonymous(
                None,
                length,
                access,
                MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE,
            )
        };
        let mapping = mapping.map_err(|_| Error::OutOfMemory)?;
        let address = (mapping.as_ptr() as u64).next_multiple_of(LARGE_PAGE);
        let reservation = Self {
            mapping: Some((mapping, length.get())),
            address,
            bytes,
        };
        if address < KERNEL_RANGE_END {
            Err(Error::OutOfMemory)
        } else {
            Ok(reservation)
        }
    }

    /// A range that push buffers and QMDs can lie in, and kernels never see.
    pub fn low(bytes: u64) -> Result<Self> {
        let bytes = bytes.max(1).next_multiple_of(LARGE_PAGE);
        let room = bytes.next_power_of_two();
        let freed = FREED_LOW.lock().get_mut(&room).and_then(Vec::pop);
        Ok(Self {
            mapping: None,
            address: freed.map_or_else(|| low_addresses(room), Ok)?,
            bytes,
        })
    }
}

/// Low ranges to use again, by their size rounded up to a power of two.
static FREED_LOW: Mutex<BTreeMap<u64, Vec<GpuAddress>>> = Mutex::new(BTreeMap::new());

impl Drop for Reservation {
    fn drop(&mut self) {
        match self.mapping {
            // SAFETY: this is the mapping that `new` made, and its users hold `self`.
            Some((start, length)) => _ = unsafe { munmap(start, length) },
            None => {
                let room = self.bytes.next_power_of_two();
                FREED_LOW.lock().entry(room).or_default().push(self.address);
            }
        }
    }
}

/// A range that push buffers and QMDs can lie in, for good.
pub fn low_addresses(bytes: u64) -> Result<GpuAddress> {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 33);
    let bytes = bytes.next_multiple_of(LARGE_PAGE);
    let address = NEXT.fetch_add(bytes, Ordering::Relaxed);
    if address + bytes <= LOW_ADDRESS_END {
        Ok(address)
    } else {
        Err(Error::OutOfMemory)
    }
}
