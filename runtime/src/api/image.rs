//! Making images, and asking about them.

use isa_abi::{ImageFormat, ImageShape};
use opencl_sys::*;

use super::arguments::{FromC, Handle, Unsized};
use super::buffer::{self, check_flags, inherit_flags};
use super::external_memory::DmaBuf;
use super::image_format::{self, MAX_BUFFER_EXTENT, MAX_EXTENT, MAX_LAYERS};
use super::properties::NestedProperties;
use super::query::Query;
use crate::core::{Context, Image, Memory};
use crate::object::{Object, Ref};
use crate::{Result, ensure};

/// What a `cl_image_desc` asks for.
pub struct Description {
    shape: ImageShape,
    extent: [u64; 3],
    pitches: [u64; 2],
    /// The object whose bytes the image shares.
    base: Result<Option<Ref<Memory>>>,
}

impl FromC<*const cl_image_desc> for Option<Description> {
    unsafe fn from_c(raw: *const cl_image_desc) -> Self {
        // SAFETY: null or a description, by the caller's promise.
        let raw =
            unsafe { raw.as_ref() }.filter(|raw| raw.num_mip_levels | raw.num_samples == 0)?;
        let shape = image_format::shape_of(raw.image_type)?;
        let mut extent = [raw.image_width, raw.image_height, raw.image_depth];
        extent[shape.dimensions()..].fill(1);
        if shape.is_array() {
            extent[shape.dimensions()] = raw.image_array_size;
        }
        Some(Description {
            shape,
            extent: extent.map(|size| size as u64),
            pitches: [raw.image_row_pitch as u64, raw.image_slice_pitch as u64],
            // SAFETY: null or a handle, by the caller's promise.
            base: unsafe { Handle::from_c(raw.buffer) }.optional(),
        })
    }
}

impl Description {
    /// The image, and the bytes up to the end of its last texel.
    fn lay_out(&self, format: ImageFormat, has_memory: bool) -> Result<(Image, u64)> {
        let Self {
            shape,
            extent,
            pitches,
            ..
        } = *self;
        let limit = |axis| match shape {
            ImageShape::Buffer => MAX_BUFFER_EXTENT,
            _ if axis < shape.dimensions() => MAX_EXTENT,
            _ => MAX_LAYERS,
        };
        let fits = (0..3).all(|axis| (1..=limit(axis)).contains(&extent[axis]));
        ensure(fits, CL_INVALID_IMAGE_SIZE)?;
        ensure(has_memory || pitches[0] == 0, CL_INVALID_IMAGE_DESCRIPTOR)?;
        let pitches = if has_memory { pitches } else { [0; 2] };
        let whole =
            Image::layout(shape, format, extent, pitches).or(Err(CL_INVALID_IMAGE_DESCRIPTOR))?;
        let is_regular = whole.row_pitch.is_multiple_of(format.texel_bytes.into())
            && whole.has_whole_rows()
            && whole.row_pitch <= u32::MAX.into();
        ensure(is_regular, CL_INVALID_IMAGE_DESCRIPTOR)?;
        let pitches = [whole.row_pitch, whole.slice_pitch];
        Ok((
            Image {
                shape,
                format,
                extent,
                pitches,
            },
            whole.end(),
        ))
    }
}

pub fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: Option<cl_image_format>,
    description: Option<Description>,
    host: Unsized,
) -> Result<Ref<Memory>> {
    make(context.get()?, flags, format, description, host, None).map(Object::new)
}

pub fn create_with_properties(
    context: Handle<Context>,
    properties: NestedProperties,
    flags: cl_mem_flags,
    format: Option<cl_image_format>,
    description: Option<Description>,
    host: Unsized,
) -> Result<Ref<Memory>> {
    let context = context.get()?;
    let dma_buf = DmaBuf::named_by(&properties, &context)?;
    let mut image = make(context, flags, format, description, host, dma_buf)?;
    image.properties = properties.to_vec();
    Ok(Object::new(image))
}

pub fn create_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: Option<cl_image_format>,
    width: u64,
    height: u64,
    row_pitch: u64,
    host: Unsized,
) -> Result<Ref<Memory>> {
    let description = Description {
        shape: ImageShape::Plane,
        extent: [width, height, 1],
        pitches: [row_pitch, 0],
        base: Ok(None),
    };
    create(context, flags, format, Some(description), host).map_err(as_in_opencl_1_1)
}

