//! What all handles have in common: reference counts and queries.

use std::ffi::c_void;

use bytemuck::Pod;

use crate::Result;

/// Declares a type that owns one reference to an OpenCL object.
macro_rules! handle {
    ($name:ident, $release:ident, $info:ident) => {
        #[derive(Debug, PartialEq, Eq)]
        pub struct $name(pub(crate) *mut std::ffi::c_void);

        // SAFETY: OpenCL objects belong to no thread.
        unsafe impl Send for $name {}

        impl $name {
            pub fn raw(&self) -> *mut std::ffi::c_void {
                self.0
            }

            /// Asks for a value, which must be exactly as large as `T`.
            pub fn info<T: bytemuck::Pod>(&self, name: u32) -> $crate::Result<T> {
                // SAFETY: the handle is live, and `query` passes room for `size` bytes.
                $crate::handle::query(|size, value, needed| unsafe {
                    $crate::error::call!($info(self.0, name, size, value, needed))
                })
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives up the reference that `self` owns.
                unsafe { $crate::error::call!($release(self.0)) }.expect("a live handle");
            }
        }
    };
}

/// Declares a handle all of whose calls are thread-safe, so that it may be shared.
macro_rules! shared_handle {
    ($name:ident, $retain:ident, $release:ident, $info:ident) => {
        $crate::handle::handle!($name, $release, $info);

        // SAFETY: the specification makes every call on this kind of object thread-safe.
        unsafe impl Sync for $name {}

        impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: `self` keeps the object alive.
                unsafe { $crate::error::call!($retain(self.0)) }.expect("a live handle");
                Self(self.0)
            }
        }
    };
}

pub(crate) use {handle, shared_handle};

pub(crate) fn query<T: Pod>(
    ask: impl FnOnce(usize, *mut c_void, *mut usize) -> Result<()>,
) -> Result<T> {
    let (mut value, mut size) = (T::zeroed(), 0);
    ask(size_of::<T>(), (&raw mut value).cast(), &mut size)?;
    assert_eq!(size, size_of::<T>(), "the size of a query's answer");
    Ok(value)
}

pub(crate) fn query_text(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>,
) -> Result<String> {
    let mut size = 0;
    ask(0, std::ptr::null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size];
    ask(size, bytes.as_mut_ptr().cast(), std::ptr::null_mut())?;
    assert_eq!(bytes.pop(), Some(0), "a string's last byte");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs and frees a closure that was given to the driver with `Box::into_raw`.
pub(crate) extern "C" fn call_once<F: FnOnce()>(_object: *mut c_void, closure: *mut c_void) {
    // SAFETY: the driver hands each registration's data back once.
    let closure = unsafe { Box::from_raw(closure.cast::<F>()) };
    closure();
}
