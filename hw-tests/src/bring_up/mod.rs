//! The lowest rungs, which drive the device by hand.

pub mod copy;
pub mod first_kernel;
pub mod memory;
pub mod open;
pub mod semaphore;
