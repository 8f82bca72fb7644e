//! The ways in which a kernel driver refuses.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of memory")]
    OutOfMemory,
    #[error("the channel was stopped by a GPU fault or a timeout")]
    ChannelDead,
    #[error("the device is gone")]
    DeviceLost,
    #[error("no such syncobj")]
    UnknownSyncobj,
    #[error("a job waits on a syncobj that holds no fence")]
    NoFence,
    #[error("the file descriptor is not of the kind that was named")]
    BadDescriptor,
    #[error("the dma-buf is shorter than the buffer")]
    BufferTooShort,
    #[error("{call} failed: {errno}")]
    System {
        call: &'static str,
        errno: nix::errno::Errno,
    },
    #[error("NVIDIA's kernel module refused {call} {code:#x} with status {status:#x}")]
    Refused {
        call: &'static str,
        code: u32,
        status: u32,
    },
}
