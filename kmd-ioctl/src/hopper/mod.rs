//! What Hopper reads from a channel: methods and launch descriptors.
//!
//! Each layout is declared once, under NVIDIA's names, for those who write it and for the
//! simulator, which reads it.

mod commands;
mod describe;
pub mod methods;
mod push;
pub mod qmd;

pub use commands::{Copy2d, FillPattern, MAX_LINE_BYTES, PrivateMemory, Release, Report};
pub use describe::describe;
pub use push::{BadPush, Method, PushBuffer, parse};
pub use qmd::{Launch, Qmd};
