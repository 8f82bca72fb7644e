//! Finding devices, and their clocks.

use std::time::Duration;

use nix::time::ClockId;
use opencl_sys::*;

use super::arguments::{Handle, Ignored, Out, OutList};
use super::{only, platform};
use crate::core::{Device, Platform};
use crate::object::Ref;
use crate::{Result, ensure};

const HOST_CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

pub fn of_type(types: cl_device_type) -> Result<&'static [Ref<Device>]> {
    let known = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    // Programs pass "all" through an `int`, which sets the upper half too.
    let is_all = matches!(types, CL_DEVICE_TYPE_ALL | u64::MAX);
    let is_valid = is_all || (types != 0 && only(types, known));
    ensure(is_valid, CL_INVALID_DEVICE_TYPE)?;
    let devices = if types & CL_DEVICE_TYPE_GPU != 0 {
        Platform::get().devices()
    } else if types & CL_DEVICE_TYPE_DEFAULT != 0 {
        Platform::get().devices().get(..1).unwrap_or_default()
    } else {
        &[]
    };
    ensure(!devices.is_empty(), CL_DEVICE_NOT_FOUND)?;
    Ok(devices)
}

pub fn get_ids(
    platform: Handle<Platform>,
    types: cl_device_type,
    out: OutList<cl_device_id>,
) -> Result<()> {
    platform::or_default(platform)?;
    out.check_room_and_purpose()?;
    let devices = of_type(types).inspect_err(|_| out.count.write(0))?;
    out.write(&Vec::from_iter(devices.iter().map(|each| each.handle())));
    Ok(())
}

/// Root devices have no reference count.
pub fn retain_or_release(device: Handle<Device>) -> Result<()> {
    device.get().map(drop)
}

/// No kind of partition is supported.
pub fn partition(device: Handle<Device>, _how: Ignored, _out: OutList<cl_device_id>) -> Result<()> {
    device.get()?;
    Err(CL_INVALID_VALUE)
}

pub fn get_host_timer(device: Handle<Device>, host_time: Out<cl_ulong>) -> Result<()> {
    device.get()?;
    ensure(host_time.is_wanted(), CL_INVALID_VALUE)?;
    host_time.write(nanoseconds(HOST_CLOCK.now())?);
    Ok(())
}

pub fn get_both_timers(
    device: Handle<Device>,
    device_time: Out<cl_ulong>,
    host_time: Out<cl_ulong>,
) -> Result<()> {
    let device = device.get()?;
    ensure(device_time.is_wanted(), CL_INVALID_VALUE)?;
    ensure(host_time.is_wanted(), CL_INVALID_VALUE)?;
    let before = nanoseconds(HOST_CLOCK.now())?;
    device_time.write(device.gpu.time());
    host_time.write(before.midpoint(nanoseconds(HOST_CLOCK.now())?));
    Ok(())
}

pub fn host_timer_resolution() -> Result<u64> {
    nanoseconds(HOST_CLOCK.res())
}

fn nanoseconds(time: nix::Result<impl Into<Duration>>) -> Result<u64> {
    Ok(time.or(Err(CL_OUT_OF_RESOURCES))?.into().as_nanos() as u64)
}
