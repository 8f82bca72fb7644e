//! Cases, rungs, and running each case in a process of its own.

mod case;
mod report;
mod runner;
mod tally;

pub use case::{Case, Outcome, Rung, skip};
pub use opencl_client::process::{Finished, simulated};
pub use report::Report;
pub use runner::{PLATFORM_VARIABLE, Runner, Verdict};
pub use tally::{Style, Tally};
