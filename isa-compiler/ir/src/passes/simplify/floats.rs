//! Rules for floats. Each keeps every result that is not a NaN.

use super::Simplifier;
use crate::*;

impl Simplifier<'_> {
    pub(super) fn fold_float(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        let a = args[0];
        let is =
            |i: usize, value: f64| self.f.as_const(args[i]) == Some(eval::float_bits(ty, value));
        match op {
            Op::FNeg => self.f.operands(a, op).map(|[x]| x),
            Op::FAbs => self
                .f
                .operands(a, op)
                .or(self.f.operands(a, Op::FNeg))
                .map(|[x]| self.op(op, &[x])),
            Op::FAdd if is(1, -0.0) => Some(a),
            Op::FMul if is(1, 1.0) => Some(a),
            Op::FMul if is(1, -1.0) => Some(self.op(Op::FNeg, &[a])),
            Op::Fma if is(1, 1.0) => Some(self.op(Op::FAdd, &[a, args[2]])),
            Op::Fma if is(2, -0.0) => Some(self.op(Op::FMul, &args[..2])),
            Op::FDiv => {
                let divisor = self.f.as_const(args[1])?;
                let is_normal = |bits: u64| {
                    (1..eval::infinity_bits(ty)).contains(&(bits & eval::infinity_bits(ty)))
                };
                let inverse = eval::float_bits(ty, 1.0 / eval::float_value(ty, divisor));
                let is_power_of_two = divisor.trailing_zeros() >= eval::fraction_bits(ty);
                (is_power_of_two && is_normal(divisor) && is_normal(inverse))
                    .then(|| self.flagged_imm(Op::FMul, flags & Flags::CONTRACT, a, inverse))
            }
            Op::FloatConvert(round) => self.fold_float_convert(round, ty, a),
            _ => None,
        }
    }

    fn fold_float_convert(&mut self, round: Round, ty: Type, a: Value) -> Option<Value> {
        if self.f.ty(a).bits() < ty.bits() {
            return None;
        }
        if let Some(x) = self.widened_from(a, ty) {
            return Some(x);
        }
        // With over twice the precision, rounding twice gives what rounding once does.
        let inner = self.producer(a).filter(|inner| {
            round == Round::NearestEven && matches!(inner.op, Op::FAdd | Op::FMul)
        })?;
        let args = [
            self.widened_from(inner.args[0], ty)?,
            self.widened_from(inner.args[1], ty)?,
        ];
        Some(self.op(inner.op, &args))
    }

    /// The value of a narrower type that equals `value` exactly.
    fn widened_from(&mut self, value: Value, ty: Type) -> Option<Value> {
        if let Some(bits) = self.f.as_const(value) {
            let number = eval::float_value(self.f.ty(value), bits);
            let narrow = eval::float_bits(ty, number);
            return (eval::float_value(ty, narrow) == number).then(|| self.constant(ty, narrow));
        }
        let inst = self
            .f
            .producer(value)
            .filter(|inst| matches!(inst.op, Op::FloatConvert(_)))?;
        Some(inst.args[0]).filter(|&x| self.f.ty(x) == ty)
    }
}
