//! SPIR-V's own arithmetic, logic and comparisons.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Cond, Flags, Op as IrOp, Sign, Type as Scalar, Value, Values};
use spirv::{Decoration, Op, OpenclStd100Op as Std};

use super::translator::Class::{self, Bool, Float, Integer};
use super::translator::{Operation, Translator, one};
use crate::builtins::{Shorthand, float, geometry, integer};
use crate::error::{Result, malformed};
use crate::module::Id;

/// The operations that are one IR instruction for each lane.
fn direct(op: Op) -> Option<(IrOp, &'static [Class])> {
    let integers = |op| (op, &[Integer; 2][..]);
    let bools = |op| (op, &[Bool; 2][..]);
    let compare = |cond, sign| integers(IrOp::ICmp(cond, sign));
    let ordered = |cond| (IrOp::FCmp(cond), &[Float; 2][..]);
    let unordered = |cond: Cond| ordered(cond.or_unordered());
    Some(match op {
        Op::IAdd => integers(IrOp::Add),
        Op::ISub => integers(IrOp::Sub),
        Op::IMul => integers(IrOp::Mul),
        Op::UDiv => integers(IrOp::Div(Unsigned)),
        Op::SDiv => integers(IrOp::Div(Signed)),
        Op::UMod => integers(IrOp::Rem(Unsigned)),
        Op::SRem => integers(IrOp::Rem(Signed)),
        Op::BitwiseAnd => integers(IrOp::And),
        Op::BitwiseOr => integers(IrOp::Or),
        Op::BitwiseXor => integers(IrOp::Xor),
        Op::BitReverse => (IrOp::BitReverse, &[Integer]),
        Op::LogicalAnd => bools(IrOp::And),
        Op::LogicalOr => bools(IrOp::Or),
        Op::LogicalNotEqual => bools(IrOp::Xor),
        Op::LogicalEqual => bools(IrOp::ICmp(Cond::EQ, Unsigned)),
        Op::FAdd => (IrOp::FAdd, &[Float; 2]),
        Op::FMul | Op::VectorTimesScalar => (IrOp::FMul, &[Float; 2]),
        Op::FDiv => (IrOp::FDiv, &[Float; 2]),
        Op::FNegate => (IrOp::FNeg, &[Float]),
        // The translator compares pointers and truth values with these too.
        Op::IEqual | Op::PtrEqual => (IrOp::ICmp(Cond::EQ, Unsigned), &[Class::Any; 2]),
        Op::INotEqual | Op::PtrNotEqual => (IrOp::ICmp(Cond::NE, Unsigned), &[Class::Any; 2]),
        Op::ULessThan => compare(Cond::LT, Unsigned),
        Op::ULessThanEqual => compare(Cond::LE, Unsigned),
        Op::UGreaterThan => compare(Cond::GT, Unsigned),
        Op::UGreaterThanEqual => compare(Cond::GE, Unsigned),
        Op::SLessThan => compare(Cond::LT, Signed),
        Op::SLessThanEqual => compare(Cond::LE, Signed),
        Op::SGreaterThan => compare(Cond::GT, Signed),
        Op::SGreaterThanEqual => compare(Cond::GE, Signed),
        Op::FOrdEqual => ordered(Cond::EQ),
        Op::FOrdNotEqual | Op::LessOrGreater => ordered(Cond::NE),
        Op::FOrdLessThan => ordered(Cond::LT),
        Op::FOrdLessThanEqual => ordered(Cond::LE),
        Op::FOrdGreaterThan => ordered(Cond::GT),
        Op::FOrdGreaterThanEqual => ordered(Cond::GE),
        Op::Ordered => ordered(Cond::ORDERED),
        Op::Unordered => ordered(Cond::UNORDERED),
        Op::FUnordEqual => unordered(Cond::EQ),
        Op::FUnordNotEqual => unordered(Cond::NE),
        Op::FUnordLessThan => unordered(Cond::LT),
        Op::FUnordLessThanEqual => unordered(Cond::LE),
        Op::FUnordGreaterThan => unordered(Cond::GT),
        Op::FUnordGreaterThanEqual => unordered(Cond::GE),
        _ => return None,
    })
}

impl Translator<'_, '_> {
    /// The type of the result's lanes.
    pub(super) fn result_lane(&self, operation: Operation, class: Class) -> Result<Scalar> {
        let (scalar, _) = operation.ty.lanes()?;
        class.check(scalar).map(|()| scalar)
    }

