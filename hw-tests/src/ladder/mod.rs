//! Cases, rungs, and running each case in a process of its own.

mod case;
mod runner;

pub use case::{Case, Outcome, Rung, skip};
pub use opencl_client::process::{Finished, simulated};
pub use runner::{PLATFORM_VARIABLE, Runner, Verdict};
