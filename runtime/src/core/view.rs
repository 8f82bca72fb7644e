//! The host memory that a memory object's maps show.

use std::sync::Arc;

use katydid_engine::{Gpu, Pinned};
use memmap2::{MmapOptions, MmapRaw};
use opencl_sys::CL_MAP_FAILURE;

use super::HostAddress;
use crate::Result;

pub enum View {
    /// Only the pages that are mapped ever take memory.
    Paged(MmapRaw),
    Pinned(Arc<Pinned>),
}

impl View {
    /// Pinned for `pinned_for` if that can be had.
    pub fn new(bytes: u64, pinned_for: Option<&Arc<Gpu>>) -> Result<Self> {
        match pinned_for.map(|gpu| Pinned::new(gpu, bytes)) {
            Some(Ok(pinned)) => return Ok(Self::Pinned(pinned)),
            Some(Err(error)) => log::debug!("a map of {bytes} bytes is not pinned: {error}"),
            None => {}
        }
        let mut options = MmapOptions::new();
        let pages = options.len(bytes as usize).no_reserve_swap().map_anon();
        Ok(Self::Paged(pages.or(Err(CL_MAP_FAILURE))?.into()))
    }

    pub fn address(&self) -> HostAddress {
        HostAddress::of(match self {
            Self::Paged(pages) => pages.as_mut_ptr(),
            Self::Pinned(pinned) => pinned.host(),
        })
    }
}
