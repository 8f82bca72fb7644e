//! The nouveau back end.
//!
//! It speaks to a [`Node`]: a render node, or the simulator. Every ioctl is logged at trace level
//! under the target `ioctl`. `firmware-notes/nouveau.md` has the rules that it follows.

mod channel;
mod device;
mod discover;
mod file;
mod memory;
mod node;
pub mod nvif;
mod sharing;
mod syncobj;
pub mod uapi;

pub use device::{JOB_TIMEOUT, NodeInfo, open};
pub use discover::FIRMWARE;
pub(crate) use discover::{survey, what_is_lacking};
pub use node::{KernelNode, Mapping, Node, sync_file_status};
