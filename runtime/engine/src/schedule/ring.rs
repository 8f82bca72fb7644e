//! Mapped memory that is handed out in order and freed in order.

use std::sync::Arc;

use kmd_ioctl::{Device, Domain, GpuAddress, Memory};

use crate::Result;
use crate::memory::low_addresses;

pub struct Ring {
    pub memory: Arc<dyn Memory>,
    address: GpuAddress,
    /// The bytes before the ring itself, for the owner's fixed uses.
    reserved: u64,
    capacity: u64,
    /// Both count the bytes ever handed out, so they never wrap.
    head: u64,
    tail: u64,
}

/// A piece of a ring, as each side addresses it.
#[derive(Clone, Copy)]
pub struct Slice {
    pub gpu: GpuAddress,
    pub cpu: *mut u8,
}

impl Ring {
    pub fn new(device: &dyn Device, domain: Domain, bytes: u64, reserved: u64) -> Result<Self> {
        let address = low_addresses(bytes)?;
        let memory = device.allocate(domain, address, bytes)?.into();
        Ok(Self {
            memory,
            address,
            reserved,
            capacity: bytes - reserved,
            head: 0,
            tail: 0,
        })
    }

    /// The memory at `offset` from the very start.
    pub fn at(&self, offset: u64) -> Slice {
        let start = self
            .memory
            .cpu()
            .expect("rings are in mapped domains")
            .as_ptr();
        Slice {
            gpu: self.address + offset,
            cpu: start.wrapping_add(offset as usize),
        }
    }

    pub fn room(&self) -> u64 {
        self.capacity - (self.head - self.tail)
    }

    /// The point that [`Self::free_to`] takes to free all handed out so far.
    pub fn mark(&self) -> u64 {
        self.head
    }

    pub fn free_to(&mut self, mark: u64) {
        self.tail = mark;
    }

    /// Needs up to twice `bytes` of room, as a slice never wraps.
    pub fn take(&mut self, bytes: u64, alignment: u64) -> Slice {
        let mut start = self.head.next_multiple_of(alignment);
        if start % self.capacity + bytes > self.capacity {
            start = start.next_multiple_of(self.capacity);
        }
        self.head = start + bytes;
        assert!(
            self.head - self.tail <= self.capacity,
            "the caller checks for room"
        );
        self.at(self.reserved + start % self.capacity)
    }

    /// Copies `parts`, one after the other, into a new slice.
    pub fn write(&mut self, parts: &[&[u8]], alignment: u64) -> GpuAddress {
        let slice = self.take(parts.iter().map(|part| part.len() as u64).sum(), alignment);
        let mut cursor = slice.cpu;
        for part in parts {
            // SAFETY: the slice is mapped, holds all the parts, and was free.
            unsafe { cursor.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            cursor = cursor.wrapping_add(part.len());
        }
        slice.gpu
    }
}
