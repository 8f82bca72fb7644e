//! The host pages behind an object. None is backed until it is written.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;

use kmd_ioctl::SMALL_PAGE;
use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous};

const GARBAGE_BYTES: usize = 2 << 20;

/// What new video memory holds: a file of noise, which each object maps copy-on-write.
pub struct Garbage(File);

impl Garbage {
    pub fn new(seed: u64) -> nix::Result<Self> {
        let mut file = File::from(memfd_create(c"katydid-garbage", MFdFlags::MFD_CLOEXEC)?);
        let mut noise = vec![0; GARBAGE_BYTES / 32];
        fastrand::Rng::with_seed(seed).fill(&mut noise);
        file.write_all(&noise.repeat(32))
            .map_err(|_| Errno::ENOMEM)?;
        Ok(Self(file))
    }
}

pub struct Storage {
    pages: MmapRaw,
    pub is_shared: bool,
}

impl Storage {
    /// All of a file, as others see it.
    pub fn shared(file: BorrowedFd<'_>) -> std::io::Result<Self> {
        let bytes = (nix::sys::stat::fstat(file)?.st_size as u64).next_multiple_of(SMALL_PAGE);
        let pages = MmapOptions::new()
            .len(bytes as usize)
            .map_raw(file.as_raw_fd())?;
        Ok(Self {
            pages,
            is_shared: true,
        })
    }

    pub fn zeroed(bytes: usize) -> nix::Result<Self> {
        let pages = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        let pages = pages.map_err(|_| Errno::ENOMEM)?.into();
        Ok(Self {
            pages,
            is_shared: false,
        })
    }

    pub fn dirty(bytes: usize, garbage: &Garbage) -> nix::Result<Self> {
        let storage = Self::zeroed(bytes)?;
        for offset in (0..bytes).step_by(GARBAGE_BYTES) {
            let at = storage.start().addr().checked_add(offset);
            let length =
                NonZeroUsize::new(GARBAGE_BYTES.min(bytes - offset)).ok_or(Errno::EINVAL)?;
            let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED | MapFlags::MAP_NORESERVE;
            // SAFETY: the pages that this replaces belong to `storage`, which nothing uses yet.
            unsafe {
                mmap(
                    at,
                    length,
                    ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
                    flags,
                    &garbage.0,
                    0,
                )
            }?;
        }
        Ok(storage)
    }

    pub fn start(&self) -> NonNull<u8> {
        NonNull::new(self.pages.as_mut_ptr()).expect("mmap never chooses the null address")
    }

    pub fn size(&self) -> u64 {
        self.pages.len() as u64
    }
}

/// Zeroes a range, and gives its whole pages back to the host.
///
/// # Safety
/// The range lies in a live [`Storage`] that is not shared.
pub unsafe fn clear(start: *mut u8, bytes: usize) {
    const PAGE: usize = SMALL_PAGE as usize;
    let head = start.align_offset(PAGE).min(bytes);
    let whole = (bytes - head) / PAGE * PAGE;
    let at = NonZeroUsize::new(start.addr() + head);
    let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
    let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED | MapFlags::MAP_NORESERVE;
    // SAFETY: all of it is in the range, whose pages are private and are never borrowed.
    unsafe {
        let is_replaced = NonZeroUsize::new(whole)
            .is_some_and(|length| mmap_anonymous(at, length, access, flags).is_ok());
        let done = head + if is_replaced { whole } else { 0 };
        start.write_bytes(0, head);
        start.add(done).write_bytes(0, bytes - done);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn clearing_is_exact_and_takes_no_host_memory() {
        const BYTES: usize = 1 << 20;
        let storage = Storage::dirty(BYTES, &Garbage::new(1).unwrap()).unwrap();
        let start = storage.start().as_ptr();
        // SAFETY: the storage is this long, and nothing writes it meanwhile.
        let contents = || unsafe { std::slice::from_raw_parts(start, BYTES) }.to_vec();
        let mut expected = contents();
        expected[5..BYTES - 7].fill(0);
        // SAFETY: the range lies in the storage.
        unsafe { clear(start.add(5), BYTES - 12) };

        let middle_page = (start.addr() + BYTES / 2) as u64 / SMALL_PAGE;
        let mut entry = [0; 8];
        let page_map = File::open("/proc/self/pagemap").unwrap();
        page_map.read_exact_at(&mut entry, 8 * middle_page).unwrap();
        let is_present = u64::from_ne_bytes(entry) >> 63 == 1;
        assert!(!is_present);
        assert!(contents() == expected);
    }
}
