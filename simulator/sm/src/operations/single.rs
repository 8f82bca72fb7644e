//! fp32 arithmetic. The host rounds to nearest; the other modes are done in software.

use isa_sm90::{
    Fadd, Fchk, Ffma, FloatCompare, Fmnmx, Fmul, Fsel, Fset, Fsetp, Mufu, Reg, Rounding, Scale, Src,
};

use super::predicate::{combine, compare};
use crate::arithmetic::mufu;
use crate::arithmetic::soft_float::{DOUBLE, SINGLE};
use crate::lanes::{LANES, Mask, Row, mask_where, ones, row, select, sparse_row, spread};
use crate::registers::Registers;

/// The only NaN that fp32 arithmetic gives.
pub const NAN: u32 = 0x7fff_ffff;
const SIGN: u32 = SINGLE.sign() as u32;
const INFINITY: u32 = SINGLE.infinity() as u32;
const ONE: u32 = SINGLE.one() as u32;

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

/// `flushes` is all ones or zero.
#[inline(always)]
fn flush(bits: u32, flushes: u32) -> u32 {
    bits & !(ones(bits & INFINITY == 0) & flushes & !SIGN)
}

#[inline(always)]
pub fn source(r: &Registers, src: Src, ftz: bool) -> Row {
    let bits = r.bits(src);
    let (keep, flip) = (!(u32::from(src.abs) << 31), u32::from(src.neg) << 31);
    let flushes = ones(ftz);
    row(|l| flush(bits[l] & keep ^ flip, flushes))
}

#[inline(always)]
fn canonical(value: f32) -> u32 {
    if value.is_nan() { NAN } else { value.to_bits() }
}

#[inline(always)]
pub fn finish(r: &mut Registers, dst: Reg, results: Row, ftz: bool, sat: bool) {
    let flushes = ones(ftz);
    if sat {
        r.write(
            dst,
            row(|l| flush(results[l].min(ONE), flushes) & ones(results[l] <= INFINITY)),
        );
    } else {
        r.write(dst, row(|l| canonical(float(flush(results[l], flushes)))));
    }
}

/// Whether an instruction is of the usual kind, which takes one pass over the lanes.
#[inline(always)]
fn is_plain(rounding: Rounding, ftz: bool, sat: bool, sources: &[Src]) -> bool {
    rounding == Rounding::Nearest && !ftz && !sat && sources.iter().all(|src| !src.abs)
}

#[inline(always)]
fn sign(negative: bool) -> u32 {
    SIGN & ones(negative)
}

#[inline(never)]
fn in_software(lanes: Mask, result: &dyn Fn(usize) -> Option<u64>) -> Row {
    sparse_row(lanes, |l| result(l).map_or(NAN, |bits| bits as u32))
}

#[inline(always)]
pub fn fadd(r: &mut Registers, op: &Fadd) {
    if is_plain(op.rounding, op.ftz, op.sat, &[op.a, op.b]) {
        let (a, b, signs) = (r.bits(op.a), r.bits(op.b), [sign(op.a.neg), sign(op.b.neg)]);
        return r.write(
            op.dst,
            row(|l| canonical(float(a[l] ^ signs[0]) + float(b[l] ^ signs[1]))),
        );
    }
    let (a, b) = (source(r, op.a, op.ftz), source(r, op.b, op.ftz));
    let sums = match op.rounding {
        Rounding::Nearest => row(|l| (float(a[l]) + float(b[l])).to_bits()),
        rounding => in_software(r.executing(), &move |l| {
            SINGLE.add(a[l].into(), b[l].into(), rounding)
        }),
    };
    finish(r, op.dst, sums, op.ftz, op.sat);
}

#[inline(always)]
pub fn fmul(r: &mut Registers, op: &Fmul) {
    if is_plain(op.rounding, op.ftz, op.sat, &[op.a, op.b]) && op.scale == Scale::None {
        let (a, b, sign) = (r.bits(op.a), r.bits(op.b), sign(op.a.neg != op.b.neg));
        return r.write(op.dst, row(|l| canonical(float(a[l] ^ sign) * float(b[l]))));
    }
    let (a, b) = (source(r, op.a, op.ftz), source(r, op.b, op.ftz));
    let products = match (op.rounding, op.scale) {
        (Rounding::Nearest, Scale::None) => row(|l| (float(a[l]) * float(b[l])).to_bits()),
        (rounding, scale) => {
            let scale = f64::from(1 << scale as u32) / f64::from(1 << Scale::None as u32);
            in_software(r.executing(), &move |l| {
                let exact = f64::from(float(a[l])) * f64::from(float(b[l])) * scale;
                DOUBLE.convert(exact.to_bits(), SINGLE, rounding)
            })
        }
    };
    finish(r, op.dst, products, op.ftz, op.sat);
}

