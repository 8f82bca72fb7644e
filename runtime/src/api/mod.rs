//! OpenCL's entry points. Each checks its arguments, in the specification's terms, and leaves the
//! work to `core`. A call that fails has changed nothing.

// The specification fixes the parameters.
#![allow(clippy::too_many_arguments)]

mod absent;
mod arguments;
mod buffer;
mod build;
mod command;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod dispatch;
mod entry;
mod event;
mod external_memory;
mod image;
mod image_format;
mod image_transfer;
mod kernel;
mod launch;
mod map;
mod platform;
mod program;
mod properties;
mod query;
mod queue;
mod sampler;
mod semaphore;
mod sharing;
mod svm;
mod transfer;

pub use dispatch::DISPATCH;

use crate::Result;
use crate::object::Kind;
use arguments::Handle;

fn retain<T: Kind>(object: Handle<T>) -> Result<()> {
    object.get()?.hand_over();
    Ok(())
}

fn release<T: Kind>(object: Handle<T>) -> Result<()> {
    object.get()?.take_back()
}

/// Whether `flags` has no bits but those of `known`.
fn only(flags: u64, known: u64) -> bool {
    flags & !known == 0
}
