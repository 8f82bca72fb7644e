//! Platforms, devices and contexts.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use anyhow::bail;
use bytemuck::Pod;
use cl_sys::{
    CL_DEVICE_NAME, CL_DEVICE_NOT_FOUND, CL_DEVICE_TYPE_ALL, CL_PLATFORM_NAME,
    CL_PLATFORM_NOT_FOUND_KHR,
};

use crate::Result;
use crate::error::{call, create};
use crate::handle::{query, query_text, shared_handle};

#[derive(Clone, Copy, Debug)]
pub struct Platform(*mut c_void);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Device(pub(crate) *mut c_void);

// SAFETY: a root device lives as long as the process, and its calls are thread-safe.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

shared_handle!(Context, clRetainContext, clReleaseContext, clGetContextInfo);

/// Runs a call that lists handles twice: for their number, then for them.
fn list(
    none_found: i32,
    ask: impl Fn(u32, *mut *mut c_void, *mut u32) -> Result<()>,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    match ask(0, null_mut(), &mut count) {
        Err(error) if error.code == none_found => return Ok(Vec::new()),
        other => other?,
    }
    let mut handles = vec![null_mut(); count as usize];
    ask(count, handles.as_mut_ptr(), null_mut())?;
    Ok(handles)
}

impl Platform {
    pub fn all() -> Result<Vec<Self>> {
        // SAFETY: `list` passes room for `room` handles.
        let handles = list(CL_PLATFORM_NOT_FOUND_KHR, |room, handles, count| unsafe {
            call!(clGetPlatformIDs(room, handles, count))
        })?;
        Ok(handles.into_iter().map(Self).collect())
    }

    /// The first platform with `part` in its name, in any case.
    pub fn named(part: &str) -> anyhow::Result<Self> {
        let mut others = Vec::new();
        for platform in Self::all()? {
            let name = platform.text(CL_PLATFORM_NAME)?;
            if name.to_lowercase().contains(&part.to_lowercase()) {
                return Ok(platform);
            }
            others.push(name);
        }
        bail!("no OpenCL platform is named {part}; the loader offers {others:?}")
    }

    pub fn text(self, name: u32) -> Result<String> {
        // SAFETY: platforms never die, and `query_text` passes room for `size` bytes.
        query_text(|size, value, needed| unsafe {
            call!(clGetPlatformInfo(self.0, name, size, value, needed))
        })
    }

    pub fn devices(self) -> Result<Vec<Device>> {
        // SAFETY: `list` passes room for `room` handles.
        let handles = list(CL_DEVICE_NOT_FOUND, |room, handles, count| unsafe {
            call!(clGetDeviceIDs(
                self.0,
                CL_DEVICE_TYPE_ALL,
                room,
                handles,
                count
            ))
        })?;
        Ok(handles.into_iter().map(Device).collect())
    }
}

impl Device {
    pub fn raw(self) -> *mut c_void {
        self.0
    }

    pub fn info<T: Pod>(self, name: u32) -> Result<T> {
        // SAFETY: root devices never die, and `query` passes room for `size` bytes.
        query(|size, value, needed| unsafe {
            call!(clGetDeviceInfo(self.0, name, size, value, needed))
        })
    }

    pub fn text(self, name: u32) -> Result<String> {
        // SAFETY: root devices never die, and `query_text` passes room for `size` bytes.
        query_text(|size, value, needed| unsafe {
            call!(clGetDeviceInfo(self.0, name, size, value, needed))
        })
    }

    pub fn name(self) -> Result<String> {
        self.text(CL_DEVICE_NAME)
    }
}

impl Context {
    pub fn new(devices: &[Device]) -> Result<Self> {
        Self::create(devices, None, null_mut())
    }

    /// A context with a callback, which is kept for the rest of the process.
    pub fn reporting<F>(devices: &[Device], report: F) -> Result<Self>
    where
        F: Fn(&str) + Send + Sync + 'static,
    {
        extern "C" fn notify<F: Fn(&str)>(
            text: *const c_char,
            _: *const c_void,
            _: usize,
            report: *mut c_void,
        ) {
            // SAFETY: the driver passes a C string, and the closure that was leaked for it.
            let (text, report) = unsafe { (CStr::from_ptr(text), &*report.cast::<F>()) };
            report(&text.to_string_lossy());
        }
        Self::create(
            devices,
            Some(notify::<F>),
            Box::into_raw(Box::new(report)).cast(),
        )
    }

    fn create(
        devices: &[Device],
        notify: Option<extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>,
        data: *mut c_void,
    ) -> Result<Self> {
        let count = devices.len() as u32;
        // SAFETY: `Device` is a transparent handle.
        unsafe {
            create!(clCreateContext(
                null(),
                count,
                devices.as_ptr().cast(),
                notify,
                data
            ))
        }
        .map(Self)
    }
}
