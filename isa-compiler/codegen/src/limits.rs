//! The chip's sizes, and how registers limit the warps that an SM holds.

use isa_sm90::{Reg, RegFile};

pub const WARP_LANES: u32 = 32;
/// What an `LDC`'s offset reaches.
pub const BANK_BYTES: u32 = 1 << 15;
/// A kernel declares this many registers more than it names.
pub const HIDDEN_REGISTERS: u32 = 2;
/// ptxas names none below this, so neither do we.
pub const FIRST_UNIFORM: u32 = 4;
/// Never allocated: it holds a value from one instruction to the next.
pub const UNIFORM_SCRATCH: Reg = Reg::UR(RegFile::UR.size() - 1);

/// An SM has four quarters, each with this many registers for each lane.
const QUARTER_REGISTERS: u32 = 512;
const QUARTER_WARPS: u32 = 16;
const REGISTER_GRANULE: u32 = 8;

pub fn fits_address_offset(offset: i64) -> bool {
    (-(1 << 23)..1 << 23).contains(&offset)
}

/// The most registers that code may name if each quarter is to hold `warps`.
fn registers_for_warps(warps: u32) -> u32 {
    let granted = QUARTER_REGISTERS / warps.clamp(1, QUARTER_WARPS);
    (granted - granted % REGISTER_GRANULE).min(RegFile::R.size()) - HIDDEN_REGISTERS
}

/// The most registers that code may name if a group of `size` is to fit.
pub fn registers_for_group(size: u32) -> u32 {
    registers_for_warps(size.div_ceil(4 * WARP_LANES))
}

/// How many warps a quarter holds if code names so many registers.
pub fn warps_for_registers(named: u32) -> u32 {
    let granted = (named + HIDDEN_REGISTERS).next_multiple_of(REGISTER_GRANULE);
    (QUARTER_REGISTERS / granted).min(QUARTER_WARPS)
}

/// The most registers that leave room for as many warps as `named` do.
pub fn same_occupancy(named: u32) -> u32 {
    registers_for_warps(warps_for_registers(named))
}

/// How many warps a quarter holds on average, if registers are no limit.
pub fn warps_for_groups(size: u32, local_bytes: u32) -> f32 {
    const SM_GROUPS: u32 = 32;
    const SM_LOCAL_BYTES: u32 = 228 << 10;
    const GROUP_OVERHEAD_BYTES: u32 = 1 << 10;
    let groups = SM_GROUPS.min(SM_LOCAL_BYTES / (local_bytes + GROUP_OVERHEAD_BYTES));
    (groups * size.div_ceil(WARP_LANES)) as f32 / 4.0
}