#[inline(always)]
pub fn ffma(r: &mut Registers, op: &Ffma) {
    if is_plain(op.rounding, op.ftz, op.sat, &[op.a, op.b, op.c]) {
        let (a, b, c) = (r.bits(op.a), r.bits(op.b), r.bits(op.c));
        let signs = [sign(op.a.neg != op.b.neg), sign(op.c.neg)];
        let result = |l: usize| float(a[l] ^ signs[0]).mul_add(float(b[l]), float(c[l] ^ signs[1]));
        return r.write(op.dst, row(|l| canonical(result(l))));
    }
    let (a, b, c) = (
        source(r, op.a, op.ftz),
        source(r, op.b, op.ftz),
        source(r, op.c, op.ftz),
    );
    let results = match op.rounding {
        Rounding::Nearest => row(|l| float(a[l]).mul_add(float(b[l]), float(c[l])).to_bits()),
        rounding => in_software(r.executing(), &move |l| {
            SINGLE.fma(a[l].into(), b[l].into(), c[l].into(), rounding)
        }),
    };
    finish(r, op.dst, results, op.ftz, op.sat);
}

/// The lesser where `min` is all ones, else the greater, with -0 below +0. A NaN loses, unless
/// `nan_wins`.
#[inline(always)]
pub fn extreme(a: u32, b: u32, min: u32, nan_wins: bool) -> u32 {
    let nan_rank = i32::MIN ^ ones(nan_wins) as i32;
    let rank = |bits: u32| {
        let ordered = bits ^ (bits as i32 >> 31) as u32 >> 1 ^ min;
        if float(bits).is_nan() {
            nan_rank
        } else {
            ordered as i32
        }
    };
    b ^ (a ^ b) & ones(rank(a) > rank(b))
}

#[inline(always)]
pub fn fmnmx(r: &mut Registers, op: &Fmnmx) {
    let (a, b, min) = (
        source(r, op.a, op.ftz),
        source(r, op.b, op.ftz),
        r.test(op.min),
    );
    let (min, nan_wins) = (spread(min), op.nan);
    let results = row(
        #[inline(always)]
        |l| extreme(a[l], b[l], min[l], nan_wins),
    );
    finish(r, op.dst, results, false, false);
}

#[inline(always)]
pub fn fsel(r: &mut Registers, op: &Fsel) {
    let (a, b) = (source(r, op.a, op.ftz), source(r, op.b, op.ftz));
    r.write(op.dst, select(r.test(op.cond), &a, &b));
}

#[inline(always)]
fn test(r: &Registers, a: Src, b: Src, test: FloatCompare, ftz: bool) -> Mask {
    let (a, b) = (source(r, a, ftz), source(r, b, ftz));
    compare(test as u32, |l| (float(a[l]), float(b[l])))
}

#[inline(always)]
pub fn fsetp(r: &mut Registers, op: &Fsetp) {
    let holds = test(r, op.a, op.b, op.compare, op.ftz);
    r.set(op.dst, combine(op.op, holds, r.test(op.with)));
}

pub fn fset(r: &mut Registers, op: &Fset) {
    let holds = combine(
        op.op,
        test(r, op.a, op.b, op.compare, op.ftz),
        r.test(op.with),
    );
    r.write(op.dst, select(holds, &[ONE; LANES], &[0; LANES]));
}

pub fn fchk(r: &mut Registers, op: &Fchk) {
    let exponents = |src| r.bits(src).map(|bits| (bits >> 23 & 0xff) as i32 - 127);
    let (a, b) = (exponents(op.a), exponents(op.b));
    let is_easy = |a: i32, b: i32| {
        (-102..128).contains(&a) && (-125..125).contains(&b) && (-124..127).contains(&(a - b))
    };
    r.set(op.dst, mask_where(|l| !is_easy(a[l], b[l])));
}

pub fn approximate(r: &mut Registers, op: &Mufu) {
    let results = if op.half {
        let [a, _] = super::half::source(r, op.src.into(), false);
        sparse_row(r.executing(), |l| mufu::half(op.function, a[l]).into())
    } else {
        let a = source(r, op.src, false);
        sparse_row(r.executing(), |l| mufu::single(op.function, a[l]))
    };
    r.write(op.dst, results);
}
