//! Executes sm_90 machine code, a warp at a time.
//!
//! Decode a kernel once into [`Code`], describe a [`Launch`], then [`Execution::step`] it over a
//! [`GlobalMemory`] until it finishes or gives a [`Fault`].
//!
//! The executor is stricter than the chip. Whatever the chip would get wrong in silence, or only
//! sometimes, is a fault here or gives garbage.

mod arithmetic;
mod code;
mod execution;
mod fault;
mod flat_memory;
mod group;
mod lanes;
mod launch;
mod memory;
mod operations;
mod paths;
mod registers;
mod spaces;
mod uniform_owners;
mod warp;

pub use code::Code;
pub use execution::{Execution, Progress};
pub use fault::{Cause, Fault, Space};
pub use flat_memory::FlatMemory;
pub use launch::Launch;
pub use memory::{GlobalMemory, Span};
