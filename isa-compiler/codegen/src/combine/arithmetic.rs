//! Sums that take in products, shifts, conditions and other sums, and the minima, maxima and
//! accesses that take in sums.

use isa_sm90::*;
use smallvec::SmallVec;

use super::Combiner;
use crate::limits::fits_address_offset;
use crate::mir::Var;
use crate::truth_table::{A, B};

type Terms = SmallVec<[Src; 4]>;

/// The terms of a sum with no carries.
fn terms(add: Iadd3) -> Option<Terms> {
    let plain = add.carry_out == [PT; 2] && add.carry_in.is_none();
    plain.then(|| {
        [add.a, add.b, add.c]
            .into_iter()
            .filter(|src| src.reg() != Some(RZ))
            .collect()
    })
}

impl Combiner<'_> {
    fn bits(&self, src: Src) -> Option<u32> {
        let bits = self.vars.bits(Var::in_src(src)?)?;
        Some(if src.neg { bits.wrapping_neg() } else { bits })
    }

    pub(super) fn sum(&mut self, add: Iadd3) -> Option<Op> {
        let [first, second] = terms(add)?[..] else {
            return None;
        };
        let orders = [(first, second), (second, first)];
        let product = orders
            .iter()
            .find_map(|&(term, other)| self.add_term(add.dst, term, other));
        product.or_else(|| {
            orders
                .iter()
                .find_map(|&(term, other)| self.add_sum(add.dst, term, other))
        })
    }

    fn add_term(&self, dst: Reg, term: Src, other: Src) -> Option<Op> {
        let var = Var::in_src(term).filter(|_| !term.neg)?;
        match self.sole_producer(var)? {
            Op::Imad(imad) if imad.mode == ImadMode::Low && self.bits(imad.c) == Some(0) => Some(
                Imad {
                    dst,
                    c: other,
                    ..imad
                }
                .into(),
            ),
            Op::Sel(Sel { a, b, cond, .. }) if !other.neg => {
                let carry = match (self.bits(a)?, self.bits(b)?) {
                    (1, 0) => cond,
                    (0, 1) => !cond,
                    _ => return None,
                };
                let sum = Iadd3 {
                    dst,
                    a: other,
                    carry_in: Some([carry, PredSrc::FALSE]),
                    ..Iadd3::default()
                };
                Some(sum.into())
            }
            Op::Shf(shf) if shf.ty == ShiftType::U32 && !other.neg => {
                let count = self
                    .bits(shf.shift)
                    .filter(|count| (1..32).contains(count))? as u8;
                let (a, c, shift, mode) = match (shf.right, shf.high) {
                    (false, false) => (shf.lo, RZ.into(), count, LeaMode::Low),
                    (false, true) => (shf.lo, shf.hi, count, LeaMode::High),
                    (true, false) => (shf.lo, shf.hi, 32 - count, LeaMode::High),
                    (true, true) => (shf.hi, RZ.into(), 32 - count, LeaMode::High),
                };
                Some(
                    Lea {
                        dst,
                        a,
                        b: other,
                        c,
                        shift,
                        mode,
                        ..Lea::default()
                    }
                    .into(),
                )
            }
            _ => None,
        }
    }

    fn add_sum(&mut self, dst: Reg, term: Src, other: Src) -> Option<Op> {
        let Op::Iadd3(inner) = self.sole_producer(Var::in_src(term)?)? else {
            return None;
        };
        let signed = |src: Src| if term.neg { -src } else { src };
        let (constants, mut kept): (Terms, Terms) = terms(inner)?
            .into_iter()
            .map(signed)
            .chain([other])
            .partition(|&src| self.bits(src).is_some());
        let constant = constants
            .iter()
            .filter_map(|&src| self.bits(src))
            .fold(0, u32::wrapping_add);
        if constant != 0 {
            kept.push(self.vars.constant(constant).into());
        }
        let negations = kept.iter().filter(|src| src.neg).count();
        let shared =
            |src: &&Src| Var::in_src(**src).is_some_and(|var| self.vars.kind(var).is_uniform());
        if kept.len() > 3 || negations > 1 || kept.iter().filter(shared).count() > 1 {
            return None;
        }
        kept.resize(3, RZ.into());
        Some(
            Iadd3 {
                dst,
                a: kept[0],
                b: kept[1],
                c: kept[2],
                ..Iadd3::default()
            }
            .into(),
        )
    }

    pub(super) fn extreme(&self, outer: Vimnmx) -> Option<Op> {
        let Vimnmx {
            dst, min, signed, ..
        } = outer;
        let take_in = |(inner, c): (Src, Src)| {
            let Op::Iadd3(add) = self.sole_producer(Var::in_src(inner)?)? else {
                return None;
            };
            let [a, b] = terms(add)?[..] else {
                return None;
            };
            // A second constant or argument would need a move.
            let is_shared =
                |src: &Src| Var::in_src(*src).is_some_and(|var| self.vars.kind(var).is_uniform());
            let fits = !a.neg && !b.neg && [a, b, c].into_iter().filter(is_shared).count() <= 1;
            fits.then(|| {
                Viaddmnmx {
                    dst,
                    a,
                    b,
                    c,
                    min,
                    signed,
                }
                .into()
            })
        };
        let orders = [(outer.a, outer.b), (outer.b, outer.a)];
        (orders.into_iter().filter(|_| !outer.halves)).find_map(take_in)
    }

    pub(super) fn access(&mut self, mut op: Op) -> Option<Op> {
        if let Op::Store(store) = &mut op
            && let Some(data) = self.unmasked(store.data, store.size)
        {
            store.data = data;
            return Some(op);
        }
        let address = match &mut op {
            Op::AtomicCount(AtomicCount { address }) => address,
            Op::Load(Load { space, address, .. })
            | Op::Store(Store { space, address, .. })
            | Op::Atomic(Atomic { space, address, .. })
            | Op::AtomicCas(AtomicCas { space, address, .. })
                if !space.has_wide_addresses() =>
            {
                address
            }
            _ => return None,
        };
        let var = Var::in_reg(address.base)?;
        let (base, constant) = match self.vars.bits(var) {
            Some(bits) => (RZ, bits),
            None => self.split_constant(var)?,
        };
        let offset = i64::from(address.offset) + i64::from(constant as i32);
        (address.base, address.offset) = (base, offset as i32);
        (fits_address_offset(offset) && (base != RZ || offset >= 0)).then_some(op)
    }

    /// `var` as a register plus a constant.
    fn split_constant(&self, var: Var) -> Option<(Reg, u32)> {
        let Op::Iadd3(add) = self.producer(var)? else {
            return None;
        };
        let [first, second] = terms(add)?[..] else {
            return None;
        };
        [(first, second), (second, first)]
            .into_iter()
            .find_map(|(base, constant)| {
                Some((base.reg().filter(|_| !base.neg)?, self.bits(constant)?))
            })
    }

    /// What a narrow store may take in place of `data`, if a mask only clears bits that it drops.
    fn unmasked(&self, data: Reg, size: AccessSize) -> Option<Reg> {
        let stored = 1u32.checked_shl(8 * size.bytes())? - 1;
        match self.nearby_producer(Var::in_reg(data)?)? {
            Op::Lop3(lop) if lop.table == A & B && self.bits(lop.b)? & stored == stored => {
                lop.a.reg()
            }
            _ => None,
        }
    }
}
