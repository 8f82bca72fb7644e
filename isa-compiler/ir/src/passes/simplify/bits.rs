//! Rules for logic, shifts and byte moves.

use super::Simplifier;
use crate::analysis::sign_extended_from;
use crate::*;

/// Byte moves are followed through this many instructions.
const BYTE_TRACE_DEPTH: u32 = 3;

/// A byte of a value, or `None` for a zero byte.
type Byte = Option<(Value, u64)>;

impl Simplifier<'_> {
    pub(super) fn fold_logic(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ty = self.f.ty(a);
        if a == b {
            return Some(if op == Op::Xor {
                self.constant(ty, 0)
            } else {
                a
            });
        }
        for (a, b) in [(a, b), (b, a)] {
            let (x, y) = (self.known(a), self.known(b));
            let unaffected = match op {
                Op::And => x.possible() & !y.ones == 0,
                Op::Or => y.possible() & !x.ones == 0,
                _ => y.possible() == 0,
            };
            if unaffected {
                return Some(a);
            }
            if self.negated(a) == Some(b) {
                return Some(self.constant(ty, if op == Op::And { 0 } else { u64::MAX }));
            }
            if let Some([x, y]) = self
                .f
                .operands(a, op)
                .filter(|operands| operands.contains(&b))
            {
                return Some(if op != Op::Xor {
                    a
                } else if x == b {
                    y
                } else {
                    x
                });
            }
        }
        if let Some(constant) = self.f.as_const(b)
            && let Some(value) = self.fold_logic_with_constant(op, a, constant)
        {
            return Some(value);
        }
        let flag = |value| {
            let [condition, set, clear] = self.f.operands(value, Op::Select)?;
            (self.f.as_const(set).is_some() && self.f.as_const(clear) == Some(0))
                .then_some((condition, set, clear))
        };
        if let (Some((p, set, clear)), Some((q, other, _))) = (flag(a), flag(b))
            && set == other
        {
            let condition = self.op(op, &[p, q]);
            return Some(self.op(Op::Select, &[condition, set, clear]));
        }
        if ty == Type::I64 && [a, b].iter().any(|&value| self.is_two_words(value, op)) {
            let args = [[self.low(a), self.low(b)], [self.high(a), self.high(b)]];
            let halves = args.map(|half| self.op(op, &half));
            return Some(self.op(Op::Pack, &halves));
        }
        self.fold_rotate(op, a, b)
    }

    /// Whether logic on it is better done by halves.
    fn is_two_words(&self, value: Value, op: Op) -> bool {
        let is_packed = self
            .f
            .producer(value)
            .is_some_and(|inst| matches!(inst.op, Op::Pack | Op::Extend(Sign::Unsigned)));
        is_packed || op == Op::And && self.fits_word(value, Sign::Unsigned)
    }

    fn fold_logic_with_constant(&mut self, op: Op, a: Value, constant: u64) -> Option<Value> {
        let ty = self.f.ty(a);
        if let Some((x, inner)) = self.f.with_const(a, op) {
            return Some(self.op_imm(op, x, eval::evaluate(op, ty, ty, &[inner, constant])?));
        }
        let inner = self.producer(a)?;
        match (op, inner.op) {
            (Op::And, _) => self
                .needed_for(a, constant)
                .map(|x| self.op_imm(op, x, constant)),
            (Op::Xor, Op::ICmp(cond, sign)) if self.is_used_once(a) => {
                Some(self.op(Op::ICmp(cond.int_negated(), sign), &inner.args))
            }
            (Op::Xor, Op::FCmp(cond)) if self.is_used_once(a) => {
                Some(self.op(Op::FCmp(cond.float_negated()), &inner.args))
            }
            _ => None,
        }
    }

    /// An operand of `value` that has the same bits under `mask`.
    pub(super) fn needed_for(&self, value: Value, mask: u64) -> Option<Value> {
        let inst = self.f.producer(value)?;
        let pairs = || [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])].into_iter();
        let found = match inst.op {
            Op::Or | Op::Xor => {
                pairs().find(|&(_, other)| self.known(other).possible() & mask == 0)
            }
            Op::And => pairs().find(|&(_, other)| mask & !self.known(other).ones == 0),
            Op::Add => pairs().find(|&(_, other)| {
                self.known(other).trailing_zeros() >= 64 - mask.leading_zeros()
            }),
            _ => None,
        };
        found.map(|(kept, _)| kept)
    }

    /// Two shifts that meet in the middle of a word.
    pub(super) fn fold_rotate(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if op == Op::And || self.f.ty(a) != Type::I32 {
            return None;
        }
        let shifts = |(a, b)| {
            Some((
                self.f.operands(a, Op::Shl)?,
                self.f.operands(b, Op::Shr(Sign::Unsigned))?,
            ))
        };
        let ([high, left], [low, right]) = [(a, b), (b, a)].into_iter().find_map(shifts)?;
        let complements = |count, other| {
            self.f
                .operands(other, Op::Sub)
                .is_some_and(|[whole, part]| {
                    part == count && self.f.as_const(whole).is_some_and(|whole| whole % 32 == 0)
                })
        };
        let meet = match (self.f.as_const(left), self.f.as_const(right)) {
            (Some(left @ 1..32), Some(right)) => left + right == 32,
            // With a count of 0 both shifts give the whole word, which only `or` forgives.
            _ => {
                op == Op::Or
                    && high == low
                    && (complements(left, right) || complements(right, left))
            }
        };
        meet.then(|| self.op(Op::FunnelLeft, &[high, low, left]))
    }

    pub(super) fn fold_shift(
        &mut self,
        op: Op,
        flags: Flags,
        a: Value,
        count: Value,
    ) -> Option<Value> {
        let ty = self.f.ty(a);
        let width = u64::from(ty.bits());
        if op == Op::Shr(Sign::Signed) && self.known(a).is_non_negative() {
            return Some(self.op(Op::Shr(Sign::Unsigned), &[a, count]));
        }
        let Some(count) = self.f.as_const(count) else {
            return self
                .needed_for(count, width - 1)
                .map(|count| self.emit(op, flags, ty, &[a, count]));
        };
        if count == 0 {
            return Some(a);
        }
        if count >= width {
            return Some(self.op_imm(op, a, count % width));
        }
        let inner = |op| self.f.with_const(a, op).filter(|&(_, inner)| inner < width);
        let Op::Shr(sign) = op else {
            if count >= 32 {
                let low = self.low(a);
                let halves = [
                    self.constant(Type::I32, 0),
                    self.op_imm(op, low, count - 32),
                ];
                return Some(self.op(Op::Pack, &halves));
            }
            return match inner(Op::Shr(Sign::Unsigned)).or(inner(Op::Shr(Sign::Signed))) {
                Some((x, inner)) if inner == count => {
                    Some(self.op_imm(Op::And, x, u64::MAX << count))
                }
                _ => self.fold_scaling(flags, a, 1 << count),
            };
        };
        if count >= 32 {
            let high = self.high(a);
            let shifted = self.op_imm(op, high, count - 32);
            return Some(self.resize(shifted, ty, sign));
        }
        if let Some((x, inner)) = inner(op).filter(|&(_, inner)| inner + count < width) {
            return Some(self.op_imm(op, x, inner + count));
        }
        if let Some((x, _)) =
            inner(Op::Shl).filter(|&(_, inner)| inner == count && sign == Sign::Unsigned)
        {
            return Some(self.op_imm(Op::And, x, ty.mask() >> count));
        }
        let is_logic = self.f.producer(a).is_some_and(|inst| inst.op != Op::Add);
        self.needed_for(a, ty.mask() >> count << count)
            .filter(|_| is_logic)
            .map(|x| self.op_imm(op, x, count))
    }

    pub(super) fn fold_funnel(
        &mut self,
        op: Op,
        high: Value,
        low: Value,
        count: Value,
    ) -> Option<Value> {
        let width = u64::from(self.f.ty(high).bits());
        let Some(count) = self.f.as_const(count).map(|count| count % width) else {
            return self
                .needed_for(count, width - 1)
                .map(|count| self.op(op, &[high, low, count]));
        };
        if count == 0 {
            return Some(if op == Op::FunnelLeft { high } else { low });
        }
        let left = if op == Op::FunnelLeft {
            count
        } else {
            width - count
        };
        if self.f.as_const(low) == Some(0) {
            Some(self.op_imm(Op::Shl, high, left))
        } else if self.f.as_const(high) == Some(0) {
            Some(self.op_imm(Op::Shr(Sign::Unsigned), low, width - left))
        } else {
            let left = self.constant(Type::I32, left);
            (op == Op::FunnelRight).then(|| self.op(Op::FunnelLeft, &[high, low, left]))
        }
    }

    /// Makes one permute of several instructions that only move the bytes of two words.
    pub(super) fn fold_bytes(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        if op == Op::Permute
            && sign_extended_from(self.f.as_const(args[2])?)
                .is_some_and(|narrow| self.known(args[0]).fits(narrow, Sign::Signed))
        {
            return Some(args[0]);
        }
        let mut bytes = [None; 4];
        for (byte, i) in bytes.iter_mut().zip(0..) {
            *byte = self.moved_byte(op, args, i, BYTE_TRACE_DEPTH)?;
        }
        let zero = self.constant(Type::I32, 0);
        let mut sources = Values::new();
        for (source, _) in bytes
            .iter()
            .flatten()
            .chain(bytes.contains(&None).then_some(&(zero, 0)))
        {
            if !sources.contains(source) {
                sources.push(*source);
            }
        }
        let selector: u64 = bytes
            .iter()
            .zip(0..)
            .map(|(byte, i)| {
                let (source, index) = byte.unwrap_or((zero, 0));
                (index + 4 * u64::from(source != sources[0])) << (4 * i)
            })
            .sum();
        if selector == 0x3210 {
            return Some(sources[0]);
        }
        let is_shorter = sources
            .iter()
            .any(|source| *source != zero && !args.contains(source));
        (sources.len() <= 2 && is_shorter).then(|| {
            let selector = self.constant(Type::I32, selector);
            self.op(
                Op::Permute,
                &[sources[0], *sources.get(1).unwrap_or(&zero), selector],
            )
        })
    }

    /// Where byte `i` of an operation's result comes from, if the operation only moves it.
    fn moved_byte(&self, op: Op, args: &[Value], i: u64, depth: u32) -> Option<Byte> {
        let shift = |count: Value| {
            self.f
                .as_const(count)
                .filter(|count| count % 8 == 0 && *count < 32)
                .map(|count| count / 8)
        };
        let (source, index) = match op {
            Op::Or => match [args[0], args[1]].map(|arg| self.is_zero_byte(arg, i)) {
                [true, _] => (args[1], Some(i)),
                [_, true] => (args[0], Some(i)),
                _ => return None,
            },
            Op::And => match self.f.as_const(args[1])? >> (8 * i) & 0xff {
                0 => return Some(None),
                0xff => (args[0], Some(i)),
                _ => return None,
            },
            Op::Shl => (args[0], i.checked_sub(shift(args[1])?)),
            Op::Shr(Sign::Unsigned) => (
                args[0],
                Some(i + shift(args[1])?).filter(|&index| index < 4),
            ),
            Op::FunnelLeft => {
                let index = i + 4 - shift(args[2])?;
                (args[usize::from(index < 4)], Some(index % 4))
            }
            Op::Permute => match self.f.as_const(args[2])? >> (4 * i) & 15 {
                8.. => return None,
                nibble => (args[nibble as usize / 4], Some(nibble % 4)),
            },
            _ => return None,
        };
        let Some(index) = index.filter(|&index| !self.is_zero_byte(source, index)) else {
            return Some(None);
        };
        let inner = self.f.producer(source).filter(|_| depth > 0);
        Some(
            inner
                .and_then(|inner| self.moved_byte(inner.op, &inner.args, index, depth - 1))
                .unwrap_or(Some((source, index))),
        )
    }

    fn is_zero_byte(&self, value: Value, i: u64) -> bool {
        self.known(value).possible() >> (8 * i) & 0xff == 0
    }
}
