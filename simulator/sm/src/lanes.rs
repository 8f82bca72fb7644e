//! Values and masks across a warp's lanes.
//!
//! The helpers are plain loops that are always inlined, so that they become the vector
//! instructions of whichever host version calls them. Left alone, the optimiser splits a row into
//! 32 scalars and seldom puts it together again. `black_box` keeps each row in memory, and a loop
//! without branches from memory to memory is vectorised reliably.

use std::hint::black_box;

pub const LANES: usize = 32;

/// One bit for each lane.
pub type Mask = u32;
pub type Row<T = u32> = [T; LANES];

/// Keeps vector accesses from straddling cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Aligned<T>(pub T);

/// Each lane's bit. Vector units test a table more cheaply than they shift.
const BITS: Row = {
    let mut bits = [0; LANES];
    let mut lane = 0;
    while lane < LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

/// All ones for true.
#[inline(always)]
pub fn ones(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

#[inline(always)]
pub fn row<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Row<T> {
    let mut row = Aligned([T::default(); LANES]);
    for (lane, slot) in row.0.iter_mut().enumerate() {
        *slot = value(lane);
    }
    black_box(&mut row);
    row.0
}

/// All ones in the lanes of `mask`.
#[inline(always)]
pub fn spread(mask: Mask) -> Row {
    let bits = black_box(&BITS);
    row(|l| ones(mask & bits[l] != 0))
}

/// Like [`row`], for values too slow to compute in lanes that discard them.
#[inline(always)]
pub fn sparse_row<T: Copy + Default>(mask: Mask, mut value: impl FnMut(usize) -> T) -> Row<T> {
    let mut row = [T::default(); LANES];
    for lane in lanes_of(mask) {
        row[lane] = value(lane);
    }
    row
}

#[inline(always)]
pub fn mask_where(mut holds: impl FnMut(usize) -> bool) -> Mask {
    let bits = black_box(&BITS);
    union(&row(|l| bits[l] & ones(holds(l))))
}

#[inline(always)]
pub fn union(masks: &Row) -> Mask {
    let mut all = 0;
    for mask in masks {
        all |= mask;
    }
    all
}

#[inline(always)]
pub fn select(mask: Mask, chosen: &Row, other: &Row) -> Row {
    let bits = black_box(&BITS);
    row(|l| other[l] ^ (chosen[l] ^ other[l]) & ones(mask & bits[l] != 0))
}

/// The lowest lane of a mask that has one.
#[inline(always)]
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Splits `mask` into the sets of lanes that agree on a value.
pub fn classes<T: Copy + PartialEq>(
    mut mask: Mask,
    values: Row<T>,
) -> impl Iterator<Item = (Mask, T)> {
    std::iter::from_fn(move || {
        let value = values[lanes_of(mask).next()?];
        let class = mask & mask_where(|l| values[l] == value);
        mask &= !class;
        Some((class, value))
    })
}
