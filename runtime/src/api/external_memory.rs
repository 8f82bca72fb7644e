//! `cl_khr_external_memory` with dma-bufs.

use std::os::fd::RawFd;

use katydid_engine::{Storage, Work};
use opencl_sys::*;

use super::arguments::{Bytes, Handle, Handles};
use super::buffer::{HOST_POINTER, check_flags};
use super::command::{Command, Events};
use super::properties::NestedProperties;
use super::sharing::{self, descriptor_in, listed_devices};
use crate::core::{Context, Device, Memory, Queue};
use crate::object::Ref;
use crate::{Result, ensure};

/// The memory that a new object's properties name.
pub struct DmaBuf {
    descriptor: RawFd,
    devices: Vec<Ref<Device>>,
}

impl DmaBuf {
    /// No other property of a memory object is known.
    pub fn named_by(properties: &NestedProperties, context: &Context) -> Result<Option<Self>> {
        let names = [
            CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR.into(),
            CL_MEM_DEVICE_HANDLE_LIST_KHR,
        ];
        let (value, list) = match properties.only(names)? {
            [None, None] => return Ok(None),
            [Some(&[value]), list] => (value, list),
            _ => return Err(CL_INVALID_PROPERTY),
        };
        let can_share = |device: &Ref<Device>| device.gpu.can_share();
        ensure(context.devices.iter().any(can_share), CL_INVALID_PROPERTY)?;
        let (descriptor, devices) = (descriptor_in(value)?, listed_devices(context, list)?);
        ensure(devices.iter().all(can_share), CL_INVALID_DEVICE)?;
        Ok(Some(Self {
            descriptor,
            devices,
        }))
    }

    /// It is the last step that may fail, since it takes the descriptor from the program.
    pub fn import(self, context: Ref<Context>, flags: cl_mem_flags, host: Bytes) -> Result<Memory> {
        check_flags(flags)?;
        ensure(flags & HOST_POINTER == 0, CL_INVALID_VALUE)?;
        ensure(host.is_null(), CL_INVALID_HOST_PTR)?;
        let size = host.size as u64;
        ensure(
            (1..=context.max_allocation()).contains(&size),
            CL_INVALID_BUFFER_SIZE,
        )?;
        let storage = sharing::import(self.descriptor, CL_INVALID_PROPERTY, |dma_buf| {
            Storage::imported(&context.scope, dma_buf, size)
        })?;
        let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
        Ok(Memory::imported(
            context,
            flags,
            storage,
            size,
            self.devices,
        ))
    }
}

/// Acquires or releases. The GPU works on the dma-buf's own pages, so this only orders commands.
pub fn pass<const TYPE: cl_command_type>(
    queue: Handle<Queue>,
    objects: Handles<Memory>,
    events: Events,
) -> Result<()> {
    let command = Command::new(queue, events)?;
    for memory in objects.optional()? {
        let memory = memory.get()?;
        ensure(!memory.importers.is_empty(), CL_INVALID_MEM_OBJECT)?;
        ensure(
            memory.importers.contains(&command.queue.device),
            CL_INVALID_COMMAND_QUEUE,
        )?;
        ensure(memory.context == command.queue.context, CL_INVALID_CONTEXT)?;
    }
    command.check_that_no_wait_has_failed()?;
    command.enqueue(TYPE, Work::Nothing)
}
