//! What can be learnt about a function without changing it.

mod alias;
mod cfg;
mod divergence;
mod dominators;
mod facts;
mod known;
mod loops;

pub use alias::{Alias, Effects, Location, LoopEffects, Root};
pub use cfg::Cfg;
pub use divergence::Divergence;
pub use dominators::{Dominators, is_bare_return};
pub use facts::Facts;
pub(crate) use facts::{SIGN_EXTENSIONS, exact_range, sign_extended_from};
pub use known::Known;
pub(crate) use known::within;
pub use loops::{Loop, LoopId, Loops};
