//! GEM objects and their place in the address space.

use std::ptr::NonNull;
use std::sync::Arc;

use nix::errno::Errno;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::file::{DrmFile, address_of, error_of, log_failed_release, outlast_memory_pressure};
use super::syncobj::{OwnedSyncobj, sync_points};
use super::{Mapping, uapi};
use crate::{
    Domain, GpuAddress, KERNEL_RANGE_END, LARGE_PAGE, LOW_ADDRESS_END, Memory, Result, SMALL_PAGE,
};

/// The kernel rounds a video object of 512 MiB or more up to a multiple of that, so larger
/// allocations are built from objects of this size.
const LARGEST_VIDEO_OBJECT: u64 = 256 << 20;

pub(super) struct AddressSpace {
    file: Arc<DrmFile>,
    /// Holds the latest bind's fence. Made once, so that freeing memory needs no new object.
    bind_done: Mutex<OwnedSyncobj>,
    /// A NO_SHARE object, which holds the fence of every job. It goes when the file closes.
    job_witness: u32,
}

impl AddressSpace {
    /// Must come before the file's first object or channel.
    pub fn new(file: &Arc<DrmFile>) -> Result<Arc<Self>> {
        let kernel_range = uapi::VmInit {
            kernel_managed_addr: LOW_ADDRESS_END,
            kernel_managed_size: KERNEL_RANGE_END - LOW_ADDRESS_END,
        };
        file.call_flat(uapi::VM_INIT, kernel_range, format_args!(""))?;
        let witness = new_object(file, Domain::Host, SMALL_PAGE, uapi::GEM_DOMAIN_NO_SHARE)?;
        Ok(Arc::new(Self {
            job_witness: witness.handle,
            bind_done: Mutex::new(OwnedSyncobj::new(file)?),
            file: file.clone(),
        }))
    }

    pub fn allocate(
        self: &Arc<Self>,
        domain: Domain,
        address: GpuAddress,
        size: u64,
    ) -> Result<Box<dyn Memory>> {
        let (page, largest_object) = match domain {
            Domain::Video => (LARGE_PAGE, LARGEST_VIDEO_OBJECT),
            // What the CPU maps is one object, as its mapping must be contiguous.
            Domain::VideoMapped => (LARGE_PAGE, size),
            Domain::Host | Domain::OrdinaryHost => (SMALL_PAGE, size),
        };
        if size == 0
            || !(address | size).is_multiple_of(page)
            || address.checked_add(size).is_none()
        {
            return Err(error_of(uapi::VM_BIND.name, Errno::EINVAL));
        }
        let mut memory = BoundMemory::new(self);
        let mut maps = SmallVec::<[_; 1]>::new();
        for offset in (0..size).step_by(largest_object as usize) {
            let range = largest_object.min(size - offset);
            let object = self.new_object_without_waiting(domain, range)?;
            memory.objects.push(object.handle);
            if domain != Domain::Video {
                let mapping = self.file.node.mmap(object.map_handle, range as usize);
                memory.cpu = Some(mapping.map_err(|errno| error_of("mmap", errno))?);
            }
            maps.push(uapi::VmBindOp {
                op: uapi::VM_BIND_OP_MAP,
                handle: object.handle,
                addr: address + offset,
                range,
                ..Default::default()
            });
        }
        self.bind(&maps, || memory.bound = Some((address, size)))?;
        Ok(Box::new(memory))
    }

    /// Binds the start of an object whose handle stays the caller's.
    pub fn bind_object(
        self: &Arc<Self>,
        handle: u32,
        address: GpuAddress,
        size: u64,
    ) -> Result<Box<dyn Memory>> {
        let mut memory = BoundMemory::new(self);
        let map = uapi::VmBindOp {
            op: uapi::VM_BIND_OP_MAP,
            handle,
            addr: address,
            range: size,
            ..Default::default()
        };
        self.bind(&[map], || memory.bound = Some((address, size)))?;
        Ok(Box::new(memory))
    }

    /// NO_SHARE spares every EXEC from locking and fencing the object. But the kernel makes such
    /// an object only once all the file's jobs have ended, and lets no other in meanwhile.
    fn new_object_without_waiting(&self, domain: Domain, size: u64) -> Result<uapi::GemInfo> {
        let submitting = self.file.submitting.lock();
        if self.is_idle() {
            return new_object(&self.file, domain, size, uapi::GEM_DOMAIN_NO_SHARE);
        }
        drop(submitting);
        new_object(&self.file, domain, size, 0)
    }

