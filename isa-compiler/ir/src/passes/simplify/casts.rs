//! Rules for changes of width and type.

use super::Simplifier;
use crate::*;

impl Simplifier<'_> {
    pub(super) fn fold_cast(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        match op {
            Op::Trunc => self.fold_trunc(a, ty),
            Op::Extend(sign) => self.fold_extend(a, ty, sign),
            Op::Pack => match (
                self.f.operands(a, Op::Trunc),
                self.f.operands(args[1], Op::High),
            ) {
                (Some([whole]), Some([same])) if whole == same => Some(whole),
                _ => (self.f.as_const(args[1]) == Some(0))
                    .then(|| self.resize(a, ty, Sign::Unsigned)),
            },
            Op::High => self.fold_high(a),
            Op::IntToFloat(sign, _) => {
                (self.f.ty(a) == Type::I64 && self.fits_word(a, sign)).then(|| {
                    let low = self.low(a);
                    self.typed(op, ty, &[low])
                })
            }
            _ => self.fold_bitcast(a, ty),
        }
    }

    fn fold_trunc(&mut self, a: Value, ty: Type) -> Option<Value> {
        if ty == Type::I1 {
            let bit = self.op_imm(Op::And, a, 1);
            return Some(self.op_imm(Op::ICmp(Cond::NE, Sign::Unsigned), bit, 0));
        }
        if let Some(x) = self.needed_for(a, ty.mask()) {
            return Some(self.resize(x, ty, Sign::Unsigned));
        }
        let Inst { op, args, .. } = self.producer(a)?;
        match op {
            Op::Extend(sign) => return Some(self.resize(args[0], ty, sign)),
            Op::Trunc | Op::Pack => return Some(self.resize(args[0], ty, Sign::Unsigned)),
            _ if ty != Type::I32 => return None,
            _ => {}
        }
        // The low half of a value that is needed anyway costs nothing, but the widening of an
        // index is often needed only by other truncations.
        let is_widened = |&arg: &Value| {
            self.f
                .producer(arg)
                .is_none_or(|inst| matches!(inst.op, Op::Extend(_) | Op::MulWide(_)))
        };
        let pays = self.is_used_once(a)
            || args
                .iter()
                .any(|arg| is_widened(arg) && self.f.producer(*arg).is_some());
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor if pays => {
                let args = [self.low(args[0]), self.low(args[1])];
                Some(self.op(op, &args))
            }
            Op::MulWide(_) if pays || self.f.as_const(args[1]).is_some() => {
                Some(self.op(Op::Mul, &args))
            }
            Op::Select if self.is_used_once(a) => {
                let args = [args[0], self.low(args[1]), self.low(args[2])];
                Some(self.op(op, &args))
            }
            Op::Shl if self.f.as_const(args[1])? < 32 => {
                let low = self.low(args[0]);
                Some(self.op(op, &[low, args[1]]))
            }
            Op::Shr(_) if self.f.as_const(args[1])? < 32 => {
                let args = [self.high(args[0]), self.low(args[0]), args[1]];
                Some(self.op(Op::FunnelRight, &args))
            }
            _ => None,
        }
    }

    fn fold_high(&mut self, a: Value) -> Option<Value> {
        let Inst { op, args, .. } = self.producer(a)?;
        match op {
            Op::Pack => Some(args[1]),
            Op::Extend(Sign::Signed) if self.f.ty(args[0]) == Type::I32 => {
                Some(self.op_imm(Op::Shr(Sign::Signed), args[0], 31))
            }
            Op::MulWide(sign) if self.is_used_once(a) => Some(self.op(Op::MulHigh(sign), &args)),
            Op::Shl if self.f.as_const(args[1])? < 32 => {
                let args = [self.high(args[0]), self.low(args[0]), args[1]];
                Some(self.op(Op::FunnelLeft, &args))
            }
            Op::Shr(_) if self.f.as_const(args[1])? < 32 => {
                let high = self.high(args[0]);
                Some(self.op(op, &[high, args[1]]))
            }
            _ => None,
        }
    }

    fn fold_extend(&mut self, a: Value, ty: Type, sign: Sign) -> Option<Value> {
        let from = self.f.ty(a);
        if from == Type::I1 {
            let set = self.constant(ty, eval::number(from, 1, sign) as u64);
            let clear = self.constant(ty, 0);
            return Some(self.op(Op::Select, &[a, set, clear]));
        }
        if sign == Sign::Signed && self.known(a).is_non_negative() {
            return Some(self.resize(a, ty, Sign::Unsigned));
        }
        if ty == Type::I64 && from != Type::I32 {
            let word = self.resize(a, Type::I32, sign);
            return Some(self.resize(word, ty, sign));
        }
        let Inst { op, args, .. } = self.producer(a)?;
        match op {
            Op::Extend(inner) if inner == sign && ty != Type::I64 => {
                Some(self.resize(args[0], ty, sign))
            }
            Op::Trunc if self.f.ty(args[0]) == Type::I32 && ty == Type::I32 => match sign {
                _ if self.known(args[0]).fits(from, sign) => Some(args[0]),
                Sign::Unsigned => Some(self.op_imm(Op::And, args[0], from.mask())),
                Sign::Signed => None,
            },
            _ => None,
        }
    }

    fn fold_bitcast(&mut self, a: Value, ty: Type) -> Option<Value> {
        if self.f.ty(a) == ty {
            return Some(a);
        }
        if self.f.def(a) == Def::Undef && self.f.ty(a).bits() >= ty.bits() {
            return Some(self.f.undef(ty));
        }
        let [x] = self.f.operands(a, Op::Bitcast)?;
        let from = self.f.ty(x);
        let is_lossless = from.bits() == ty.bits() && self.f.ty(a).bits() >= ty.bits();
        is_lossless.then(|| self.typed(Op::Bitcast, ty, &[x]))
    }

    pub(super) fn resize(&mut self, value: Value, ty: Type, sign: Sign) -> Value {
        match self.f.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.typed(Op::Extend(sign), ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.typed(Op::Trunc, ty, &[value]),
        }
    }

    pub(super) fn low(&mut self, value: Value) -> Value {
        self.typed(Op::Trunc, Type::I32, &[value])
    }

    pub(super) fn high(&mut self, value: Value) -> Value {
        self.op(Op::High, &[value])
    }
}
