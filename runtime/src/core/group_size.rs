//! Chooses a work-group size when the program gives none.

pub const WARP: u32 = 32;
/// The hardware's limit in each dimension.
pub const MAX_EXTENT: [u32; 3] = [1024, 1024, 64];
/// Large enough to fill an SM with few groups, small enough to leave few of its warps unused.
const PREFERRED: u32 = 256;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_items: u32,
    pub sm_count: u32,
    /// Groups must divide the range.
    pub uniform: bool,
}

/// No extent of `global` is zero.
pub fn choose(global: [u64; 3], limits: Limits) -> [u32; 3] {
    let items = global.into_iter().fold(1, u64::saturating_mul);
    // A small range is spread over the SMs.
    let share = (items / u64::from(limits.sm_count)).clamp(WARP.into(), PREFERRED.into()) as u32;
    let target = (share / WARP * WARP).min(limits.max_items);
    let fills_a_warp = |local: [u32; 3]| u64::from(volume(local)) >= items.min(WARP.into());

    let local = dividing(global, target);
    if fills_a_warp(local) {
        local
    } else if limits.uniform {
        dividing(global, limits.max_items)
    } else {
        fill(target, |axis, room| global[axis].min(room.into()) as u32)
    }
}

fn volume(local: [u32; 3]) -> u32 {
    local.iter().product()
}

/// The first dimension takes what it can, as its neighbours touch neighbouring memory.
fn fill(mut room: u32, extent: impl Fn(usize, u32) -> u32) -> [u32; 3] {
    std::array::from_fn(|axis| {
        let size = extent(axis, room.min(MAX_EXTENT[axis]));
        room /= size;
        size
    })
}

fn dividing(global: [u64; 3], items: u32) -> [u32; 3] {
    fill(items, |axis, room| {
        let room = global[axis].min(room.into()) as u32;
        let whole_warps = (1..=room / WARP).rev().map(|warps| warps * WARP);
        (whole_warps.chain((1..=room).rev()))
            .find(|&size| global[axis].is_multiple_of(size.into()))
            .unwrap_or(1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(max_items: u32, uniform: bool) -> Limits {
        Limits {
            max_items,
            sm_count: 132,
            uniform,
        }
    }

    #[test]
    fn usual_ranges_get_whole_warps() {
        for (global, uniform, local) in [
            ([1, 1, 1], true, [1, 1, 1]),
            ([1 << 24, 1, 1], true, [256, 1, 1]),
            ([4096, 1, 1], true, [32, 1, 1]),
            ([1_000_000, 1, 1], true, [160, 1, 1]),
            ([1920, 1080, 1], true, [192, 1, 1]),
            ([8, 1 << 20, 1], true, [8, 32, 1]),
            ([509 * 509, 1, 1], true, [509, 1, 1]),
            ([1_000_003, 1, 1], false, [256, 1, 1]),
        ] {
            assert_eq!(choose(global, limits(1024, uniform)), local, "{global:?}");
        }
    }

    #[test]
    fn every_choice_is_legal() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let global = [(); 3].map(|()| (random.u64(..) >> random.u32(30..64)).max(1));
            let limits = limits(random.u32(1..=8) * 128, random.bool());
            let local = choose(global, limits);
            assert!((1..=limits.max_items).contains(&volume(local)));
            for axis in 0..3 {
                assert!(local[axis] <= MAX_EXTENT[axis]);
                assert!(!limits.uniform || global[axis].is_multiple_of(local[axis].into()));
            }
        }
    }
}
