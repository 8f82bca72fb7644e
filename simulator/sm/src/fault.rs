//! Why a kernel was stopped.

use std::fmt;

use crate::lanes::{Mask, first_lane};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant { bank: u8 },
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global => f.write_str("global memory"),
            Self::Shared => f.write_str("shared memory"),
            Self::Local => f.write_str("local memory"),
            Self::Constant { bank } => write!(f, "constant bank {bank}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("invalid launch: {0}")]
    InvalidLaunch(&'static str),
    #[error("illegal instruction: {0}")]
    IllegalInstruction(String),
    #[error("scheduling hazard: {0}")]
    Hazard(String),
    #[error("the code needs {needed} declared registers, and the launch has {declared}")]
    UndeclaredRegister { needed: u32, declared: u32 },
    #[error("barrier {0} is not declared")]
    UndeclaredBarrier(u32),
    #[error("control leaves the code")]
    OutsideCode,
    #[error("address {address:#x} is outside {space}")]
    OutOfBounds { space: Space, address: u64 },
    #[error("address {address:#x} in {space} is not a multiple of {bytes}")]
    Misaligned {
        space: Space,
        address: u64,
        bytes: u32,
    },
    #[error("address {address:#x} is read-only")]
    ReadOnly { address: u64 },
    #[error("the memory descriptor is not zero, the only one that is modelled")]
    UnknownDescriptor,
    #[error("the generic address lies in a space that lacks this atomic")]
    AtomicRefused,
    #[error("the warp is diverged: {0}")]
    Diverged(&'static str),
    #[error("deadlock: {0}")]
    Deadlock(&'static str),
    #[error("the kernel trapped")]
    Trap,
}

/// A cause, and as much of its place as it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: Cause,
    /// The instruction's byte offset in the code.
    pub pc: Option<u32>,
    /// The instruction's disassembly.
    pub instruction: Option<Box<str>>,
    pub group: Option<[u32; 3]>,
    pub thread: Option<[u32; 3]>,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            pc: None,
            instruction: None,
            group: None,
            thread: None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        if let Some(pc) = self.pc {
            write!(f, ", at {pc:#06x}")?;
        }
        if let Some(instruction) = &self.instruction {
            write!(f, " `{instruction}`")?;
        }
        if let Some(group) = self.group {
            write!(f, ", group {group:?}")?;
        }
        if let Some(thread) = self.thread {
            write!(f, ", thread {thread:?}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}

/// A fault as an instruction sees it. Its group and its warp add the rest of its place.
pub(crate) struct LaneFault {
    pub cause: Cause,
    pub lane: usize,
}

pub(crate) type LaneResult<T = ()> = Result<T, Box<LaneFault>>;

/// Lays `cause` on the first of `lanes`.
#[cold]
pub(crate) fn blame(lanes: Mask, cause: Cause) -> Box<LaneFault> {
    Box::new(LaneFault {
        cause,
        lane: first_lane(lanes),
    })
}
