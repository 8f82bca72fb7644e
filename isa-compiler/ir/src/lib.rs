//! The SSA IR, its checkers and its passes.

pub mod analysis;
mod assumptions;
mod builder;
mod call_graph;
mod edit;
mod error;
pub mod eval;
mod function;
pub mod interpreter;
mod layout;
mod op;
pub mod parallel;
mod passes;
mod pipeline;
mod text;
mod types;
mod verify;

pub use assumptions::{Assumptions, Extent};
pub use builder::Builder;
pub use error::Error;
pub use function::*;
pub use layout::Layout;
pub use op::*;
pub use pipeline::{Options, PASS_NAMES, optimize};
pub use text::parse;
pub use types::*;
pub use verify::{verify, verify_legal};
