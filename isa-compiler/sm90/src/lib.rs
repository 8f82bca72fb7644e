//! The sm_90 instruction set: a typed model, its encoding, its text and its timing rules.

mod access;
mod binary;
pub mod forms;
pub mod hazards;
mod instruction;
pub mod latency;
mod layout;
mod modifier;
mod op;
mod operand;
mod text;

pub use access::*;
pub use binary::*;
pub use instruction::*;
pub use modifier::Modifier;
pub use op::*;
pub use operand::*;
pub use text::listing;
