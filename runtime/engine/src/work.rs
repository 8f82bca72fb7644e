//! What commands do. The caller has checked every range against its buffer.

use std::ops::Range;
use std::sync::Arc;

use kmd_ioctl::GpuAddress;
use smallvec::SmallVec;

use crate::schedule::{Corner, Script};
use crate::{Module, Storage};

/// Bytes in a row, rows in a slice, and slices.
pub type Extent = [u64; 3];

pub enum Work {
    /// Waits for its list, or without one for all before it.
    Marker,
    /// A marker that all later commands of the queue wait for.
    Barrier,
    /// An ordinary command that has nothing to do.
    Nothing,
    /// Only [`crate::Queue::signal`] makes this.
    Signal(Vec<crate::Handover>),
    Launch(Launch),
    Copy {
        from: Place,
        to: Place,
        extent: Extent,
    },
    /// The pattern's size is a power of two that divides the span's offset and length.
    Fill {
        to: Span,
        pattern: SmallVec<[u8; 16]>,
    },
    Read {
        from: Place,
        to: HostPlace,
        extent: Extent,
    },
    Write {
        from: HostPlace,
        to: Place,
        extent: Extent,
    },
    /// The two boxes do not overlap.
    HostCopy {
        from: HostPlace,
        to: HostPlace,
        extent: Extent,
    },
    /// Only [`crate::Queue::replay`] makes this.
    Replay(Arc<Script>),
    Migrate {
        spans: Vec<Span>,
        keep_contents: bool,
    },
    /// Runs on a thread of the engine's, with no lock held.
    Host(Box<dyn FnOnce() + Send>),
}

#[derive(Clone)]
pub struct Span {
    pub storage: Arc<Storage>,
    pub offset: u64,
    pub len: u64,
}

/// The corner of a box in a buffer.
#[derive(Clone)]
pub struct Place {
    pub storage: Arc<Storage>,
    pub offset: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

/// The corner of a box in the program's memory.
#[derive(Clone, Copy)]
pub struct HostPlace {
    pub(crate) corner: Corner,
    /// Its address on the command's GPU, if that can reach it.
    pub(crate) pinned_at: Option<GpuAddress>,
}

impl HostPlace {
    /// # Safety
    /// Until its command ends, the box stays valid for that command's reads or writes, and the
    /// program makes no access that races with them.
    pub unsafe fn new(pointer: *mut u8, row_pitch: u64, slice_pitch: u64) -> Self {
        Self {
            corner: Corner {
                address: pointer as u64,
                row_pitch,
                slice_pitch,
            },
            pinned_at: None,
        }
    }

    pub(crate) fn on_gpu(&self) -> Option<Corner> {
        Some(Corner {
            address: self.pinned_at?,
            ..self.corner
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dims: u32,
    pub offset: [u64; 3],
    /// At least 1 in each dimension, and not always a multiple of `local`.
    pub global: [u64; 3],
    pub local: [u32; 3],
}

/// Gets a launch's time on the GPU, once it is complete.
pub type Stopwatch = std::sync::OnceLock<std::time::Duration>;

/// Takes a launch's printf records, and the address of its program's data segment.
pub type Printer = Arc<dyn Fn(&[u8], u64) + Send + Sync>;

#[derive(Clone)]
pub struct Launch {
    pub module: Arc<Module>,
    pub kernel: usize,
    pub range: NdRange,
    /// Constant bank 0 from `isa_abi::ARGUMENTS_OFFSET` on.
    pub arguments: SmallVec<[u8; 64]>,
    /// All of a group's local memory, the arguments' included.
    pub local_bytes: u32,
    pub buffers: SmallVec<[BufferUse; 3]>,
    /// Present exactly if the kernel prints.
    pub printer: Option<Printer>,
    pub stopwatch: Option<Arc<Stopwatch>>,
}

#[derive(Clone)]
pub struct BufferUse {
    pub span: Span,
    pub writes: bool,
}

/// How a command uses a range of a buffer.
pub(crate) struct Access<'a> {
    pub storage: &'a Arc<Storage>,
    pub range: Range<u64>,
    pub needs_contents: bool,
    pub writes: bool,
}

impl Span {
    fn access(&self, needs_contents: bool, writes: bool) -> Access<'_> {
        Access {
            storage: &self.storage,
            range: self.offset..self.offset + self.len,
            needs_contents,
            writes,
        }
    }
}

impl BufferUse {
    fn access(&self) -> Access<'_> {
        self.span.access(true, self.writes)
    }
}

impl Place {
    /// Its corner, in a buffer that starts at `base`.
    pub(crate) fn corner(&self, base: GpuAddress) -> Corner {
        Corner {
            address: base + self.offset,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
        }
    }

    fn access(&self, extent: Extent, writes: bool) -> Access<'_> {
        let len = self.corner(0).span(extent);
        let has_gaps = len != extent.iter().product::<u64>();
        Access {
            storage: &self.storage,
            range: self.offset..self.offset + len,
            needs_contents: !writes || has_gaps,
            writes,
        }
    }
}

impl Work {
    pub(crate) fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        (0..).map_while(|index| self.access(index))
    }

    fn access(&self, index: usize) -> Option<Access<'_>> {
        match (self, index) {
            (Self::Launch(launch), _) => launch.buffers.get(index).map(BufferUse::access),
            (Self::Replay(script), _) => script.buffers.get(index).map(BufferUse::access),
            (Self::Copy { from, extent, .. } | Self::Read { from, extent, .. }, 0) => {
                Some(from.access(*extent, false))
            }
            (Self::Copy { to, extent, .. }, 1) | (Self::Write { to, extent, .. }, 0) => {
                Some(to.access(*extent, true))
            }
            (Self::Fill { to, .. }, 0) => Some(to.access(false, true)),
            (
                Self::Migrate {
                    spans,
                    keep_contents,
                },
                _,
            ) => Some(spans.get(index)?.access(*keep_contents, !keep_contents)),
            _ => None,
        }
    }
}
