//! Hopper through its kernel drivers: memory, channels, submission and syncobjs.
//!
//! [`Device`] is the one interface; [`nouveau`] and [`nvidia`] implement it, and [`hopper`]
//! describes what goes into a channel under either. Nothing here knows OpenCL.

mod device;
pub mod discovery;
mod error;
pub mod hopper;
pub mod nouveau;
pub mod nvidia;
mod push_log;
mod sharing;

pub use device::*;
pub use discovery::Discovery;
pub use error::{Error, Result};
pub use sharing::{FenceStatus, Sharing};
