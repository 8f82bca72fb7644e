//! Programs, kernels and their arguments.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use anyhow::Context as _;
use cl_sys::{CL_CONTEXT_DEVICES, CL_PROGRAM_BUILD_LOG};

use crate::error::{call, create};
use crate::handle::{handle, query, query_text, shared_handle};
use crate::{Buffer, Context, Result};

shared_handle!(Program, clRetainProgram, clReleaseProgram, clGetProgramInfo);
// Not shared, because clSetKernelArg is the one call that is not thread-safe.
handle!(Kernel, clReleaseKernel, clGetKernelInfo);

/// So many bytes of local memory, as an argument.
pub struct Local(pub usize);

pub trait Argument {
    /// The size and value for `clSetKernelArg`.
    fn bytes(&self) -> (usize, *const c_void);
}

impl Argument for Local {
    fn bytes(&self) -> (usize, *const c_void) {
        (self.0, null())
    }
}

impl Argument for Buffer {
    fn bytes(&self) -> (usize, *const c_void) {
        (size_of_val(&self.0), (&raw const self.0).cast())
    }
}

macro_rules! scalar_arguments {
    ($($scalar:ty),*) => {$(
        impl Argument for $scalar {
            fn bytes(&self) -> (usize, *const c_void) {
                (size_of::<Self>(), std::ptr::from_ref(self).cast())
            }
        }
    )*};
}
scalar_arguments!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl Context {
    /// Builds `source` for every device. The error carries the first device's build log.
    pub fn build(&self, source: &str, options: &str) -> anyhow::Result<Program> {
        let (text, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: one string is passed with its length.
        let program =
            Program(unsafe { create!(clCreateProgramWithSource(self.0, 1, &text, &length)) }?);
        let options = CString::new(options)?;
        // SAFETY: the options are a C string, and there is no callback.
        unsafe {
            call!(clBuildProgram(
                program.0,
                0,
                null(),
                options.as_ptr(),
                None,
                null_mut()
            ))
        }
        .with_context(|| {
            self.build_log(&program)
                .unwrap_or_else(|error| error.to_string())
        })?;
        Ok(program)
    }

    fn build_log(&self, program: &Program) -> Result<String> {
        let count = self.info::<u32>(cl_sys::CL_CONTEXT_NUM_DEVICES)?;
        let mut devices = vec![null_mut::<c_void>(); count as usize];
        let (room, list) = (size_of_val(&*devices), devices.as_mut_ptr().cast());
        // SAFETY: the list has room for every device.
        unsafe {
            call!(clGetContextInfo(
                self.0,
                CL_CONTEXT_DEVICES,
                room,
                list,
                null_mut()
            ))
        }?;
        // SAFETY: the handles are live, and `query_text` passes room for `size` bytes.
        query_text(|size, value, needed| unsafe {
            let name = CL_PROGRAM_BUILD_LOG;
            call!(clGetProgramBuildInfo(
                program.0, devices[0], name, size, value, needed
            ))
        })
    }
}

impl Program {
    /// A new kernel object with its first arguments set.
    pub fn kernel(&self, name: &str, arguments: &[&dyn Argument]) -> Result<Kernel> {
        let name = CString::new(name).expect("a kernel's name has no NUL");
        // SAFETY: the name is a C string.
        let kernel = Kernel(unsafe { create!(clCreateKernel(self.0, name.as_ptr())) }?);
        kernel.set_all(arguments)?;
        Ok(kernel)
    }
}

impl Kernel {
    /// The bytes of private memory that each work-item needs on the context's only device.
    pub fn private_bytes(&self) -> Result<u64> {
        let name = cl_sys::CL_KERNEL_PRIVATE_MEM_SIZE;
        // SAFETY: the kernel is live, and `query` passes room for `size` bytes.
        query(|size, value, needed| unsafe {
            call!(clGetKernelWorkGroupInfo(
                self.0,
                null_mut(),
                name,
                size,
                value,
                needed
            ))
        })
    }

    /// OpenCL does not retain a buffer that is set here: keep it until the launch is enqueued.
    pub fn set(&self, index: u32, argument: &dyn Argument) -> Result<()> {
        let (size, value) = argument.bytes();
        // SAFETY: the value is borrowed for the call, and is `size` bytes long or null.
        unsafe { call!(clSetKernelArg(self.0, index, size, value)) }
    }

    pub fn set_all(&self, arguments: &[&dyn Argument]) -> Result<()> {
        (0..)
            .zip(arguments)
            .try_for_each(|(index, argument)| self.set(index, *argument))
    }
}
