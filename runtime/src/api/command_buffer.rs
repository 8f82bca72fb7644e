//! `cl_khr_command_buffer`. A command is recorded by the function that enqueues its kind, which is
//! given [`Events`] that name the command buffer.

use std::ffi::c_void;

use katydid_engine::{Keep, Work};
use opencl_sys::*;

use super::arguments::{FromC, Handle, Handles, List, Out};
use super::command::{self, Command, Events};
use super::entry::{c_function, entry, typed};
use super::properties::Properties;
use super::query::Query;
use super::{image_transfer, launch, only, release, retain, svm, transfer};
use crate::core::{CommandBuffer, HostAddress, Queue};
use crate::object::Ref;
use crate::{Result, ensure};

/// Simultaneous use, mutability and device-side synchronisation, which other extensions define.
const LAYERED_FLAGS: cl_command_buffer_flags_khr = 0b111;

/// What every recording call takes, besides its queue and what its kind of command needs.
pub struct Recorder {
    buffer: Handle<CommandBuffer>,
    has_properties: bool,
    waits: List<cl_sync_point_khr, cl_sync_point_khr>,
    own: Out<cl_sync_point_khr>,
    wants_handle: bool,
}

type RawRecorder = (
    cl_command_buffer_khr,
    *const cl_command_properties_khr,
    cl_uint,
    *const cl_sync_point_khr,
    *mut cl_sync_point_khr,
    *mut cl_mutable_command_khr,
);

impl FromC<RawRecorder> for Events {
    unsafe fn from_c((buffer, properties, count, waits, own, handle): RawRecorder) -> Self {
        // SAFETY: the caller's promise covers every part. No property is known, so only the first
        // name is read.
        Self::Recorded(unsafe {
            Recorder {
                buffer: Handle::from_c(buffer),
                has_properties: properties.as_ref().is_some_and(|&name| name != 0),
                waits: List::from_c((count, waits)),
                own: Out::from_c(own),
                wants_handle: !handle.is_null(),
            }
        })
    }
}

/// Where a command that is being put together will be recorded.
pub struct Slot {
    pub buffer: Ref<CommandBuffer>,
    last_wait: Option<cl_sync_point_khr>,
    own: Out<cl_sync_point_khr>,
}

impl Recorder {
    pub fn slot(self, queue: Handle<Queue>) -> Result<Slot> {
        let buffer = self.buffer.get()?;
        ensure(queue.optional()?.is_none(), CL_INVALID_COMMAND_QUEUE)?;
        ensure(!buffer.is_final(), CL_INVALID_OPERATION)?;
        ensure(!self.has_properties && !self.wants_handle, CL_INVALID_VALUE)?;
        let invalid = CL_INVALID_SYNC_POINT_WAIT_LIST_KHR;
        let waits = || self.waits.optional().or(Err(invalid));
        ensure(waits()?.all(|point| buffer.has(point)), invalid)?;
        Ok(Slot {
            last_wait: waits()?.max(),
            own: self.own,
            buffer,
        })
    }
}

impl Slot {
    pub fn fill(self, work: Work, keep: Keep) -> Result<()> {
        (self.own).write(self.buffer.record(work, self.last_wait, keep)?);
        Ok(())
    }
}

fn only_queue(queues: Handles<Queue>) -> Result<Ref<Queue>> {
    let mut queues = queues.required()?;
    match (queues.size_hint().0, queues.next()) {
        (1, Some(queue)) => queue.get(),
        _ => Err(CL_INVALID_VALUE),
    }
}

fn create(
    queues: Handles<Queue>,
    properties: Properties<cl_command_buffer_properties_khr>,
) -> Result<Ref<CommandBuffer>> {
    let queue = only_queue(queues)?;
    for &[name, flags] in properties.pairs(CL_INVALID_VALUE)? {
        let is_known = name == CL_COMMAND_BUFFER_FLAGS_KHR && only(flags, LAYERED_FLAGS);
        ensure(is_known, CL_INVALID_VALUE)?;
        ensure(flags == 0, CL_INVALID_PROPERTY)?;
    }
    Ok(CommandBuffer::create(queue, properties.to_vec()))
}

fn finalize(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.get()?.finalize()
}

fn enqueue(queues: Handles<Queue>, buffer: Handle<CommandBuffer>, events: Events) -> Result<()> {
    let buffer = buffer.get()?;
    let queue = match queues.is_empty() && queues.is_null() {
        true => buffer.queue.clone(),
        false => only_queue(queues)?,
    };
    ensure(queue.context == buffer.queue.context, CL_INVALID_CONTEXT)?;
    let is_same_device = queue.device == buffer.queue.device;
    ensure(is_same_device, CL_INCOMPATIBLE_COMMAND_QUEUE_KHR)?;
    let command = Command::on(queue, events)?;
    ensure(buffer.is_final(), CL_INVALID_OPERATION)?;
    command.replay(buffer)
}

