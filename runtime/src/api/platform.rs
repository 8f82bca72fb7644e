//! The platform.

use katydid_engine::all_gpus_share;
use opencl_sys::*;

use super::arguments::{Handle, OutList};
use super::query::Query;
use crate::Result;
use crate::compiler::features;
use crate::core::Platform;
use crate::object::Ref;

pub const NAME: &str = "Katydid";
pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = concat!("OpenCL 3.0 Katydid ", env!("CARGO_PKG_VERSION"));

/// A null handle means this platform too.
pub fn or_default(platform: Handle<Platform>) -> Result<&'static Ref<Platform>> {
    platform.optional()?;
    Ok(Platform::get())
}

pub fn get_ids(platforms: OutList<cl_platform_id>) -> Result<()> {
    platforms.check_room_and_purpose()?;
    platforms.write(&[Platform::get().handle()]);
    Ok(())
}

pub fn get_info(platform: Handle<Platform>, name: cl_platform_info, query: Query) -> Result<()> {
    or_default(platform)?;
    match name {
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => query.text(NAME),
        CL_PLATFORM_PROFILE => query.text(PROFILE),
        CL_PLATFORM_VERSION => query.text(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => query.uint(make_version(3, 0, 0)),
        CL_PLATFORM_EXTENSIONS => query.names(features::offered(all_gpus_share())),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
            query.names_with_versions(features::offered(all_gpus_share()))
        }
        CL_PLATFORM_HOST_TIMER_RESOLUTION => query.ulong(super::device::host_timer_resolution()?),
        CL_PLATFORM_ICD_SUFFIX_KHR => query.text("KATYDID"),
        _ => super::sharing::platform_info(name, &query).unwrap_or(Err(CL_INVALID_VALUE)),
    }
}

/// Nothing of the compiler is held between builds but libclc, which is small.
pub fn unload_compiler(platform: Handle<Platform>) -> Result<()> {
    platform.get().map(drop)
}
