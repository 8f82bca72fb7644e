//! Maps. A map returns its address at once, and fills it when it runs.

use katydid_engine::{Status, Work};
use opencl_sys::*;

use super::arguments::Handle;
use super::buffer::{check_host_reads, check_host_writes};
use super::command::{Command, Events};
use crate::core::{HostAddress, Mapping, Memory, Queue, Rectangle};
use crate::{Result, ensure};

struct Access {
    reads: bool,
    writes: bool,
    keeps_contents: bool,
}

impl Access {
    fn of(flags: cl_map_flags, buffer: &Memory) -> Result<Self> {
        const BOTH: cl_map_flags = CL_MAP_READ | CL_MAP_WRITE;
        let (reads, writes) = match flags {
            // Whatever the buffer allows, which is usually both.
            0 => (false, check_host_writes(buffer).is_ok()),
            BOTH => (true, true),
            CL_MAP_READ => (true, false),
            CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION => (false, true),
            _ => return Err(CL_INVALID_VALUE),
        };
        Ok(Self {
            reads: reads || !writes,
            writes,
            keeps_contents: flags != CL_MAP_WRITE_INVALIDATE_REGION,
        })
    }
}

pub fn map_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    flags: cl_map_flags,
    offset: u64,
    size: u64,
    events: Events,
) -> Result<HostAddress> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let buffer = command.buffer(buffer)?;
    map(
        command,
        CL_COMMAND_MAP_BUFFER,
        &buffer,
        flags,
        Rectangle::linear(offset, size)?,
    )
}

/// `command` keeps `memory`.
pub fn map(
    command: Command,
    command_type: cl_command_type,
    memory: &Memory,
    flags: cl_map_flags,
    range: Rectangle,
) -> Result<HostAddress> {
    ensure(!range.is_empty(), CL_INVALID_VALUE)?;
    let from = range.within(memory)?;
    let access = Access::of(flags, memory)?;
    if access.reads {
        check_host_reads(memory)?;
    }
    if access.writes {
        check_host_writes(memory)?;
    }
    let view = memory.host_view(&command.queue.device, range.end() - range.start())?;
    let work = match access.keeps_contents {
        true => Work::Read {
            from,
            // SAFETY: the view is the memory's, which the command keeps.
            to: unsafe { range.on_host(view) }?,
            extent: range.extent,
        },
        false => Work::Nothing,
    };
    let mapping = Mapping {
        view,
        range,
        writes: access.writes,
        event: command.enqueue_with_event(command_type, work)?,
    };
    let address = mapping.address();
    memory.mappings.lock().push(mapping);
    Ok(address)
}

pub fn unmap_object(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    address: Option<HostAddress>,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let memory = command.memory(memory)?;
    let address = address.ok_or(CL_INVALID_VALUE)?;
    unmap(command, CL_COMMAND_UNMAP_MEM_OBJECT, &memory, address)
}

/// `command` keeps `memory`.
pub fn unmap(
    command: Command,
    command_type: cl_command_type,
    memory: &Memory,
    address: HostAddress,
) -> Result<()> {
    let mapping = {
        let mut mappings = memory.mappings.lock();
        let index = mappings.iter().rposition(|each| each.address() == address);
        mappings.remove(index.ok_or(CL_INVALID_VALUE)?)
    };
    writing_back(memory, &mapping)
        .and_then(|work| command.enqueue(command_type, work))
        .inspect_err(|_| memory.mappings.lock().push(mapping))
}

fn writing_back(memory: &Memory, mapping: &Mapping) -> Result<Work> {
    // A map that failed has left stale bytes in the view.
    if !mapping.writes || matches!(mapping.event.status(), Status::Failed(_)) {
        return Ok(Work::Nothing);
    }
    let range = mapping.range;
    Ok(Work::Write {
        // SAFETY: the view is the memory's, which the command keeps.
        from: unsafe { range.on_host(mapping.view) }?,
        to: range.within(memory)?,
        extent: range.extent,
    })
}
