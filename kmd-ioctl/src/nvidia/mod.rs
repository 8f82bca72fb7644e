//! The back end for NVIDIA's open kernel module.
//!
//! The module makes objects and mappings; work reaches the GPU through a ring and a doorbell in
//! mapped memory, with no system call. It has no syncobjs, so [`syncobj`] builds them from
//! semaphores and an interrupt.

mod abi;
mod channel;
mod device;
mod discover;
mod fence;
mod interrupts;
mod memory;
mod ring;
mod rm;
mod series;
mod shared_pages;
mod syncobj;

pub(crate) use discover::survey;
pub use discover::{firmware, loaded_version};
pub use series::Series;
