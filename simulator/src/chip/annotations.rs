//! What the driver says lies where, which the chip never knows: a buffer's exact end, and a
//! kernel's name. It serves only to notice and to explain a kernel's stray accesses.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use isa_abi::LaunchHeader;
use kmd_ioctl::{Annotation, GpuAddress};
use simulator_sm::{Cause, Fault, Space};

/// Kernels read images in whole words.
const WORD: u64 = 4;

#[derive(Clone, Copy)]
struct Buffer {
    start: GpuAddress,
    bytes: u64,
    number: u64,
}

impl Buffer {
    fn words(&self) -> Range<GpuAddress> {
        self.start..self.start + self.bytes.next_multiple_of(WORD)
    }
}

struct Kernel {
    name: String,
    pointers: Vec<(u32, String)>,
}

#[derive(Default)]
pub struct Annotations {
    buffers: BTreeMap<GpuAddress, Buffer>,
    buffers_so_far: u64,
    kernels: BTreeMap<GpuAddress, Kernel>,
}

fn read_at<T: bytemuck::Pod>(bank: &[u8], offset: usize) -> Option<T> {
    bank.get(offset..offset + size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
}

impl Annotations {
    pub fn add(&mut self, start: GpuAddress, annotation: Annotation) {
        match annotation {
            Annotation::Buffer { bytes } => {
                self.buffers_so_far += 1;
                let number = self.buffers_so_far;
                self.buffers.insert(
                    start,
                    Buffer {
                        start,
                        bytes,
                        number,
                    },
                );
            }
            Annotation::FreedBuffer => _ = self.buffers.remove(&start),
            Annotation::Kernel { name, pointers } => {
                self.kernels.insert(start, Kernel { name, pointers });
            }
        }
    }

    /// The last buffer that starts at or before `address`, and the first that starts after it.
    fn around(&self, address: GpuAddress) -> [Option<&Buffer>; 2] {
        let before = self.buffers.range(..=address).next_back();
        let after = self.buffers.range(address.saturating_add(1)..).next();
        [before, after].map(|entry| entry.map(|(_, buffer)| buffer))
    }

    /// The part of a binding, around `address`, that kernels have a right to. That is all of a
    /// binding that holds no buffer.
    pub fn allowed(
        &self,
        binding: Range<GpuAddress>,
        address: GpuAddress,
    ) -> Option<Range<GpuAddress>> {
        let within = |buffer: &Buffer| {
            let words = buffer.words();
            words.start.max(binding.start)..words.end.min(binding.end)
        };
        let parts = self
            .around(address)
            .map(|buffer| buffer.map(within).filter(|part| !part.is_empty()));
        match parts {
            [None, None] => Some(binding),
            [before, _] => before.filter(|part| part.contains(&address)),
        }
    }

    /// The fault in the program's terms, as far as they are known. `bank` is constant bank 0.
    pub fn explain(&self, fault: &Fault, code: GpuAddress, bank: &[u8]) -> String {
        let Some(kernel) = self.kernels.get(&code) else {
            return fault.to_string();
        };
        let mut text = format!("kernel `{}`", kernel.name);
        if let (Some(header), Some(group), Some(thread)) =
            (read_at::<LaunchHeader>(bank, 0), fault.group, fault.thread)
        {
            let id: [u64; 3] = std::array::from_fn(|axis| {
                let within = u64::from(group[axis]) * u64::from(header.local_size[axis]);
                header.first_global_id[axis].wrapping_add(within + u64::from(thread[axis]))
            });
            _ = write!(text, ", work-item {id:?}");
        }
        if let Cause::OutOfBounds {
            space: Space::Global,
            address,
        } = fault.cause
            && let Some(place) = self.place(address, kernel, bank)
        {
            _ = write!(text, ": an access at {address:#x} reaches {place}");
            if fault.pc.is_none() {
                return text;
            }
        }
        format!("{text}: {fault}")
    }

    fn place(&self, address: GpuAddress, kernel: &Kernel, bank: &[u8]) -> Option<String> {
        let distance = |buffer: &&Buffer| {
            let past_end = address.saturating_sub(buffer.start + buffer.bytes);
            past_end.max(buffer.start.saturating_sub(address))
        };
        let nearest = self
            .around(address)
            .into_iter()
            .flatten()
            .min_by_key(distance)?;
        let Buffer {
            start,
            bytes,
            number,
        } = *nearest;
        let offset = i128::from(address) - i128::from(start);
        let mut text = format!("outside buffer {number} ({bytes} bytes at {start:#x}");
        for (at, name) in &kernel.pointers {
            if read_at(bank, *at as usize).is_some_and(|pointer| nearest.words().contains(&pointer))
            {
                _ = write!(text, ", argument `{name}`");
            }
        }
        Some(format!("{text}), from its byte {offset}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_buffers_are_allowed_in_a_binding_that_holds_one() {
        let mut annotations = Annotations::default();
        annotations.add(0x1100, Annotation::Buffer { bytes: 5 });
        annotations.add(0x2800, Annotation::Buffer { bytes: 0x1000 });
        let allowed =
            |address: u64| annotations.allowed(address & !0xfff..(address | 0xfff) + 1, address);
        assert_eq!(allowed(0x10), Some(0..0x1000));
        assert_eq!(
            [0x10ff, 0x1108, 0x27ff, 0x3800].map(allowed),
            [None, None, None, None]
        );
        assert_eq!(allowed(0x1107), Some(0x1100..0x1108));
        assert_eq!(allowed(0x2800), Some(0x2800..0x3000));
        assert_eq!(allowed(0x37ff), Some(0x3000..0x3800));
        assert_eq!(allowed(0x4000), Some(0x4000..0x5000));
    }
}