fn get_info(buffer: Handle<CommandBuffer>, name: cl_uint, query: Query) -> Result<()> {
    let buffer = buffer.get()?;
    match name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => query.uint(1),
        CL_COMMAND_BUFFER_QUEUES_KHR => query.object(&buffer.queue),
        CL_COMMAND_BUFFER_CONTEXT_KHR => query.object(&buffer.queue.context),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => query.uint(buffer.references()),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => query.list(&buffer.properties),
        CL_COMMAND_BUFFER_STATE_KHR => query.uint(match buffer.is_final() {
            true => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            false => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
        }),
        _ => Err(CL_INVALID_VALUE),
    }
}

fn svm_copy(
    queue: Handle<Queue>,
    to: Option<HostAddress>,
    from: Option<HostAddress>,
    size: u64,
    events: Events,
) -> Result<()> {
    svm::copy(queue, false, to, from, size, events)
}

/// `None` for the queries of other features.
pub fn device_info(name: cl_device_info, query: &Query) -> Option<Result<()>> {
    Some(query.ulong(match name {
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR,
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => super::queue::SUPPORTED,
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => 0,
        _ => return None,
    }))
}

/// Like `entry!`, for the parameters that lie between a recording call's common ones.
macro_rules! recording {
    ($function:expr => ($($($raw:ident)&+),*)) => {
        c_function!((buffer, queue, properties, $($($raw,)+)* count, waits, point, handle) {
            entry!(@call $function, queue, $($($raw)&+,)* buffer & properties & count & waits & point & handle)
                .err()
                .unwrap_or(CL_SUCCESS)
        })
    };
}

/// The extension's function of that name.
#[rustfmt::skip]
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    match name {
        b"clCreateCommandBufferKHR" => typed!(clCreateCommandBufferKHR_t, entry!(create => (count & queues, properties) -> error)),
        b"clRetainCommandBufferKHR" => typed!(clRetainCommandBufferKHR_t, entry!(retain::<CommandBuffer> => (buffer))),
        b"clReleaseCommandBufferKHR" => typed!(clReleaseCommandBufferKHR_t, entry!(release::<CommandBuffer> => (buffer))),
        b"clFinalizeCommandBufferKHR" => typed!(clFinalizeCommandBufferKHR_t, entry!(finalize => (buffer))),
        b"clEnqueueCommandBufferKHR" => typed!(clEnqueueCommandBufferKHR_t, entry!(enqueue => (queue_count & queues, buffer, count & waits & event))),
        b"clGetCommandBufferInfoKHR" => typed!(clGetCommandBufferInfoKHR_t, entry!(get_info => (buffer, name, room & value & size))),
        b"clCommandBarrierWithWaitListKHR" => typed!(clCommandBarrierWithWaitListKHR_t, recording!(command::barrier => ())),
        b"clCommandNDRangeKernelKHR" => typed!(clCommandNDRangeKernelKHR_t, recording!(launch::nd_range => (kernel, dims & offset & global & local))),
        b"clCommandCopyBufferKHR" => typed!(clCommandCopyBufferKHR_t, recording!(transfer::copy => (from, to, from_offset, to_offset, size))),
        b"clCommandCopyBufferRectKHR" => typed!(clCommandCopyBufferRectKHR_t, recording!(transfer::copy_rectangle => (from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice))),
        b"clCommandFillBufferKHR" => typed!(clCommandFillBufferKHR_t, recording!(transfer::fill => (to, pattern & period, offset, size))),
        b"clCommandCopyImageKHR" => typed!(clCommandCopyImageKHR_t, recording!(image_transfer::copy => (from, to, from_origin, to_origin, region))),
        b"clCommandCopyImageToBufferKHR" => typed!(clCommandCopyImageToBufferKHR_t, recording!(image_transfer::copy_to_buffer => (from, to, origin, region, offset))),
        b"clCommandCopyBufferToImageKHR" => typed!(clCommandCopyBufferToImageKHR_t, recording!(image_transfer::copy_from_buffer => (from, to, offset, origin, region))),
        b"clCommandFillImageKHR" => typed!(clCommandFillImageKHR_t, recording!(image_transfer::fill => (image, color, origin, region))),
        b"clCommandSVMMemcpyKHR" => typed!(clCommandSVMMemcpyKHR_t, recording!(svm_copy => (to, from, size))),
        b"clCommandSVMMemFillKHR" => typed!(clCommandSVMMemFillKHR_t, recording!(svm::fill => (to, pattern & period, size))),
        _ => None,
    }
}
