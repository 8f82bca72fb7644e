//! The steps of a build one by one, and programs that are not made of source.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use cl_sys::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BUILD_LOG};

use crate::error::{call, create};
use crate::handle::query_text;
use crate::{Context, Device, Kernel, Program, Result, check};

fn c_string(text: &str) -> CString {
    CString::new(text).expect("options have no NUL")
}

/// OpenCL wants null for an empty list.
fn start_of<T>(list: &[T]) -> *const T {
    if list.is_empty() {
        null()
    } else {
        list.as_ptr()
    }
}

impl Context {
    /// Each string is passed with its length.
    pub fn source(&self, strings: &[&[u8]]) -> Result<Program> {
        let (starts, lengths): (Vec<_>, Vec<_>) =
            (strings.iter().map(|s| (s.as_ptr().cast(), s.len()))).unzip();
        let count = strings.len() as u32;
        // SAFETY: both lists have `count` entries.
        unsafe {
            create!(clCreateProgramWithSource(
                self.0,
                count,
                starts.as_ptr(),
                lengths.as_ptr()
            ))
        }
        .map(Program)
    }

    pub fn il(&self, spirv: &[u8]) -> Result<Program> {
        // SAFETY: the bytes are passed with their length.
        unsafe {
            create!(clCreateProgramWithIL(
                self.0,
                spirv.as_ptr().cast(),
                spirv.len()
            ))
        }
        .map(Program)
    }

    pub fn binary(&self, device: Device, bytes: &[u8]) -> Result<Program> {
        let (length, start) = (bytes.len(), bytes.as_ptr());
        // SAFETY: each list has one entry.
        unsafe {
            create!(clCreateProgramWithBinary(
                self.0,
                1,
                &device.0,
                &length,
                &start,
                null_mut()
            ))
        }
        .map(Program)
    }

    /// A link that fails may still give a program, which holds the log.
    pub fn link(&self, inputs: &[&Program], options: &str) -> (Option<Program>, Result<()>) {
        let inputs: Vec<_> = inputs.iter().map(|input| input.0).collect();
        let (count, list, options) = (inputs.len() as u32, start_of(&inputs), c_string(options));
        let mut code = i32::MIN;
        // SAFETY: the list holds `count` live programs, and there is no callback.
        let program = unsafe {
            cl_sys::clLinkProgram(
                self.0,
                0,
                null(),
                options.as_ptr(),
                count,
                list,
                None,
                null_mut(),
                &mut code,
            )
        };
        (
            (!program.is_null()).then(|| Program(program)),
            check("clLinkProgram", code),
        )
    }
}

impl Program {
    /// Builds for `devices`, or for all if there are none.
    pub fn build(&self, devices: &[Device], options: &str) -> Result<()> {
        let (count, list, options) = (
            devices.len() as u32,
            start_of(devices).cast(),
            c_string(options),
        );
        // SAFETY: `Device` is a transparent handle, and there is no callback.
        unsafe {
            call!(clBuildProgram(
                self.0,
                count,
                list,
                options.as_ptr(),
                None,
                null_mut()
            ))
        }
    }

    pub fn compile(&self, options: &str, headers: &[(&CStr, &Program)]) -> Result<()> {
        let (names, sources): (Vec<_>, Vec<_>) = (headers
            .iter()
            .map(|(name, source)| (name.as_ptr(), source.0)))
        .unzip();
        let (count, options) = (headers.len() as u32, c_string(options));
        let (sources, names) = (start_of(&sources), start_of(&names));
        // SAFETY: both lists have `count` entries, and there is no callback.
        unsafe {
            call!(clCompileProgram(
                self.0,
                0,
                null(),
                options.as_ptr(),
                count,
                sources,
                names,
                None,
                null_mut()
            ))
        }
    }

    pub fn log(&self, device: Device) -> Result<String> {
        // SAFETY: the handles are live, and `query_text` passes room for `size` bytes.
        query_text(|size, value, needed| unsafe {
            call!(clGetProgramBuildInfo(
                self.0,
                device.0,
                CL_PROGRAM_BUILD_LOG,
                size,
                value,
                needed
            ))
        })
    }

    /// The binary of a program that has one device.
    pub fn to_binary(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; self.info(CL_PROGRAM_BINARY_SIZES)?];
        let mut start = bytes.as_mut_ptr();
        let (size, list) = (size_of_val(&start), (&raw mut start).cast());
        // SAFETY: the list's one entry has the room that the driver asked for.
        unsafe {
            call!(clGetProgramInfo(
                self.0,
                CL_PROGRAM_BINARIES,
                size,
                list,
                null_mut()
            ))
        }?;
        Ok(bytes)
    }
}

impl Kernel {
    pub fn text(&self, name: u32) -> Result<String> {
        // SAFETY: the kernel is live, and `query_text` passes room for `size` bytes.
        query_text(|size, value, needed| unsafe {
            call!(clGetKernelInfo(self.0, name, size, value, needed))
        })
    }

    pub fn duplicate(&self) -> Result<Self> {
        // SAFETY: the kernel is live, and not shared between threads.
        unsafe { create!(clCloneKernel(self.0)) }.map(Self)
    }
}
