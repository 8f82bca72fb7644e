//! Conversions between numbers, pointers and bit patterns.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Op as IrOp, Round, Sign, Space, Type as Scalar, Values};
use spirv::{Decoration, FPRoundingMode, MemorySemantics, Op};

use super::arithmetic::sign_if;
use super::translator::Class::{Any, Float, Integer, Pointer};
use super::translator::{Operation, Translator};
use crate::builtins::{Shorthand, float, integer, memory};
use crate::error::{Result, malformed};
use crate::module::Id;

pub(super) fn rounding(mode: u32) -> Result<Round> {
    match FPRoundingMode::from_u32(mode) {
        Some(FPRoundingMode::RTE) => Ok(Round::NearestEven),
        Some(FPRoundingMode::RTZ) => Ok(Round::Zero),
        Some(FPRoundingMode::RTP) => Ok(Round::Up),
        Some(FPRoundingMode::RTN) => Ok(Round::Down),
        None => Err(malformed!("the rounding mode {mode} is unknown")),
    }
}

/// The source's sign, the result's type and sign, and whether it saturates, of a name such as
/// `_Z22convert_uchar4_sat_rteDv4_i`.
fn integer_conversion(mangled: &str) -> Option<(Sign, Scalar, Sign, bool)> {
    let name = (mangled.strip_prefix("_Z")?).trim_start_matches(char::is_numeric);
    let (result, rest) = name.strip_prefix("convert_")?.split_once('_')?;
    let from_sign = match rest.rsplit_once("rt")?.1.as_bytes() {
        [_, .., b'D', b'h'] => return None,
        [_, .., b'c' | b'a' | b's' | b'i' | b'l'] => Signed,
        [_, .., b'h' | b't' | b'j' | b'm'] => Unsigned,
        _ => return None,
    };
    let to = match (result.trim_start_matches('u')).trim_end_matches(char::is_numeric) {
        "char" => Scalar::I8,
        "short" => Scalar::I16,
        "int" => Scalar::I32,
        "long" => Scalar::I64,
        _ => return None,
    };
    let to_sign = sign_if(!result.starts_with('u'));
    Some((from_sign, to, to_sign, rest.starts_with("sat_")))
}

impl Translator<'_, '_> {
    /// llvm-spirv 19 does not translate a conversion between integers that names a rounding.
    pub(super) fn read_named_conversion(
        &mut self,
        mangled: &str,
        operands: &[Id],
    ) -> Result<Option<Values>> {
        let (Some((from_sign, to, to_sign, saturates)), &[source]) =
            (integer_conversion(mangled), operands)
        else {
            return Ok(None);
        };
        let lanes = self.lanes(source, Integer)?;
        let converted = lanes.iter().map(|&lane| match saturates {
            true => integer::saturate(&mut self.b, lane, from_sign, to, to_sign),
            false => self.b.resize(lane, to, from_sign),
        });
        Ok(Some(converted.collect()))
    }

