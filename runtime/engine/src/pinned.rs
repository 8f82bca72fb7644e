//! Host memory for the program that a GPU's copy engines reach. A read or a write of it is one
//! copy on a channel, with no staging and no thread.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use kmd_ioctl::{Device, Domain};
use parking_lot::RwLock;

use crate::memory::{Block, Heap};
use crate::{Gpu, Keep, Result, Work};

pub struct Pinned {
    gpu: Arc<Gpu>,
    block: Block,
}

/// A GPU's pinned memory.
pub(crate) struct Pins {
    heap: Heap,
    /// Each one's end on the host, by its start.
    ranges: RwLock<BTreeMap<u64, (u64, Weak<Pinned>)>>,
}

impl Pinned {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64) -> Result<Arc<Self>> {
        let pinned = Arc::new(Self {
            block: gpu.pins.heap.allocate(bytes, |_| Ok(()))?,
            gpu: gpu.clone(),
        });
        let start = pinned.host() as u64;
        (gpu.pins.ranges.write()).insert(start, (start + bytes, Arc::downgrade(&pinned)));
        Ok(pinned)
    }

    pub fn host(&self) -> *mut u8 {
        self.block.cpu()
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.gpu.pins.ranges.write().remove(&(self.host() as u64));
    }
}

impl Pins {
    pub fn new(device: Arc<dyn Device>) -> Self {
        Self {
            heap: Heap::new(device, Domain::OrdinaryHost),
            ranges: RwLock::default(),
        }
    }

    /// If the host's side of `work` is pinned, notes where the GPU sees it, and keeps it there even
    /// if the program lets go too early.
    pub fn claim(&self, work: &mut Work, keep: &mut Keep) {
        let (Work::Read {
            to: host, extent, ..
        }
        | Work::Write {
            from: host, extent, ..
        }) = work
        else {
            return;
        };
        let first = host.corner.address;
        if let Some(pinned) = self.holding(first, first + host.corner.span(*extent)) {
            host.pinned_at = Some(pinned.block.address() + (first - pinned.host() as u64));
            keep.push(pinned);
        }
    }

    fn holding(&self, start: u64, end: u64) -> Option<Arc<Pinned>> {
        let ranges = self.ranges.read();
        let (_, (its_end, pinned)) = ranges.range(..=start).next_back()?;
        (end <= *its_end).then(|| pinned.upgrade())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_range_wholly_within_live_pinned_memory_is_found() {
        let gpu = Arc::new(Gpu::new(0, simulator::open(0).unwrap()));
        let pinned = Pinned::new(&gpu, 1000).unwrap();
        let start = pinned.host() as u64;
        let finds = |from, to| gpu.pins.holding(from, to).is_some();
        assert!(finds(start, start + 1000) && finds(start + 999, start + 1000));
        assert!(!finds(start - 1, start + 1) && !finds(start + 999, start + 1001));
        drop(pinned);
        assert!(!finds(start, start + 1));
    }
}
