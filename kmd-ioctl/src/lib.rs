//! Hopper through its kernel drivers: memory, channels, submission and syncobjs.
//!
//! [`Device`] is the one interface; [`nouveau`] and [`nvidia`] implement it, and [`hopper`]
//! describes what goes into a channel under either. Nothing here knows OpenCL.

mod device;
mod error;
pub mod hopper;
pub mod nouveau;
pub mod nvidia;

pub use device::*;
pub use error::{Error, Result};
