//! Host memory that the driver may touch after a call has returned.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bytemuck::Pod;

use crate::Buffer;

/// Bytes that live for the rest of the process, so that no command can outlive them.
#[derive(Clone, Copy, Debug)]
pub struct HostMemory(&'static [AtomicU8]);

impl HostMemory {
    pub fn zeroed(bytes: usize) -> Self {
        let start = vec![0u8; bytes].leak().as_mut_ptr();
        // SAFETY: the bytes are leaked, and `AtomicU8` has the layout of `u8`.
        Self(unsafe { std::slice::from_raw_parts(start.cast(), bytes) })
    }

    pub fn holding<T: Pod>(values: &[T]) -> Self {
        let memory = Self::zeroed(size_of_val(values));
        memory.store(values);
        memory
    }

    pub fn part(self, offset: usize, bytes: usize) -> Self {
        Self(&self.0[offset..offset + bytes])
    }

    pub fn size(self) -> usize {
        self.0.len()
    }

    pub fn pointer(self) -> *mut c_void {
        self.0.as_ptr().cast_mut().cast()
    }

    pub fn load<T: Pod>(self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.size() / size_of::<T>()];
        for (to, from) in bytemuck::cast_slice_mut::<T, u8>(&mut values)
            .iter_mut()
            .zip(self.0)
        {
            *to = from.load(Relaxed);
        }
        values
    }

    pub fn store<T: Pod>(self, values: &[T]) {
        assert_eq!(size_of_val(values), self.size());
        for (to, from) in self.0.iter().zip(bytemuck::cast_slice::<T, u8>(values)) {
            to.store(*from, Relaxed);
        }
    }
}

/// A mapped part of a buffer. Unmapping consumes it.
#[derive(Debug)]
pub struct Mapping {
    pub(crate) buffer: Buffer,
    /// Valid only until the unmap, so only `leak` hands it out.
    memory: HostMemory,
}

impl Mapping {
    /// # Safety
    /// `start` is what a map of `bytes` bytes of `buffer` returned.
    pub(crate) unsafe fn new(buffer: Buffer, start: *mut c_void, bytes: usize) -> Self {
        // SAFETY: the mapping lasts until the unmap, and the buffer is retained until then.
        let memory = HostMemory(unsafe { std::slice::from_raw_parts(start.cast(), bytes) });
        Self { buffer, memory }
    }

    pub fn pointer(&self) -> *mut c_void {
        self.memory.pointer()
    }

    /// Leaves it mapped, and its buffer alive, for the rest of the process.
    pub fn leak(self) -> HostMemory {
        std::mem::forget(self.buffer);
        self.memory
    }

    pub fn load<T: Pod>(&self) -> Vec<T> {
        self.memory.load()
    }

    pub fn store<T: Pod>(&self, values: &[T]) {
        self.memory.store(values);
    }
}
