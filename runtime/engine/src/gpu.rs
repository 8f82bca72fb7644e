//! One GPU's memory, syncobjs and clock. Its channels are in [`crate::schedule`].

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use kmd_ioctl::{Device, DeviceInfo, Domain, LARGE_PAGE, Syncobj};
use parking_lot::Mutex;

use crate::memory::{Block, Heap, Pages};
use crate::pinned::Pins;
use crate::{Module, Result};

pub(crate) const STAGING_BYTES: u64 = LARGE_PAGE;
/// Two for each thread of a large upload and a large download at once.
const KEPT_STAGING_BLOCKS: usize = 48;
const KEPT_SYNCOBJS: usize = 64;
/// The two clocks drift by a few parts in 100,000.
const CALIBRATION_LIFE: Duration = Duration::from_millis(20);

pub struct Gpu {
    pub(crate) index: usize,
    pub(crate) device: Arc<dyn Device>,
    pub(crate) buffers: Heap,
    pub(crate) programs: Heap,
    pub(crate) scripts: Heap,
    pub(crate) pins: Pins,
    /// The kernels that copy and fill, once one has been needed.
    pub(crate) shaders: OnceLock<Arc<Module>>,
    /// Counts the programs loaded, so that a channel knows when its instruction cache is stale.
    pub(crate) code_epoch: AtomicU64,
    staging: Mutex<Vec<Block>>,
    syncobjs: Mutex<Vec<Syncobj>>,
    calibration: Mutex<Option<(Instant, u64)>>,
    latest_time: AtomicU64,
}

impl Gpu {
    pub(crate) fn new(index: usize, device: Arc<dyn Device>) -> Self {
        Self {
            index,
            buffers: Heap::new(device.clone(), Domain::Video),
            programs: Heap::new(device.clone(), Domain::VideoMapped),
            scripts: Heap::low(device.clone(), Domain::VideoMapped),
            pins: Pins::new(device.clone()),
            shaders: OnceLock::new(),
            device,
            code_epoch: AtomicU64::new(0),
            staging: Mutex::default(),
            syncobjs: Mutex::default(),
            calibration: Mutex::default(),
            latest_time: AtomicU64::new(0),
        }
    }

    pub fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    /// The GPU's clock in nanoseconds. Reading it crosses the bus, so the host's fills the gaps.
    pub fn time(&self) -> u64 {
        let mut calibration = *self.calibration.lock();
        if calibration.is_none_or(|(at, _)| at.elapsed() > CALIBRATION_LIFE)
            && let Ok(time) = self.device.time()
        {
            // The instant is taken last, so that the estimate errs behind the GPU, never ahead.
            calibration = Some((Instant::now(), time));
            *self.calibration.lock() = calibration;
        }
        let time = calibration.map_or(0, |(at, time)| time + at.elapsed().as_nanos() as u64);
        self.latest_time
            .fetch_max(time, Ordering::Relaxed)
            .max(time)
    }

    /// The GPU has written this timestamp, so no later estimate may lie behind it.
    pub(crate) fn saw_time(&self, time: u64) {
        self.latest_time.fetch_max(time, Ordering::Relaxed);
    }

    /// A syncobj that may hold any old fence, for a job to signal.
    pub(crate) fn used_syncobj(self: &Arc<Self>) -> Result<PooledSyncobj> {
        let pooled = self.syncobjs.lock().pop();
        let handle = pooled.map_or_else(|| self.device.create_syncobj(), Ok)?;
        Ok(PooledSyncobj {
            gpu: self.clone(),
            handle,
        })
    }

    /// A syncobj with no fence, for the host to signal.
    pub(crate) fn empty_syncobj(self: &Arc<Self>) -> Result<PooledSyncobj> {
        let Some(handle) = self.syncobjs.lock().pop() else {
            return Ok(PooledSyncobj {
                gpu: self.clone(),
                handle: self.device.create_syncobj()?,
            });
        };
        let syncobj = PooledSyncobj {
            gpu: self.clone(),
            handle,
        };
        self.device.reset_syncobj(handle)?;
        Ok(syncobj)
    }

    pub(crate) fn staging(self: &Arc<Self>) -> Result<Staging> {
        let pooled = self.staging.lock().pop();
        let block = match pooled {
            Some(block) => block,
            None => Block::whole(Arc::new(Pages::new(
                &*self.device,
                Domain::Host,
                STAGING_BYTES,
            )?)),
        };
        Ok(Staging {
            gpu: self.clone(),
            block: Some(block),
        })
    }
}

/// Goes back to its GPU's pool when dropped.
pub(crate) struct PooledSyncobj {
    pub gpu: Arc<Gpu>,
    pub handle: Syncobj,
}

impl PooledSyncobj {
    /// False if the kernel refused. Sleepers then notice at their next timeout.
    pub fn signal(&self) -> bool {
        let signalled = self.gpu.device.signal_syncobj(self.handle);
        signalled
            .inspect_err(|error| log::debug!("cannot signal a syncobj: {error}"))
            .is_ok()
    }
}

impl Drop for PooledSyncobj {
    fn drop(&mut self) {
        let mut pool = self.gpu.syncobjs.lock();
        if pool.len() < KEPT_SYNCOBJS {
            return pool.push(self.handle);
        }
        drop(pool);
        if self.gpu.device.destroy_syncobj(self.handle).is_err() {
            self.gpu.syncobjs.lock().push(self.handle);
        }
    }
}

/// [`STAGING_BYTES`] of pinned host memory. Pinning is slow, so blocks are pooled.
pub(crate) struct Staging {
    gpu: Arc<Gpu>,
    block: Option<Block>,
}

impl std::ops::Deref for Staging {
    type Target = Block;

    fn deref(&self) -> &Block {
        self.block.as_ref().expect("only dropping takes the block")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut pool = self.gpu.staging.lock();
        if pool.len() < KEPT_STAGING_BLOCKS {
            pool.extend(self.block.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimated_time_is_never_behind_a_timestamp_that_was_seen() {
        let gpu = Gpu::new(0, simulator::open(0).unwrap());
        let ahead = gpu.time() + 60_000_000_000;
        gpu.saw_time(ahead);
        assert!(gpu.time() >= ahead);
    }
}
