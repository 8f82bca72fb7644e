//! Reading, writing, copying, filling and mapping images.

use opencl_sys::*;

use super::arguments::{Handle, Out, Unsized};
use super::command::{Command, Events};
use super::map;
use super::transfer::{HostTransfer, Point, copying};
use crate::core::{HostAddress, Image, Memory, Queue, Rectangle};
use crate::object::Ref;
use crate::{Result, ensure};

/// A box of an image's texels.
struct Part {
    memory: Ref<Memory>,
    image: Image,
    region: [u64; 3],
    bytes: Rectangle,
}

impl Part {
    fn of(
        command: &mut Command,
        image: Handle<Memory>,
        origin: Point,
        region: Point,
    ) -> Result<Self> {
        let memory = command.memory(image)?;
        let image = memory.image.ok_or(CL_INVALID_MEM_OBJECT)?;
        let (origin, region) = origin.zip(region).ok_or(CL_INVALID_VALUE)?;
        let bytes = image.part(origin, region)?;
        Ok(Self {
            memory,
            image,
            region,
            bytes,
        })
    }

    /// The same texels, packed into a buffer from `offset` on.
    fn packed(&self, offset: u64) -> Result<Rectangle> {
        Rectangle::new([offset, 0, 0], self.bytes.extent, [0; 2])
    }
}

/// A read or a write, as `COMMAND` says.
pub fn with_host<const COMMAND: cl_command_type>(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: bool,
    origin: Point,
    region: Point,
    row_pitch: u64,
    slice_pitch: u64,
    host: Option<HostAddress>,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let part = Part::of(&mut command, image, origin, region)?;
    let Image { shape, format, .. } = part.image;
    let transfer = HostTransfer {
        memory: part.memory,
        in_memory: part.bytes,
        host,
        on_host: Image::layout(shape, format, part.region, [row_pitch, slice_pitch])?,
    };
    transfer.enqueue(command, COMMAND)
}

pub fn copy(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    source_origin: Point,
    target_origin: Point,
    region: Point,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let from = Part::of(&mut command, source, source_origin, region)?;
    let to = Part::of(&mut command, target, target_origin, region)?;
    ensure(
        from.image.format == to.image.format,
        CL_IMAGE_FORMAT_MISMATCH,
    )?;
    let work = copying(&from.memory, from.bytes, &to.memory, to.bytes)?;
    command.enqueue(CL_COMMAND_COPY_IMAGE, work)
}

pub fn copy_to_buffer(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: Point,
    region: Point,
    offset: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let buffer = command.buffer(buffer)?;
    let part = Part::of(&mut command, image, origin, region)?;
    let work = copying(&part.memory, part.bytes, &buffer, part.packed(offset)?)?;
    command.enqueue(CL_COMMAND_COPY_IMAGE_TO_BUFFER, work)
}

pub fn copy_from_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: u64,
    origin: Point,
    region: Point,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let buffer = command.buffer(buffer)?;
    let part = Part::of(&mut command, image, origin, region)?;
    let work = copying(&buffer, part.packed(offset)?, &part.memory, part.bytes)?;
    command.enqueue(CL_COMMAND_COPY_BUFFER_TO_IMAGE, work)
}

pub fn fill(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    color: Unsized,
    origin: Point,
    region: Point,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let part = Part::of(&mut command, image, origin, region)?;
    let color = color.with_size(size_of::<[u32; 4]>() as u64);
    let color = bytemuck::pod_read_unaligned(color.get().ok_or(CL_INVALID_VALUE)?);
    let work = part.memory.filling(part.bytes, &part.image.texel(color))?;
    command.enqueue(CL_COMMAND_FILL_IMAGE, work)
}

pub fn map(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: bool,
    flags: cl_map_flags,
    origin: Point,
    region: Point,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    events: Events,
) -> Result<HostAddress> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let part = Part::of(&mut command, image, origin, region)?;
    let [row, slice] = part.image.reported_pitches();
    let has_places = row_pitch.is_wanted() && (slice == 0 || slice_pitch.is_wanted());
    ensure(has_places, CL_INVALID_VALUE)?;
    let address = map::map(
        command,
        CL_COMMAND_MAP_IMAGE,
        &part.memory,
        flags,
        part.bytes,
    )?;
    row_pitch.write(row as usize);
    slice_pitch.write(slice as usize);
    Ok(address)
}
