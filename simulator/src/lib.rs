//! A GH100 behind nouveau's ioctls.
//!
//! `kernel` answers the ioctls and `chip` runs what they submit, on a thread of its own. Both are
//! stricter than what they stand for: whatever they do not know is an error, and the log says
//! which. `docs/simulator.md` lists the checks and the settings.

mod chip;
mod config;
mod injection;
mod kernel;

use std::sync::Arc;

use kmd_ioctl::nouveau::{self, NodeInfo};
use kmd_ioctl::{Device, Error, PciAddress, Result};

pub use config::{Config, DrmNodes};
pub use injection::{Injection, Mishap};
pub use kernel::{Census, OtherDriver, OtherFence, SimulatedNode};
pub use nix::errno::Errno;

/// Opens simulated GPU number `index` through the nouveau back end, as the environment sets it.
pub fn open(index: u32) -> Result<Arc<dyn Device>> {
    let config = Config::from_environment(index);
    open_with(
        index,
        config.map_err(|call| Error::System {
            call,
            errno: Errno::EINVAL,
        })?,
    )
}

pub fn open_with(index: u32, config: Config) -> Result<Arc<dyn Device>> {
    // No real device is in this PCI domain.
    let pci = PciAddress {
        domain: 0xffff,
        bus: index as u8,
        ..PciAddress::default()
    };
    let info = NodeInfo {
        pci,
        simulated: true,
        job_timeout: config.job_timeout,
    };
    let node = SimulatedNode::new(config).map_err(|error| Error::System {
        call: "opening the files of KATYDID_SIM_DRM and KATYDID_SIM_CENSUS",
        errno: Errno::try_from(error).unwrap_or(Errno::EINVAL),
    })?;
    nouveau::open(Box::new(node), info)
}
