//! Ordinary OpenCL programs, which reach the driver through the real loader.

pub mod buffers;
pub mod kernels;
pub mod large_copies;
pub mod maths;
pub mod meetings;
pub mod pinned;
pub mod platform;
mod setup;
pub mod variants;

pub use setup::{Setup, assert_same, devices, noise};
