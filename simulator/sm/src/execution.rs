//! A launch in progress.

use std::sync::Arc;

use crate::{Cause, Code, Fault, GlobalMemory, Launch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    Finished,
}

/// A launch in progress. Dropping it cancels the launch.
pub struct Execution {
    executed: u64,
}

impl Execution {
    pub fn new(_code: Arc<Code>, _launch: Launch) -> Result<Self, Fault> {
        Ok(Self { executed: 0 })
    }

    /// Runs about `budget` warp instructions.
    pub fn step(&mut self, _memory: &dyn GlobalMemory, _budget: u64) -> Result<Progress, Fault> {
        Err(Cause::IllegalInstruction("there is no executor yet".into()).into())
    }

    /// The warp instructions run so far.
    pub fn executed(&self) -> u64 {
        self.executed
    }
}
