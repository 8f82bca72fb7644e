//! Rules for comparisons and selects.

use super::Simplifier;
use crate::*;

impl Simplifier<'_> {
    pub(super) fn fold_compare(
        &mut self,
        cond: Cond,
        sign: Sign,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let ty = self.f.ty(a);
        let op = Op::ICmp(cond, sign);
        let is_equality = cond == Cond::EQ || cond == Cond::NE;
        if ty == Type::I1 {
            let differ = self.op(Op::Xor, &[a, b]);
            return Some(if cond == Cond::NE {
                differ
            } else {
                self.not(differ)
            });
        }
        if is_equality && sign == Sign::Signed {
            return Some(self.op(Op::ICmp(cond, Sign::Unsigned), &[a, b]));
        }
        if ty.space().is_some() {
            return self.fold_pointer_compare(cond, sign, a, b);
        }
        let split = |value| {
            let is_exact = is_equality || self.flags_of(value).contains(Flags::no_wrap(sign));
            let sum = self.f.with_const(value, Op::Add).filter(|_| is_exact);
            sum.map_or((value, 0), |(x, offset)| {
                (x, eval::number(ty, offset, sign))
            })
        };
        let ((x, x_offset), (y, y_offset)) = (split(a), split(b));
        if x == y {
            return Some(self.truth(cond.holds(Some(x_offset.cmp(&y_offset)))));
        }
        if ty == Type::I64 {
            let common = [Sign::Unsigned, Sign::Signed]
                .into_iter()
                .find(|&sign| self.fits_word(a, sign) && self.fits_word(b, sign));
            if let Some(common) = common {
                let args = [self.low(a), self.low(b)];
                return Some(self.op(
                    Op::ICmp(cond, if common == Sign::Signed { sign } else { common }),
                    &args,
                ));
            }
        }
        let constant = self
            .f
            .as_const(b)
            .filter(|_| is_equality && self.is_used_once(a))?;
        let inner = self.producer(a)?;
        match inner.op {
            Op::Add if x != a => Some(self.op_imm(op, x, constant.wrapping_sub(x_offset as u64))),
            Op::Sub | Op::Xor if constant == 0 => Some(self.op(op, &inner.args)),
            _ => None,
        }
    }

    pub(super) fn fold_select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let ty = self.f.ty(yes);
        if let Some(holds) = self.f.as_const(condition) {
            return Some(if holds != 0 { yes } else { no });
        }
        if yes == no || self.f.def(no) == Def::Undef {
            return Some(yes);
        }
        if self.f.def(yes) == Def::Undef {
            return Some(no);
        }
        if let Some(opposite) = self.negated(condition) {
            return Some(self.op(Op::Select, &[opposite, no, yes]));
        }
        let side = |value, i: usize| {
            self.f
                .operands::<3>(value, Op::Select)
                .filter(|args| args[0] == condition)
                .map_or(value, |args| args[i])
        };
        if (side(yes, 1), side(no, 2)) != (yes, no) {
            let args = [condition, side(yes, 1), side(no, 2)];
            return Some(self.op(Op::Select, &args));
        }
        match ty {
            Type::I1 => self.fold_select_of_truths(condition, yes, no),
            Type::I32 => self.fold_select_of_compared(condition, yes, no),
            Type::Ptr(_) => self.fold_select_of_pointers(condition, yes, no),
            _ => None,
        }
    }

    fn fold_select_of_truths(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let yes = if yes == condition {
            self.truth(true)
        } else {
            yes
        };
        let no = if no == condition {
            self.truth(false)
        } else {
            no
        };
        let (op, negate, other) = match (self.f.as_const(yes), self.f.as_const(no)) {
            (Some(1), _) => (Op::Or, false, no),
            (_, Some(0)) => (Op::And, false, yes),
            (Some(_), _) => (Op::And, true, no),
            (_, Some(_)) => (Op::Or, true, yes),
            (None, None) => return None,
        };
        let condition = if negate {
            self.not(condition)
        } else {
            condition
        };
        Some(self.op(op, &[condition, other]))
    }

    /// Minimum, maximum and absolute value.
    fn fold_select_of_compared(
        &mut self,
        condition: Value,
        yes: Value,
        no: Value,
    ) -> Option<Value> {
        let Inst {
            op: Op::ICmp(cond, sign),
            args,
            ..
        } = self.producer(condition)?
        else {
            return None;
        };
        let (if_less, if_greater) = match cond {
            Cond::LT | Cond::LE => (yes, no),
            Cond::GT | Cond::GE => (no, yes),
            _ => return None,
        };
        let op = if args[..] == [if_less, if_greater] {
            Op::Min(sign)
        } else if args[..] == [if_greater, if_less] {
            Op::Max(sign)
        } else {
            let is_abs = sign == Sign::Signed
                && args[0] == if_greater
                && self.f.as_const(args[1]) == Some(0)
                && self.f.operands(if_less, Op::Sub) == Some([args[1], args[0]]);
            return is_abs.then(|| self.op(Op::Abs, &[if_greater]));
        };
        Some(self.op(op, &args))
    }

    /// An operation on constants and on a choice between two constants is such a choice too.
    pub(super) fn fold_into_select(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let position = args
            .iter()
            .position(|&arg| self.f.as_const(arg).is_none())?;
        let [condition, yes, no] = self.f.operands(args[position], Op::Select)?;
        // Wide choices are written as an extended narrow one.
        if op == Op::Select || ty == Type::I64 && matches!(op, Op::Extend(_)) {
            return None;
        }
        let outcome = |choice| {
            let mut args = Values::from_slice(args);
            args[position] = choice;
            self.evaluate(op, ty, &args)
        };
        let outcomes = [outcome(yes)?, outcome(no)?];
        let [yes, no] = outcomes.map(|bits| self.constant(ty, bits));
        Some(self.op(Op::Select, &[condition, yes, no]))
    }
}
