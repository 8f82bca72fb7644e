//! The GPU itself: its address space, its channels and their engines.
//!
//! Nothing here blocks or owns a thread. The kernel's scheduler steps each channel a little at
//! a time, and whatever the methods leave unordered advances in an order drawn from a seed.

mod annotations;
mod bounds;
mod channel;
mod code_cache;
mod compute;
mod copy;
mod grid;
mod memory;
mod storage;

use std::sync::Arc;
use std::time::Duration;

use nix::time::ClockId;
use parking_lot::Mutex;

pub use annotations::Annotations;
pub use channel::{Channel, Classes, Step};
pub use memory::AddressSpace;
pub use storage::{Garbage, Storage};

/// Why a channel was stopped, for the log.
pub type Fault = String;

/// What all channels share.
pub struct Chip {
    pub memory: AddressSpace,
    pub annotations: Arc<Mutex<Annotations>>,
    pub random: fastrand::Rng,
    decoded: code_cache::Decoded,
}

impl Chip {
    pub fn new(seed: u64) -> Self {
        Self {
            memory: AddressSpace::default(),
            annotations: Arc::default(),
            random: fastrand::Rng::with_seed(seed),
            decoded: Default::default(),
        }
    }
}

/// The GPU's clock. It is far from the host's, so that taking one for the other shows.
pub fn nanoseconds() -> u64 {
    const OFFSET: u64 = 1 << 56;
    let now = ClockId::CLOCK_MONOTONIC
        .now()
        .expect("Linux has a monotonic clock");
    OFFSET + Duration::from(now).as_nanos() as u64
}

fn refuse_other_bits(method: &str, value: u32, known: u32) -> Result<(), Fault> {
    match value & !known {
        0 => Ok(()),
        unknown => Err(format!("{method} has unknown bits {unknown:#x}")),
    }
}

/// A value that two methods set, half each.
#[derive(Clone, Copy, Default)]
struct Wide {
    upper: Option<u32>,
    lower: Option<u32>,
}

impl Wide {
    fn get(self, name: &str) -> Result<u64, Fault> {
        Ok(u64::from(was_set(self.upper, name)?) << 32 | u64::from(was_set(self.lower, name)?))
    }
}

fn was_set(value: Option<u32>, name: &str) -> Result<u32, Fault> {
    value.ok_or_else(|| format!("{name} was never set"))
}
