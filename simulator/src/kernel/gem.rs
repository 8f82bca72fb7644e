//! GEM objects.

use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use kmd_ioctl::SMALL_PAGE;
use kmd_ioctl::nouveau::{Mapping, uapi};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::statfs::{FsType, fstatfs};

use super::descriptors::{Inode, inode_of};
use super::handles::Handles;
use super::identity::VIDEO_MEMORY;
use super::{Kernel, forbid, require};
use crate::chip::{Garbage, Storage};

const VIDEO_PAGE_SIZES: [u64; 4] = [512 << 20, 2 << 20, 64 << 10, 4 << 10];
/// The most host memory that the file may pin.
const HOST_MEMORY: u64 = 32 << 30;
/// An object's `map_handle` is its handle shifted by this.
const MAP_HANDLE_SHIFT: u32 = 40;
const DMA_BUF_FILE_SYSTEM: FsType = FsType(0x444d_4142);

pub struct Object {
    pub storage: Arc<Storage>,
    pub domain: u32,
    /// The dma-buf that it was imported from.
    origin: Option<Inode>,
}

#[derive(Default)]
pub struct Objects {
    handles: Handles<Object>,
    /// With whether it is video memory. Bindings and CPU mappings keep storage alive too.
    allocations: Vec<(Weak<Storage>, bool)>,
    garbage: Option<Garbage>,
}

#[derive(Default)]
pub struct Usage {
    pub objects: u64,
    pub video_bytes: u64,
    pub host_bytes: u64,
}

impl Objects {
    pub fn get(&self, handle: u32) -> nix::Result<&Object> {
        self.handles.get(handle).ok_or(Errno::ENOENT)
    }

    pub fn usage(&mut self) -> Usage {
        let mut usage = Usage::default();
        self.allocations.retain(|(storage, is_video)| {
            let Some(storage) = storage.upgrade() else {
                return false;
            };
            usage.objects += 1;
            *(if *is_video {
                &mut usage.video_bytes
            } else {
                &mut usage.host_bytes
            }) += storage.size();
            true
        });
        usage
    }

    /// Returns the handle and the size.
    pub fn create(&mut self, domain: u32, size: u64, seed: u64) -> nix::Result<(u32, u64)> {
        require(size <= HOST_MEMORY.max(VIDEO_MEMORY), Errno::ENOMEM)?;
        let is_video =
            domain & (uapi::GEM_DOMAIN_VRAM | uapi::GEM_DOMAIN_GART) == uapi::GEM_DOMAIN_VRAM;
        let page = VIDEO_PAGE_SIZES
            .into_iter()
            .find(|&page| is_video && page <= size);
        let size = size.next_multiple_of(page.unwrap_or(SMALL_PAGE));
        let usage = self.usage();
        let storage = Arc::new(if is_video {
            require(usage.video_bytes + size <= VIDEO_MEMORY, Errno::ENOMEM)?;
            let garbage = match &mut self.garbage {
                Some(garbage) => garbage,
                none => none.insert(Garbage::new(seed)?),
            };
            Storage::dirty(size as usize, garbage)?
        } else {
            require(usage.host_bytes + size <= HOST_MEMORY, Errno::ENOMEM)?;
            Storage::zeroed(size as usize)?
        });
        self.allocations.push((Arc::downgrade(&storage), is_video));
        Ok((
            self.handles.insert(Object {
                storage,
                domain,
                origin: None,
            }),
            size,
        ))
    }
}

struct CpuMapping(Arc<Storage>);

impl Mapping for CpuMapping {
    fn start(&self) -> NonNull<u8> {
        self.0.start()
    }
}

