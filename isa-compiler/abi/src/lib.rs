//! What the compiler hands to whoever launches its kernels, and what those kernels expect.
//!
//! A launch fills constant bank 0 with a [`LaunchHeader`], then each argument at its
//! [`Arg::offset`].

mod image;
mod launch;
mod program;

pub use image::*;
pub use launch::*;
pub use program::*;
