//! Memory objects: buffers, sub-buffers, images and shared allocations.
//!
//! An object's bytes live on a GPU. Its host view, which is the program's own memory under
//! `CL_MEM_USE_HOST_PTR`, is a copy that a map fills and an unmap writes back.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use katydid_engine::{self as engine, Place, Span, Storage, Work};
use opencl_sys::*;
use parking_lot::Mutex;

use super::destructors::Destructors;
use super::view::View;
use super::{Context, Device, Image, Rectangle, error_code};
use crate::Result;
use crate::object::{Kind, Ref};

/// An address in the program's memory. Holding one allows no access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostAddress(pub usize);

impl HostAddress {
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes as usize))
    }

    pub fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

pub enum Contents<'a> {
    Undefined,
    CopyOf(&'a [u8]),
    /// A copy, and the host view from now on.
    Mirror(&'a [u8]),
    /// The bytes of a shared allocation themselves, from an offset on.
    Shared(&'a Memory, u64),
}

pub struct Mapping {
    /// Where the object's first byte is.
    pub view: HostAddress,
    pub range: Rectangle,
    pub writes: bool,
    pub event: engine::Event,
}

impl Mapping {
    pub fn address(&self) -> HostAddress {
        self.view.plus(self.range.start())
    }
}

pub struct Memory {
    pub flags: cl_mem_flags,
    pub size: u64,
    /// Where it starts in its parent.
    pub origin: u64,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_mem_properties>,
    /// The program's memory, under `CL_MEM_USE_HOST_PTR`.
    pub host: Option<HostAddress>,
    /// The host view has the address that kernels see.
    pub is_shared: bool,
    /// The devices that may acquire it, if it was made from a dma-buf.
    pub importers: Vec<Ref<Device>>,
    /// `None` for a buffer.
    pub image: Option<Image>,
    pub mappings: Mutex<Vec<Mapping>>,
    storage: Arc<Storage>,
    /// Where it starts in `storage`.
    pub start: u64,
    own_view: OnceLock<View>,
    // Dropped in this order, so that callbacks run before those of the parent and the context.
    pub destructors: Destructors,
    pub parent: Option<Ref<Memory>>,
    pub context: Ref<Context>,
}

impl Kind for Memory {
    const TAG: [u8; 4] = *b"memo";
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;
}

impl Memory {
    pub fn new(
        context: Ref<Context>,
        flags: cl_mem_flags,
        size: u64,
        contents: Contents,
    ) -> Result<Self> {
        let (initial, host) = match contents {
            Contents::Undefined => (None, None),
            Contents::CopyOf(bytes) => (Some(bytes), None),
            Contents::Mirror(bytes) => (Some(bytes), Some(HostAddress::of(bytes.as_ptr()))),
            Contents::Shared(allocation, offset) => {
                let (storage, start) = (allocation.storage.clone(), allocation.start + offset);
                return Ok(Self::over_shared(context, flags, storage, start, size));
            }
        };
        let storage = Storage::new(&context.scope, size, initial).map_err(error_code)?;
        Ok(Self {
            host,
            ..Self::over(context, flags, storage, 0, size)
        })
    }

    /// An object over some of `parent`'s bytes.
    pub fn within(parent: Ref<Self>, flags: cl_mem_flags, origin: u64, size: u64) -> Self {
        let (context, storage) = (parent.context.clone(), parent.storage.clone());
        let part = Self::over(context, flags, storage, parent.start + origin, size);
        Self {
            origin,
            host: parent.host.map(|host| host.plus(origin)),
            is_shared: parent.is_shared,
            parent: Some(parent),
            ..part
        }
    }

    pub fn shared(
        context: Ref<Context>,
        flags: cl_mem_flags,
        size: u64,
        alignment: u64,
    ) -> Result<Self> {
        let padded = size + alignment - isa_abi::BUFFER_ALIGNMENT;
        let storage = Storage::shared(&context.scope, padded).map_err(error_code)?;
        let start = storage.host().align_offset(alignment as usize) as u64;
        Ok(Self::over_shared(context, flags, storage, start, size))
    }

    pub fn imported(
        context: Ref<Context>,
        flags: cl_mem_flags,
        storage: Arc<Storage>,
        size: u64,
        importers: Vec<Ref<Device>>,
    ) -> Self {
        Self {
            importers,
            ..Self::over(context, flags, storage, 0, size)
        }
    }

    fn over_shared(
        context: Ref<Context>,
        flags: cl_mem_flags,
        storage: Arc<Storage>,
        start: u64,
        size: u64,
    ) -> Self {
        Self {
            host: Some(HostAddress::of(storage.host()).plus(start)),
            is_shared: true,
            ..Self::over(context, flags, storage, start, size)
        }
    }

    fn over(
        context: Ref<Context>,
        flags: cl_mem_flags,
        storage: Arc<Storage>,
        start: u64,
        size: u64,
    ) -> Self {
        Self {
            flags,
            size,
            origin: 0,
            properties: Vec::new(),
            host: None,
            is_shared: false,
            importers: Vec::new(),
            image: None,
            mappings: Mutex::default(),
            storage,
            start,
            own_view: OnceLock::new(),
            destructors: Destructors::default(),
            parent: None,
            context,
        }
    }

    pub fn shares_storage_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    pub fn span(&self, offset: u64, len: u64) -> Span {
        Span {
            storage: self.storage.clone(),
            offset: self.start + offset,
            len,
        }
    }

    pub fn place(&self, offset: u64, row_pitch: u64, slice_pitch: u64) -> Place {
        Place {
            storage: self.storage.clone(),
            offset: self.start + offset,
            row_pitch,
            slice_pitch,
        }
    }

    /// Fills a box whose rows are whole patterns.
    pub fn filling(&self, range: Rectangle, pattern: &[u8]) -> Result<Work> {
        let (extent, bytes) = (range.extent, range.end() - range.start());
        if bytes == extent.iter().product::<u64>() {
            let (to, pattern) = (self.span(range.start(), bytes), pattern.into());
            return Ok(Work::Fill { to, pattern });
        }
        // With pitches of zero, one row is copied over and over.
        let row = pattern.repeat(extent[0] as usize / pattern.len());
        let row = Self::new(self.context.clone(), 0, extent[0], Contents::CopyOf(&row))?;
        let (from, to) = (row.place(0, 0, 0), range.within(self)?);
        Ok(Work::Copy { from, to, extent })
    }

    /// Where its first byte is mapped, for a map of `bytes` on `device`. The view lasts as long as
    /// `self`.
    pub fn host_view(&self, device: &Device, bytes: u64) -> Result<HostAddress> {
        if let Some(host) = self.host {
            return Ok(host);
        }
        if let Some(parent) = &self.parent {
            return Ok(parent.host_view(device, bytes)?.plus(self.origin));
        }
        if let Some(view) = self.own_view.get() {
            return Ok(view.address());
        }
        // Pinning takes memory for all of it, which a program that maps little may not have.
        let pins = self.flags & CL_MEM_ALLOC_HOST_PTR != 0 && bytes >= self.size / 2;
        let view = View::new(self.size, pins.then_some(&device.gpu))?;
        Ok(self.own_view.get_or_init(|| view).address())
    }
}
