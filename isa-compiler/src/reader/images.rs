//! Image types and instructions.

use isa_abi::{ImageAccess, ImageShape, sampler};
use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Type as Scalar, Value, Values};
use spirv::{AccessQualifier, Dim, Op, SamplerAddressingMode, SamplerFilterMode};

use super::translator::{Class, Operation, Translator, one};
use super::types::Kind;
use crate::builtins::float;
use crate::builtins::image::Image;
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Instruction};

/// Reads OpTypeImage.
pub(super) fn image_kind(definition: Instruction) -> Result<Kind> {
    if definition.word(5)? != 0 {
        return Err(unsupported!("a multisampled image"));
    }
    let shape = match (
        definition.enumerant(2, Dim::from_u32)?,
        definition.word(4)? != 0,
    ) {
        (Dim::Dim1D, false) => ImageShape::Line,
        (Dim::Dim1D, true) => ImageShape::LineArray,
        (Dim::DimBuffer, false) => ImageShape::Buffer,
        (Dim::Dim2D, false) => ImageShape::Plane,
        (Dim::Dim2D, true) => ImageShape::PlaneArray,
        (Dim::Dim3D, false) => ImageShape::Volume,
        (dimension, _) => return Err(unsupported!("this kind of {dimension:?} image")),
    };
    let access = match definition.optional(8).and_then(AccessQualifier::from_u32) {
        Some(AccessQualifier::WriteOnly) => ImageAccess::WriteOnly,
        Some(AccessQualifier::ReadWrite) => ImageAccess::ReadWrite,
        _ => ImageAccess::ReadOnly,
    };
    Ok(Kind::Image { shape, access })
}

/// Reads OpConstantSampler.
pub(super) fn sampler_bits(definition: Instruction) -> Result<u32> {
    let addressing = match definition.enumerant(2, SamplerAddressingMode::from_u32)? {
        SamplerAddressingMode::None => sampler::ADDRESS_NONE,
        SamplerAddressingMode::ClampToEdge => sampler::ADDRESS_CLAMP_TO_EDGE,
        SamplerAddressingMode::Clamp => sampler::ADDRESS_CLAMP,
        SamplerAddressingMode::Repeat => sampler::ADDRESS_REPEAT,
        SamplerAddressingMode::RepeatMirrored => sampler::ADDRESS_MIRRORED_REPEAT,
    };
    let normalized = if definition.word(3)? != 0 {
        sampler::NORMALIZED_COORDS
    } else {
        0
    };
    let filter = match definition.enumerant(4, SamplerFilterMode::from_u32)? {
        SamplerFilterMode::Nearest => sampler::FILTER_NEAREST,
        SamplerFilterMode::Linear => sampler::FILTER_LINEAR,
    };
    Ok(addressing | normalized | filter)
}

impl Translator<'_, '_> {
    /// An image, and its sampler if it comes with one.
    fn image(&mut self, id: Id) -> Result<(Image, Option<Value>)> {
        let value = self.value(id)?;
        let (Kind::Image { shape, .. } | Kind::SampledImage(shape)) = value.ty.kind else {
            return Err(malformed!("%{id} is not an image"));
        };
        let descriptor = value.parts[0];
        Ok((Image { shape, descriptor }, value.parts.get(1).copied()))
    }

    /// The first `count` lanes of an operand, as i32 or f32.
    fn image_operand(&mut self, id: Id, class: Class, count: usize) -> Result<Values> {
        let lanes = self.lanes(id, class)?;
        let lanes = lanes
            .get(..count)
            .ok_or_else(|| malformed!("%{id} has too few lanes"))?;
        let as_word = |&lane: &Value| match self.b.ty(lane).is_float() {
            true => float::convert(&mut self.b, lane, Scalar::F32),
            false => self.b.resize(lane, Scalar::I32, Signed),
        };
        Ok(lanes.iter().map(as_word).collect())
    }

    pub(super) fn read_image_write(&mut self, instruction: Instruction) -> Result<()> {
        let (image, _) = self.image(instruction.word(0)?)?;
        let position = self.image_operand(
            instruction.word(1)?,
            Class::Integer,
            image.coordinate_count(),
        )?;
        // A depth image takes one lane.
        let lanes = self.lanes(instruction.word(2)?, Class::Any)?.len();
        let color = self.image_operand(instruction.word(2)?, Class::Any, lanes)?;
        image.write(
            &mut self.b,
            &position,
            std::array::from_fn(|channel| color[channel % lanes]),
        );
        Ok(())
    }

    pub(super) fn read_image_operation(&mut self, operation: Operation) -> Result<Option<Values>> {
        let words = match operation.op {
            Op::SampledImage => return self.concatenate(operation.operands).map(Some),
            Op::Image => return Ok(Some(one(self.image(operation.word(0)?)?.0.descriptor))),
            Op::ImageRead | Op::ImageSampleExplicitLod => {
                return self.read_texel(operation).map(Some);
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (image, _) = self.image(operation.word(0)?)?;
                (0..image.coordinate_count())
                    .map(|axis| image.extent(&mut self.b, axis))
                    .collect()
            }
            Op::ImageQueryOrder => one(self.image(operation.word(0)?)?.0.order(&mut self.b)),
            Op::ImageQueryFormat => {
                one(self.image(operation.word(0)?)?.0.channel_type(&mut self.b))
            }
            _ => return Ok(None),
        };
        let result = self.result_lane(operation, Class::Integer)?;
        Ok(Some(
            words
                .into_iter()
                .map(|word| self.b.resize(word, result, Unsigned))
                .collect(),
        ))
    }

    fn read_texel(&mut self, operation: Operation) -> Result<Values> {
        let (image, sampler) = self.image(operation.word(0)?)?;
        let sampler =
            sampler.unwrap_or_else(|| self.b.i32(sampler::ADDRESS_NONE | sampler::FILTER_NEAREST));
        let coordinates =
            self.image_operand(operation.word(1)?, Class::Any, image.coordinate_count())?;
        let (result, count) = operation.ty.lanes()?;
        let word = if result.is_float() {
            Scalar::F32
        } else {
            Scalar::I32
        };
        let color = image.sample(&mut self.b, sampler, &coordinates, word);
        let as_result = |channel| match result.is_float() {
            true => float::convert(&mut self.b, channel, result),
            false => self.b.resize(channel, result, Signed),
        };
        Ok(color.into_iter().take(count).map(as_result).collect())
    }
}
