//! An address space for running kernels without a device.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::{GlobalMemory, Span};

/// Above 4 GiB, so that a truncated pointer faults.
const FIRST_ADDRESS: u64 = 0x7_0000_0000;
/// The least unmapped space between buffers.
const GAP: u64 = 1 << 20;

/// Buffers that are mapped to the byte, so that any overrun faults.
#[derive(Default)]
pub struct FlatMemory {
    buffers: Vec<Buffer>,
}

struct Buffer {
    start: u64,
    len: usize,
    /// `u128` gives the alignment of the widest access.
    storage: Box<[Cell<u128>]>,
}

impl FlatMemory {
    pub fn new() -> Self {
        Self::default()
    }

    /// Maps a copy of `bytes` and returns its address.
    pub fn add(&mut self, bytes: &[u8]) -> u64 {
        let start = self.buffers.last().map_or(FIRST_ADDRESS, |last| {
            (last.start + last.len as u64 + GAP).next_multiple_of(GAP)
        });
        let storage = bytes.chunks(16).map(|chunk| {
            let mut padded = [0; 16];
            padded[..chunk.len()].copy_from_slice(chunk);
            Cell::new(u128::from_ne_bytes(padded))
        });
        self.buffers.push(Buffer {
            start,
            len: bytes.len(),
            storage: storage.collect(),
        });
        start
    }

    /// The contents of the buffer that [`add`](Self::add) placed at `address`.
    ///
    /// # Panics
    ///
    /// If no buffer starts there.
    pub fn read(&self, address: u64) -> Vec<u8> {
        let buffer = self.buffers.iter().find(|buffer| buffer.start == address);
        let buffer = buffer.expect("a buffer starts at the address");
        let bytes = buffer.storage.iter().flat_map(|c| c.get().to_ne_bytes());
        bytes.take(buffer.len).collect()
    }
}

// SAFETY: buffers are never freed or moved while `self` lives, their cells allow writes through a
// shared borrow, and both their addresses are multiples of 16.
unsafe impl GlobalMemory for FlatMemory {
    fn span(&self, address: u64) -> Option<Span> {
        let after = self.buffers.partition_point(|b| b.start <= address);
        let buffer = self.buffers[..after].last()?;
        (address - buffer.start < buffer.len as u64).then(|| Span {
            start: buffer.start,
            len: buffer.len as u64,
            host: NonNull::from(&*buffer.storage).cast(),
            writable: true,
        })
    }
}
