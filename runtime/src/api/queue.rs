//! Command queues.

use opencl_sys::*;

use super::arguments::Handle;
use super::only;
use super::properties::Properties;
use super::query::Query;
use crate::core::{Context, Device, Queue};
use crate::object::Ref;
use crate::{Result, ensure};

pub const SUPPORTED: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

fn owners(context: Handle<Context>, device: Handle<Device>) -> Result<(Ref<Context>, Ref<Device>)> {
    let (context, device) = (context.get()?, device.get()?);
    ensure(context.devices.contains(&device), CL_INVALID_DEVICE)?;
    Ok((context, device))
}

pub fn create(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
) -> Result<Ref<Queue>> {
    let (context, device) = owners(context, device)?;
    ensure(only(flags, SUPPORTED), CL_INVALID_VALUE)?;
    Ok(Queue::create(context, device, flags, Vec::new()))
}

pub fn create_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_queue_properties>,
) -> Result<Ref<Queue>> {
    let (context, device) = owners(context, device)?;
    let (mut flags, mut has_size) = (0, false);
    for &[name, value] in properties.pairs(CL_INVALID_VALUE)? {
        match cl_uint::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => flags = value,
            Ok(CL_QUEUE_SIZE) => has_size = true,
            _ => return Err(CL_INVALID_VALUE),
        }
    }
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    if flags & on_device == on_device
        && only(flags, SUPPORTED | on_device | CL_QUEUE_ON_DEVICE_DEFAULT)
    {
        return Err(CL_INVALID_QUEUE_PROPERTIES);
    }
    ensure(only(flags, SUPPORTED) && !has_size, CL_INVALID_VALUE)?;
    Ok(Queue::create(context, device, flags, properties.to_vec()))
}

pub fn get_info(queue: Handle<Queue>, name: cl_command_queue_info, query: Query) -> Result<()> {
    let queue = queue.get()?;
    match name {
        CL_QUEUE_CONTEXT => query.object(&queue.context),
        CL_QUEUE_DEVICE => query.object(&queue.device),
        CL_QUEUE_REFERENCE_COUNT => query.uint(queue.references()),
        CL_QUEUE_PROPERTIES => query.ulong(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => query.list(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => query.null(),
        // Only a device-side queue has a size.
        CL_QUEUE_SIZE => Err(CL_INVALID_COMMAND_QUEUE),
        _ => Err(CL_INVALID_VALUE),
    }
}

/// A command is submitted as soon as it can be, so nothing is ever left to flush.
pub fn flush(queue: Handle<Queue>) -> Result<()> {
    queue.get().map(drop)
}

pub fn finish(queue: Handle<Queue>) -> Result<()> {
    let queue = queue.get()?;
    queue.commands.finish();
    queue.context.check_for_hidden_failure()
}
