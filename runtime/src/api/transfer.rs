//! Reads, writes, copies, fills and migrations.

use katydid_engine::Work;
use opencl_sys::*;

use super::arguments::{Bytes, Handle, Handles};
use super::buffer::{check_host_reads, check_host_writes, check_range};
use super::command::{Command, Events};
use super::only;
use crate::core::{HostAddress, Memory, Queue, Rectangle};
use crate::object::Ref;
use crate::{Result, ensure};

pub type Point = Option<[u64; 3]>;

/// A transfer between a memory object and the program's memory.
pub struct HostTransfer {
    pub memory: Ref<Memory>,
    pub in_memory: Rectangle,
    pub host: Option<HostAddress>,
    pub on_host: Rectangle,
}

impl HostTransfer {
    pub fn enqueue(self, command: Command, command_type: cl_command_type) -> Result<()> {
        let extent = self.in_memory.extent;
        let place = self.in_memory.within(&self.memory)?;
        // SAFETY: OpenCL has the program lend this memory until the command ends.
        let host = unsafe { self.on_host.on_host(self.host.ok_or(CL_INVALID_VALUE)?) }?;
        let reads = [
            CL_COMMAND_READ_BUFFER,
            CL_COMMAND_READ_BUFFER_RECT,
            CL_COMMAND_READ_IMAGE,
        ];
        let work = if reads.contains(&command_type) {
            check_host_reads(&self.memory)?;
            let (from, to) = (place, host);
            Work::Read { from, to, extent }
        } else {
            check_host_writes(&self.memory)?;
            let (from, to) = (host, place);
            Work::Write { from, to, extent }
        };
        command.enqueue(command_type, unless(self.in_memory.is_empty(), work))
    }
}

fn rectangle(origin: Point, extent: Point, row_pitch: u64, slice_pitch: u64) -> Result<Rectangle> {
    let (origin, extent) = origin.zip(extent).ok_or(CL_INVALID_VALUE)?;
    let rectangle = Rectangle::new(origin, extent, [row_pitch, slice_pitch])?;
    ensure(rectangle.has_whole_rows(), CL_INVALID_VALUE)?;
    Ok(rectangle)
}

pub fn unless(is_empty: bool, work: Work) -> Work {
    if is_empty { Work::Nothing } else { work }
}

/// A read or a write, as `COMMAND` says.
pub fn linear<const COMMAND: cl_command_type>(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    offset: u64,
    size: u64,
    host: Option<HostAddress>,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let transfer = HostTransfer {
        memory: command.buffer(buffer)?,
        in_memory: Rectangle::linear(offset, size)?,
        host,
        on_host: Rectangle::linear(0, size)?,
    };
    transfer.enqueue(command, COMMAND)
}

/// A read or a write, as `COMMAND` says.
pub fn rectangular<const COMMAND: cl_command_type>(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    buffer_origin: Point,
    host_origin: Point,
    extent: Point,
    buffer_row_pitch: u64,
    buffer_slice_pitch: u64,
    host_row_pitch: u64,
    host_slice_pitch: u64,
    host: Option<HostAddress>,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let transfer = HostTransfer {
        memory: command.buffer(buffer)?,
        in_memory: rectangle(buffer_origin, extent, buffer_row_pitch, buffer_slice_pitch)?,
        host,
        on_host: rectangle(host_origin, extent, host_row_pitch, host_slice_pitch)?,
    };
    transfer.enqueue(command, COMMAND)
}

pub fn copy(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    source_offset: u64,
    target_offset: u64,
    size: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let (source, target) = (command.buffer(source)?, command.buffer(target)?);
    let from = Rectangle::linear(source_offset, size)?;
    let to = Rectangle::linear(target_offset, size)?;
    command.enqueue(CL_COMMAND_COPY_BUFFER, copying(&source, from, &target, to)?)
}

pub fn copy_rectangle(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    source_origin: Point,
    target_origin: Point,
    extent: Point,
    source_row_pitch: u64,
    source_slice_pitch: u64,
    target_row_pitch: u64,
    target_slice_pitch: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let (source, target) = (command.buffer(source)?, command.buffer(target)?);
    let from = rectangle(source_origin, extent, source_row_pitch, source_slice_pitch)?;
    let to = rectangle(target_origin, extent, target_row_pitch, target_slice_pitch)?;
    let share_a_pitch = from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch;
    ensure(source != target || share_a_pitch, CL_INVALID_VALUE)?;
    command.enqueue(
        CL_COMMAND_COPY_BUFFER_RECT,
        copying(&source, from, &target, to)?,
    )
}

pub fn copying(source: &Memory, from: Rectangle, target: &Memory, to: Rectangle) -> Result<Work> {
    let work = Work::Copy {
        from: from.within(source)?,
        to: to.within(target)?,
        extent: from.extent,
    };
    let overlap = source.shares_storage_with(target)
        && from
            .shifted(source.start)
            .overlaps(to.shifted(target.start));
    ensure(!overlap, CL_MEM_COPY_OVERLAP)?;
    Ok(unless(from.is_empty(), work))
}

pub fn fill(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    pattern: Bytes,
    offset: u64,
    size: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let buffer = command.buffer(buffer)?;
    command.enqueue(
        CL_COMMAND_FILL_BUFFER,
        filling(&buffer, pattern, offset, size)?,
    )
}

pub fn filling(buffer: &Memory, pattern: Bytes, offset: u64, size: u64) -> Result<Work> {
    check_range(buffer, offset, size)?;
    let step = pattern.size as u64;
    ensure(step.is_power_of_two() && step <= 128, CL_INVALID_VALUE)?;
    ensure((offset | size).is_multiple_of(step), CL_INVALID_VALUE)?;
    let work = Work::Fill {
        to: buffer.span(offset, size),
        pattern: pattern.get().ok_or(CL_INVALID_VALUE)?.into(),
    };
    Ok(unless(size == 0, work))
}

pub fn migrate(
    queue: Handle<Queue>,
    buffers: Handles<Memory>,
    flags: cl_mem_migration_flags,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let spans = (buffers.required()?)
        .map(|buffer| {
            command
                .memory(buffer)
                .map(|whole| whole.span(0, whole.size))
        })
        .collect::<Result<_>>()?;
    command.enqueue(CL_COMMAND_MIGRATE_MEM_OBJECTS, migrating(spans, flags)?)
}

pub fn migrating(spans: Vec<katydid_engine::Span>, flags: cl_mem_migration_flags) -> Result<Work> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure(only(flags, known), CL_INVALID_VALUE)?;
    let work = Work::Migrate {
        spans,
        keep_contents: flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0,
    };
    // The host sees a buffer only through a map, which fetches it anyway.
    Ok(unless(flags & CL_MIGRATE_MEM_OBJECT_HOST != 0, work))
}
