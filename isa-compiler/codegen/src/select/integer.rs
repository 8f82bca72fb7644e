//! Arithmetic on 32-bit integers.

use isa_ir::{self as ir, Sign};
use isa_sm90::*;

use super::{Selector, comparison, default};
use crate::mir::Var;
use crate::truth_table::{self, A, B};

impl Selector<'_> {
    pub(super) fn integer(&mut self, inst: &ir::Inst) -> Option<()> {
        use ir::Op::*;
        let mut words = [self.constant(0); 3];
        for (word, &arg) in words.iter_mut().zip(&inst.args) {
            *word = self.word(arg);
        }
        let [x, y, z] = words;
        let [a, b, c] = words.map(Src::from);
        let result = match inst.op {
            Add | PtrAdd => self.add(x, y),
            Sub => self.compute(|dst| Iadd3 {
                dst,
                a,
                b: -b,
                ..default()
            }),
            Mul => self.multiply_add(x, y, z),
            MulHigh(sign) => self.compute(|dst| Imad {
                dst,
                a,
                b,
                mode: ImadMode::High,
                signed: sign == Sign::Signed,
                ..default()
            }),
            Min(sign) | Max(sign) => self.compute(|dst| Vimnmx {
                dst,
                a,
                b,
                min: PredSrc {
                    pred: PT,
                    not: inst.op == Max(sign),
                },
                signed: sign == Sign::Signed,
                ..default()
            }),
            Abs => self.compute(|dst| Iabs { dst, src: a }),
            And | Or | Xor => self.bitwise(bitwise_table(inst.op)?, x, y),
            Shl => self.shift_left(x, y),
            Shr(sign) => self.shift_right(x, y, sign),
            FunnelLeft => self.funnel(x, y, z, false),
            FunnelRight => self.funnel(x, y, z, true),
            Permute => self.compute(|dst| Prmt {
                dst,
                a,
                selector: c,
                c: b,
            }),
            PopCount => self.compute(|dst| Popc { dst, src: a }),
            BitReverse => self.compute(|dst| Brev { dst, src: a }),
            LeadingZeros => {
                let highest = self.compute(|dst| Flo {
                    dst,
                    src: a,
                    ..default()
                });
                let (a, b) = (-Src::from(highest), self.constant(31).into());
                self.compute(|dst| Iadd3 {
                    dst,
                    a,
                    b,
                    ..default()
                })
            }
            ICmp(cond, sign) => {
                let truth = self.compare(comparison(cond)?, sign, x, y, None);
                return self.define_truth(inst, truth);
            }
            _ => return None,
        };
        self.define(inst, &[result])
    }

    pub(super) fn add(&mut self, a: Var, b: Var) -> Var {
        match (self.bits(a), self.bits(b)) {
            (Some(a), Some(b)) => self.constant(a.wrapping_add(b)),
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ => self.compute(|dst| Iadd3 {
                dst,
                a: a.into(),
                b: b.into(),
                ..default()
            }),
        }
    }

    pub(super) fn multiply_add(&mut self, a: Var, b: Var, c: Var) -> Var {
        if self.bits(a) == Some(0) || self.bits(b) == Some(0) {
            return c;
        }
        if self.bits(b) == Some(1) {
            return self.add(a, c);
        }
        let negates = self.bits(b) == Some(u32::MAX);
        let [a, b, c] = [a, b, c].map(Src::from);
        if negates {
            return self.compute(|dst| Iadd3 {
                dst,
                a: c,
                b: -a,
                ..default()
            });
        }
        self.compute(|dst| Imad {
            dst,
            a,
            b,
            c,
            signed: true,
            ..default()
        })
    }

    /// `table` is a symmetric function of two bits.
    pub(super) fn bitwise(&mut self, table: u8, a: Var, b: Var) -> Var {
        for (a, b) in [(a, b), (b, a)] {
            if let Some(bits @ (0 | u32::MAX)) = self.bits(b) {
                match truth_table::apply(table, [A, bits as u8, 0]) {
                    0 => return self.constant(0),
                    0xff => return self.constant(u32::MAX),
                    A => return a,
                    _ => {}
                }
            }
        }
        self.compute(|dst| Lop3 {
            dst,
            a: a.into(),
            b: b.into(),
            table,
            ..default()
        })
    }

    pub(super) fn compare(
        &mut self,
        compare: IntCompare,
        sign: Sign,
        a: Var,
        b: Var,
        low: Option<PredSrc>,
    ) -> PredSrc {
        if matches!(compare, IntCompare::False | IntCompare::True) {
            return PredSrc {
                pred: PT,
                not: compare == IntCompare::False,
            };
        }
        let (a, b, signed) = (a.into(), b.into(), sign == Sign::Signed);
        self.test(|dst| Isetp {
            dst,
            a,
            b,
            compare,
            signed,
            low,
            ..default()
        })
        .into()
    }

    pub(super) fn shift_left(&mut self, value: Var, count: Var) -> Var {
        self.shift(
            value,
            count,
            Shf {
                lo: value.into(),
                ..default()
            },
        )
    }

    pub(super) fn shift_right(&mut self, value: Var, count: Var, sign: Sign) -> Var {
        let ty = match sign {
            Sign::Signed => ShiftType::S32,
            Sign::Unsigned => ShiftType::U32,
        };
        self.shift(
            value,
            count,
            Shf {
                hi: value.into(),
                right: true,
                high: true,
                ty,
                ..default()
            },
        )
    }

    pub(super) fn funnel(&mut self, hi: Var, lo: Var, count: Var, right: bool) -> Var {
        let kept = if right { lo } else { hi };
        let (hi, lo) = (hi.into(), lo.into());
        self.shift(
            kept,
            count,
            Shf {
                hi,
                lo,
                right,
                high: !right,
                wrap: true,
                ..default()
            },
        )
    }

    /// Completes `shf` with a count modulo 32, which gives `unshifted` if it is zero.
    fn shift(&mut self, unshifted: Var, count: Var, shf: Shf) -> Var {
        let (count, wrap) = match self.bits(count).map(|bits| bits % 32) {
            Some(0) => return unshifted,
            Some(bits) => (self.constant(bits), shf.wrap),
            None => (count, true),
        };
        self.compute(|dst| Shf {
            dst,
            shift: count.into(),
            wrap,
            ..shf
        })
    }
}

pub(super) fn bitwise_table(op: ir::Op) -> Option<u8> {
    match op {
        ir::Op::And => Some(A & B),
        ir::Op::Or => Some(A | B),
        ir::Op::Xor => Some(A ^ B),
        _ => None,
    }
}
