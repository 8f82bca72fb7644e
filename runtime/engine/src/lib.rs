//! Runs a graph of commands on GPUs. It knows queues, events and buffers, but no OpenCL type.
//!
//! [`graph`] decides what may run, [`schedule`] puts it on channels, and [`turn`] joins the two
//! under the engine's one lock. Whichever thread holds that lock submits what is ready and retires
//! what is done; [`monitor`] does so when no other thread is looking.

mod discover;
mod dispatch;
mod engine;
mod event;
mod gpu;
mod graph;
mod memory;
#[cfg(test)]
mod model_check;
mod module;
mod monitor;
mod pinned;
mod pool;
mod queue;
mod recording;
mod rehearsal;
mod schedule;
mod serial;
mod sharing;
mod stall;
mod status;
mod storage;
mod sync;
mod trace;
mod transfer;
mod turn;
mod untold;
mod wait;
mod work;

pub use discover::{VISIBILITY_VARIABLES, all_gpus_share, discover, discover_on, forked};
pub use engine::{Engine, Scope, Settings};
pub use event::Event;
pub use gpu::Gpu;
pub use kmd_ioctl::{DeviceInfo, Discovery};
pub use module::Module;
pub use pinned::Pinned;
pub use pool::run_callback;
pub use queue::{Command, Keep, Queue, QueueMode};
pub use recording::{Recording, Step};
pub use rehearsal::Rehearsals;
pub use schedule::PRINTF_BUFFER_BYTES;
pub use sharing::{Handover, Semaphore};
pub use status::{Failure, Status, Times};
pub use storage::Storage;
pub use work::*;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of memory")]
    OutOfMemory,
    #[error("refused in rehearsal: {0}")]
    Rehearsal(String),
    #[error("the GPU's kernel driver shares nothing with others")]
    CannotShare,
    #[error("the file descriptor is not of the kind that was named")]
    BadDescriptor,
    #[error("the dma-buf is shorter than the buffer")]
    BufferTooShort,
    #[error(transparent)]
    Device(kmd_ioctl::Error),
}

impl From<kmd_ioctl::Error> for Error {
    fn from(error: kmd_ioctl::Error) -> Self {
        match error {
            kmd_ioctl::Error::OutOfMemory => Self::OutOfMemory,
            kmd_ioctl::Error::BadDescriptor => Self::BadDescriptor,
            kmd_ioctl::Error::BufferTooShort => Self::BufferTooShort,
            other => Self::Device(other),
        }
    }
}
