//! Functions of extensions, which the loader does not export.

use std::ffi::{CString, c_void};

use cl_sys::CL_INVALID_OPERATION;

use crate::{Error, Result};

/// A driver without the function gives `CL_INVALID_OPERATION`.
pub(crate) fn look_up(platform: *mut c_void, call: &'static str) -> Result<*mut c_void> {
    let name = CString::new(call).expect("a function's name has no NUL");
    // SAFETY: platforms never die, and the name is a C string.
    let found =
        unsafe { cl_sys::clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()) };
    let code = CL_INVALID_OPERATION;
    (!found.is_null())
        .then_some(found)
        .ok_or(Error { call, code })
}

/// Calls a function of the extension, whose parameters have the types of the arguments.
macro_rules! extension {
    ($platform:expr, $function:ident($($argument:expr),*) -> $result:ty) => {{
        let address = $crate::extension::look_up($platform, stringify!($function))?;
        let function: unsafe extern "C" fn($($crate::extension::extension!(@any $argument)),*) -> $result;
        function = *(&raw const address).cast();
        function($($argument),*)
    }};
    (@any $argument:expr) => { _ };
}

pub(crate) use extension;
