//! The page tables, and the engines' accesses through them.
//!
//! The host may write these bytes at any time, so they are only ever touched through raw pointers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::{Release, Report};
use simulator_sm::{GlobalMemory, Span};

use super::{Fault, Storage, storage};

#[derive(Clone)]
struct Binding {
    storage: Arc<Storage>,
    offset: u64,
    bytes: u64,
}

/// Bindings by their first address. They never overlap, and each lies within its storage.
#[derive(Default)]
pub struct AddressSpace(BTreeMap<GpuAddress, Binding>);

// SAFETY: a binding owns its storage and lies within it, bindings change only through `&mut self`,
// both of its addresses are page-aligned, and no reference to the bytes is ever made.
unsafe impl GlobalMemory for AddressSpace {
    fn span(&self, address: u64) -> Option<Span> {
        let (&start, binding) = self.0.range(..=address).next_back()?;
        // SAFETY: the binding lies within its storage.
        let host = unsafe { binding.storage.start().add(binding.offset as usize) };
        (address - start < binding.bytes).then_some(Span {
            start,
            len: binding.bytes,
            host,
            writable: true,
        })
    }
}

impl AddressSpace {
    /// Replaces whatever was there.
    pub fn map(&mut self, address: GpuAddress, bytes: u64, storage: Arc<Storage>, offset: u64) {
        assert!(offset + bytes <= storage.size(), "VM_BIND checks the range");
        self.unmap(address, bytes);
        self.0.insert(
            address,
            Binding {
                storage,
                offset,
                bytes,
            },
        );
    }

    pub fn unmap(&mut self, address: GpuAddress, bytes: u64) {
        self.split_at(address);
        self.split_at(address + bytes);
        while let Some((&start, _)) = self.0.range(address..address + bytes).next() {
            self.0.remove(&start);
        }
    }

    fn split_at(&mut self, address: GpuAddress) {
        if let Some((&start, head)) = self.0.range_mut(..address).next_back()
            && address - start < head.bytes
        {
            let cut = address - start;
            let tail = Binding {
                storage: head.storage.clone(),
                offset: head.offset + cut,
                bytes: head.bytes - cut,
            };
            head.bytes = cut;
            self.0.insert(address, tail);
        }
    }

    /// The host's address for `address`, and how many of the next `bytes` are contiguous there.
    fn translate(&self, address: GpuAddress, bytes: usize) -> Result<(*mut u8, usize), Fault> {
        let span = self
            .span(address)
            .ok_or_else(|| format!("address {address:#x} is not mapped"))?;
        let offset = (address - span.start) as usize;
        Ok((
            span.host.as_ptr().wrapping_add(offset),
            bytes.min(span.len as usize - offset),
        ))
    }

    /// Visits a range as (host address, offset in the range, length) pieces.
    fn each_piece(
        &self,
        address: GpuAddress,
        bytes: usize,
        mut visit: impl FnMut(*mut u8, usize, usize),
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < bytes {
            let (host, length) = self.translate(address + done as u64, bytes - done)?;
            visit(host, done, length);
            done += length;
        }
        Ok(())
    }

    pub fn require_mapped(&self, address: GpuAddress, bytes: u64) -> Result<(), Fault> {
        self.each_piece(address, bytes as usize, |_, _, _| ())
    }

    pub fn read(&self, address: GpuAddress, into: &mut [u8]) -> Result<(), Fault> {
        self.each_piece(address, into.len(), |host, at, length| {
            // SAFETY: the piece is mapped, and `into` is no part of a storage.
            unsafe { host.copy_to_nonoverlapping(into[at..][..length].as_mut_ptr(), length) }
        })
    }

    pub fn read_vec(&self, address: GpuAddress, bytes: usize) -> Result<Vec<u8>, Fault> {
        let mut contents = vec![0; bytes];
        self.read(address, &mut contents)?;
        Ok(contents)
    }

    pub fn holds(&self, address: GpuAddress, expected: &[u8]) -> bool {
        self.read_vec(address, expected.len())
            .is_ok_and(|found| found == expected)
    }

    pub fn write(&self, address: GpuAddress, from: &[u8]) -> Result<(), Fault> {
        self.each_piece(address, from.len(), |host, at, length| {
            // SAFETY: the piece is mapped, and `from` is no part of a storage.
            unsafe { host.copy_from_nonoverlapping(from[at..][..length].as_ptr(), length) }
        })
    }

    /// Writes zeros without taking host memory: programs measure free video memory by allocating
    /// all of it, and the driver clears what they get.
    pub fn clear(&self, address: GpuAddress, bytes: usize) -> Result<(), Fault> {
        self.each_piece(address, bytes, |host, at, length| {
            let binding = self.0.range(..=address + at as u64).next_back();
            let is_shared = binding.is_some_and(|(_, binding)| binding.storage.is_shared);
            // SAFETY: the piece lies in a storage.
            unsafe {
                if is_shared {
                    host.write_bytes(0, length)
                } else {
                    storage::clear(host, length)
                }
            }
        })
    }

    pub fn copy(&self, from: GpuAddress, to: GpuAddress, bytes: usize) -> Result<(), Fault> {
        let mut done = 0;
        while done < bytes {
            let (source, length) = self.translate(from + done as u64, bytes - done)?;
            let (target, length) = self.translate(to + done as u64, length)?;
            // SAFETY: both are mapped for `length` bytes.
            unsafe { source.copy_to(target, length) };
            done += length;
        }
        Ok(())
    }

    fn semaphore(&self, address: GpuAddress, alignment: usize) -> Result<&AtomicU32, Fault> {
        if !address.is_multiple_of(alignment as u64) {
            return Err(format!(
                "semaphore {address:#x} is not a multiple of {alignment}"
            ));
        }
        let (host, _) = self.translate(address, size_of::<u32>())?;
        // SAFETY: an aligned word lies in one page, which stays mapped while `self` is borrowed.
        Ok(unsafe { AtomicU32::from_ptr(host.cast()) })
    }

    pub fn load_semaphore(&self, address: GpuAddress) -> Result<u32, Fault> {
        Ok(self
            .semaphore(address, size_of::<u32>())?
            .load(Ordering::Acquire))
    }

    pub fn release(&self, release: Release) -> Result<(), Fault> {
        let bytes = if release.timestamp {
            size_of::<Report>()
        } else {
            size_of::<u32>()
        };
        let word = self.semaphore(release.address, bytes)?;
        if release.timestamp {
            // The value goes last, so that whoever sees it sees the time.
            let report = Report {
                nanoseconds: super::nanoseconds(),
                ..Report::default()
            };
            self.write(release.address + 4, &bytemuck::bytes_of(&report)[4..])?;
        }
        word.store(release.value, Ordering::Release);
        Ok(())
    }
}
