//! The ladder: the same tests on every back end, from opening a device to whole OpenCL programs.
//! A rung relies only on those before it, so the first one that fails says where to look.

pub mod clients;
pub mod ladder;

use ladder::Rung;

/// Every rung, lowest first.
pub fn rungs() -> Vec<Rung> {
    vec![]
}