    pub(super) fn is_in_library(&self) -> bool {
        self.reader.library == Some(self.unit)
    }

    /// What the module and the build options promise about, or permit, an operation.
    pub(super) fn flags(&self, id: Id, op: IrOp) -> Flags {
        let math = &self.reader.options.math;
        let only_if = |condition, flag| if condition { flag } else { Flags::empty() };
        let promised = |decoration, flag| only_if(self.index.is_decorated(id, decoration), flag);
        match op {
            IrOp::Add | IrOp::Sub | IrOp::Mul | IrOp::Shl => {
                promised(Decoration::NoSignedWrap, Flags::NO_SIGNED_WRAP)
                    | promised(Decoration::NoUnsignedWrap, Flags::NO_UNSIGNED_WRAP)
            }
            // The library's error bounds assume that each step is rounded as IEEE 754 says.
            IrOp::FAdd | IrOp::FMul | IrOp::Fma if self.is_in_library() => Flags::empty(),
            IrOp::FAdd | IrOp::FMul => {
                only_if(math.mad_enable, Flags::CONTRACT) | self.flags(id, IrOp::Fma)
            }
            IrOp::Fma => only_if(math.denorms_are_zero, Flags::FLUSH),
            IrOp::FDiv | IrOp::FSqrt => only_if(
                math.fp32_correctly_rounded_divide_sqrt || self.is_in_library(),
                Flags::PRECISE,
            ),
            _ => Flags::empty(),
        }
    }

