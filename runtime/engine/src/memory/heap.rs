//! Sub-allocation. A small block is a power of two cut from a large page of its size class; a
//! larger one has pages of its own.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use kmd_ioctl::{Device, Domain, GpuAddress, LARGE_PAGE, Memory, SMALL_PAGE, Sharing};
use parking_lot::Mutex;
use slab::Slab;

use super::Reservation;
use crate::Result;

const SMALLEST: u64 = 256;
const CLASSES: usize = (LARGE_PAGE / SMALLEST).ilog2() as usize;

/// Memory bound at addresses of its own.
pub struct Pages {
    memory: Box<dyn Memory>,
    pub range: Arc<Reservation>,
}

impl Pages {
    pub fn new(device: &dyn Device, domain: Domain, bytes: u64) -> Result<Self> {
        Self::at(device, domain, Arc::new(Reservation::new(bytes, false)?))
    }

    pub fn at(device: &dyn Device, domain: Domain, range: Arc<Reservation>) -> Result<Self> {
        Ok(Self {
            memory: device.allocate(domain, range.address, range.bytes)?,
            range,
        })
    }

    /// The first `bytes` of a dma-buf. The rest of the range stays unbound.
    pub fn imported(sharing: &dyn Sharing, dma_buf: BorrowedFd<'_>, bytes: u64) -> Result<Self> {
        let range = Arc::new(Reservation::new(bytes, false)?);
        let bytes = bytes.next_multiple_of(SMALL_PAGE);
        let memory = sharing.import_dma_buf(dma_buf, range.address, bytes)?;
        Ok(Self { memory, range })
    }
}

struct SharedPage {
    pages: Arc<Pages>,
    free_offsets: Vec<u32>,
}

#[derive(Default)]
struct Class {
    pages: Slab<SharedPage>,
    /// The keys of the pages that have a free block.
    with_room: Vec<usize>,
}

pub struct Heap {
    device: Arc<dyn Device>,
    domain: Domain,
    reserve: fn(u64) -> Result<Reservation>,
    classes: [Arc<Mutex<Class>>; CLASSES],
}

/// Freed when dropped. Its start is a multiple of 256.
pub struct Block {
    pages: Arc<Pages>,
    offset: u32,
    home: Option<Home>,
}

struct Home {
    class: Arc<Mutex<Class>>,
    page: usize,
    blocks_per_page: usize,
}

impl Heap {
    pub fn new(device: Arc<dyn Device>, domain: Domain) -> Self {
        Self {
            device,
            domain,
            reserve: |bytes| Reservation::new(bytes, false),
            classes: Default::default(),
        }
    }

    /// A heap that push buffers and QMDs can lie in.
    pub fn low(device: Arc<dyn Device>, domain: Domain) -> Self {
        Self {
            reserve: Reservation::low,
            ..Self::new(device, domain)
        }
    }

    /// `prepare` sees all memory that comes from the kernel driver, before any of it is handed out.
    pub fn allocate(
        &self,
        bytes: u64,
        prepare: impl FnOnce(&Arc<Pages>) -> Result<()>,
    ) -> Result<Block> {
        let new_pages = || {
            let range = Arc::new((self.reserve)(bytes)?);
            let pages = Arc::new(Pages::at(&*self.device, self.domain, range)?);
            prepare(&pages).map(|()| pages)
        };
        if bytes > LARGE_PAGE / 2 {
            return new_pages().map(Block::whole);
        }
        let size = bytes.max(SMALLEST).next_power_of_two();
        let shared = &self.classes[(size / SMALLEST).ilog2() as usize];
        let mut class = shared.lock();
        if class.with_room.is_empty() {
            // Unlocked: preparing may wait for commands whose end frees blocks of this class.
            let pages = parking_lot::MutexGuard::unlocked(&mut class, new_pages)?;
            let key = class.pages.insert(SharedPage {
                pages,
                free_offsets: offsets_in_a_page(size as u32),
            });
            class.with_room.push(key);
        }
        let Class { pages, with_room } = &mut *class;
        let key = with_room[with_room.len() - 1];
        let page = &mut pages[key];
        let offset = page.free_offsets.pop().expect("the page has room");
        if page.free_offsets.is_empty() {
            with_room.pop();
        }
        let home = Home {
            class: shared.clone(),
            page: key,
            blocks_per_page: (LARGE_PAGE / size) as usize,
        };
        Ok(Block {
            pages: page.pages.clone(),
            offset,
            home: Some(home),
        })
    }
}

/// They are taken from the end. Real kernels read a little beyond their buffers, which faults only at
/// a page's edge, so the two blocks there go last.
fn offsets_in_a_page(size: u32) -> Vec<u32> {
    let last = LARGE_PAGE as u32 - size;
    let inner = (size..last).step_by(size as usize).rev();
    [last, 0].into_iter().chain(inner).collect()
}

impl Block {
    pub fn whole(pages: Arc<Pages>) -> Self {
        Self {
            pages,
            offset: 0,
            home: None,
        }
    }

    pub fn address(&self) -> GpuAddress {
        self.pages.range.address + u64::from(self.offset)
    }

    /// Panics unless the block's domain is mapped.
    pub fn cpu(&self) -> *mut u8 {
        let start = self.pages.memory.cpu().expect("the domain is mapped");
        start.as_ptr().wrapping_add(self.offset as usize)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(home) = &self.home else { return };
        let Class { pages, with_room } = &mut *home.class.lock();
        let free_offsets = &mut pages[home.page].free_offsets;
        free_offsets.push(self.offset);
        if free_offsets.len() == 1 {
            with_room.push(home.page);
        }
        // The last page with room stays, so that making and freeing one buffer costs no ioctl.
        if free_offsets.len() == home.blocks_per_page && with_room.len() > 1 {
            with_room.retain(|&key| key != home.page);
            pages.remove(home.page);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_gives_every_block_and_those_at_its_edges_last() {
        for size in (0..CLASSES).map(|class| (SMALLEST as u32) << class) {
            let mut offsets = offsets_in_a_page(size);
            assert_eq!(offsets[..2], [LARGE_PAGE as u32 - size, 0]);
            offsets.sort();
            let all = (0..LARGE_PAGE as u32).step_by(size as usize);
            assert!(offsets.into_iter().eq(all));
        }
    }

    #[test]
    fn blocks_never_overlap_and_empty_pages_are_returned() {
        let heap = Heap::new(simulator::open(0).unwrap(), Domain::Video);
        let mut random = fastrand::Rng::with_seed(1);
        let mut live: Vec<(Block, u64)> = Vec::new();
        for _ in 0..2000 {
            if live.len() > 100 {
                live.swap_remove(random.usize(..live.len()));
            }
            let scale = random.u32(4..23);
            let bytes = random.u64(1..1 << scale);
            let block = heap.allocate(bytes, |_| Ok(())).unwrap();
            let start = block.address();
            assert!(start.is_multiple_of(256));
            assert!(
                live.iter()
                    .all(|(other, size)| other.address() + size <= start
                        || start + bytes <= other.address())
            );
            live.push((block, bytes));
        }
        live.clear();
        assert!(
            heap.classes
                .iter()
                .all(|class| class.lock().pages.len() <= 1)
        );
    }
}
