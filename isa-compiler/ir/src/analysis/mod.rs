//! What can be learnt about a function without changing it.

mod cfg;
mod divergence;
mod dominators;
mod loops;

pub use cfg::Cfg;
pub use divergence::Divergence;
pub use dominators::{Dominators, is_bare_return};
pub use loops::{Loop, LoopId, Loops};
