//! Values and masks across a warp's lanes.
//!
//! The helpers are plain loops that are always inlined, so that they become the vector
//! instructions of whichever host version calls them.

pub const LANES: usize = 32;

/// One bit for each lane.
pub type Mask = u32;
pub type Row<T = u32> = [T; LANES];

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
    mask & BITS[lane] != 0
}

#[inline(always)]
pub fn row<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Row<T> {
    let mut row = [T::default(); LANES];
    for (lane, slot) in row.iter_mut().enumerate() {
        *slot = value(lane);
    }
    row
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
    let mut mask = 0;
    for (lane, bit) in BITS.iter().enumerate() {
        mask |= bit & u32::from(holds(lane)).wrapping_neg();
    }
    mask
}

#[inline(always)]
pub fn select(mask: Mask, chosen: &Row, other: &Row) -> Row {
    row(|l| {
        let (chosen, other) = (chosen[l], other[l]);
        if has(mask, l) { chosen } else { other }
    })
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
