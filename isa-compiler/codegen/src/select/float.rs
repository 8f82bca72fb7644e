//! Floating-point arithmetic and conversions.

use isa_ir::{self as ir, Approx, Cond, Round, Sign, Type, Value};
use isa_sm90::*;

use super::{Selector, comparison, default};
use crate::mir::Group;
use crate::truth_table::{A, B};

impl Selector<'_> {
    pub(super) fn float(&mut self, inst: &ir::Inst) -> Option<()> {
        let result = *inst.results.first()?;
        let (from, to) = (self.ir.ty(inst.args[0]), self.ir.ty(result));
        // `F2FP` takes no modifiers.
        let packs = (from, to) == (Type::F32, Type::F16);
        let mut srcs = [Src::default(); 3];
        for (src, &arg) in srcs.iter_mut().zip(&inst.args) {
            *src = if packs {
                self.src(arg)
            } else {
                self.float_src(arg)
            };
        }
        let words = match inst.op {
            ir::Op::FNeg | ir::Op::FAbs => self.change_sign(inst),
            ir::Op::FCmp(cond) => {
                let truth = self.compare_floats(cond, from, srcs)?;
                return self.define_truth(inst, truth);
            }
            ir::Op::Approx(function) => self.approximate(function, from, inst.args[0])?,
            _ => {
                let (words, dst) = self.fresh(self.word_count(result));
                let ftz = inst.flags.contains(ir::Flags::FLUSH);
                let op = arithmetic(inst.op, from, ftz, dst, srcs);
                self.emit(op.or_else(|| conversion(inst.op, from, to, dst, srcs[0]))?);
                words
            }
        };
        self.define(inst, &words)
    }

    /// Takes negations and absolute values as modifiers.
    fn float_src(&mut self, mut value: Value) -> Src {
        let (mut neg, mut abs) = (false, false);
        while let Some(producer) = self.ir.producer(value) {
            match producer.op {
                ir::Op::FNeg => neg ^= !abs,
                ir::Op::FAbs => abs = true,
                _ => break,
            }
            value = producer.args[0];
        }
        Src {
            neg,
            abs,
            ..self.src(value)
        }
    }

    /// With bit operations, as arithmetic would change a NaN's payload.
    fn change_sign(&mut self, inst: &ir::Inst) -> Group {
        let sign: u32 = 1 << ((self.ir.ty(inst.args[0]).bits() - 1) % 32);
        let (table, mask) = match inst.op {
            ir::Op::FNeg => (A ^ B, self.constant(sign)),
            _ => (A & B, self.constant(!sign)),
        };
        let mut words = self.words(inst.args[0]);
        let last = words.len() - 1;
        words[last] = self.bitwise(table, words[last], mask);
        words
    }

    fn compare_floats(&mut self, cond: Cond, ty: Type, [a, b, _]: [Src; 3]) -> Option<PredSrc> {
        let compare = comparison(cond)?;
        Some(match (compare, ty) {
            (FloatCompare::False, _) => PredSrc::FALSE,
            (FloatCompare::True, _) => PredSrc::TRUE,
            (_, Type::F32) => self
                .test(|dst| Fsetp {
                    dst,
                    a,
                    b,
                    compare,
                    ..default()
                })
                .into(),
            (_, Type::F64) => self
                .test(|dst| Dsetp {
                    dst,
                    a,
                    b,
                    compare,
                    ..default()
                })
                .into(),
            _ => return None,
        })
    }

    fn approximate(&mut self, function: Approx, ty: Type, value: Value) -> Option<Group> {
        let function = match (function, ty) {
            (Approx::Rcp, Type::F32) => MufuFunction::Rcp,
            (Approx::Rsqrt, Type::F32) => MufuFunction::Rsq,
            (Approx::Sqrt, Type::F32) => MufuFunction::Sqrt,
            (Approx::Exp2, Type::F32) => MufuFunction::Ex2,
            (Approx::Log2, Type::F32) => MufuFunction::Lg2,
            (Approx::Sin, Type::F32) => MufuFunction::Sin,
            (Approx::Cos, Type::F32) => MufuFunction::Cos,
            (Approx::Tanh, Type::F32) => MufuFunction::Tanh,
            (Approx::Rcp, Type::F64) => MufuFunction::Rcp64h,
            (Approx::Rsqrt, Type::F64) => MufuFunction::Rsq64h,
            _ => return None,
        };
        let (mut words, src) = match ty {
            Type::F64 => (
                Group::from_slice(&[self.constant(0)]),
                self.words(value)[1].into(),
            ),
            _ => (Group::new(), self.float_src(value)),
        };
        words.push(self.compute(|dst| Mufu {
            dst,
            src,
            function,
            half: false,
        }));
        Some(words)
    }
}