pub fn create_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: Option<cl_image_format>,
    width: u64,
    height: u64,
    depth: u64,
    row_pitch: u64,
    slice_pitch: u64,
    host: Unsized,
) -> Result<Ref<Memory>> {
    let description = Description {
        shape: ImageShape::Volume,
        extent: [width, height, depth],
        pitches: [row_pitch, slice_pitch],
        base: Ok(None),
    };
    create(context, flags, format, Some(description), host).map_err(as_in_opencl_1_1)
}

fn as_in_opencl_1_1(error: cl_int) -> cl_int {
    match error {
        CL_INVALID_IMAGE_DESCRIPTOR => CL_INVALID_IMAGE_SIZE,
        other => other,
    }
}

fn make(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: Option<cl_image_format>,
    description: Option<Description>,
    host: Unsized,
    dma_buf: Option<DmaBuf>,
) -> Result<Memory> {
    check_flags(flags)?;
    let format = image_format::checked(format.ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?)?;
    let description = description.ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    let base = description
        .base
        .clone()
        .or(Err(CL_INVALID_IMAGE_DESCRIPTOR))?;
    ensure(
        base.is_none() || dma_buf.is_none(),
        CL_INVALID_IMAGE_DESCRIPTOR,
    )?;
    let has_memory = base.is_some() || dma_buf.is_some() || !host.is_null();
    let (image, size) = description.lay_out(format, has_memory)?;
    let mut memory = match (base, image.shape) {
        (Some(base), ImageShape::Buffer | ImageShape::Plane) if base.image.is_none() => {
            ensure(base.context == context, CL_INVALID_CONTEXT)?;
            ensure(size <= base.size, CL_INVALID_IMAGE_DESCRIPTOR)?;
            ensure(host.is_null(), CL_INVALID_HOST_PTR)?;
            let flags = inherit_flags(base.flags, flags)?;
            Memory::within(base, flags, 0, size)
        }
        (Some(_), _) | (None, ImageShape::Buffer) => return Err(CL_INVALID_IMAGE_DESCRIPTOR),
        (None, _) => {
            ensure(size <= context.max_allocation(), CL_INVALID_IMAGE_SIZE)?;
            match dma_buf {
                Some(dma_buf) => match dma_buf.import(context, flags, host.with_size(size)) {
                    Err(CL_INVALID_BUFFER_SIZE) => return Err(CL_INVALID_IMAGE_SIZE),
                    other => other?,
                },
                None => buffer::allocate(context, flags, host.with_size(size))?,
            }
        }
    };
    memory.image = Some(image);
    Ok(memory)
}

pub fn get_info(memory: Handle<Memory>, name: cl_image_info, query: Query) -> Result<()> {
    let memory = memory.get()?;
    let image = memory.image.ok_or(CL_INVALID_MEM_OBJECT)?;
    let dimensions = image.shape.dimensions();
    let extent = |axis| {
        if axis < dimensions {
            image.extent[axis]
        } else {
            0
        }
    };
    match name {
        CL_IMAGE_FORMAT => query.list(&[cl_image_format {
            image_channel_order: image.format.order.into(),
            image_channel_data_type: image.format.channel_type.into(),
        }]),
        CL_IMAGE_ELEMENT_SIZE => query.size(image.format.texel_bytes.into()),
        CL_IMAGE_ROW_PITCH => query.size(image.reported_pitches()[0]),
        CL_IMAGE_SLICE_PITCH => query.size(image.reported_pitches()[1]),
        CL_IMAGE_WIDTH => query.size(extent(0)),
        CL_IMAGE_HEIGHT => query.size(extent(1)),
        CL_IMAGE_DEPTH => query.size(extent(2)),
        CL_IMAGE_ARRAY_SIZE if image.shape.is_array() => query.size(image.extent[dimensions]),
        CL_IMAGE_ARRAY_SIZE => query.size(0),
        CL_IMAGE_BUFFER => query.object_or_null(memory.parent.as_ref()),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => query.uint(0),
        _ => Err(CL_INVALID_VALUE),
    }
}
