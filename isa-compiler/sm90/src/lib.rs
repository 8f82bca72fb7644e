//! The sm_90 instruction set.

mod instruction;
mod modifier;
mod op;
mod operand;

pub use instruction::*;
pub use modifier::Modifier;
pub use op::*;
pub use operand::*;
