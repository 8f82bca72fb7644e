//! A kernel's memory, as arrays of numbers.

use fastrand::Rng;

use super::types::Type;

#[derive(Default)]
pub struct Buffer {
    /// As the kernel finds it.
    pub bytes: Vec<u8>,
    arrays: Vec<Array>,
}

struct Array {
    name: String,
    ty: Type,
    offset: usize,
    length: usize,
}

impl Buffer {
    /// Adds an array of random numbers, and gives its offset.
    pub fn add(&mut self, name: &str, ty: Type, length: usize, rng: &mut Rng) -> usize {
        let offset = self.bytes.len().next_multiple_of(ty.bytes().max(16));
        self.bytes.resize(offset + length * ty.bytes(), 0);
        for lane in self.bytes[offset..].chunks_mut(ty.lane_bytes()) {
            lane.copy_from_slice(&ty.random_bits(rng).to_le_bytes()[..ty.lane_bytes()]);
        }
        let name = name.into();
        self.arrays.push(Array {
            name,
            ty,
            offset,
            length,
        });
        offset
    }

    /// The first number in which two outcomes differ. All NaNs are alike.
    pub fn difference(&self, found: &[u8], expected: &[u8]) -> Option<String> {
        self.arrays.iter().find_map(|array| {
            let Array { name, ty, .. } = array;
            let places = (0..array.length).flat_map(|element| (0..ty.lanes).map(move |lane| (element, lane)));
            places.into_iter().find_map(|(element, lane)| {
                let start = array.offset + element * ty.bytes() + lane * ty.lane_bytes();
                let [found, expected] = [found, expected].map(|bytes| {
                    let bytes = bytes[start..][..ty.lane_bytes()].iter();
                    bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
                });
                (found != expected && !(ty.is_nan(found) && ty.is_nan(expected))).then(|| {
                    format!("lane {lane} of result {element} of `{ty} {name}` is {found:#x}, not {expected:#x}")
                })
            })
        })
    }
}