    pub(super) fn read_arithmetic(&mut self, operation: Operation) -> Result<Option<Values>> {
        if let Some((op, classes)) = direct(operation.op) {
            let flags = self.flags(operation.id, op);
            return (self.lanewise(operation, classes, |b, x| b.flagged(op, flags, x))).map(Some);
        }
        match operation.op {
            Op::ShiftLeftLogical => self.read_shift(operation, IrOp::Shl),
            Op::ShiftRightLogical => self.read_shift(operation, IrOp::Shr(Unsigned)),
            Op::ShiftRightArithmetic => self.read_shift(operation, IrOp::Shr(Signed)),
            Op::SNegate => self.lanewise(operation, &[Integer], |b, x| b.neg(x[0])),
            Op::Not => self.lanewise(operation, &[Integer], |b, x| b.not(x[0])),
            Op::LogicalNot => self.lanewise(operation, &[Bool], |b, x| b.not(x[0])),
            Op::SMod => self.lanewise(operation, &[Integer; 2], |b, x| {
                integer::modulo(b, x[0], x[1])
            }),
            Op::BitCount => {
                let result = self.result_lane(operation, Integer)?;
                self.lanewise(operation, &[Integer], |b, x| {
                    let count = b.op(IrOp::PopCount, x);
                    b.resize(count, result, Unsigned)
                })
            }
            Op::BitFieldInsert => self.lanewise(operation, &[Integer; 4], |b, x| {
                integer::insert_field(b, x[0], x[1], x[2], x[3])
            }),
            Op::BitFieldSExtract | Op::BitFieldUExtract => {
                let sign = sign_if(operation.op == Op::BitFieldSExtract);
                self.lanewise(operation, &[Integer; 3], |b, x| {
                    integer::extract_field(b, sign, x[0], x[1], x[2])
                })
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.read_two_word_result(operation)
            }
            Op::SDot | Op::UDot | Op::SUDot => self.read_integer_dot(operation, false),
            Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.read_integer_dot(operation, true)
            }
            Op::FSub => {
                let flags = self.flags(operation.id, IrOp::FAdd);
                self.lanewise(operation, &[Float; 2], |b, x| {
                    let negated = b.fneg(x[1]);
                    b.flagged(IrOp::FAdd, flags, &[x[0], negated])
                })
            }
            Op::FRem => self.read_math(operation, Std::fmod),
            Op::FMod => {
                let mut remainders = self.read_math(operation, Std::fmod)?.into_iter();
                self.lanewise(operation, &[Float; 2], |b, x| {
                    let remainder = remainders.next().expect("both have the result's lanes");
                    float::with_sign_of_divisor(b, remainder, x[1])
                })
            }
            Op::Dot => {
                let x = self.lanes(operation.word(0)?, Float)?;
                let y = self.lanes(operation.word(1)?, Float)?;
                Ok(one(geometry::dot(&mut self.b, &x, &y)))
            }
            Op::IsNan => self.lanewise(operation, &[Float], |b, x| float::is_nan(b, x[0])),
            Op::IsInf => self.lanewise(operation, &[Float], |b, x| float::is_infinite(b, x[0])),
            Op::IsFinite => self.lanewise(operation, &[Float], |b, x| float::is_finite(b, x[0])),
            Op::IsNormal => self.lanewise(operation, &[Float], |b, x| float::is_normal(b, x[0])),
            Op::SignBitSet => self.lanewise(operation, &[Float], |b, x| b.top_bit(x[0])),
            Op::Any | Op::All => {
                let op = if operation.op == Op::Any {
                    IrOp::Or
                } else {
                    IrOp::And
                };
                let lanes = self.lanes(operation.word(0)?, Bool)?;
                Ok(one(self.b.fold(op, &lanes)))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn read_shift(&mut self, operation: Operation, op: IrOp) -> Result<Values> {
        let flags = self.flags(operation.id, op);
        self.lanewise(operation, &[Integer; 2], |b, x| {
            let count = b.resize(x[1], Scalar::I32, Unsigned);
            b.flagged(op, flags, &[x[0], count])
        })
    }

    /// The low words of all lanes, then the high words.
    fn read_two_word_result(&mut self, operation: Operation) -> Result<Values> {
        let (_, count) = operation.ty.member(0)?.ty.lanes()?;
        let (mut lows, mut highs) = (Values::new(), Values::new());
        for x in self.operands_by_lane(*operation, &[Integer; 2], count)? {
            let b = &mut self.b;
            let (low, high) = match operation.op {
                Op::IAddCarry => {
                    let sum = b.add(x[0], x[1]);
                    (sum, b.below(sum, x[0]))
                }
                Op::ISubBorrow => (b.sub(x[0], x[1]), b.below(x[0], x[1])),
                op => (
                    b.mul(x[0], x[1]),
                    b.op(IrOp::MulHigh(sign_if(op == Op::SMulExtended)), &x),
                ),
            };
            lows.push(low);
            highs.push(b.resize(high, b.ty(low), Unsigned));
        }
        lows.extend(highs);
        Ok(lows)
    }

    fn read_integer_dot(&mut self, operation: Operation, accumulates: bool) -> Result<Values> {
        let signs = match operation.op {
            Op::SDot | Op::SDotAccSat => [Signed, Signed],
            Op::UDot | Op::UDotAccSat => [Unsigned, Unsigned],
            _ => [Signed, Unsigned],
        };
        let result = self.result_lane(operation, Integer)?;
        let ids = (operation.operands.get(..2 + usize::from(accumulates)))
            .ok_or_else(|| malformed!("Op{:?} has too few operands", operation.op))?;
        self.integer_dot(result, signs, ids).map(one)
    }

    /// `operands` are two vectors or packed words, and perhaps an accumulator.
    fn integer_dot(&mut self, result: Scalar, signs: [Sign; 2], operands: &[Id]) -> Result<Value> {
        let x = self.lanes(operands[0], Integer)?;
        let y = self.lanes(operands[1], Integer)?;
        let accumulator = (operands.get(2).map(|&id| self.scalar(id, Integer))).transpose()?;
        Ok(integer::dot(
            &mut self.b,
            result,
            signs,
            [&x, &y],
            accumulator,
        ))
    }

    /// The translator leaves the packed dot products, and some conversions, as calls to their OpenCL C names.
    pub(super) fn read_untranslated_built_in(
        &mut self,
        mangled: &str,
        operands: &[Id],
    ) -> Result<Option<Values>> {
        let Some((function, variant)) = mangled.split_once("_4x8packed_") else {
            return self.read_named_conversion(mangled, operands);
        };
        let function = function
            .trim_start_matches("_Z")
            .trim_start_matches(char::is_numeric);
        match (function, operands.len(), variant.as_bytes()) {
            ("dot", 2, [first, second, ..]) | ("dot_acc_sat", 3, [first, second, ..]) => {
                let signs = [first, second].map(|&letter| sign_if(letter == b's'));
                Ok(Some(one(self.integer_dot(Scalar::I32, signs, operands)?)))
            }
            _ => Ok(None),
        }
    }
}

pub(super) fn sign_if(is_signed: bool) -> Sign {
    if is_signed { Signed } else { Unsigned }
}
