//! Copies of boxes, and the ways to cut them up. Addresses are the host's or a GPU's alike.

use kmd_ioctl::hopper::{Copy2d, MAX_LINE_BYTES};

use crate::Extent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corner {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Corner {
    /// A box with no gaps.
    pub fn packed(address: u64, [bytes, rows, _]: Extent) -> Self {
        Self {
            address,
            row_pitch: bytes,
            slice_pitch: bytes * rows,
        }
    }

    /// The bytes from the box's first to its last, gaps included.
    pub fn span(self, [bytes, rows, slices]: Extent) -> u64 {
        slices.saturating_sub(1) * self.slice_pitch
            + rows.saturating_sub(1) * self.row_pitch
            + bytes
    }

    fn moved(self, [byte, row, slice]: [u64; 3]) -> Self {
        Self {
            address: self.address + byte + row * self.row_pitch + slice * self.slice_pitch,
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxCopy {
    pub from: Corner,
    pub to: Corner,
    pub extent: Extent,
}

impl BoxCopy {
    pub fn linear(from: u64, to: u64, bytes: u64) -> Self {
        let extent = [bytes, 1, 1];
        Self {
            from: Corner::packed(from, extent),
            to: Corner::packed(to, extent),
            extent,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.extent.iter().product()
    }

    /// Parts of at most `limit` bytes each.
    pub fn chunks(self, limit: u64) -> Parts {
        let copy = self.merged();
        let [bytes, rows, _] = copy.extent.map(|length| length.max(1));
        copy.parts([limit, limit / bytes, limit / (bytes * rows)])
    }

    /// Parts that the copy engine does in one operation each.
    pub fn operations(self) -> Parts {
        let copy = self.merged();
        // The engine faults on a pitch that is shorter than the line.
        let pitches = copy.extent[0]..MAX_LINE_BYTES;
        let pitches_fit =
            pitches.contains(&copy.from.row_pitch) && pitches.contains(&copy.to.row_pitch);
        copy.parts([
            MAX_LINE_BYTES,
            if pitches_fit { MAX_LINE_BYTES } else { 1 },
            1,
        ])
    }

    /// For one of [`Self::operations`].
    pub fn as_2d(&self) -> Copy2d {
        let [bytes, rows, _] = self.extent;
        let pitch = |corner: Corner| if rows > 1 { corner.row_pitch as u32 } else { 0 };
        Copy2d {
            from: self.from.address,
            to: self.to.address,
            from_pitch: pitch(self.from),
            to_pitch: pitch(self.to),
            line_bytes: bytes as u32,
            lines: rows as u32,
        }
    }

    /// # Safety
    /// Both boxes are host memory, valid for this copy, and do not overlap.
    pub unsafe fn run_on_host(self) {
        for row in self.merged().parts([u64::MAX, 1, 1]).iter() {
            // SAFETY: the row lies in both boxes.
            unsafe {
                std::ptr::copy_nonoverlapping(
                    row.from.address as *const u8,
                    row.to.address as *mut u8,
                    row.extent[0] as usize,
                )
            };
        }
    }

    /// The same copy, with rows and slices joined wherever neither side has a gap.
    pub fn merged(mut self) -> Self {
        for _ in 0..2 {
            let [bytes, rows, slices] = self.extent;
            let sides = [self.from, self.to];
            if rows == 1 || sides.iter().all(|side| side.row_pitch == bytes) {
                self.extent = [bytes * rows, slices, 1];
                (self.from.row_pitch, self.to.row_pitch) =
                    (self.from.slice_pitch, self.to.slice_pitch);
            } else if sides
                .iter()
                .all(|side| side.slice_pitch == side.row_pitch * rows)
            {
                self.extent = [bytes, rows * slices, 1];
            }
        }
        self
    }

    fn parts(self, size: Extent) -> Parts {
        let size = size.map(|length| length.max(1));
        Parts {
            whole: self,
            size,
            counts: std::array::from_fn(|axis| self.extent[axis].div_ceil(size[axis])),
        }
    }
}

/// A box cut into a grid of smaller ones.
#[derive(Clone, Copy)]
pub struct Parts {
    whole: BoxCopy,
    size: Extent,
    counts: [u64; 3],
}

impl Parts {
    pub fn count(&self) -> u64 {
        self.counts.iter().product()
    }

    pub fn get(&self, index: u64) -> Option<BoxCopy> {
        let cell = (index < self.count()).then(|| grid_cell(index, self.counts))?;
        let start: [u64; 3] = std::array::from_fn(|axis| cell[axis] * self.size[axis]);
        Some(BoxCopy {
            from: self.whole.from.moved(start),
            to: self.whole.to.moved(start),
            extent: std::array::from_fn(|axis| {
                self.size[axis].min(self.whole.extent[axis] - start[axis])
            }),
        })
    }

    pub fn iter(self) -> impl Iterator<Item = BoxCopy> {
        (0..).map_while(move |index| self.get(index))
    }
}

/// The coordinates of cell `index` of a grid, the first axis running fastest.
pub fn grid_cell(index: u64, [across, down, _]: [u64; 3]) -> [u64; 3] {
    if index == 0 {
        [0; 3]
    } else {
        [index % across, index / across % down, index / across / down]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn byte_pairs(copy: BoxCopy) -> Vec<(u64, u64)> {
        let cells = (0..copy.bytes()).map(|index| grid_cell(index, copy.extent));
        cells
            .map(|cell| (copy.from.moved(cell).address, copy.to.moved(cell).address))
            .collect()
    }

    #[test]
    fn the_parts_of_a_box_copy_each_byte_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let extent = [(); 3].map(|()| random.u64(1..5));
            let [from, to] = [0, 10_000].map(|address| {
                let row_pitch = extent[0] + random.u64(..2);
                Corner {
                    address,
                    row_pitch,
                    slice_pitch: row_pitch * extent[1] + random.u64(..2),
                }
            });
            let (copy, limit) = (BoxCopy { from, to, extent }, random.u64(1..40));
            assert!(
                copy.chunks(limit)
                    .iter()
                    .all(|chunk| chunk.bytes() <= limit)
            );
            for parts in [copy.chunks(limit), copy.operations()] {
                let mut pairs: Vec<_> = parts.iter().flat_map(byte_pairs).collect();
                pairs.sort_unstable();
                assert_eq!(pairs, byte_pairs(copy), "{copy:?}");
            }
        }
    }

    #[test]
    fn a_repeated_row_is_copied_one_line_at_a_time() {
        let from = Corner {
            address: 0,
            row_pitch: 0,
            slice_pitch: 0,
        };
        let to = Corner {
            address: 4096,
            row_pitch: 32,
            slice_pitch: 96,
        };
        let parts = BoxCopy {
            from,
            to,
            extent: [16, 3, 2],
        }
        .operations();
        assert_eq!(
            parts
                .iter()
                .map(|part| part.as_2d().lines)
                .collect::<Vec<_>>(),
            [1; 6]
        );
    }

    #[test]
    fn a_line_too_long_for_the_engine_is_cut() {
        let lengths: Vec<_> = BoxCopy::linear(0, 1 << 40, 5 << 30)
            .operations()
            .iter()
            .map(|part| part.as_2d().line_bytes)
            .collect();
        assert_eq!(lengths, [2 << 30, 2 << 30, 1 << 30]);
    }
}
