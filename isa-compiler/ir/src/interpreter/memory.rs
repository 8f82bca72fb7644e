//! The memory that interpreted kernels see.

use std::collections::BTreeMap;

use isa_abi::DataSegment;

/// What uninitialised memory and undefined values hold.
pub(super) const GARBAGE: u8 = 0xa5;

/// Global memory: buffers with gaps between them, so that a stray access is caught.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    buffers: BTreeMap<u64, Vec<u8>>,
}

impl Memory {
    /// Adds a buffer, and gives its address.
    pub fn add(&mut self, bytes: Vec<u8>) -> u64 {
        let address = (self.buffers.len() as u64 + 1) << 40;
        self.buffers.insert(address, bytes);
        address
    }

    /// Adds a program's data, relocated.
    pub fn add_data(&mut self, data: &DataSegment) -> u64 {
        let address = self.add(data.bytes.clone());
        for &offset in &data.relocations {
            let word = self
                .bytes(address + offset as u64, 8)
                .expect("relocations lie in the segment");
            write(word, read(word).wrapping_add(address));
        }
        address
    }

    /// The buffer that [`Memory::add`] placed at `address`.
    pub fn buffer(&self, address: u64) -> &[u8] {
        &self.buffers[&address]
    }

    pub(super) fn bytes(&mut self, address: u64, count: u64) -> Option<&mut [u8]> {
        let (start, buffer) = self.buffers.range_mut(..=address).next_back()?;
        part(buffer, address - start, count)
    }
}

pub(super) fn part(bytes: &mut [u8], offset: u64, count: u64) -> Option<&mut [u8]> {
    bytes.get_mut(offset as usize..offset.checked_add(count)? as usize)
}

pub(super) fn read(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub(super) fn write(bytes: &mut [u8], bits: u64) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}
