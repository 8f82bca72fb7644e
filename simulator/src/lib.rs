//! A GH100 behind nouveau's ioctls.

use std::sync::Arc;

use kmd_ioctl::{Device, Error, Result};

/// Opens simulated GPU number `index` through the nouveau back end.
pub fn open(index: u32) -> Result<Arc<dyn Device>> {
    let _ = index;
    Err(Error::DeviceLost)
}
