//! The passes. Each takes one function, and says whether it changed it.

pub mod addresses;
pub mod branches;
pub mod contract;
pub mod copies;
mod cost;
pub mod dead_code;
mod dispatch;
pub mod division;
pub mod flow;
pub mod inline;
pub mod joins;
pub mod legalize;
pub mod loops;
pub mod memory;
pub mod promote;
pub mod reassociate;
pub mod reducible;
pub mod simplify;
pub mod sink;
pub mod spaces;
pub mod specialise;
pub mod switches;

/// What a pass may know of the module.
pub struct Context<'m> {
    pub locals: &'m [crate::Variable],
    pub data: &'m isa_abi::DataSegment,
}