impl Kernel {
    pub(super) fn gem_new(&self, uapi::GemNew { info, .. }: &mut uapi::GemNew) -> nix::Result<()> {
        let mut state = self.state.lock();
        let has_vm = state.vm.settle();
        require(info.size != 0, Errno::EINVAL)?;
        require(
            has_vm || info.domain & uapi::GEM_DOMAIN_NO_SHARE == 0,
            Errno::EINVAL,
        )?;
        let domains = uapi::GEM_DOMAIN_VRAM
            | uapi::GEM_DOMAIN_GART
            | uapi::GEM_DOMAIN_MAPPABLE
            | uapi::GEM_DOMAIN_COHERENT
            | uapi::GEM_DOMAIN_NO_SHARE;
        if info.domain & !domains != 0
            || info.tile_flags & !uapi::GEM_TILE_NONCONTIG != 0
            || info.tile_mode != 0
        {
            return Err(forbid(format_args!("the unknown flags in {info:x?}")));
        }
        if info.domain & uapi::GEM_DOMAIN_NO_SHARE != 0 && state.has_unfinished_jobs() {
            return Err(forbid("a NO_SHARE object that would wait for every job"));
        }
        (info.handle, info.size) =
            state
                .objects
                .create(info.domain, info.size, self.config.seed)?;
        info.map_handle = u64::from(info.handle) << MAP_HANDLE_SHIFT;
        Ok(())
    }

    pub(super) fn gem_cpu_prep(&self, query: &mut uapi::GemCpuPrep) -> nix::Result<()> {
        let state = self.state.lock();
        let is_shareable = state.objects.get(query.handle)?.domain & uapi::GEM_DOMAIN_NO_SHARE == 0;
        if is_shareable || query.flags != uapi::GEM_CPU_PREP_NOWAIT {
            return Err(forbid("any GEM_CPU_PREP but a poll of a NO_SHARE object"));
        }
        require(!state.has_unfinished_jobs(), Errno::EBUSY)
    }

    /// A memfd may stand in for the dma-buf. One that has a handle already gets the same again.
    pub(super) fn import_dma_buf(
        &self,
        import: &mut uapi::PrimeHandle,
        dma_buf: BorrowedFd<'_>,
    ) -> nix::Result<()> {
        let is_real = fstatfs(dma_buf)?.filesystem_type() == DMA_BUF_FILE_SYSTEM;
        require(
            is_real || fcntl(dma_buf, FcntlArg::F_GET_SEALS).is_ok(),
            Errno::EINVAL,
        )?;
        let origin = Some(inode_of(dma_buf)?);
        let objects = &mut self.state.lock().objects;
        if let Some(handle) = objects.handles.find(|object| object.origin == origin) {
            import.handle = handle;
            return Ok(());
        }
        let storage = Storage::shared(dma_buf).map_err(|error| {
            forbid(format_args!(
                "a dma-buf that it cannot map to write: {error}"
            ))
        })?;
        let (storage, domain) = (Arc::new(storage), uapi::GEM_DOMAIN_GART);
        objects.allocations.push((Arc::downgrade(&storage), false));
        import.handle = objects.handles.insert(Object {
            storage,
            domain,
            origin,
        });
        Ok(())
    }

    pub(super) fn gem_close(&self, close: &mut uapi::GemClose) -> nix::Result<()> {
        self.state
            .lock()
            .objects
            .handles
            .remove(close.handle)
            .map(drop)
            .ok_or(Errno::EINVAL)
    }

    pub(super) fn mmap(&self, offset: u64, bytes: usize) -> nix::Result<Box<dyn Mapping>> {
        let state = self.state.lock();
        require(offset.is_multiple_of(1 << MAP_HANDLE_SHIFT), Errno::EINVAL)?;
        let object = state
            .objects
            .get((offset >> MAP_HANDLE_SHIFT) as u32)
            .map_err(|_| Errno::EINVAL)?;
        require(
            (1..=object.storage.size()).contains(&(bytes as u64)),
            Errno::EINVAL,
        )?;
        if object.domain & uapi::GEM_DOMAIN_MAPPABLE == 0 {
            return Err(forbid("to map an object that is not MAPPABLE"));
        }
        Ok(Box::new(CpuMapping(object.storage.clone())))
    }
}
