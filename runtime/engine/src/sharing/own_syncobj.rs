//! A syncobj that others may hold too, and that therefore never goes back to a pool.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use kmd_ioctl::Syncobj;

use crate::{Gpu, Result};

pub(super) struct OwnSyncobj {
    pub gpu: Arc<Gpu>,
    pub handle: Syncobj,
}

impl OwnSyncobj {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Arc<Self>> {
        let (handle, gpu) = (gpu.device.create_syncobj()?, gpu.clone());
        Ok(Arc::new(Self { gpu, handle }))
    }

    pub fn import(gpu: &Arc<Gpu>, descriptor: BorrowedFd<'_>) -> Result<Arc<Self>> {
        let (handle, gpu) = (gpu.sharing()?.import_syncobj(descriptor)?, gpu.clone());
        Ok(Arc::new(Self { gpu, handle }))
    }

    /// Its fence, if it holds one, as a sync_file.
    pub fn fence(&self) -> Result<Option<OwnedFd>> {
        Ok(self.gpu.sharing()?.export_fence(self.handle)?)
    }

    pub fn reset(&self) -> Result<()> {
        Ok(self.gpu.device.reset_syncobj(self.handle)?)
    }
}

impl Drop for OwnSyncobj {
    fn drop(&mut self) {
        if let Err(error) = self.gpu.device.destroy_syncobj(self.handle) {
            log::debug!("cannot destroy a semaphore's syncobj: {error}");
        }
    }
}
