//! A buffer's bytes: video memory on each GPU that has used it.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, OnceLock};

use kmd_ioctl::{Annotation, Domain, GpuAddress, LARGE_PAGE};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::memory::{Block, Pages, Reservation, Residency};
use crate::schedule::{BoxCopy, Corner, Fill, Transfer};
use crate::transfer::Direction;
use crate::{Engine, Error, Gpu, Place, Result, Scope};

/// On the simulator so much lies unused behind a small buffer, so that an overrun finds no neighbour.
const GUARD_BYTES: u64 = 256;

pub struct Storage {
    engine: Arc<Engine>,
    size: u64,
    /// By the GPU's index.
    blocks: SmallVec<[OnceLock<Block>; 1]>,
    /// `None` in a scope of one GPU, where nothing moves.
    pub(crate) residency: Option<Mutex<Residency>>,
    /// The one address that shared storage has on the host and on every GPU.
    shared_range: Option<Arc<Reservation>>,
    is_imported: bool,
}

impl Storage {
    pub fn new(scope: &Arc<Scope>, size: u64, initial: Option<&[u8]>) -> Result<Arc<Self>> {
        let storage = Self::empty(scope, size, None);
        if let (Some(bytes), Some(gpu)) = (initial, scope.gpus.first()) {
            let extent = [bytes.len() as u64, 1, 1];
            let from = Corner::packed(bytes.as_ptr() as u64, extent);
            let copy = BoxCopy {
                from,
                to: Corner::packed(storage.address(gpu)?, extent),
                extent,
            };
            // SAFETY: the host's side is `bytes`, which an upload only reads.
            unsafe { scope.engine.stream(gpu, Direction::Upload, copy) }?;
            if let Some(residency) = &storage.residency {
                residency.lock().record(0..size, gpu.index, true);
            }
        }
        Ok(Arc::new(storage))
    }

    /// Storage with the same address on every GPU, where the host has ordinary memory of its own.
    pub fn shared(scope: &Arc<Scope>, size: u64) -> Result<Arc<Self>> {
        let storage = Self::empty(scope, size, Some(Arc::new(Reservation::new(size, true)?)));
        scope
            .gpus
            .iter()
            .try_for_each(|gpu| storage.address(gpu).map(drop))?;
        Ok(Arc::new(storage))
    }

    /// A dma-buf's own pages, on each GPU that can take them. Nothing ever moves.
    pub fn imported(scope: &Arc<Scope>, dma_buf: BorrowedFd<'_>, size: u64) -> Result<Arc<Self>> {
        let mut storage = Self::empty(scope, size, None);
        (storage.residency, storage.is_imported) = (None, true);
        for gpu in scope.gpus.iter().filter(|gpu| gpu.can_share()) {
            let pages = Pages::imported(gpu.sharing()?, dma_buf, size)?;
            storage.settle(gpu, Block::whole(Arc::new(pages)));
        }
        Ok(Arc::new(storage))
    }

    fn empty(scope: &Scope, size: u64, shared_range: Option<Arc<Reservation>>) -> Self {
        Self {
            engine: scope.engine.clone(),
            size,
            blocks: scope
                .engine
                .gpus()
                .iter()
                .map(|_| OnceLock::new())
                .collect(),
            residency: (scope.gpus.len() > 1).then(Mutex::default),
            shared_range,
            is_imported: false,
        }
    }

    /// The host's memory at the address of shared storage, or null for other storage.
    pub fn host(&self) -> *mut u8 {
        self.shared_range.as_ref().map_or(0, |range| range.address) as *mut u8
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// Allocates on the first call for each GPU.
    pub fn address(&self, gpu: &Gpu) -> Result<GpuAddress> {
        let slot = &self.blocks[gpu.index];
        if let Some(block) = slot.get() {
            return Ok(block.address());
        }
        if self.is_imported {
            return Err(Error::CannotShare);
        }
        let clear = |pages: &Arc<Pages>| {
            if gpu.info().clears_memory {
                return Ok(());
            }
            let fill = Fill {
                to: pages.range.address,
                bytes: pages.range.bytes,
                pattern: [0][..].into(),
            };
            self.engine
                .submit(&self.engine.gpus()[gpu.index], Transfer::Fill(fill))
                .outcome()
        };
        let block = match &self.shared_range {
            Some(range) => {
                let pages = Arc::new(Pages::at(&*gpu.device, Domain::Video, range.clone())?);
                clear(&pages)?;
                Block::whole(pages)
            }
            None => {
                let is_guarded = gpu.info().simulated && self.size <= LARGE_PAGE / 2;
                let guard = if is_guarded { GUARD_BYTES } else { 0 };
                gpu.buffers.allocate(self.size + guard, clear)?
            }
        };
        Ok(self.settle(gpu, block))
    }

    /// Takes `block`, unless another thread's came first.
    fn settle(&self, gpu: &Gpu, block: Block) -> GpuAddress {
        let annotated = || {
            let bytes = self.size;
            (gpu.device).annotate(block.address(), Annotation::Buffer { bytes });
            block
        };
        self.blocks[gpu.index].get_or_init(annotated).address()
    }

    /// For a GPU on which [`Self::address`] has succeeded.
    pub(crate) fn address_on(&self, gpu: usize) -> GpuAddress {
        self.blocks[gpu]
            .get()
            .expect("allocated when the command was enqueued")
            .address()
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        for (gpu, block) in self.engine.gpus().iter().zip(&self.blocks) {
            if let Some(block) = block.get() {
                (gpu.device).annotate(block.address(), Annotation::FreedBuffer);
            }
        }
    }
}

impl Place {
    pub(crate) fn on(&self, gpu: &Gpu) -> Corner {
        self.corner(self.storage.address_on(gpu.index))
    }
}
