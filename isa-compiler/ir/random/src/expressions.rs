//! Random expressions with one right answer.

use isa_ir::*;

use crate::{Generator, NUMBERS};

const ROUNDS: [Round; 4] = [Round::NearestEven, Round::Down, Round::Up, Round::Zero];
const INTS: [Type; 6] = [
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I32,
    Type::I64,
    Type::I64,
];
const FLOATS: [Type; 3] = [Type::F16, Type::F32, Type::F64];

impl Generator<'_> {
    pub fn value(&mut self, ty: Type, depth: u32) -> Value {
        let value = match ty {
            Type::I1 => self.truth(depth),
            _ if depth == 0 || self.one_in(6) => self.leaf(ty),
            _ if self.one_in(10) => {
                let args = [
                    self.truth(depth - 1),
                    self.value(ty, depth - 1),
                    self.value(ty, depth - 1),
                ];
                self.b.op(Op::Select, &args)
            }
            _ if self.one_in(5) => self.conversion(ty, depth - 1),
            _ if ty.is_float() => self.float(ty, depth - 1),
            _ => self.integer(ty, depth - 1),
        };
        self.recent.push(value);
        value
    }

    pub fn sign(&mut self) -> Sign {
        self.pick(&[Sign::Signed, Sign::Unsigned])
    }

    pub fn number_type(&mut self) -> Type {
        if self.rng.bool() {
            self.pick(&NUMBERS)
        } else {
            self.pick(&INTS[2..])
        }
    }

    /// The bits of a NaN are unspecified, so none may be looked at.
    pub fn without_nan(&mut self, value: Value) -> Value {
        if !self.b.ty(value).is_float() {
            return value;
        }
        let (is_nan, other) = (
            self.b.fcmp(Cond::UNORDERED, value, value),
            self.b.float(self.b.ty(value), 3.0),
        );
        self.b.select(is_nan, other, value)
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let latest = self.recent.iter().rev().take(24).chain(&self.counters);
        let recent: Vec<_> = latest
            .copied()
            .filter(|&value| self.b.ty(value) == ty)
            .collect();
        match self.rng.u32(..10) {
            0..2 => self.constant(ty),
            2..5 if !recent.is_empty() => self.pick(&recent),
            5 => self.load_from_region(ty),
            _ => {
                let slot = self.variable(ty);
                self.b.load(ty, slot, Access::aligned(ty.bytes()))
            }
        }
    }

    pub fn variable(&mut self, ty: Type) -> Value {
        let slots: Vec<_> = self
            .variables
            .iter()
            .filter(|variable| variable.0 == ty)
            .map(|variable| variable.1)
            .collect();
        self.pick(&slots)
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        if ty.is_float() && !self.one_in(4) {
            let number = self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1, 1e9, f64::INFINITY]);
            return self.b.float(ty, number);
        }
        let power = 1u64 << self.rng.u32(..ty.bits());
        let bytes = (0..8)
            .map(|i| (u64::from(self.rng.bool()) * 0xff) << (8 * i))
            .sum();
        let choices = [
            0,
            1,
            u64::MAX,
            power,
            power - 1,
            power.wrapping_neg(),
            bytes,
            ty.sign_bit(),
            self.rng.u64(..20),
            self.rng.u64(..20).wrapping_neg(),
            self.rng.u64(..) >> self.rng.u32(..64),
        ];
        let bits = self.pick(&choices);
        self.b.constant(ty, bits)
    }

    fn second(&mut self, ty: Type, depth: u32) -> Value {
        if self.rng.bool() {
            self.constant(ty)
        } else {
            self.value(ty, depth)
        }
    }

    fn count(&mut self, depth: u32) -> Value {
        match self.rng.u32(..3) {
            0 => self.value(Type::I32, depth),
            1 => self.b.i32(self.rng.u32(..70)),
            _ => self.b.i32(self.rng.u32(..8) * 8),
        }
    }

    fn truth(&mut self, depth: u32) -> Value {
        let below = depth.saturating_sub(1);
        let (ty, sign) = (self.number_type(), self.sign());
        match self.rng.u32(..10) {
            0..3 if depth > 0 => {
                let op = self.pick(&[
                    Op::And,
                    Op::Or,
                    Op::Xor,
                    Op::ICmp(Cond::EQ, sign),
                    Op::Select,
                ]);
                let count = if op == Op::Select { 3 } else { 2 };
                let args: Vec<_> = (0..count)
                    .map(|_| {
                        if self.one_in(5) {
                            self.b.bool(self.rng.bool())
                        } else {
                            self.truth(below)
                        }
                    })
                    .collect();
                self.b.op(op, &args)
            }
            3 if ty.is_int() => {
                let value = self.value(ty, below);
                self.b.typed(Op::Trunc, Type::I1, &[value])
            }
            _ => {
                let op = if ty.is_int() {
                    Op::ICmp(Cond(self.rng.u8(1..7)), sign)
                } else {
                    Op::FCmp(Cond(self.rng.u8(1..15)))
                };
                let args = [self.value(ty, below), self.second(ty, below)];
                self.b.op(op, &args)
            }
        }
    }

    fn integer(&mut self, ty: Type, depth: u32) -> Value {
        use Op::*;
        let (sign, a) = (self.sign(), self.value(ty, depth));
        let common = [Add, Add, Sub, Mul, And, And, Or, Or, Xor, Shl, Shr(sign)];
        let rare = [
            MulHigh(sign),
            Div(sign),
            Rem(sign),
            Min(sign),
            Max(sign),
            Abs,
            PopCount,
            LeadingZeros,
            BitReverse,
            FunnelLeft,
            FunnelRight,
            Permute,
        ];
        let op = if self.one_in(3) {
            self.pick(&rare)
        } else {
            self.pick(&common)
        };
        let args = match op {
            _ if self.one_in(8) => return self.idiom(a, depth),
            Abs | PopCount | LeadingZeros | BitReverse => vec![a],
            Shl | Shr(_) => vec![a, self.count(depth)],
            FunnelLeft | FunnelRight => vec![a, self.second(ty, depth), self.count(depth)],
            Permute if ty != Type::I32 => return a,
            Permute => vec![
                a,
                self.second(ty, depth),
                if self.one_in(4) {
                    self.value(ty, 0)
                } else {
                    self.b.i32(self.rng.u32(..) & 0x77f7)
                },
            ],
            Div(_) | Rem(_) => {
                let (divisor, seven) = (self.second(ty, depth), self.b.constant(ty, 7));
                let is_zero = self.b.op_imm(ICmp(Cond::EQ, sign), divisor, 0);
                vec![a, self.b.select(is_zero, seven, divisor)]
            }
            _ if self.one_in(8) => vec![self.constant(ty), a],
            _ => vec![a, self.second(ty, depth)],
        };
        self.b.op(op, &args)
    }

    /// Shapes that the optimiser looks for, and near misses of them.
    fn idiom(&mut self, a: Value, depth: u32) -> Value {
        let (ty, sign) = (self.b.ty(a), self.sign());
        let other = if self.rng.bool() {
            a
        } else {
            self.second(ty, depth)
        };
        if self.rng.bool() {
            let (count, whole) = (self.count(0), self.b.i32(ty.bits()));
            let rest = self.b.sub(whole, count);
            let args = [
                self.b.op(Op::Shl, &[a, count]),
                self.b.op(Op::Shr(sign), &[other, rest]),
            ];
            let op = self.pick(&[Op::Or, Op::Or, Op::Xor, Op::Add]);
            return self.b.op(op, &args);
        }
        let (bound, other) = if other == a {
            (self.b.constant(ty, 0), self.b.neg(a))
        } else {
            (other, other)
        };
        let condition = self.b.icmp(Cond(self.rng.u8(1..7)), sign, a, bound);
        if self.rng.bool() {
            self.b.select(condition, a, other)
        } else {
            self.b.select(condition, other, a)
        }
    }

    fn float(&mut self, ty: Type, depth: u32) -> Value {
        use Op::*;
        let round = self.pick(&ROUNDS);
        let (op, count) = self.pick(&[
            (FAdd, 2),
            (FAdd, 2),
            (FMul, 2),
            (FMul, 2),
            (Fma, 3),
            (FDiv, 2),
            (FSqrt, 1),
            (FNeg, 1),
            (FAbs, 1),
            (FMin, 2),
            (FMax, 2),
            (FRound(round), 1),
        ]);
        let args: Vec<_> = (0..count)
            .map(|i| {
                if i == 0 {
                    self.value(ty, depth)
                } else {
                    self.second(ty, depth)
                }
            })
            .collect();
        self.b.flagged(
            op,
            if matches!(op, FDiv | FSqrt) {
                Flags::PRECISE
            } else {
                Flags::empty()
            },
            &args,
        )
    }

    fn conversion(&mut self, ty: Type, depth: u32) -> Value {
        let (sign, round) = (self.sign(), self.pick(&ROUNDS));
        let from = match self.rng.u32(..8) {
            0 if ty.is_int() => Type::I1,
            0..3 => self.pick(&FLOATS),
            _ => self.pick(&INTS),
        };
        let value = self.value(from, depth);
        match (from.is_float(), ty.is_float()) {
            _ if from == ty => value,
            (false, false) => self.b.resize(value, ty, sign),
            (true, true) => self.b.typed(Op::FloatConvert(round), ty, &[value]),
            (is_from_float, _) => {
                let op = if is_from_float {
                    Op::FloatToInt(sign, round)
                } else {
                    Op::IntToFloat(sign, round)
                };
                let op = if from.bits() == ty.bits() && self.rng.bool() {
                    Op::Bitcast
                } else {
                    op
                };
                let value = self.without_nan(value);
                self.b.typed(op, ty, &[value])
            }
        }
    }
}
