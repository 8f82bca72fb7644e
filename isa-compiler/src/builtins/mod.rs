//! OpenCL C's built-in functions, as sequences of IR. Nothing here reads SPIR-V's operands.

pub mod collectives;
pub mod elementary;
pub mod float;
pub mod gamma;
pub mod geometry;
pub mod image;
pub mod integer;
mod maths;
pub mod memory;
pub mod printf;
pub mod remainder;
mod shorthand;
pub mod work_item;

pub use shorthand::Shorthand;
