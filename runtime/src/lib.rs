//! Katydid's OpenCL driver: `api` validates each call, `core` acts on it, and [`compiler`] turns
//! sources into kernels.

mod api;
pub mod compiler;
mod core;
mod object;
mod own_file;

use opencl_sys::cl_int;

/// The error is an OpenCL error code.
type Result<T> = std::result::Result<T, cl_int>;

fn ensure(rule_holds: bool, error: cl_int) -> Result<()> {
    if rule_holds { Ok(()) } else { Err(error) }
}
