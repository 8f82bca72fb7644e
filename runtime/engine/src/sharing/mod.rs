//! Semaphores, and the fences that they exchange with other drivers.
//!
//! A semaphore is only a way of adding edges to the graph. What is not in the graph, such as a
//! foreign fence or a signal that has not been enqueued yet, is stood for by a [`gate`]. It holds
//! commands as a user event does, so it takes no channel, and holds up nothing else.

mod gate;
mod handover;
mod own_syncobj;
mod semaphore;
mod shared_payload;
mod watcher;

pub(crate) use gate::Gate;
pub use handover::Handover;
pub use semaphore::Semaphore;
pub(crate) use watcher::Watcher;

use kmd_ioctl::Sharing;

use crate::{Error, Gpu, Result};

impl Gpu {
    /// Whether it exchanges fences and memory with other drivers.
    pub fn can_share(&self) -> bool {
        self.device.sharing().is_some()
    }

    pub(crate) fn sharing(&self) -> Result<&dyn Sharing> {
        self.device.sharing().ok_or(Error::CannotShare)
    }
}
