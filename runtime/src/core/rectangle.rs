//! Boxes of bytes in linear memory.

use katydid_engine::{HostPlace, Place};
use opencl_sys::CL_INVALID_VALUE;

use super::{HostAddress, Memory};
use crate::{Result, ensure};

/// Its rows are in ascending order and do not overlap, and its end is representable.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    /// Bytes in a row, rows, and slices.
    pub extent: [u64; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
    start: u64,
    end: u64,
}

impl Rectangle {
    pub fn linear(start: u64, size: u64) -> Result<Self> {
        Ok(Self {
            extent: [size, 1, 1],
            row_pitch: size,
            slice_pitch: size,
            start,
            end: start.checked_add(size).ok_or(CL_INVALID_VALUE)?,
        })
    }

    /// A pitch of zero means no padding.
    pub fn new(
        origin: [u64; 3],
        extent: [u64; 3],
        [row_pitch, slice_pitch]: [u64; 2],
    ) -> Result<Self> {
        ensure(!extent.contains(&0), CL_INVALID_VALUE)?;
        let make = || {
            let at_least = |pitch, least| match pitch {
                0 => Some(least),
                _ => (pitch >= least).then_some(pitch),
            };
            let row_pitch = at_least(row_pitch, extent[0])?;
            let slice_pitch = at_least(slice_pitch, row_pitch.checked_mul(extent[1])?)?;
            let offset = |[x, y, z]: [u64; 3]| {
                x.checked_add(y.checked_mul(row_pitch)?)?
                    .checked_add(z.checked_mul(slice_pitch)?)
            };
            let start = offset(origin)?;
            let end = start.checked_add(offset([extent[0], extent[1] - 1, extent[2] - 1])?)?;
            Some(Self {
                extent,
                row_pitch,
                slice_pitch,
                start,
                end,
            })
        };
        make().ok_or(CL_INVALID_VALUE)
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Whether a slice is a whole number of rows.
    pub fn has_whole_rows(&self) -> bool {
        self.slice_pitch.is_multiple_of(self.row_pitch)
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    pub fn within(&self, memory: &Memory) -> Result<Place> {
        ensure(self.end <= memory.size, CL_INVALID_VALUE)?;
        Ok(memory.place(self.start, self.row_pitch, self.slice_pitch))
    }

    /// # Safety
    /// The box may be used from `base` on, until the command that gets the place has ended.
    pub unsafe fn on_host(&self, base: HostAddress) -> Result<HostPlace> {
        (base.0 as u64)
            .checked_add(self.end)
            .ok_or(CL_INVALID_VALUE)?;
        let first = base.plus(self.start).pointer().cast();
        // SAFETY: the caller's promise.
        Ok(unsafe { HostPlace::new(first, self.row_pitch, self.slice_pitch) })
    }

    /// The same box, seen from `bytes` earlier.
    pub fn shifted(self, bytes: u64) -> Self {
        Self {
            start: self.start + bytes,
            end: self.end + bytes,
            ..self
        }
    }

    fn row_starts(self) -> impl Iterator<Item = u64> {
        (0..self.extent[2]).flat_map(move |slice| {
            let first = self.start + slice * self.slice_pitch;
            (0..self.extent[1]).map(move |row| first + row * self.row_pitch)
        })
    }

    pub fn overlaps(self, other: Self) -> bool {
        if self.end <= other.start || other.end <= self.start {
            return false;
        }
        let mut others = other.row_starts().peekable();
        self.row_starts().any(|row| {
            while others
                .next_if(|next| next + other.extent[0] <= row)
                .is_some()
            {}
            others
                .peek()
                .is_some_and(|&next| next < row + self.extent[0])
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::Rectangle;

    #[test]
    fn boxes_overlap_exactly_when_they_share_a_byte() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut interleaved = 0;
        for _ in 0..5000 {
            let extent = [(); 3].map(|()| random.u64(1..4));
            let [(a, a_bytes), (b, b_bytes)] = [(); 2].map(|()| {
                let origin = [random.u64(..8), random.u64(..3), random.u64(..2)];
                let row = extent[0] + random.u64(..5);
                let slice = row * (extent[1] + random.u64(..3));
                let bytes: HashSet<u64> = (0..extent.iter().product())
                    .map(|n: u64| {
                        [
                            n % extent[0],
                            n / extent[0] % extent[1],
                            n / extent[0] / extent[1],
                        ]
                    })
                    .map(|[x, y, z]| {
                        origin[0] + x + (origin[1] + y) * row + (origin[2] + z) * slice
                    })
                    .collect();
                let rectangle = Rectangle::new(origin, extent, [row, slice]);
                (rectangle.unwrap(), bytes)
            });
            assert_eq!(a.overlaps(b), !a_bytes.is_disjoint(&b_bytes), "{a:?} {b:?}");
            interleaved += usize::from(!a.overlaps(b) && a.start < b.end && b.start < a.end);
        }
        assert!(interleaved > 100);
    }

    #[test]
    fn offsets_that_overflow_are_refused() {
        let huge = u64::MAX / 2;
        assert!(Rectangle::linear(u64::MAX, 2).is_err());
        assert!(Rectangle::new([0, huge, 0], [4, 1, 1], [0; 2]).is_err());
        assert!(Rectangle::new([0; 3], [4, 4, huge], [0; 2]).is_err());
    }
}
