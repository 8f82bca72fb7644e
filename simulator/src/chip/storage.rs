//! The host pages behind an object. None is backed until it is written.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap};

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

pub struct Storage(MmapRaw);

impl Storage {
    pub fn zeroed(bytes: usize) -> nix::Result<Self> {
        let pages = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        Ok(Self(pages.map_err(|_| Errno::ENOMEM)?.into()))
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
        NonNull::new(self.0.as_mut_ptr()).expect("mmap never chooses the null address")
    }

    pub fn size(&self) -> u64 {
        self.0.len() as u64
    }
}
