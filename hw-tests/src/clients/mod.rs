//! Ordinary OpenCL programs, which reach the driver through the real loader.

mod setup;

pub use setup::{Setup, assert_same, devices};
