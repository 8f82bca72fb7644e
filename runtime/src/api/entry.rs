//! Makes C functions of the entry points.
//!
//! In `entry!(name => (a, b & c) -> error)`, the C function takes `a`, `b`, `c` and `error`, and
//! passes the Rust function one argument made of `a` and one made of `b` and `c`. With
//! `-> error` it returns a pointer and stores the code; without, it returns the code. The C types
//! are those of the slot that the function fills.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opencl_sys::*;

use crate::Result;
use crate::core::HostAddress;
use crate::object::{Kind, Ref};

macro_rules! entry {
    ($function:expr => ($($($raw:ident)&+),*)) => {
        $crate::api::entry::c_function!(($($($raw),+),*) {
            $crate::api::entry::entry!(@call $function, $($($raw)&+),*).err().unwrap_or(CL_SUCCESS)
        })
    };
    ($function:expr => ($($($raw:ident)&+),*) -> $error:ident) => {
        $crate::api::entry::c_function!(($($($raw),+),*, $error) {
            let outcome = $crate::api::entry::entry!(@call $function, $($($raw)&+),*);
            // SAFETY: the caller passes null or a place for the code.
            unsafe { $crate::api::entry::created(outcome, $error) }
        })
    };
    (@call $function:expr, $($($raw:ident)&+),*) => {
        $crate::api::entry::guarded(stringify!($function), || {
            $function($(
                // SAFETY: the caller keeps OpenCL's rules, and the value ends with this call.
                unsafe { $crate::api::arguments::FromC::from_c(($($raw),+)) }
            ),*)
        })
    };
}

/// A C function with these parameters and this body, its types left to inference.
macro_rules! c_function {
    (($($raw:ident),*) $body:block) => {{
        #[allow(non_camel_case_types)]
        const fn of<F: Copy + Fn($($raw),*) -> R, R, $($raw),*>(
            _: F,
        ) -> unsafe extern "C" fn($($raw),*) -> R {
            extern "C" fn call<F: Copy + Fn($($raw),*) -> R, R, $($raw),*>($($raw: $raw),*) -> R {
                const { assert!(size_of::<F>() == 0) };
                // SAFETY: `F` is an empty `Copy` type of which `of` was given a value.
                let body: F = unsafe { std::mem::zeroed() };
                body($($raw),*)
            }
            call::<F, R, $($raw),*>
        }
        Some(of(|$($raw),*| $body))
    }};
}

/// The address of an extension's function, whose C types are those of `$slot`.
macro_rules! typed {
    ($slot:ty, $function:expr) => {{
        let function: $slot = $function;
        function.map(|function| function as *mut std::ffi::c_void)
    }};
}

pub(super) use {c_function, entry, typed};

pub fn guarded<T>(name: &str, call: impl FnOnce() -> Result<T>) -> Result<T> {
    // A forked child has our locks and mappings, but neither our threads nor a right to the GPU.
    if katydid_engine::forked() {
        return Err(CL_OUT_OF_RESOURCES);
    }
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or(Err(CL_OUT_OF_HOST_MEMORY))
        .inspect_err(|code| log::debug!("{name} fails with {code}"))
}

/// What an entry point that returns a pointer has made.
pub trait Created {
    fn into_c(self) -> (*mut c_void, cl_int);
}

impl<T: Kind> Created for Ref<T> {
    fn into_c(self) -> (*mut c_void, cl_int) {
        (self.hand_over(), CL_SUCCESS)
    }
}

/// An object that is returned in spite of an error.
impl<T: Kind> Created for (Ref<T>, Result<()>) {
    fn into_c(self) -> (*mut c_void, cl_int) {
        (self.0.hand_over(), self.1.err().unwrap_or(CL_SUCCESS))
    }
}

impl Created for HostAddress {
    fn into_c(self) -> (*mut c_void, cl_int) {
        (self.pointer(), CL_SUCCESS)
    }
}

/// # Safety
/// `error` is null or may be written.
pub unsafe fn created(outcome: Result<impl Created>, error: *mut cl_int) -> *mut c_void {
    let (pointer, code) = outcome.map_or_else(|code| (std::ptr::null_mut(), code), Created::into_c);
    if !error.is_null() {
        // SAFETY: the caller's promise.
        unsafe { error.write(code) };
    }
    pointer
}
