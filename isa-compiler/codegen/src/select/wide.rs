//! Arithmetic on 64-bit integers, as pairs of words.

use isa_ir::{self as ir, Cond, Sign, Value};
use isa_sm90::*;

use super::integer::bitwise_table;
use super::{Selector, comparison, default};
use crate::mir::{Kind, Var};
use crate::truth_table::{A, B};

/// The low word, then the high one.
type Pair = [Var; 2];

impl Selector<'_> {
    pub(super) fn wide(&mut self, inst: &ir::Inst) -> Option<()> {
        use ir::Op::*;
        let zero = self.constant(0);
        let (&first, &second) = (inst.args.first()?, inst.args.last()?);
        let (a, b) = (self.pair(first)?, self.pair(second)?);
        let result = match inst.op {
            Add | PtrAdd => self.add_values(first, second)?,
            Sub => self.subtract(first, second)?,
            Mul => self.multiply_add_pairs(a, b, [zero; 2]),
            MulWide(sign) => self.multiply_wide(a[0], b[0], [zero; 2], sign),
            MulHigh(Sign::Unsigned) => self.multiply_high(a, b),
            And | Or | Xor => {
                let table = bitwise_table(inst.op)?;
                [0, 1].map(|word| self.bitwise(table, a[word], b[word]))
            }
            Shl => self.shift_pair_left(a, b[0]),
            Shr(sign) => self.shift_pair_right(a, b[0], sign),
            Extend(sign) => [a[0], self.extension(a[0], sign)],
            Pack => [a[0], b[0]],
            Trunc => return self.define(inst, &a[..1]),
            High => return self.define(inst, &a[1..]),
            ICmp(cond, sign) => {
                let truth = self.compare_pairs(cond, sign, a, b)?;
                return self.define_truth(inst, truth);
            }
            _ => return None,
        };
        self.define(inst, &result)
    }

    /// Zero-extends a single word.
    fn pair(&mut self, value: Value) -> Option<Pair> {
        let words = self.words(value);
        let high = words.get(1).copied().unwrap_or_else(|| self.constant(0));
        (self.ir.ty(value) != ir::Type::I1).then(|| [words[0], high])
    }

    fn extension(&mut self, word: Var, sign: Sign) -> Var {
        match sign {
            Sign::Unsigned => self.constant(0),
            Sign::Signed => {
                let count = self.constant(31);
                self.shift_right(word, count, sign)
            }
        }
    }

    fn compare_pairs(&mut self, cond: Cond, sign: Sign, a: Pair, b: Pair) -> Option<PredSrc> {
        let compare = comparison(cond)?;
        if self.bits(b[0]) == Some(0) && matches!(cond, Cond::LT | Cond::GE) {
            return Some(self.compare(compare, sign, a[1], b[1], None));
        }
        let low = self.compare(compare, Sign::Unsigned, a[0], b[0], None);
        if a[1] == b[1] {
            return Some(low);
        }
        Some(self.compare(compare, sign, a[1], b[1], Some(low)))
    }

    fn add_values(&mut self, a: Value, b: Value) -> Option<Pair> {
        for (term, other) in [(b, a), (a, b)] {
            let other = self.pair(other)?;
            if let Some(sum) = self.add_absorbing(term, other) {
                return Some(sum);
            }
        }
        let terms = [self.pair(a)?, self.pair(b)?];
        Some(match terms.map(|term| self.bits(term[0])) {
            [Some(0), _] => [terms[1][0], self.add(terms[0][1], terms[1][1])],
            [_, Some(0)] => [terms[0][0], self.add(terms[0][1], terms[1][1])],
            _ => self.sum(&terms.map(|term| term.map(Src::from))),
        })
    }

    /// `term + other`, where the addition can also do the work of computing `term`.
    fn add_absorbing(&mut self, term: Value, other: Pair) -> Option<Pair> {
        if let Some((a, b, sign)) = self.as_wide_product(term) {
            return Some(self.multiply_wide(a, b, other, sign));
        }
        let producer = self.ir.producer(term)?;
        let (&first, &second) = (producer.args.first()?, producer.args.last()?);
        let foldable = self.sole_producer(term).is_some() && self.is_in_this_block(term);
        match producer.op {
            ir::Op::Shl => {
                let shift = self
                    .ir
                    .as_const(second)
                    .filter(|count| (1..32).contains(count))?;
                let shifted = self.pair(first)?;
                Some(self.shift_add(shifted, shift as u8, other))
            }
            ir::Op::Mul if foldable => {
                let (a, b) = (self.pair(first)?, self.pair(second)?);
                Some(self.multiply_add_pairs(a, b, other))
            }
            ir::Op::Add | ir::Op::PtrAdd if foldable && self.is_sum_of_two(term) => {
                let terms = [self.pair(first)?, self.pair(second)?, other];
                Some(self.sum(&terms.map(|term| term.map(Src::from))))
            }
            _ => None,
        }
    }

    /// Among the last few instructions, so that absorbing it moves no work into a loop.
    fn recent_producer(&mut self, value: Value) -> Option<Op> {
        const REACH: usize = 256;
        let low = self.word(value);
        let mut recent = self.out.blocks[self.block].insts.iter().rev().take(REACH);
        Some(
            recent
                .find(|inst| self.out.vars.writes(inst).contains(&low))?
                .op,
        )
    }

    fn is_in_this_block(&mut self, value: Value) -> bool {
        self.recent_producer(value).is_some()
    }

    fn is_sum_of_two(&mut self, value: Value) -> bool {
        matches!(self.recent_producer(value), Some(Op::Iadd3(add)) if add.c == default())
    }

    /// The 32-bit factors of `value`.
    fn as_wide_product(&mut self, value: Value) -> Option<(Var, Var, Sign)> {
        let producer = self.ir.producer(value)?;
        let (extended, shift) = match producer.op {
            ir::Op::MulWide(sign) => {
                return Some((
                    self.word(producer.args[0]),
                    self.word(producer.args[1]),
                    sign,
                ));
            }
            ir::Op::Extend(Sign::Signed) => (producer, 0),
            ir::Op::Shl => (
                self.ir.producer(producer.args[0])?,
                self.ir.as_const(producer.args[1])?,
            ),
            _ => return None,
        };
        match extended.op {
            ir::Op::Extend(sign) if shift < 31 => {
                Some((self.word(extended.args[0]), self.constant(1 << shift), sign))
            }
            _ => None,
        }
    }

    fn subtract(&mut self, a: Value, b: Value) -> Option<Pair> {
        let a = self.pair(a)?.map(Src::from);
        let negated = match self.ir.as_const(b).map(u64::wrapping_neg) {
            Some(bits) => [bits, bits >> 32].map(|word| self.constant(word as u32).into()),
            None => self.pair(b)?.map(|word| -Src::from(word)),
        };
        Some(self.sum(&[a, negated]))
    }

    /// Of two or three terms.
    fn sum(&mut self, terms: &[[Src; 2]]) -> Pair {
        let mut carry_out = [PT; 2];
        let mut carry_in = [PredSrc::FALSE; 2];
        for index in 0..terms.len() - 1 {
            carry_out[index] = self.out.vars.add(Kind::PREDICATE).into();
            carry_in[index] = carry_out[index].into();
        }
        let add = |word: usize, dst| {
            let [a, b, c] =
                [0, 1, 2].map(|term| terms.get(term).map_or(default(), |term| term[word]));
            Iadd3 {
                dst,
                a,
                b,
                c,
                ..default()
            }
        };
        [
            self.compute(|dst| Iadd3 {
                carry_out,
                ..add(0, dst)
            }),
            self.compute(|dst| Iadd3 {
                carry_in: Some(carry_in),
                ..add(1, dst)
            }),
        ]
    }

    fn shift_add(&mut self, shifted: Pair, shift: u8, other: Pair) -> Pair {
        let carry = self.out.vars.add(Kind::PREDICATE);
        let lea = Lea {
            a: shifted[0].into(),
            shift,
            ..default()
        };
        [
            self.compute(|dst| Lea {
                dst,
                carry_out: carry.into(),
                b: other[0].into(),
                ..lea
            }),
            self.compute(|dst| Lea {
                dst,
                b: other[1].into(),
                c: shifted[1].into(),
                mode: LeaMode::High,
                carry_in: Some(carry.into()),
                ..lea
            }),
        ]
    }

    fn multiply_wide(&mut self, a: Var, b: Var, addend: Pair, sign: Sign) -> Pair {
        let c = self.out.vars.reg(&addend).into();
        let words = self.compute_words(2, |dst| Imad {
            dst,
            a: a.into(),
            b: b.into(),
            c,
            mode: ImadMode::Wide,
            signed: sign == Sign::Signed,
            ..default()
        });
        [words[0], words[1]]
    }

    fn multiply_add_pairs(&mut self, a: Pair, b: Pair, addend: Pair) -> Pair {
        let [low, high] = self.multiply_wide(a[0], b[0], addend, Sign::Unsigned);
        let high = self.multiply_add(a[0], b[1], high);
        [low, self.multiply_add(a[1], b[0], high)]
    }

    /// The two cross products are summed first, and their carry joins the top product.
    fn multiply_high(&mut self, a: Pair, b: Pair) -> Pair {
        let zero = self.constant(0);
        let [cross_carry, low_carry] = [(); 2].map(|()| self.out.vars.add(Kind::PREDICATE));
        let product = |a: Var, b: Var| Imad {
            a: a.into(),
            b: b.into(),
            mode: ImadMode::Wide,
            ..default()
        };
        let first = self.multiply_wide(a[1], b[0], [zero; 2], Sign::Unsigned);
        let (c, carry_out) = (self.out.vars.reg(&first).into(), cross_carry.into());
        let cross = self.compute_words(2, |dst| Imad {
            dst,
            carry_out,
            c,
            ..product(a[0], b[1])
        });
        let carry_in = Some([cross_carry.into(), PredSrc::FALSE]);
        let overflow = self.compute(|dst| Iadd3 {
            dst,
            carry_in,
            ..default()
        });
        let low = self.multiply_wide(a[0], b[0], [zero; 2], Sign::Unsigned);
        self.emit(Iadd3 {
            carry_out: [low_carry.into(), PT],
            a: low[1].into(),
            b: cross[0].into(),
            ..default()
        });
        let (c, carry_in) = (
            self.out.vars.reg(&[cross[1], overflow]).into(),
            Some(low_carry.into()),
        );
        let top = self.compute_words(2, |dst| Imad {
            dst,
            c,
            carry_in,
            ..product(a[1], b[1])
        });
        [top[0], top[1]]
    }

    fn shift_pair_left(&mut self, [lo, hi]: Pair, count: Var) -> Pair {
        match self.bits(count).map(|bits| bits % 64) {
            Some(32..) => [self.constant(0), self.shift_left(lo, count)],
            Some(_) => [
                self.shift_left(lo, count),
                self.funnel(hi, lo, count, false),
            ],
            None => {
                let shf = Shf {
                    lo: lo.into(),
                    shift: self.modulo_64(count),
                    ..default()
                };
                let (hi, ty) = (hi.into(), ShiftType::U64);
                [
                    self.compute(|dst| Shf { dst, ..shf }),
                    self.compute(|dst| Shf {
                        dst,
                        hi,
                        ty,
                        high: true,
                        ..shf
                    }),
                ]
            }
        }
    }

    fn shift_pair_right(&mut self, [lo, hi]: Pair, count: Var, sign: Sign) -> Pair {
        match self.bits(count).map(|bits| bits % 64) {
            Some(32..) => [self.shift_right(hi, count, sign), self.extension(hi, sign)],
            Some(_) => [
                self.funnel(hi, lo, count, true),
                self.shift_right(hi, count, sign),
            ],
            None => {
                let shift = self.modulo_64(count);
                let shf = Shf {
                    hi: hi.into(),
                    shift,
                    right: true,
                    ..default()
                };
                let (wide, narrow) = match sign {
                    Sign::Signed => (ShiftType::S64, ShiftType::S32),
                    Sign::Unsigned => (ShiftType::U64, ShiftType::U32),
                };
                [
                    self.compute(|dst| Shf {
                        dst,
                        lo: lo.into(),
                        ty: wide,
                        ..shf
                    }),
                    self.compute(|dst| Shf {
                        dst,
                        ty: narrow,
                        high: true,
                        ..shf
                    }),
                ]
            }
        }
    }

    fn modulo_64(&mut self, count: Var) -> Src {
        let mask = self.constant(63);
        self.bitwise(A & B, count, mask).into()
    }
}
