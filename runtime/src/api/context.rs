//! Contexts.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use opencl_sys::*;

use super::arguments::{Callback, Handle, Handles, ObjectCallback};
use super::device;
use super::properties::Properties;
use super::query::Query;
use crate::core::{Context, Device, Notify, Platform};
use crate::object::Ref;
use crate::{Result, ensure};

type ErrorCallback =
    Callback<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub fn create(
    properties: Properties<cl_context_properties>,
    devices: Handles<Device>,
    callback: ErrorCallback,
) -> Result<Ref<Context>> {
    check_properties(&properties)?;
    let notify = notify(callback)?;
    let mut distinct = Vec::new();
    for device in devices.required()? {
        let device = device.get()?;
        if !distinct.contains(&device) {
            distinct.push(device);
        }
    }
    Ok(Context::create(distinct, properties.to_vec(), notify))
}

pub fn create_from_type(
    properties: Properties<cl_context_properties>,
    types: cl_device_type,
    callback: ErrorCallback,
) -> Result<Ref<Context>> {
    check_properties(&properties)?;
    let notify = notify(callback)?;
    let devices = device::of_type(types)?.to_vec();
    Ok(Context::create(devices, properties.to_vec(), notify))
}

fn check_properties(properties: &Properties<cl_context_properties>) -> Result<()> {
    for &[name, value] in properties.pairs(CL_INVALID_PROPERTY)? {
        match name {
            CL_CONTEXT_PLATFORM => {
                let is_ours = value as usize == Platform::get().handle().addr();
                ensure(is_ours, CL_INVALID_PLATFORM)?;
            }
            CL_CONTEXT_INTEROP_USER_SYNC => ensure(matches!(value, 0 | 1), CL_INVALID_PROPERTY)?,
            _ => return Err(CL_INVALID_PROPERTY),
        }
    }
    Ok(())
}

fn notify(callback: ErrorCallback) -> Result<Option<Notify>> {
    let Some((function, data)) = callback.optional()? else {
        return Ok(None);
    };
    Ok(Some(Arc::new(move |message| {
        if let Ok(message) = CString::new(message) {
            // SAFETY: the program gave this function for this use.
            unsafe { function(message.as_ptr(), std::ptr::null(), 0, data.pointer()) };
        }
    })))
}

pub fn get_info(context: Handle<Context>, name: cl_context_info, query: Query) -> Result<()> {
    let context = context.get()?;
    match name {
        CL_CONTEXT_REFERENCE_COUNT => query.uint(context.references()),
        CL_CONTEXT_NUM_DEVICES => query.uint(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => query.objects(&context.devices),
        CL_CONTEXT_PROPERTIES => query.list(&context.properties),
        _ => Err(CL_INVALID_VALUE),
    }
}

pub fn set_destructor(context: Handle<Context>, callback: ObjectCallback) -> Result<()> {
    let context = context.get()?;
    callback.required()?;
    context.destructors.add(callback.about(&context));
    Ok(())
}
