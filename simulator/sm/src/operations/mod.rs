//! What each instruction does, apart from control flow.
//!
//! Common operations are inlined into the warp's loop, which is compiled for the host's vector
//! unit. Rare ones are not, to keep that loop small.

pub mod access;
pub mod atomic;
pub mod bits;
pub mod convert;
pub mod double;
pub mod exchange;
pub mod half;
pub mod integer;
pub mod predicate;
pub mod single;
pub mod special;
