//! The SSA IR, its checkers and its passes.

mod builder;
pub mod eval;
mod function;
mod layout;
mod op;
mod types;

pub use builder::Builder;
pub use function::*;
pub use layout::Layout;
pub use op::*;
pub use types::*;
