//! The shapes and formats that images may have.

use isa_abi::{ImageFormat, ImageShape};
use opencl_sys::*;

use super::arguments::{Handle, OutList};
use super::buffer::check_flags;
use crate::core::Context;
use crate::{Result, ensure};

/// The most texels along a dimension.
pub const MAX_EXTENT: u64 = 1 << 15;
pub const MAX_BUFFER_EXTENT: u64 = 1 << 27;
pub const MAX_LAYERS: u64 = 2048;

const SHAPES: [(cl_mem_object_type, ImageShape); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageShape::Line),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageShape::LineArray),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageShape::Buffer),
    (CL_MEM_OBJECT_IMAGE2D, ImageShape::Plane),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageShape::PlaneArray),
    (CL_MEM_OBJECT_IMAGE3D, ImageShape::Volume),
];

pub fn shape_of(kind: cl_mem_object_type) -> Option<ImageShape> {
    SHAPES.iter().find(|row| row.0 == kind).map(|row| row.1)
}

pub fn kind_of(shape: Option<ImageShape>) -> cl_mem_object_type {
    let row = SHAPES.iter().find(|row| Some(row.1) == shape);
    row.map_or(CL_MEM_OBJECT_BUFFER, |row| row.0)
}

// The constants are spelt as in C.
#[allow(non_upper_case_globals)]
pub fn checked(format: cl_image_format) -> Result<ImageFormat> {
    let (order, data) = (format.image_channel_order, format.image_channel_data_type);
    let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&data);
    let is_byte = matches!(
        data,
        CL_SNORM_INT8 | CL_UNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8
    );
    let is_plain = is_integer
        || matches!(
            data,
            CL_SNORM_INT8..=CL_UNORM_INT16 | CL_HALF_FLOAT | CL_FLOAT
        );
    let is_allowed = match order {
        CL_R | CL_A | CL_RG | CL_RA | CL_Rx | CL_RGx => is_plain,
        CL_RGBA => is_plain || data == CL_UNORM_INT_101010_2,
        CL_BGRA | CL_ARGB | CL_ABGR => is_byte,
        CL_INTENSITY | CL_LUMINANCE => is_plain && !is_integer,
        CL_RGB | CL_RGBx => (CL_UNORM_SHORT_565..=CL_UNORM_INT_101010).contains(&data),
        CL_DEPTH => matches!(data, CL_UNORM_INT16 | CL_FLOAT),
        CL_sRGB..=CL_sBGRA => data == CL_UNORM_INT8,
        _ => false,
    };
    ensure(is_allowed, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
    // Depth images are an extension of their own.
    (ImageFormat::new(order, data).filter(|_| order != CL_DEPTH))
        .ok_or(CL_IMAGE_FORMAT_NOT_SUPPORTED)
}

/// Every shape and every kind of access has the same formats.
pub fn list(
    context: Handle<Context>,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    out: OutList<cl_image_format>,
) -> Result<()> {
    context.get()?;
    check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    shape_of(kind).ok_or(CL_INVALID_VALUE)?;
    out.check_room()?;
    let all = (CL_R..=CL_ABGR).flat_map(|image_channel_order| {
        (CL_SNORM_INT8..=CL_FLOAT).map(move |image_channel_data_type| cl_image_format {
            image_channel_order,
            image_channel_data_type,
        })
    });
    out.write(&Vec::from_iter(
        all.filter(|&format| checked(format).is_ok()),
    ));
    Ok(())
}