fn arithmetic(op: ir::Op, ty: Type, ftz: bool, dst: Reg, [a, b, c]: [Src; 3]) -> Option<Op> {
    use ir::Op::*;
    Some(match (op, ty) {
        (FAdd, Type::F32) => Fadd {
            dst,
            a,
            b,
            ftz,
            ..default()
        }
        .into(),
        (FMul, Type::F32) => Fmul {
            dst,
            a,
            b,
            ftz,
            ..default()
        }
        .into(),
        (Fma, Type::F32) => Ffma {
            dst,
            a,
            b,
            c,
            ftz,
            ..default()
        }
        .into(),
        (FMin, Type::F32) => Fmnmx {
            dst,
            a,
            b,
            min: PredSrc::TRUE,
            ..default()
        }
        .into(),
        (FMax, Type::F32) => Fmnmx {
            dst,
            a,
            b,
            min: PredSrc::FALSE,
            ..default()
        }
        .into(),
        (FAdd, Type::F64) => Dadd {
            dst,
            a,
            b,
            ..default()
        }
        .into(),
        (FMul, Type::F64) => Dmul {
            dst,
            a,
            b,
            ..default()
        }
        .into(),
        (Fma, Type::F64) => Dfma {
            dst,
            a,
            b,
            c,
            ..default()
        }
        .into(),
        (FAdd, Type::F16) => Hadd2 {
            dst,
            a: low(a),
            b: low(b),
            ..default()
        }
        .into(),
        (FMul, Type::F16) => Hmul2 {
            dst,
            a: low(a),
            b: low(b),
            ..default()
        }
        .into(),
        (Fma, Type::F16) => Hfma2 {
            dst,
            a: low(a),
            b: low(b),
            c: low(c),
            ..default()
        }
        .into(),
        _ => return None,
    })
}

fn conversion(op: ir::Op, from: Type, to: Type, dst: Reg, src: Src) -> Option<Op> {
    use Round::{NearestEven, Zero};
    use ir::Op::*;
    let (FRound(round) | IntToFloat(_, round) | FloatToInt(_, round) | FloatConvert(round)) = op
    else {
        return None;
    };
    let rounding = match round {
        NearestEven => Rounding::Nearest,
        Round::Down => Rounding::Down,
        Round::Up => Rounding::Up,
        Zero => Rounding::Zero,
    };
    Some(match (op, from, to) {
        (FRound(_), Type::F32 | Type::F64, _) => Frnd {
            dst,
            src,
            ty: float_type(from)?,
            rounding,
            ..default()
        }
        .into(),
        (IntToFloat(sign, NearestEven | Zero), Type::I32, Type::F32) => I2fp {
            dst,
            src,
            signed: sign == Sign::Signed,
            rounding,
        }
        .into(),
        (IntToFloat(sign, _), ..) => I2f {
            dst,
            src,
            to: float_type(to)?,
            from: int_type(from, sign)?,
            rounding,
            part: 0,
        }
        .into(),
        (FloatToInt(sign, _), Type::F32 | Type::F64, _) => F2i {
            dst,
            src,
            to: int_type(to, sign)?,
            from: float_type(from)?,
            rounding,
            ..default()
        }
        .into(),
        (FloatConvert(_), Type::F16, Type::F32) => {
            let minus_zero = -Src::default();
            Hadd2 {
                dst,
                a: minus_zero.into(),
                b: low(src),
                widen: true,
                ..default()
            }
            .into()
        }
        (FloatConvert(NearestEven | Zero), Type::F32, Type::F16) => F2fp {
            dst,
            low: src,
            rounding,
            ..default()
        }
        .into(),
        (FloatConvert(_), ..) if from != to => {
            let rounding = if to.bits() > from.bits() {
                default()
            } else {
                rounding
            };
            F2f {
                dst,
                src,
                to: float_type(to)?,
                from: float_type(from)?,
                rounding,
                ..default()
            }
            .into()
        }
        _ => return None,
    })
}

fn low(src: Src) -> HalfSrc {
    HalfSrc {
        src,
        swizzle: Swizzle::Low,
    }
}

fn float_type(ty: Type) -> Option<FloatType> {
    match ty {
        Type::F16 => Some(FloatType::F16),
        Type::F32 => Some(FloatType::F32),
        Type::F64 => Some(FloatType::F64),
        _ => None,
    }
}

fn int_type(ty: Type, sign: Sign) -> Option<IntType> {
    match (ty, sign) {
        (Type::I32, Sign::Signed) => Some(IntType::S32),
        (Type::I32, Sign::Unsigned) => Some(IntType::U32),
        (Type::I64, Sign::Signed) => Some(IntType::S64),
        (Type::I64, Sign::Unsigned) => Some(IntType::U64),
        _ => None,
    }
}
