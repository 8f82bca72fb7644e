//! Decides how many registers a kernel gets, and schedules and allocates within them.
//!
//! Registers come in tiers, each of which lets an SM hold fewer warps. A kernel gets the first
//! tier that needs no spill, and a later one if its loads overlap enough better there.

use crate::allocate::{Allocation, Budget, allocate};
use crate::limits::{self, HIDDEN_REGISTERS, same_occupancy};
use crate::liveness::Liveness;
use crate::mir::{Function, Kind};
use crate::options::{MIN_REGISTER_LIMIT, Options};
use crate::schedule::{Estimate, order_by_demand, schedule};

/// Registers left free for alignment, and more for each new try.
const SLACKS: [u32; 3] = [2, 5, 9];
/// Longer kernels are scheduled and allocated only once.
const SEARCH_LIMIT: usize = 6000;
/// What a later tier must save.
const WORTHWHILE: f32 = 0.93;

/// What bounds a kernel's registers, and its warps on an SM.
pub struct Bounds {
    /// The most registers that it may name.
    limit: u32,
    /// The most warps that its local memory lets into a quarter of an SM.
    warps: f32,
    /// Warps come and go in groups of this many.
    group_warps: u32,
}

impl Bounds {
    pub fn new(required_group_size: Option<[u32; 3]>, local_bytes: u32, options: &Options) -> Self {
        const USUAL_GROUP_SIZE: u32 = 256;
        let size = required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
        let size = size.map(|size| size.clamp(1, isa_abi::MAX_GROUP_SIZE));
        let asked = options
            .register_limit
            .unwrap_or(u32::MAX)
            .max(MIN_REGISTER_LIMIT);
        Self {
            limit: limits::registers_for_group(size.unwrap_or(1)).min(asked - HIDDEN_REGISTERS),
            warps: limits::warps_for_groups(size.unwrap_or(USUAL_GROUP_SIZE), local_bytes),
            group_warps: size.unwrap_or(1).div_ceil(limits::WARP_LANES),
        }
    }

    fn tier(&self, registers: u32) -> u32 {
        same_occupancy(registers.min(self.limit)).min(self.limit)
    }

    /// Other warps hide a warp's waits, but not fully: a launch may have few.
    fn time(&self, estimate: Estimate, tier: u32) -> f32 {
        let groups = 4 * limits::warps_for_registers(tier) / self.group_warps;
        let warps = self.warps.min((groups * self.group_warps) as f32 / 4.0);
        estimate.instructions + (estimate.cycles - estimate.instructions) / warps.powf(0.75)
    }
}

/// `None` if the uniform registers do not suffice.
pub fn fit(mut function: Function, bounds: &Bounds, options: &Options) -> Option<Allocation> {
    let mut liveness = Liveness::new(&function);
    let plenty = bounds.tier(0) - SLACKS[0];
    if options.runs("demand") && order_by_demand(&mut function, &liveness, plenty) {
        liveness = Liveness::new(&function);
    }
    let function = &function;
    let scheduled = |tier: u32, slack: u32| {
        let mut function = function.clone();
        let wanted = tier - slack - tier / 64;
        let estimate = options
            .runs("schedule")
            .then(|| schedule(&mut function, &liveness, wanted));
        (
            function,
            Budget {
                wanted,
                limit: bounds.limit,
            },
            estimate.unwrap_or_default(),
        )
    };
    let searches = function.insts().count() <= SEARCH_LIMIT;
    let any_group = limits::registers_for_group(isa_abi::MAX_GROUP_SIZE);

    let mut tier = first_tier(function, &liveness, bounds, any_group);
    let ceiling = if tier <= any_group {
        any_group
    } else {
        bounds.tier(tier + 1)
    }
    .min(bounds.limit);
    let mut best = scheduled(tier, SLACKS[0]);
    let (mut tried, mut cramped) = (tier, best.2.cramped);
    while searches && cramped && tried < ceiling {
        tried = bounds.tier(tried + 1);
        let other = scheduled(tried, SLACKS[0]);
        cramped = other.2.cramped;
        if bounds.time(other.2, tried) < WORTHWHILE * bounds.time(best.2, tier) {
            (best, tier) = (other, tried);
        }
    }
    options.dump("schedule", &best.0);

    let cost = |allocation: &Allocation| {
        (
            allocation.slots,
            bounds.tier(allocation.registers).max(tier),
        )
    };
    let mut allocation = allocate(best.0, best.1)?;
    for &slack in SLACKS[1..].iter().filter(|_| searches) {
        if cost(&allocation) == (0, tier) {
            break;
        }
        let (function, budget, _) = scheduled(tier, slack);
        allocation = std::cmp::min_by_key(allocation, allocate(function, budget)?, cost);
    }
    Some(allocation)
}

/// Constants keep their registers unless that rules out the largest groups.
fn first_tier(function: &Function, liveness: &Liveness, bounds: &Bounds, any_group: u32) -> u32 {
    let vectors = || function.vars.of_kind(Kind::VECTOR);
    let repeatable = function.repeatable_copies();
    let essential = liveness.peak(vectors().filter(|var| repeatable[var.index()].is_none()));
    let with_constants = (liveness.peak(vectors()) + SLACKS[0]).min(any_group);
    bounds.tier(with_constants.max(essential + SLACKS[0]))
}
