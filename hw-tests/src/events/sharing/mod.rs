//! Semaphores, and the fences and memory that other drivers share with us.

mod dma_bufs;
mod opaque;
mod semaphores;
mod sync_files;

use std::os::fd::{IntoRawFd, OwnedFd};

use anyhow::{Result, anyhow};
use opencl_client::sharing::{BINARY, SEMAPHORE_DEVICES, Semaphore, TYPE};
use opencl_client::sys::CL_DEVICE_EXTENSIONS;
use opencl_client::{Device, process};
use simulator::{Config, OtherDriver};

use super::stage::Stage;
use crate::ladder::{Rung, skip};

pub fn rungs() -> [Rung; 4] {
    [
        semaphores::rung(),
        sync_files::rung(),
        opaque::rung(),
        dma_bufs::rung(),
    ]
}

impl Stage {
    /// The device of [`Self::queue`].
    fn device(&self) -> Device {
        self.devices[self.devices.len() - 1]
    }

    fn semaphore(&self, more_properties: &[u64]) -> opencl_client::Result<Semaphore> {
        let always = [
            TYPE,
            BINARY,
            SEMAPHORE_DEVICES,
            self.device().raw() as u64,
            0,
        ];
        (self.context).semaphore(self.device(), &[&always, more_properties].concat())
    }

    fn has(&self, extension: &str) -> Result<bool> {
        let extensions = self.device().text(CL_DEVICE_EXTENSIONS)?;
        Ok(extensions.split(' ').any(|name| name == extension))
    }

    fn require(&self, extension: &str) -> Result<()> {
        if !self.has(extension)? {
            skip(&format!("the device has no {extension}"));
        }
        Ok(())
    }
}

/// vgem, or the simulator's stand-ins where it has no real kernel.
fn other_driver() -> Result<OtherDriver> {
    if !process::simulated() {
        skip("it needs the simulator's other driver");
    }
    let config = Config::from_environment(0).map_err(|name| anyhow!("{name} is malformed"))?;
    let driver = OtherDriver::open(&config)?;
    println!(
        "the other driver is {}",
        if driver.is_vgem() {
            "vgem"
        } else {
            "a stand-in"
        }
    );
    Ok(driver)
}

/// As a property's value, for an import that takes it.
fn given(descriptor: impl Into<OwnedFd>) -> u64 {
    descriptor.into().into_raw_fd() as u64
}
