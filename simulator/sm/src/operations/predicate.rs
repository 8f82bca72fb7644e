//! Integer comparisons, and logic on predicates.

use isa_sm90::{BoolOp, Isetp, P2r, Plop3, Plop3Sign, Pred, R2p, RegFile};

use super::bits::look_up;
use super::integer::order_bias;
use crate::lanes::{Mask, has, mask_where, ones, row};
use crate::registers::Registers;

/// The lanes where a comparison holds. Its code has one bit for each outcome that it accepts:
/// less, equal, greater and unordered.
#[inline(always)]
pub fn compare<T: PartialOrd>(code: u32, sides: impl Fn(usize) -> (T, T)) -> Mask {
    let accepts = |bit: u32| ones(code >> bit & 1 == 1);
    let (less, equal, greater, unordered) = (accepts(0), accepts(1), accepts(2), accepts(3));
    mask_where(
        #[inline(always)]
        |l| {
            let (a, b) = sides(l);
            let differs = |outcome: u32, holds: bool| (outcome ^ unordered) & ones(holds);
            unordered ^ differs(less, a < b) ^ differs(equal, a == b) ^ differs(greater, a > b) != 0
        },
    )
}

#[inline(always)]
pub fn combine(op: BoolOp, a: Mask, b: Mask) -> Mask {
    match op {
        BoolOp::And => a & b,
        BoolOp::Or => a | b,
        BoolOp::Xor => a ^ b,
    }
}

#[inline(always)]
pub fn isetp(r: &mut Registers, op: &Isetp) {
    let (a, b, bias) = (r.bits(op.a), r.bits(op.b), order_bias(op.signed));
    let mut holds = compare(op.compare as u32, |l| (a[l] ^ bias, b[l] ^ bias));
    if let Some(low) = op.low {
        let equal = mask_where(|l| a[l] == b[l]);
        holds = holds & !equal | r.test(low) & equal;
    }
    r.set(op.dst, combine(op.op, holds, r.test(op.with)));
}

#[inline(always)]
pub fn plop3(r: &mut Registers, op: &Plop3) {
    let [a, b, c] = [r.test(op.srcs[0]), r.test(op.srcs[1]), r.test(op.srcs[2])];
    r.set(op.dst[0], look_up(op.tables[0], a, b, c));
    r.set(op.dst[1], look_up(op.tables[1], a, b, c));
}

pub fn plop3_sign(r: &mut Registers, op: &Plop3Sign) {
    let [a, b, c] = [op.a, op.b, op.c].map(|src| r.bits(src));
    r.set(
        op.dst,
        mask_where(|l| look_up(op.table, a[l], b[l], c[l]) >> 31 == 1),
    );
}

/// The predicates that `mask` names, each with its bit in byte number `byte`.
fn predicate_bits(mask: u8, byte: u8) -> impl Iterator<Item = (Pred, u32)> {
    let named = (0..RegFile::P.size()).filter(move |index| mask >> index & 1 == 1);
    named.map(move |index| (Pred::P(index), 1 << (8 * u32::from(byte) + index)))
}

pub fn p2r(r: &mut Registers, op: &P2r) {
    let mut words = r.bits(op.a);
    for (pred, bit) in predicate_bits(op.mask, op.byte) {
        let holds = r.test(pred.into());
        words = row(|l| {
            if has(holds, l) {
                words[l] | bit
            } else {
                words[l] & !bit
            }
        });
    }
    r.write(op.dst, words);
}

pub fn r2p(r: &mut Registers, op: &R2p) {
    let words = r.bits(op.a);
    for (pred, bit) in predicate_bits(op.mask, op.byte) {
        r.set(pred, mask_where(|l| words[l] & bit != 0));
    }
}
