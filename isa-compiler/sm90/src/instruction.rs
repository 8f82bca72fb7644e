//! An instruction: an operation, its guard, and the bits that schedule it.

use crate::{Op, PredSrc};

pub const INSTRUCTION_BYTES: usize = 16;
pub const SCOREBOARDS: u8 = 6;

/// The chip checks no register dependencies: these bits are all that orders a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Control {
    /// Cycles until the warp's next instruction issues, up to 15. Zero waits for everything.
    pub stall: u8,
    /// Gives up the issue slot (bit 109 clear). Without it only stalls of 1 to 11 are legal.
    pub yields: bool,
    /// Counts this instruction until its results have landed.
    pub write_scoreboard: Option<u8>,
    /// Counts this instruction until it has read its sources.
    pub read_scoreboard: Option<u8>,
    /// The scoreboards that must count zero before this instruction issues.
    pub wait_mask: u8,
    /// Bits 0 to 2 keep sources A, B and C in the operand cache for the next instruction.
    pub reuse: u8,
}

impl Control {
    /// Lets the instruction finish before the next starts: slow, and always right.
    pub const DRAIN: Self = Self {
        stall: 0,
        yields: true,
        write_scoreboard: None,
        read_scoreboard: None,
        wait_mask: 0,
        reuse: 0,
    };

    /// Only a stall, of 1 to 15 cycles.
    pub const fn stall(cycles: u8) -> Self {
        Self {
            stall: cycles,
            yields: cycles > 11,
            ..Self::DRAIN
        }
    }
}

impl Default for Control {
    fn default() -> Self {
        Self::DRAIN
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub guard: PredSrc,
    pub op: Op,
    pub control: Control,
}

impl Instruction {
    /// Unguarded, with [`Control::DRAIN`].
    pub fn new(op: impl Into<Op>) -> Self {
        Self {
            guard: PredSrc::TRUE,
            op: op.into(),
            control: Control::DRAIN,
        }
    }

    pub fn when(self, guard: impl Into<PredSrc>) -> Self {
        Self {
            guard: guard.into(),
            ..self
        }
    }
}
