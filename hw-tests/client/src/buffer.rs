//! Buffers.

use std::ptr::null_mut;

use bytemuck::Pod;
use cl_sys::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_COPY_HOST_PTR, CL_MEM_SIZE, CL_MEM_USE_HOST_PTR,
    cl_buffer_region,
};

use crate::error::{call, create};
use crate::handle::{call_once, shared_handle};
use crate::{Context, HostMemory, Result};

shared_handle!(
    Buffer,
    clRetainMemObject,
    clReleaseMemObject,
    clGetMemObjectInfo
);

impl Context {
    pub fn buffer(&self, flags: u64, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is passed.
        unsafe { create!(clCreateBuffer(self.0, flags, bytes, null_mut())) }.map(Buffer)
    }

    /// A buffer made with `CL_MEM_COPY_HOST_PTR` and `flags`.
    pub fn buffer_copying<T: Pod>(&self, flags: u64, values: &[T]) -> Result<Buffer> {
        let (start, bytes) = (values.as_ptr().cast_mut().cast(), size_of_val(values));
        // SAFETY: the driver only reads the values, and only during the call.
        unsafe {
            create!(clCreateBuffer(
                self.0,
                flags | CL_MEM_COPY_HOST_PTR,
                bytes,
                start
            ))
        }
        .map(Buffer)
    }

    /// A buffer made with `CL_MEM_USE_HOST_PTR`.
    pub fn buffer_using(&self, memory: HostMemory) -> Result<Buffer> {
        let (start, bytes) = (memory.pointer(), memory.size());
        // SAFETY: the memory is never freed.
        unsafe { create!(clCreateBuffer(self.0, CL_MEM_USE_HOST_PTR, bytes, start)) }.map(Buffer)
    }
}

impl Buffer {
    pub fn size(&self) -> Result<usize> {
        self.info(CL_MEM_SIZE)
    }

    pub fn sub_buffer(&self, origin: usize, size: usize) -> Result<Self> {
        let region = cl_buffer_region { origin, size };
        let region = (&raw const region).cast();
        // SAFETY: the region is the structure that this kind of creation takes.
        unsafe {
            create!(clCreateSubBuffer(
                self.0,
                0,
                CL_BUFFER_CREATE_TYPE_REGION,
                region
            ))
        }
        .map(Self)
    }

    pub fn on_destruction<F: FnOnce() + Send + 'static>(&self, callback: F) -> Result<()> {
        let callback = Box::into_raw(Box::new(callback)).cast();
        // SAFETY: `call_once` takes back the box of the same type.
        unsafe {
            call!(clSetMemObjectDestructorCallback(
                self.0,
                Some(call_once::<F>),
                callback
            ))
        }
    }
}
