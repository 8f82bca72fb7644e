//! Rules for integer arithmetic.

use super::Simplifier;
use crate::analysis::{exact_range, within};
use crate::*;

const SIGNS: [Sign; 2] = [Sign::Signed, Sign::Unsigned];

/// The promises among `flags` that survive when two constants are combined into one.
fn surviving(
    flags: Flags,
    ty: Type,
    a: u64,
    b: u64,
    combine: fn(i128, i128) -> Option<i128>,
) -> Flags {
    let fits = |&sign: &Sign| {
        combine(eval::number(ty, a, sign), eval::number(ty, b, sign))
            .is_some_and(|n| within((n, n), ty, sign))
    };
    flags
        & SIGNS
            .iter()
            .filter(|sign| fits(sign))
            .map(|&sign| Flags::no_wrap(sign))
            .collect()
}

impl Simplifier<'_> {
    pub(super) fn proven_flags(&self, op: Op, args: &[Value]) -> Flags {
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl) {
            return Flags::empty();
        }
        let (a, b) = (self.known(args[0]), self.known(args[1]));
        let holds = |&sign: &Sign| {
            exact_range(op, a, b, sign).is_some_and(|range| within(range, a.ty, sign))
        };
        SIGNS
            .into_iter()
            .filter(holds)
            .map(Flags::no_wrap)
            .collect()
    }

    pub(super) fn fold_add(&mut self, flags: Flags, a: Value, b: Value) -> Option<Value> {
        let ty = self.f.ty(a);
        if let Some(outer) = self.f.as_const(b) {
            if outer == 0 {
                return Some(a);
            }
            if let Some((x, inner)) = self.f.with_const(a, Op::Add) {
                let flags = surviving(
                    flags & self.flags_of(a),
                    ty,
                    inner,
                    outer,
                    i128::checked_add,
                );
                return Some(self.flagged_imm(Op::Add, flags, x, inner.wrapping_add(outer)));
            }
        }
        for (a, b) in [(a, b), (b, a)] {
            match self.f.operands(a, Op::Sub) {
                Some([x, y]) if y == b => return Some(x),
                Some([x, y]) if self.f.as_const(x) == Some(0) => {
                    return Some(self.op(Op::Sub, &[b, y]));
                }
                _ => {}
            }
        }
        self.fold_rotate(Op::Add, a, b)
    }

    pub(super) fn fold_sub(&mut self, flags: Flags, a: Value, b: Value) -> Option<Value> {
        let ty = self.f.ty(a);
        if let Some(constant) = self.f.as_const(b) {
            let flags = surviving(
                flags & Flags::NO_SIGNED_WRAP,
                ty,
                0,
                constant,
                i128::checked_sub,
            );
            return Some(self.flagged_imm(Op::Add, flags, a, constant.wrapping_neg()));
        }
        let split = |value| self.f.with_const(value, Op::Add).unwrap_or((value, 0));
        let ((x, x_offset), (y, y_offset)) = (split(a), split(b));
        if x == y {
            return Some(self.constant(ty, x_offset.wrapping_sub(y_offset)));
        }
        match (self.f.operands(a, Op::Add), self.f.operands(b, Op::Sub)) {
            (Some([x, y]), _) if x == b || y == b => Some(if x == b { y } else { x }),
            (_, Some([x, y])) if x == a => Some(y),
            (_, Some([x, y])) if self.f.as_const(x) == Some(0) => Some(self.op(Op::Add, &[a, y])),
            _ => None,
        }
    }

    pub(super) fn fold_mul(&mut self, flags: Flags, a: Value, b: Value) -> Option<Value> {
        let ty = self.f.ty(a);
        if let Some(factor) = self.f.as_const(b) {
            if factor == ty.mask() {
                let zero = self.constant(ty, 0);
                return Some(self.op(Op::Sub, &[zero, a]));
            }
            if factor.is_power_of_two() {
                let flags = if factor == ty.sign_bit() {
                    Flags::empty()
                } else {
                    flags
                };
                return Some(self.flagged_imm(Op::Shl, flags, a, factor.ilog2().into()));
            }
            return self.fold_scaling(flags, a, factor);
        }
        let sign = SIGNS
            .into_iter()
            .rev()
            .find(|&sign| ty == Type::I64 && self.fits_word(a, sign) && self.fits_word(b, sign))?;
        let args = [self.low(a), self.low(b)];
        Some(self.op(Op::MulWide(sign), &args))
    }

    /// `a * factor`, whether it is written as a product or as a shift.
    pub(super) fn fold_scaling(&mut self, flags: Flags, a: Value, factor: u64) -> Option<Value> {
        let ty = self.f.ty(a);
        let shifted = self
            .f
            .with_const(a, Op::Shl)
            .map(|(x, count)| (x, 1 << (count as u32 % ty.bits())));
        if let Some((x, inner)) = self.f.with_const(a, Op::Mul).or(shifted) {
            let is_plain = inner != ty.sign_bit() && factor != ty.sign_bit();
            let flags = if is_plain {
                flags & self.flags_of(a)
            } else {
                Flags::empty()
            };
            let flags = surviving(flags, ty, inner, factor, i128::checked_mul);
            return Some(self.flagged_imm(Op::Mul, flags, x, inner.wrapping_mul(factor)));
        }
        for sign in SIGNS.into_iter().rev().filter(|_| ty == Type::I64) {
            let (x, product) = match self.f.with_const(a, Op::MulWide(sign)) {
                Some((x, inner)) => (
                    x,
                    (eval::number(Type::I32, inner, sign) as u64).wrapping_mul(factor),
                ),
                None if self.fits_word(a, sign) => (a, factor),
                None => continue,
            };
            if analysis::Known::exact(ty, product).fits(Type::I32, sign) {
                let x = self.resize(x, Type::I32, sign);
                return Some(self.op_imm(Op::MulWide(sign), x, product));
            }
        }
        None
    }

    pub(super) fn fold_mul_wide(&mut self, sign: Sign, a: Value, b: Value) -> Option<Value> {
        if self.f.as_const(b) == Some(1) {
            return Some(self.resize(a, Type::I64, sign));
        }
        let agree = sign == Sign::Signed
            && self.known(a).is_non_negative()
            && self.known(b).is_non_negative();
        agree.then(|| self.op(Op::MulWide(Sign::Unsigned), &[a, b]))
    }

    pub(super) fn fold_division(
        &mut self,
        op: Op,
        sign: Sign,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let ty = self.f.ty(a);
        let is_quotient = op == Op::Div(sign);
        let (dividend, divisor) = (self.known(a), self.known(b));
        if sign == Sign::Signed && dividend.is_non_negative() && divisor.is_non_negative() {
            let op = if is_quotient { Op::Div } else { Op::Rem };
            return Some(self.op(op(Sign::Unsigned), &[a, b]));
        }
        if sign == Sign::Unsigned && dividend.compare(Cond::LT, sign, divisor) == Some(true) {
            return Some(if is_quotient { self.constant(ty, 0) } else { a });
        }
        if let Some(power) = divisor.as_const().filter(|&bits| {
            bits.is_power_of_two() && (sign == Sign::Unsigned || bits != ty.sign_bit())
        }) && (sign == Sign::Unsigned || dividend.trailing_zeros() >= power.ilog2())
        {
            return Some(if is_quotient {
                self.op_imm(Op::Shr(sign), a, power.ilog2().into())
            } else {
                self.op_imm(Op::And, a, power - 1)
            });
        }
        if ty != Type::I64 {
            return None;
        }
        let may_overflow = sign == Sign::Signed && !divisor.is_non_negative();
        if self.fits_word(a, sign) && self.fits_word(b, sign) && !may_overflow {
            let args = [self.low(a), self.low(b)];
            let narrow = self.op(op, &args);
            return Some(self.resize(narrow, ty, sign));
        }
        // The long division has branches, so it cannot be shared once it is expanded.
        (!is_quotient && divisor.as_const().is_none()).then(|| {
            let quotient = self.op(Op::Div(sign), &[a, b]);
            let product = self.op(Op::Mul, &[quotient, b]);
            self.op(Op::Sub, &[a, product])
        })
    }

    pub(super) fn fold_extreme(&mut self, op: Op, sign: Sign, a: Value, b: Value) -> Option<Value> {
        let cond = if op == Op::Min(sign) {
            Cond::LE
        } else {
            Cond::GE
        };
        let wins = |a, b| a == b || self.known(a).compare(cond, sign, self.known(b)) == Some(true);
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(a, b)| wins(a, b))
            .map(|(winner, _)| winner)
    }

    /// Does a 64-bit operation in 32 bits where operands and result all fit them.
    pub(super) fn narrow_operation(
        &mut self,
        op: Op,
        flags: Flags,
        args: &[Value],
    ) -> Option<Value> {
        let wide = match op {
            Op::Add | Op::Sub | Op::Min(_) | Op::Max(_) => args,
            Op::Shr(_) if self.known(args[1]).range(Sign::Unsigned).1 < 32 => &args[..1],
            Op::Select => &args[1..],
            _ => return None,
        };
        let result = self.facts.result(self.f, op, flags, args, Type::I64);
        let sign = SIGNS.into_iter().rev().find(|&sign| {
            result.fits(Type::I32, sign) && wide.iter().all(|&arg| self.fits_word(arg, sign))
        })?;
        let op = match (op, sign) {
            (Op::Shr(Sign::Unsigned), Sign::Signed) => return None,
            (Op::Shr(_), _) => Op::Shr(sign),
            (Op::Min(_), Sign::Unsigned) => Op::Min(sign),
            (Op::Max(_), Sign::Unsigned) => Op::Max(sign),
            _ => op,
        };
        let args: Values = args
            .iter()
            .map(|&arg| {
                if self.f.ty(arg) == Type::I64 {
                    self.low(arg)
                } else {
                    arg
                }
            })
            .collect();
        let narrow = self.op(op, &args);
        Some(self.resize(narrow, Type::I64, sign))
    }

    pub(super) fn fits_word(&self, value: Value, sign: Sign) -> bool {
        self.known(value).fits(Type::I32, sign)
    }
}
