//! Making buffers and sub-buffers, and asking about them.

use std::ffi::c_void;

use isa_abi::BUFFER_ALIGNMENT;
use opencl_sys::*;

use super::arguments::{Bytes, FromC, Handle, ObjectCallback};
use super::external_memory::DmaBuf;
use super::properties::NestedProperties;
use super::query::Query;
use super::{image_format, only};
use crate::core::{Contents, Context, HostAddress, Memory};
use crate::object::{Object, Ref};
use crate::{Result, ensure};

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
pub const HOST_POINTER: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub fn check_flags(flags: cl_mem_flags) -> Result<()> {
    let at_most_one_of = |group: cl_mem_flags| (flags & group).count_ones() <= 1;
    let is_valid = only(flags, KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER)
        && at_most_one_of(KERNEL_ACCESS)
        && at_most_one_of(HOST_ACCESS)
        && at_most_one_of(CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)
        && at_most_one_of(CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    ensure(is_valid, CL_INVALID_VALUE)
}

pub fn check_range(buffer: &Memory, offset: u64, size: u64) -> Result<()> {
    let fits = offset
        .checked_add(size)
        .is_some_and(|end| end <= buffer.size);
    ensure(fits, CL_INVALID_VALUE)
}

pub fn check_host_reads(buffer: &Memory) -> Result<()> {
    let forbidding = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
    ensure(buffer.flags & forbidding == 0, CL_INVALID_OPERATION)
}

pub fn check_host_writes(buffer: &Memory) -> Result<()> {
    let forbidding = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
    ensure(buffer.flags & forbidding == 0, CL_INVALID_OPERATION)
}

pub fn create(context: Handle<Context>, flags: cl_mem_flags, host: Bytes) -> Result<Ref<Memory>> {
    allocate(context.get()?, flags, host).map(Object::new)
}

pub fn create_with_properties(
    context: Handle<Context>,
    properties: NestedProperties,
    flags: cl_mem_flags,
    host: Bytes,
) -> Result<Ref<Memory>> {
    let context = context.get()?;
    let mut buffer = match DmaBuf::named_by(&properties, &context)? {
        Some(dma_buf) => dma_buf.import(context, flags, host)?,
        None => allocate(context, flags, host)?,
    };
    buffer.properties = properties.to_vec();
    Ok(Object::new(buffer))
}

pub fn allocate(context: Ref<Context>, flags: cl_mem_flags, host: Bytes) -> Result<Memory> {
    check_flags(flags)?;
    let size = host.size as u64;
    let size_fits = (1..=context.max_allocation()).contains(&size);
    ensure(size_fits, CL_INVALID_BUFFER_SIZE)?;
    let shared =
        (host.get()).and_then(|bytes| context.shared.find(HostAddress::of(bytes.as_ptr())));
    let contents = match (
        flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR),
        host.get(),
    ) {
        (0, None) => Contents::Undefined,
        (CL_MEM_USE_HOST_PTR, Some(bytes)) => match &shared {
            Some((allocation, offset)) => {
                check_range(allocation, *offset, size).or(Err(CL_INVALID_BUFFER_SIZE))?;
                Contents::Shared(allocation, *offset)
            }
            None => Contents::Mirror(bytes),
        },
        (CL_MEM_COPY_HOST_PTR, Some(bytes)) => Contents::CopyOf(bytes),
        _ => return Err(CL_INVALID_HOST_PTR),
    };
    let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
    Memory::new(context, flags, size, contents)
}

/// A region, if that is the kind of sub-buffer asked for.
impl FromC<(cl_buffer_create_type, *const c_void)> for Option<cl_buffer_region> {
    unsafe fn from_c((kind, info): (cl_buffer_create_type, *const c_void)) -> Self {
        let info = (kind == CL_BUFFER_CREATE_TYPE_REGION).then_some(info)?;
        // SAFETY: for this kind the caller promises null or a region.
        unsafe { info.cast::<cl_buffer_region>().as_ref() }.copied()
    }
}

pub fn create_sub_buffer(
    parent: Handle<Memory>,
    flags: cl_mem_flags,
    region: Option<cl_buffer_region>,
) -> Result<Ref<Memory>> {
    let parent = parent.get()?;
    ensure(
        parent.parent.is_none() && parent.image.is_none(),
        CL_INVALID_MEM_OBJECT,
    )?;
    let flags = inherit_flags(parent.flags, flags)?;
    let region = region.ok_or(CL_INVALID_VALUE)?;
    let (origin, size) = (region.origin as u64, region.size as u64);
    check_range(&parent, origin, size)?;
    ensure(size > 0, CL_INVALID_BUFFER_SIZE)?;
    let is_aligned = origin.is_multiple_of(BUFFER_ALIGNMENT);
    ensure(is_aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
    Ok(Object::new(Memory::within(parent, flags, origin, size)))
}

/// An object inside a buffer may narrow the buffer's access, and takes what it does not say.
pub fn inherit_flags(parent: cl_mem_flags, own: cl_mem_flags) -> Result<cl_mem_flags> {
    check_flags(own)?;
    ensure(own & HOST_POINTER == 0, CL_INVALID_VALUE)?;
    let narrow = |group, widest, narrowest| match (parent & group, own & group) {
        (parent, 0) => Ok(parent),
        (parent, own) if [0, widest, own].contains(&parent) || own == narrowest => Ok(own),
        _ => Err(CL_INVALID_VALUE),
    };
    let kernel = narrow(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)?;
    let host = narrow(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)?;
    Ok(kernel | host | parent & HOST_POINTER)
}

pub fn get_info(memory: Handle<Memory>, name: cl_mem_info, query: Query) -> Result<()> {
    let memory = memory.get()?;
    match name {
        CL_MEM_TYPE => query.uint(image_format::kind_of(memory.image.map(|image| image.shape))),
        CL_MEM_FLAGS => query.ulong(memory.flags),
        CL_MEM_SIZE => query.size(memory.size),
        CL_MEM_HOST_PTR => query.list(&[memory.host.unwrap_or(HostAddress(0)).pointer()]),
        CL_MEM_MAP_COUNT => query.uint(memory.mappings.lock().len() as cl_uint),
        CL_MEM_REFERENCE_COUNT => query.uint(memory.references()),
        CL_MEM_CONTEXT => query.object(&memory.context),
        CL_MEM_ASSOCIATED_MEMOBJECT => query.object_or_null(memory.parent.as_ref()),
        CL_MEM_OFFSET => query.size(memory.origin),
        CL_MEM_USES_SVM_POINTER => query.flag(memory.is_shared),
        CL_MEM_PROPERTIES => query.list(&memory.properties),
        _ => Err(CL_INVALID_VALUE),
    }
}

pub fn set_destructor(memory: Handle<Memory>, callback: ObjectCallback) -> Result<()> {
    let memory = memory.get()?;
    callback.required()?;
    memory.destructors.add(callback.about(&memory));
    Ok(())
}
