//! Entry points of the optional features that no device has.

use std::ffi::c_void;

use opencl_sys::*;

use super::arguments::Handle;
use super::query::Query;
use crate::Result;
use crate::core::Memory;

/// A slot's function that answers `CL_INVALID_OPERATION`, as the specification has it for a
/// feature that is missing.
pub trait Absent {
    const ABSENT: Self;
}

macro_rules! absent_for_every_arity {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Absent for Option<unsafe extern "C" fn($first, $($rest),*) -> cl_int> {
            const ABSENT: Self = {
                extern "C" fn refuse<$first, $($rest),*>(_: $first, $(_: $rest),*) -> cl_int {
                    CL_INVALID_OPERATION
                }
                Some(refuse::<$first, $($rest),*>)
            };
        }

        impl<$first, $($rest),*> Absent
            for Option<unsafe extern "C" fn($first, $($rest,)* *mut cl_int) -> *mut c_void>
        {
            const ABSENT: Self = {
                unsafe extern "C" fn refuse<$first, $($rest),*>(
                    _: $first,
                    $(_: $rest,)*
                    error: *mut cl_int,
                ) -> *mut c_void {
                    // SAFETY: the caller passes null or a place for the code.
                    if let Some(error) = unsafe { error.as_mut() } {
                        *error = CL_INVALID_OPERATION;
                    }
                    std::ptr::null_mut()
                }
                Some(refuse::<$first, $($rest),*>)
            };
        }

        absent_for_every_arity!($($rest)*);
    };
}

absent_for_every_arity!(A B C D E F G H I J K);

pub const fn absent<Slot: Absent>() -> Slot {
    Slot::ABSENT
}

/// No memory object is a pipe.
pub fn pipe_info(_pipe: Handle<Memory>, _name: cl_pipe_info, _query: Query) -> Result<()> {
    Err(CL_INVALID_MEM_OBJECT)
}