    fn is_idle(&self) -> bool {
        let query = uapi::GemCpuPrep {
            handle: self.job_witness,
            flags: uapi::GEM_CPU_PREP_NOWAIT,
        };
        let details = format_args!("gem={}", query.handle);
        (self.file.call_flat(uapi::GEM_CPU_PREP, query, details)).is_ok()
    }

    /// Changes the page tables and waits for that. `on_accepted` runs once the kernel has taken
    /// the change, which may then take effect even if this fails.
    ///
    /// A signal can cut a synchronous bind's wait short and leave no trace, so this one is
    /// asynchronous. Page tables are allocated by the call, and the fence never carries an error.
    fn bind(&self, ops: &[uapi::VmBindOp], on_accepted: impl FnOnce()) -> Result<()> {
        let bind_done = self.bind_done.lock();
        let done = bind_done.syncobj;
        let signals = sync_points(&[done]);
        let bind = uapi::VmBind {
            op_count: ops.len() as u32,
            flags: uapi::VM_BIND_RUN_ASYNC,
            sig_count: 1,
            sig_ptr: address_of(&signals),
            op_ptr: address_of(ops),
            ..Default::default()
        };
        let verb = if ops[0].op == uapi::VM_BIND_OP_MAP {
            "map"
        } else {
            "unmap"
        };
        let details = format_args!("{verb} address={:#x} signals=[{}]", ops[0].addr, done.0);
        // SAFETY: `ops` and `signals` outlive the call and have the lengths given.
        unsafe { self.file.call(uapi::VM_BIND, bind, details) }?;
        on_accepted();
        self.file.wait_any(&[done], None).map(drop)
    }
}

fn new_object(file: &DrmFile, domain: Domain, size: u64, no_share: u32) -> Result<uapi::GemInfo> {
    let (placement, tile_flags, page) = match domain {
        Domain::Video => (uapi::GEM_DOMAIN_VRAM, uapi::GEM_TILE_NONCONTIG, LARGE_PAGE),
        Domain::VideoMapped => (
            uapi::GEM_DOMAIN_VRAM | uapi::GEM_DOMAIN_MAPPABLE,
            uapi::GEM_TILE_NONCONTIG,
            LARGE_PAGE,
        ),
        Domain::Host | Domain::OrdinaryHost => (
            uapi::GEM_DOMAIN_GART | uapi::GEM_DOMAIN_MAPPABLE,
            0,
            SMALL_PAGE,
        ),
    };
    let info = uapi::GemInfo {
        domain: placement | no_share,
        size,
        tile_flags,
        ..Default::default()
    };
    let new = uapi::GemNew {
        info,
        channel_hint: 0,
        align: page as u32,
    };
    let details = format_args!("{domain:?} size={size:#x} domain={:#x}", info.domain);
    let info = file.call_flat(uapi::GEM_NEW, new, details)?.info;
    log::trace!(target: "ioctl", "GEM_NEW -> gem={} size={:#x}", info.handle, info.size);
    Ok(info)
}

struct BoundMemory {
    space: Arc<AddressSpace>,
    objects: SmallVec<[u32; 1]>,
    cpu: Option<Box<dyn Mapping>>,
    /// The address and size.
    bound: Option<(GpuAddress, u64)>,
}

impl BoundMemory {
    fn new(space: &Arc<AddressSpace>) -> Self {
        Self {
            space: space.clone(),
            objects: SmallVec::new(),
            cpu: None,
            bound: None,
        }
    }
}

impl Memory for BoundMemory {
    fn cpu(&self) -> Option<NonNull<u8>> {
        self.cpu.as_ref().map(|mapping| mapping.start())
    }
}

impl Drop for BoundMemory {
    fn drop(&mut self) {
        if let Some((addr, range)) = self.bound {
            let unmap = uapi::VmBindOp {
                op: uapi::VM_BIND_OP_UNMAP,
                addr,
                range,
                ..Default::default()
            };
            log_failed_release(outlast_memory_pressure(|| self.space.bind(&[unmap], || ())));
        }
        self.cpu = None;
        for &handle in &self.objects {
            self.space.file.close_gem(handle);
        }
    }
}
