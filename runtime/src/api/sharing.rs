//! What semaphores and external memory have in common: file descriptors, the queries that say
//! which handles a device takes, and the table of functions.

use std::ffi::c_void;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};

use katydid_engine::{Error, all_gpus_share};
use opencl_sys::*;

use super::entry::{entry, typed};
use super::query::Query;
use super::{external_memory, release, retain, semaphore};
use crate::core::{Context, Device, Semaphore, error_code};
use crate::object::Ref;
use crate::{Result, ensure};

pub const SEMAPHORE_HANDLES: [cl_external_semaphore_handle_type_khr; 2] = [
    CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR,
    CL_SEMAPHORE_HANDLE_SYNC_FD_KHR,
];

/// The devices that a property lists, or without one all of the context's.
pub fn listed_devices(
    context: &Context,
    list: Option<&[cl_properties]>,
) -> Result<Vec<Ref<Device>>> {
    let Some(list) = list else {
        return Ok(context.devices.clone());
    };
    ensure(!list.is_empty(), CL_INVALID_DEVICE)?;
    let device = |&handle: &cl_properties| {
        let mut devices = context.devices.iter();
        let found = devices.find(|device| device.handle().addr() as cl_properties == handle);
        found.cloned().ok_or(CL_INVALID_DEVICE)
    };
    list.iter().map(device).collect()
}

/// Calls `import` with a descriptor of the program's, which becomes ours if that succeeds, and is
/// closed. One of the wrong kind gives `invalid`.
pub fn import<T>(
    descriptor: RawFd,
    invalid: cl_int,
    import: impl FnOnce(BorrowedFd<'_>) -> katydid_engine::Result<T>,
) -> Result<T> {
    ensure(descriptor >= 0, invalid)?;
    // SAFETY: the program keeps it open during the call. If it never was, the kernel says so.
    let imported = import(unsafe { BorrowedFd::borrow_raw(descriptor) });
    let imported = imported.map_err(|error| match error {
        Error::BadDescriptor => invalid,
        Error::BufferTooShort => CL_INVALID_BUFFER_SIZE,
        other => error_code(other),
    })?;
    // SAFETY: the specification gives us a descriptor that has been imported.
    drop(unsafe { OwnedFd::from_raw_fd(descriptor) });
    Ok(imported)
}

/// Programs widen an `int` with its sign or without.
pub fn descriptor_in(value: cl_properties) -> Result<RawFd> {
    let narrow = RawFd::try_from(value as i64).or(u32::try_from(value).map(u32::cast_signed));
    narrow.or(Err(CL_INVALID_PROPERTY))
}

/// `None` for the queries of other features.
pub fn device_info(device: &Device, name: cl_device_info, query: &Query) -> Option<Result<()>> {
    let handles = |all: &[cl_uint]| query.list(if device.gpu.can_share() { all } else { &[] });
    Some(match name {
        CL_DEVICE_SEMAPHORE_TYPES_KHR => query.uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => handles(&SEMAPHORE_HANDLES),
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR => {
            handles(&[CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR])
        }
        _ => return None,
    })
}

/// `None` for the queries of other features.
pub fn platform_info(name: cl_platform_info, query: &Query) -> Option<Result<()>> {
    let handles = |all: &[cl_uint]| query.list(if all_gpus_share() { all } else { &[] });
    Some(match name {
        CL_PLATFORM_SEMAPHORE_TYPES_KHR => query.uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR
        | CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => handles(&SEMAPHORE_HANDLES),
        CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => {
            handles(&[CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR])
        }
        _ => return None,
    })
}

/// These extensions' function of that name.
#[rustfmt::skip]
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    match name {
        b"clCreateSemaphoreWithPropertiesKHR" => typed!(clCreateSemaphoreWithPropertiesKHR_t, entry!(semaphore::create => (context, properties) -> error)),
        b"clRetainSemaphoreKHR" => typed!(clRetainSemaphoreKHR_t, entry!(retain::<Semaphore> => (semaphore))),
        b"clReleaseSemaphoreKHR" => typed!(clReleaseSemaphoreKHR_t, entry!(release::<Semaphore> => (semaphore))),
        b"clGetSemaphoreInfoKHR" => typed!(clGetSemaphoreInfoKHR_t, entry!(semaphore::get_info => (semaphore, name, room & value & size))),
        b"clEnqueueWaitSemaphoresKHR" => typed!(clEnqueueWaitSemaphoresKHR_t, entry!(semaphore::enqueue::<CL_COMMAND_SEMAPHORE_WAIT_KHR> => (queue, count & semaphores, payloads, waits & list & event))),
        b"clEnqueueSignalSemaphoresKHR" => typed!(clEnqueueSignalSemaphoresKHR_t, entry!(semaphore::enqueue::<CL_COMMAND_SEMAPHORE_SIGNAL_KHR> => (queue, count & semaphores, payloads, waits & list & event))),
        b"clGetSemaphoreHandleForTypeKHR" => typed!(clGetSemaphoreHandleForTypeKHR_t, entry!(semaphore::export => (semaphore, device, kind, room & value & size))),
        b"clReImportSemaphoreSyncFdKHR" => typed!(clReImportSemaphoreSyncFdKHR_t, entry!(semaphore::import_again => (semaphore, properties, descriptor))),
        b"clEnqueueAcquireExternalMemObjectsKHR" => typed!(clEnqueueAcquireExternalMemObjectsKHR_t, entry!(external_memory::pass::<CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR> => (queue, count & objects, waits & list & event))),
        b"clEnqueueReleaseExternalMemObjectsKHR" => typed!(clEnqueueReleaseExternalMemObjectsKHR_t, entry!(external_memory::pass::<CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR> => (queue, count & objects, waits & list & event))),
        _ => None,
    }
}
