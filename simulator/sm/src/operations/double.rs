//! fp64 arithmetic. Unlike the narrower formats, it passes a NaN's payload on.

use isa_sm90::{Dadd, Dfma, Dmul, Dsetp, FloatCompare, Reg, Rounding, Src, Value};

use super::predicate::{combine, compare};
use crate::arithmetic::soft_float::DOUBLE;
use crate::lanes::{LANES, Mask, Row, lanes_of, mask_where, row, sparse_row};
use crate::registers::Registers;

/// The result of an invalid operation.
pub const NAN: u64 = 0xfff8 << 48;

#[inline(always)]
fn float(bits: u64) -> f64 {
    f64::from_bits(bits)
}

#[inline(always)]
fn unmodified(r: &Registers, src: Src) -> Row<u64> {
    match src.value {
        Value::Reg(reg) => r.read_pair(reg),
        Value::Imm(high) => [u64::from(high) << 32; LANES],
    }
}

#[inline(always)]
pub fn source(r: &Registers, src: Src) -> Row<u64> {
    let bits = unmodified(r, src);
    let (keep, flip) = (!(u64::from(src.abs) << 63), u64::from(src.neg) << 63);
    row(|l| bits[l] & keep ^ flip)
}

/// Gives each of `lanes` the first NaN among `sources`, made quiet.
#[inline(never)]
fn choose_nans(r: &Registers, results: &mut Row<u64>, lanes: Mask, sources: &[Src]) {
    lanes_of(lanes).for_each(|l| results[l] = NAN);
    for &src in sources.iter().rev() {
        let bits = unmodified(r, src);
        for l in lanes_of(lanes).filter(|&l| DOUBLE.is_nan(bits[l])) {
            results[l] = bits[l] | DOUBLE.quiet_bit();
        }
    }
}

#[inline(always)]
fn finish(r: &mut Registers, dst: Reg, mut results: Row<u64>, nan_sources: &[Src]) {
    let nans = mask_where(|l| float(results[l]).is_nan()) & r.executing();
    if nans != 0 {
        choose_nans(r, &mut results, nans, nan_sources);
    }
    r.write_pair(dst, results);
}

#[inline(never)]
fn in_software(lanes: Mask, result: &dyn Fn(usize) -> Option<u64>) -> Row<u64> {
    sparse_row(lanes, |l| result(l).unwrap_or(NAN))
}

#[inline(always)]
pub fn dadd(r: &mut Registers, op: &Dadd) {
    let (a, b) = (source(r, op.a), source(r, op.b));
    let sums = match op.rounding {
        Rounding::Nearest => row(|l| (float(a[l]) + float(b[l])).to_bits()),
        rounding => in_software(r.executing(), &move |l| DOUBLE.add(a[l], b[l], rounding)),
    };
    finish(r, op.dst, sums, &[op.b, op.a]);
}

#[inline(always)]
pub fn dmul(r: &mut Registers, op: &Dmul) {
    let (a, b) = (source(r, op.a), source(r, op.b));
    let products = match op.rounding {
        Rounding::Nearest => row(|l| (float(a[l]) * float(b[l])).to_bits()),
        rounding => in_software(r.executing(), &move |l| DOUBLE.mul(a[l], b[l], rounding)),
    };
    finish(r, op.dst, products, &[op.b, op.a]);
}

#[inline(always)]
pub fn dfma(r: &mut Registers, op: &Dfma) {
    let (a, b, c) = (source(r, op.a), source(r, op.b), source(r, op.c));
    let results = match op.rounding {
        Rounding::Nearest => row(|l| float(a[l]).mul_add(float(b[l]), float(c[l])).to_bits()),
        rounding => in_software(r.executing(), &move |l| {
            DOUBLE.fma(a[l], b[l], c[l], rounding)
        }),
    };
    finish(r, op.dst, results, &[op.b, op.c, op.a]);
}

#[inline(always)]
pub fn dsetp(r: &mut Registers, op: &Dsetp) {
    let (a, b) = (source(r, op.a), source(r, op.b));
    let (holds, inverse) = match op.compare {
        FloatCompare::False => is_extreme(&a, &b, true),
        FloatCompare::True => is_extreme(&a, &b, false),
        test => {
            let holds = compare(test as u32, |l| (float(a[l]), float(b[l])));
            (holds, !holds)
        }
    };
    let with = r.test(op.with);
    r.set(op.dst, combine(op.op, holds, with));
    r.set(op.inverse, combine(op.op, inverse, with));
}

/// Where `a` is the minimum or the maximum, and where both are NaN.
#[inline(never)]
fn is_extreme(a: &Row<u64>, b: &Row<u64>, min: bool) -> (Mask, Mask) {
    let [a_nan, b_nan] = [a, b].map(|values| mask_where(|l| DOUBLE.is_nan(values[l])));
    let wins = mask_where(|l| float(a[l]).total_cmp(&float(b[l])).is_le() == min);
    (!a_nan & (b_nan | wins), a_nan & b_nan)
}
