//! Floating-point arithmetic on single values.

pub mod mufu;
pub mod soft_float;
