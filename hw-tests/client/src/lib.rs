//! A thin safe layer over `cl-sys` and the real ICD loader, for tests and benchmarks.
//!
//! It shares no code with the driver, so it checks the driver's ABI too. Each method is one API
//! call where it can be, and nothing flushes or waits unasked. Cloning a handle retains it and
//! dropping one releases it; `raw` gives the handle for calls that are wrong on purpose.

mod buffer;
mod build;
mod command_buffer;
mod context;
mod error;
mod event;
mod extension;
mod handle;
mod host;
pub mod process;
mod program;
mod queue;
pub mod sharing;

pub use buffer::Buffer;
pub use cl_sys as sys;
pub use command_buffer::{CommandBuffer, SyncPoint};
pub use context::{Context, Device, Platform};
pub use error::{Error, Result, check, code};
pub use event::{Event, Times};
pub use host::{HostMemory, Mapping};
pub use program::{Argument, Kernel, Local, Program};
pub use queue::{Queue, Range, Rectangle, Waits};
