//! OpenCL's objects. Their methods trust their arguments: `api` has checked them.

mod command_buffer;
mod context;
mod destructors;
mod event;
pub mod group_size;
mod image;
mod kernel;
mod memory;
mod platform;
mod printf;
mod program;
mod queue;
mod rectangle;
mod sampler;
mod semaphore;
mod svm;
mod variants;
mod view;

pub use command_buffer::CommandBuffer;
pub use context::{Context, Notify};
pub use event::Event;
pub use image::Image;
pub use kernel::{Argument, Entry, Kernel};
pub use memory::{Contents, HostAddress, Mapping, Memory};
pub use platform::{Device, Platform};
pub use program::{Build, Origin, Program};
pub use queue::Queue;
pub use rectangle::Rectangle;
pub use sampler::Sampler;
pub use semaphore::Semaphore;

use opencl_sys::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, cl_int};

pub fn error_code(error: katydid_engine::Error) -> cl_int {
    match error {
        katydid_engine::Error::OutOfMemory => CL_MEM_OBJECT_ALLOCATION_FAILURE,
        error => {
            log::warn!("{error}");
            CL_OUT_OF_RESOURCES
        }
    }
}
