//! Special registers.

use isa_sm90::SpecialReg;

use crate::lanes::{LANES, Row, row};
use crate::warp::Surroundings;

pub fn read(register: SpecialReg, warp: u32, around: &Surroundings<'_, '_>) -> Row {
    let thread = |axis: usize| around.thread_ids[warp as usize][axis];
    let value = match register {
        SpecialReg::LaneId => return row(|l| l as u32),
        SpecialReg::TidX => return thread(0),
        SpecialReg::TidY => return thread(1),
        SpecialReg::TidZ => return thread(2),
        SpecialReg::EqMask => return row(|l| 1 << l),
        SpecialReg::LtMask => return row(|l| !(!0 << l)),
        SpecialReg::LeMask => return row(|l| !(!1 << l)),
        SpecialReg::GtMask => return row(|l| !1 << l),
        SpecialReg::GeMask => return row(|l| !0 << l),
        SpecialReg::VirtualId => return row(|l| warp << 8 | l as u32),
        SpecialReg::CtaIdX => around.group_id[0],
        SpecialReg::CtaIdY => around.group_id[1],
        SpecialReg::CtaIdZ => around.group_id[2],
        SpecialReg::SharedWindowHigh => (around.launch.shared_window >> 32) as u32,
        SpecialReg::ClockLow | SpecialReg::TimerLow => around.clock as u32,
        SpecialReg::ClockHigh | SpecialReg::TimerHigh => (around.clock >> 32) as u32,
        // There is one SM, no cluster, and no local memory below the stack.
        _ => 0,
    };
    [value; LANES]
}
