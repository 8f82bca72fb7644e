//! One GPU's address space, and memory bound into it.

use std::fs::File;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;

use super::abi::*;
use super::rm::{Client, Object};
use super::shared_pages::SharedPages;
use crate::{Domain, GpuAddress, LARGE_PAGE, LOW_ADDRESS_END, Memory, Result, SMALL_PAGE};

/// The handles here are freed with the client.
pub struct AddressSpace {
    pub client: Arc<Client>,
    pub device: u32,
    pub subdevice: u32,
    pub space: u32,
    range: u32,
    /// The back end's own memory goes where nouveau's would: in the kernel's range.
    next_own_address: AtomicU64,
    /// It keeps the GPU initialised.
    node: File,
}

impl AddressSpace {
    pub fn new(client: Arc<Client>, gpu_id: u32) -> Result<Arc<Self>> {
        let node = client.open_gpu_node()?;
        let id = NV0000_CTRL_GPU_GET_ID_INFO_V2_PARAMS {
            gpuId: gpu_id,
            ..zeroed()
        };
        let id = client.control(client.root, NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2, id)?;
        // SAFETY: each class is given its own parameter structure.
        let (device, subdevice, space, range) = unsafe {
            let params = NV0080_ALLOC_PARAMETERS {
                deviceId: id.deviceInstance,
                hClientShare: client.root,
                ..zeroed()
            };
            let device = client.alloc_child(client.root, NV01_DEVICE_0, params)?;
            let subdevice = client.alloc_child(
                device,
                NV20_SUBDEVICE_0,
                zeroed::<NV2080_ALLOC_PARAMETERS>(),
            )?;
            let space = client.alloc_child(
                device,
                FERMI_VASPACE_A,
                zeroed::<NV_VASPACE_ALLOCATION_PARAMETERS>(),
            )?;
            let params = NV_MEMORY_VIRTUAL_ALLOCATION_PARAMS {
                hVASpace: space,
                ..zeroed()
            };
            (
                device,
                subdevice,
                space,
                client.alloc_child(device, NV01_MEMORY_VIRTUAL, params)?,
            )
        };
        Ok(Arc::new(Self {
            client,
            device,
            subdevice,
            space,
            range,
            next_own_address: AtomicU64::new(LOW_ADDRESS_END),
            node,
        }))
    }

    pub fn allocate(
        self: &Arc<Self>,
        domain: Domain,
        address: GpuAddress,
        size: u64,
    ) -> Result<BoundMemory> {
        let host = domain == Domain::Host;
        let (class, attr, attr2, alignment, flags) = if host {
            (
                NV01_MEMORY_SYSTEM,
                HOST_ATTR,
                HOST_ATTR2,
                SMALL_PAGE,
                MAP_FIXED | MAP_HOST,
            )
        } else {
            (
                NV01_MEMORY_LOCAL_USER,
                VIDEO_ATTR,
                VIDEO_ATTR2,
                LARGE_PAGE,
                MAP_FIXED,
            )
        };
        let params = NV_MEMORY_ALLOCATION_PARAMS {
            owner: self.client.root,
            flags: NVOS32_ALLOC_FLAGS_ALIGNMENT_FORCE | NVOS32_ALLOC_FLAGS_MAP_NOT_REQUIRED,
            attr,
            attr2,
            size,
            alignment,
            ..zeroed()
        };
        // SAFETY: both memory classes take this structure.
        let object = unsafe { self.client.alloc(self.device, class, params) }?;
        self.bind(&object, address, size, flags)?;
        let mapping = (domain != Domain::Video)
            .then(|| {
                self.client
                    .map_for_cpu(self.device, object.handle, size, host)
            })
            .transpose()?;
        Ok(BoundMemory {
            mapping,
            object,
            address,
            _space: self.clone(),
        })
    }

    /// Memory of [`Domain::OrdinaryHost`].
    pub fn allocate_ordinary(self: &Arc<Self>, address: GpuAddress, size: u64) -> Result<Pinned> {
        let pages = SharedPages::new(size)?;
        let object = (self.client).pin(&self.node, self.device, pages.start().as_ptr(), size)?;
        self.bind(&object, address, size, MAP_FIXED | MAP_HOST)?;
        Ok(Pinned {
            _object: object,
            pages,
            _space: self.clone(),
        })
    }

    fn bind(&self, memory: &Object, address: GpuAddress, size: u64, flags: u32) -> Result<()> {
        self.client.map_for_gpu(NVOS46_PARAMETERS {
            hDevice: self.device,
            hDma: self.range,
            hMemory: memory.handle,
            length: size,
            flags,
            dmaOffset: address,
            ..zeroed()
        })
    }

    /// One page of a mapped domain, for the back end's own use.
    pub fn allocate_page(self: &Arc<Self>, domain: Domain) -> Result<BoundMemory> {
        let address = self
            .next_own_address
            .fetch_add(LARGE_PAGE, Ordering::Relaxed);
        self.allocate(
            domain,
            address,
            if domain == Domain::Host {
                SMALL_PAGE
            } else {
                LARGE_PAGE
            },
        )
    }
}

pub struct BoundMemory {
    mapping: Option<MmapRaw>,
    pub object: Object,
    pub address: GpuAddress,
    _space: Arc<AddressSpace>,
}

impl BoundMemory {
    /// The CPU's pointer to `count` values at `offset`. Panics unless they are mapped and aligned.
    pub fn at<T>(&self, offset: usize, count: usize) -> *mut T {
        let mapping = self.mapping.as_ref().expect("the memory is mapped");
        assert!(
            offset + count * size_of::<T>() <= mapping.len()
                && offset.is_multiple_of(align_of::<T>())
        );
        mapping.as_mut_ptr().wrapping_add(offset).cast()
    }
}

impl Memory for BoundMemory {
    fn cpu(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.mapping.as_ref()?.as_mut_ptr())
    }
}

pub struct Pinned {
    _object: Object,
    pages: SharedPages,
    _space: Arc<AddressSpace>,
}

impl Memory for Pinned {
    fn cpu(&self) -> Option<NonNull<u8>> {
        Some(self.pages.start())
    }
}