    pub(super) fn read_conversion(&mut self, operation: Operation) -> Result<Option<Values>> {
        let (id, op) = (operation.id, operation.op);
        let saturates = || self.index.is_decorated(id, Decoration::SaturatedConversion);
        let round_or = |default| {
            (self.index.decoration(id, Decoration::FPRoundingMode)).map_or(Ok(default), rounding)
        };
        match op {
            Op::UConvert | Op::SConvert | Op::SatConvertSToU | Op::SatConvertUToS => {
                let to = self.result_lane(operation, Integer)?;
                let (from_sign, to_sign, saturates) = match op {
                    Op::UConvert => (Unsigned, Unsigned, saturates()),
                    Op::SConvert => (Signed, Signed, saturates()),
                    Op::SatConvertSToU => (Signed, Unsigned, true),
                    _ => (Unsigned, Signed, true),
                };
                self.lanewise(operation, &[Integer], |b, x| match saturates {
                    true => integer::saturate(b, x[0], from_sign, to, to_sign),
                    false => b.resize(x[0], to, from_sign),
                })
            }
            Op::ConvertFToU | Op::ConvertFToS => {
                let to = self.result_lane(operation, Integer)?;
                let convert =
                    IrOp::FloatToInt(sign_if(op == Op::ConvertFToS), round_or(Round::Zero)?);
                // The library indexes tables with what it converts, even when that is NaN.
                let saturates = saturates() || self.is_in_library();
                self.lanewise(operation, &[Float], |b, x| {
                    let converted = b.typed(convert, to, x);
                    if !saturates || to.bits().max(b.ty(x[0]).bits()) < 64 {
                        return converted;
                    }
                    let (is_nan, zero) = (float::is_nan(b, x[0]), b.constant(to, 0));
                    b.select(is_nan, zero, converted)
                })
            }
            Op::ConvertUToF | Op::ConvertSToF => {
                let to = self.result_lane(operation, Float)?;
                let round = round_or(Round::NearestEven)?;
                let convert = IrOp::IntToFloat(sign_if(op == Op::ConvertSToF), round);
                self.lanewise(operation, &[Integer], |b, x| b.typed(convert, to, x))
            }
            Op::FConvert => {
                let to = self.result_lane(operation, Float)?;
                let round = round_or(Round::NearestEven)?;
                self.lanewise(operation, &[Float], |b, x| {
                    float::convert_rounding(b, x[0], to, round)
                })
            }
            Op::ConvertPtrToU => {
                let to = self.result_lane(operation, Integer)?;
                self.lanewise(operation, &[Pointer], |b, x| memory::address(b, x[0], to))
            }
            Op::ConvertUToPtr => {
                let space = self.result_space(operation)?;
                self.lanewise(operation, &[Integer], |b, x| {
                    memory::pointer(b, x[0], space)
                })
            }
            Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                let space = self.result_space(operation)?;
                self.lanewise(operation, &[Pointer], |b, x| b.space_cast(x[0], space))
            }
            Op::GenericCastToPtrExplicit => {
                let space = self.result_space(operation)?;
                self.lanewise(operation, &[Pointer], |b, x| {
                    let (is_inside, cast) =
                        (b.op(IrOp::InSpace(space), x), b.space_cast(x[0], space));
                    let null = b.like(cast, 0);
                    b.select(is_inside, cast, null)
                })
            }
            Op::GenericPtrMemSemantics => self.lanewise(operation, &[Pointer], |b, x| {
                let is_local = b.op(IrOp::InSpace(Space::Local), x);
                let local = b.i32(MemorySemantics::WORKGROUP_MEMORY.bits());
                let global = b.i32(MemorySemantics::CROSS_WORKGROUP_MEMORY.bits());
                b.select(is_local, local, global)
            }),
            Op::Bitcast => self.read_bitcast(operation),
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn read_bitcast(&mut self, operation: Operation) -> Result<Values> {
        let lanes = self.lanes(operation.word(0)?, Any)?;
        let (from, (to, count)) = (self.b.ty(lanes[0]), operation.ty.lanes()?);
        if from == to {
            return Ok(lanes);
        }
        // Every pointer has 64 bits in SPIR-V, whatever it has on the chip.
        let bits_of = |scalar: Scalar| scalar.space().map_or(scalar.as_int(), |_| Scalar::I64);
        let (from_bits, to_bits) = (bits_of(from), bits_of(to));
        if from_bits.bits() as usize * lanes.len() != to_bits.bits() as usize * count {
            return Err(malformed!("a bit cast changes the size of its value"));
        }
        let b = &mut self.b;
        let as_bits = |&lane| match from {
            Scalar::Ptr(_) => memory::address(b, lane, from_bits),
            _ => b.bitcast(lane, from_bits),
        };
        let words: Values = lanes.iter().map(as_bits).collect();
        let words = integer::regroup(b, &words, to_bits);
        let from_bits = |word| match to {
            Scalar::Ptr(space) => memory::pointer(b, word, space),
            _ => b.bitcast(word, to),
        };
        Ok(words.into_iter().map(from_bits).collect())
    }
}
