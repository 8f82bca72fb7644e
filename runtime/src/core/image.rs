//! Images. Their texels lie in linear memory, laid out alike on the GPU and in the host view.

use half::f16;
use isa_abi::{ImageDescriptor, ImageFormat, ImageShape};
use opencl_sys::*;

use super::Rectangle;
use crate::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub shape: ImageShape,
    pub format: ImageFormat,
    /// The size along each coordinate: layers are the one after the last dimension.
    pub extent: [u64; 3],
    /// The bytes between steps of the second coordinate, and of the third.
    pub pitches: [u64; 2],
}

impl Image {
    /// The bytes of `region` texels, packed or with the pitches that a program gave.
    pub fn layout(
        shape: ImageShape,
        format: ImageFormat,
        [width, height, depth]: [u64; 3],
        [row_pitch, slice_pitch]: [u64; 2],
    ) -> Result<Rectangle> {
        let pitches = match shape {
            ImageShape::Line | ImageShape::Buffer | ImageShape::Plane => [row_pitch, 0],
            ImageShape::LineArray if slice_pitch == 0 => [row_pitch, 0],
            ImageShape::LineArray => [slice_pitch, 0],
            ImageShape::PlaneArray | ImageShape::Volume => [row_pitch, slice_pitch],
        };
        let row = width.saturating_mul(format.texel_bytes.into());
        Rectangle::new([0; 3], [row, height, depth], pitches)
    }

    pub fn part(&self, origin: [u64; 3], region: [u64; 3]) -> Result<Rectangle> {
        let is_inside =
            |axis: usize| origin[axis].saturating_add(region[axis]) <= self.extent[axis];
        ensure((0..3).all(is_inside), CL_INVALID_VALUE)?;
        let in_bytes = |[x, y, z]: [u64; 3]| [x * u64::from(self.format.texel_bytes), y, z];
        Rectangle::new(in_bytes(origin), in_bytes(region), self.pitches)
    }

    /// The row and slice pitch as OpenCL reports them.
    pub fn reported_pitches(&self) -> [u64; 2] {
        match self.shape {
            ImageShape::Line | ImageShape::Buffer | ImageShape::Plane => [self.pitches[0], 0],
            ImageShape::LineArray => [self.pitches[0]; 2],
            ImageShape::PlaneArray | ImageShape::Volume => self.pitches,
        }
    }

    /// The launch fills in the address.
    pub fn descriptor(&self) -> ImageDescriptor {
        let [row_pitch, slice_pitch] = self.reported_pitches();
        ImageDescriptor {
            address: 0,
            slice_pitch,
            extent: self.extent.map(|size| size as u32),
            row_pitch: row_pitch as u32,
            format: self.format,
        }
    }

    /// The texel for a colour, whose parts are floats or integers as the format has it.
    pub fn texel(&self, color: [u32; 4]) -> Vec<u8> {
        let mut texel = vec![0; self.format.texel_bytes.into()];
        let size = usize::from(self.format.channel_bytes);
        // Where several parts share a channel, red is written last.
        for (offset, part) in self.format.offsets.into_iter().zip(color).rev() {
            if offset != ImageFormat::ABSENT {
                let channel = self.channel(part).to_le_bytes();
                texel[offset.into()..][..size].copy_from_slice(&channel[..size]);
            }
        }
        texel
    }

    fn channel(&self, part: u32) -> i64 {
        let greatest = (1 << (8 * self.format.channel_bytes - self.format.is_signed)) - 1;
        let float = f32::from_bits(part);
        let scaled = |least| (float.clamp(least, 1.0) * greatest as f32).round_ties_even() as i64;
        match self.format.channel_type.into() {
            CL_FLOAT => part.into(),
            CL_HALF_FLOAT => f16::from_f32(float).to_bits().into(),
            CL_UNORM_INT8 | CL_UNORM_INT16 => scaled(0.0),
            CL_SNORM_INT8 | CL_SNORM_INT16 => scaled(-1.0),
            CL_SIGNED_INT8..=CL_SIGNED_INT32 => i64::from(part as i32).clamp(!greatest, greatest),
            _ => i64::from(part).min(greatest),
        }
    }
}
