//! Semaphores and external memory.

use std::ffi::c_void;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl_sys::{CL_DEVICE_PLATFORM, CL_QUEUE_DEVICE, cl_image_desc, cl_image_format};

use crate::extension::extension;
use crate::handle::query;
use crate::queue::with_wait_list;
use crate::{Buffer, Context, Device, Event, Queue, Result, Waits, check};

type Handle = *mut c_void;

pub const TYPE: u64 = 0x203d;
pub const BINARY: u64 = 1;
pub const SEMAPHORE_DEVICES: u64 = 0x2053;
pub const EXPORT_TYPES: u64 = 0x203f;
pub const OPAQUE_FD: u64 = 0x2055;
pub const SYNC_FD: u64 = 0x2058;
pub const MEMORY_DEVICES: u64 = 0x2051;
pub const DMA_BUF: u64 = 0x2067;

// The loader exports these, but `cl-sys` stops at OpenCL 2.2.
unsafe extern "C" {
    fn clCreateBufferWithProperties(
        context: Handle,
        properties: *const u64,
        flags: u64,
        size: usize,
        host: Handle,
        code: *mut i32,
    ) -> Handle;
    fn clCreateImageWithProperties(
        context: Handle,
        properties: *const u64,
        flags: u64,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        host: Handle,
        code: *mut i32,
    ) -> Handle;
}

pub struct Semaphore {
    handle: Handle,
    platform: Handle,
}

// SAFETY: every call on a semaphore is thread-safe.
unsafe impl Sync for Semaphore {}

fn platform_of(device: Device) -> Result<Handle> {
    Ok(device.info::<usize>(CL_DEVICE_PLATFORM)? as Handle)
}

/// Each list of properties is whole but for its last zero. A descriptor in one must be the caller's
/// to give away.
impl Context {
    /// `device` is any of the context's platform.
    pub fn semaphore(&self, device: Device, properties: &[u64]) -> Result<Semaphore> {
        let (platform, properties, mut code) =
            (platform_of(device)?, [properties, &[0]].concat(), i32::MIN);
        // SAFETY: this is the function's type, and the list ends.
        let handle = unsafe {
            extension!(platform, clCreateSemaphoreWithPropertiesKHR(self.0, properties.as_ptr(), &raw mut code) -> Handle)
        };
        check("clCreateSemaphoreWithPropertiesKHR", code).map(|()| Semaphore { handle, platform })
    }

    pub fn buffer_with(&self, properties: &[u64], flags: u64, bytes: usize) -> Result<Buffer> {
        let (properties, mut code) = ([properties, &[0]].concat(), i32::MIN);
        // SAFETY: the list ends, and no host memory is passed.
        let handle = unsafe {
            clCreateBufferWithProperties(
                self.0,
                properties.as_ptr(),
                flags,
                bytes,
                null_mut(),
                &mut code,
            )
        };
        check("clCreateBufferWithProperties", code).map(|()| Buffer(handle))
    }

    pub fn image_with(
        &self,
        properties: &[u64],
        format: &cl_image_format,
        description: &cl_image_desc,
    ) -> Result<Buffer> {
        let (properties, mut code) = ([properties, &[0]].concat(), i32::MIN);
        // SAFETY: the list ends, and no host memory is passed.
        let handle = unsafe {
            clCreateImageWithProperties(
                self.0,
                properties.as_ptr(),
                0,
                format,
                description,
                null_mut(),
                &mut code,
            )
        };
        check("clCreateImageWithProperties", code).map(|()| Buffer(handle))
    }
}

impl Semaphore {
    pub fn info<T: Pod>(&self, name: u32) -> Result<T> {
        // SAFETY: this is the function's type, and `query` passes room for `size` bytes.
        query(|size, value, needed| unsafe {
            let code = extension!(self.platform, clGetSemaphoreInfoKHR(self.handle, name, size, value, needed) -> i32);
            check("clGetSemaphoreInfoKHR", code)
        })
    }

    pub fn is_signalled(&self) -> Result<bool> {
        const PAYLOAD: u32 = 0x203c;
        Ok(self.info::<u64>(PAYLOAD)? == 1)
    }

    /// Asks for the handle's size first, as programs do.
    pub fn export(&self, device: Device, kind: u64) -> Result<OwnedFd> {
        // SAFETY: this is the function's type, and `value` is null or has room for `size` bytes.
        let ask = |size: usize, value: Handle, needed: *mut usize| unsafe {
            let code = extension!(self.platform, clGetSemaphoreHandleForTypeKHR(self.handle, device.0, kind as u32, size, value, needed) -> i32);
            check("clGetSemaphoreHandleForTypeKHR", code)
        };
        ask(0, null_mut(), &mut 0)?;
        // SAFETY: an exported descriptor is the caller's.
        query(ask).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    /// The descriptor must be the caller's to give away.
    pub fn import_again(&self, descriptor: RawFd) -> Result<()> {
        // SAFETY: this is the function's type.
        let code = unsafe {
            extension!(self.platform, clReImportSemaphoreSyncFdKHR(self.handle, null::<u64>(), descriptor) -> i32)
        };
        check("clReImportSemaphoreSyncFdKHR", code)
    }

    fn release(&self) -> Result<()> {
        // SAFETY: this is the function's type, and `self` owns a reference.
        let code = unsafe { extension!(self.platform, clReleaseSemaphoreKHR(self.handle) -> i32) };
        check("clReleaseSemaphoreKHR", code)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        self.release().expect("a live handle");
    }
}

/// Enqueues a command on a list of objects, given the arguments between that and its wait list.
macro_rules! enqueue {
    ($queue:expr, $waits:expr, $function:ident($handles:expr $(, $argument:expr)*)) => {{
        let platform = platform_of(Device($queue.info::<usize>(CL_QUEUE_DEVICE)? as Handle))?;
        let (handles, mut event) = (Vec::<Handle>::from_iter($handles), null_mut());
        let first = if handles.is_empty() { null() } else { handles.as_ptr() };
        // SAFETY: this is the function's type, and both lists hold live handles.
        with_wait_list($waits, |count, list| unsafe {
            let code = extension!(platform, $function(
                $queue.0, handles.len() as u32, first, $($argument,)* count, list, &raw mut event
            ) -> i32);
            check(stringify!($function), code)
        })?;
        Ok(Event(event))
    }};
}

impl Queue {
    pub fn signal(&self, semaphores: &[&Semaphore], waits: Waits) -> Result<Event> {
        let handles = semaphores.iter().map(|semaphore| semaphore.handle);
        enqueue!(
            self,
            waits,
            clEnqueueSignalSemaphoresKHR(handles, null::<u64>())
        )
    }

    pub fn wait_for(&self, semaphores: &[&Semaphore], waits: Waits) -> Result<Event> {
        let handles = semaphores.iter().map(|semaphore| semaphore.handle);
        enqueue!(
            self,
            waits,
            clEnqueueWaitSemaphoresKHR(handles, null::<u64>())
        )
    }

    pub fn acquire(&self, objects: &[&Buffer], waits: Waits) -> Result<Event> {
        let handles = objects.iter().map(|object| object.0);
        enqueue!(self, waits, clEnqueueAcquireExternalMemObjectsKHR(handles))
    }

    pub fn release(&self, objects: &[&Buffer], waits: Waits) -> Result<Event> {
        let handles = objects.iter().map(|object| object.0);
        enqueue!(self, waits, clEnqueueReleaseExternalMemObjectsKHR(handles))
    }
}
