//! Logic, shifts and bit fields.

use isa_sm90::{Bmsk, Brev, Flo, Lop3, Popc, Prmt, Sgxt, Shf, ShiftType};

use super::integer::inverted;
use crate::lanes::{mask_where, ones, row};
use crate::registers::Registers;

/// Applies a truth table to every bit position.
#[inline(always)]
pub fn look_up(table: u8, a: u32, b: u32, c: u32) -> u32 {
    let entry = |index: u8| u32::from(table >> index & 1).wrapping_neg();
    let choose = |selector: u32, one: u32, zero: u32| zero ^ (selector & (one ^ zero));
    let by_c = |index: u8| choose(c, entry(index + 1), entry(index));
    choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)))
}

#[inline(always)]
pub fn lop3(r: &mut Registers, op: &Lop3) {
    let (a, b, c, table) = (r.bits(op.a), r.bits(op.b), r.bits(op.c), op.table);
    let result = row(
        #[inline(always)]
        |l| look_up(table, a[l], b[l], c[l]),
    );
    r.write(op.dst, result);
    if !op.nonzero.is_true() {
        r.set(op.nonzero, mask_where(|l| result[l] != 0));
    }
}

#[inline(always)]
fn limit(count: u32, width: u32, wrap: bool) -> u32 {
    (count & (!ones(wrap) | (width - 1))).min(width)
}

#[inline(always)]
pub fn shf(r: &mut Registers, op: &Shf) {
    let (low, count, high) = (r.bits(op.lo), r.bits(op.shift), r.bits(op.hi));
    let width = if matches!(op.ty, ShiftType::U32 | ShiftType::S32) {
        32
    } else {
        64
    };
    let count = row(|l| limit(count[l], width, op.wrap));
    // A count that wrapped below zero is as far out of range as one that is too large.
    let left = |word: u32, count: u32| word.unbounded_shl(count);
    let right = |word: u32, count: u32| word.unbounded_shr(count);
    let signed = u32::from(matches!(op.ty, ShiftType::S32 | ShiftType::S64)).wrapping_neg();
    let fill = row(|l| (high[l] as i32 >> 31) as u32 & signed);
    let result = match (op.right, op.high) {
        (false, false) => row(|l| left(low[l], count[l])),
        (false, true) => row(|l| {
            let (low, n) = (low[l], count[l]);
            left(high[l], n) | right(low, 32u32.wrapping_sub(n)) | left(low, n.wrapping_sub(32))
        }),
        (true, true) => row(|l| right(high[l] ^ fill[l], count[l]) ^ fill[l]),
        (true, false) => row(|l| {
            let (low, high, n) = (low[l] ^ fill[l], high[l] ^ fill[l], count[l]);
            let from_high = left(high, 32u32.wrapping_sub(n)) | right(high, n.wrapping_sub(32));
            (right(low, n) | from_high) ^ fill[l]
        }),
    };
    r.write(op.dst, result);
}

#[inline(always)]
pub fn prmt(r: &mut Registers, op: &Prmt) {
    let (a, selector, c) = (r.bits(op.a), r.bits(op.selector), r.bits(op.c));
    let mut result = [0; _];
    for place in 0..4 {
        result = row(|l| {
            let nibble = selector[l] >> (4 * place);
            let word = a[l] ^ (a[l] ^ c[l]) & ones(nibble & 4 != 0);
            let top = (word << (8 * (!nibble & 3))) as i32;
            let byte = (top >> (24 + (7 & ones(nibble & 8 != 0)))) as u32;
            result[l] | (byte & 0xff) << (8 * place)
        });
    }
    r.write(op.dst, result);
}

#[inline(always)]
pub fn sgxt(r: &mut Registers, op: &Sgxt) {
    let (a, bits) = (r.bits(op.a), r.bits(op.bits));
    let signed = ones(op.signed);
    let extended = row(|l| {
        let spare = 32 - limit(bits[l], 32, op.wrap);
        let top = a[l].unbounded_shl(spare);
        let fill = (top as i32 >> 31) as u32 & signed;
        (top ^ fill).unbounded_shr(spare) ^ fill
    });
    r.write(op.dst, extended);
}

pub fn bmsk(r: &mut Registers, op: &Bmsk) {
    let (position, width) = (r.bits(op.position), r.bits(op.width));
    let masks = row(|l| {
        let ones = !u32::MAX.unbounded_shl(limit(width[l], 32, op.wrap));
        ones.unbounded_shl(limit(position[l], 32, op.wrap))
    });
    r.write(op.dst, masks);
}

pub fn flo(r: &mut Registers, op: &Flo) {
    let a = inverted(r, op.src);
    let found = row(|l| {
        let bits = if op.signed && (a[l] as i32) < 0 {
            !a[l]
        } else {
            a[l]
        };
        match bits.checked_ilog2() {
            Some(position) if op.shift_amount => 31 - position,
            Some(position) => position,
            None => !0,
        }
    });
    r.write(op.dst, found);
}

pub fn brev(r: &mut Registers, op: &Brev) {
    let a = r.bits(op.src);
    r.write(op.dst, a.map(u32::reverse_bits));
}

pub fn popc(r: &mut Registers, op: &Popc) {
    let a = inverted(r, op.src);
    r.write(op.dst, a.map(u32::count_ones));
}
