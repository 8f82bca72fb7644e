//! fp32 arithmetic. The host rounds to nearest; the other modes are done in software.

use isa_sm90::{Fadd, Fchk, Ffma, Fmnmx, Fmul, Fsel, Fset, Fsetp, Mufu, Reg, Rounding, Scale, Src};

use super::predicate::{Order, combine};
use crate::arithmetic::mufu;
use crate::arithmetic::soft_float::{DOUBLE, SINGLE};
use crate::lanes::{LANES, Mask, Row, has, mask_where, row, select, sparse_row};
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

#[inline(always)]
fn flushed(values: Row, ftz: bool) -> Row {
    if !ftz {
        return values;
    }
    row(|l| values[l] & if values[l] & INFINITY == 0 { SIGN } else { !0 })
}

#[inline(always)]
pub fn source(r: &Registers, src: Src, ftz: bool) -> Row {
    let bits = r.bits(src);
    let (keep, flip) = (!(u32::from(src.abs) << 31), u32::from(src.neg) << 31);
    flushed(row(|l| bits[l] & keep ^ flip), ftz)
}

#[inline(always)]
pub fn finish(r: &mut Registers, dst: Reg, results: Row, ftz: bool, sat: bool) {
    let results = flushed(results, ftz);
    let results = if sat {
        row(|l| {
            if results[l] > INFINITY {
                0
            } else {
                results[l].min(ONE)
            }
        })
    } else {
        row(|l| {
            if float(results[l]).is_nan() {
                NAN
            } else {
                results[l]
            }
        })
    };
    r.write(dst, results);
}

#[inline(never)]
fn in_software(lanes: Mask, result: &dyn Fn(usize) -> Option<u64>) -> Row {
    sparse_row(lanes, |l| result(l).map_or(NAN, |bits| bits as u32))
}

#[inline(always)]
pub fn fadd(r: &mut Registers, op: &Fadd) {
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

/// The lesser or the greater, with -0 below +0. A NaN loses, unless `nan_wins`.
#[inline(always)]
pub fn extreme(a: f32, b: f32, min: bool, nan_wins: bool) -> f32 {
    let takes_a = match (a.is_nan(), b.is_nan()) {
        (false, false) => a.total_cmp(&b).is_lt() == min,
        (a_is_nan, _) => a_is_nan == nan_wins,
    };
    if takes_a { a } else { b }
}

#[inline(always)]
pub fn fmnmx(r: &mut Registers, op: &Fmnmx) {
    let (a, b, min) = (
        source(r, op.a, op.ftz),
        source(r, op.b, op.ftz),
        r.test(op.min),
    );
    let results = row(|l| extreme(float(a[l]), float(b[l]), has(min, l), op.nan).to_bits());
    finish(r, op.dst, results, false, false);
}

#[inline(always)]
pub fn fsel(r: &mut Registers, op: &Fsel) {
    let (a, b) = (source(r, op.a, op.ftz), source(r, op.b, op.ftz));
    r.write(op.dst, select(r.test(op.cond), &a, &b));
}

#[inline(always)]
fn order(r: &Registers, a: Src, b: Src, ftz: bool) -> Order {
    let (a, b) = (source(r, a, ftz), source(r, b, ftz));
    Order::of(|l| float(a[l]), |l| float(b[l]))
}

#[inline(always)]
pub fn fsetp(r: &mut Registers, op: &Fsetp) {
    let holds = order(r, op.a, op.b, op.ftz).satisfies(op.compare);
    r.set(op.dst, combine(op.op, holds, r.test(op.with)));
}

pub fn fset(r: &mut Registers, op: &Fset) {
    let holds = order(r, op.a, op.b, op.ftz).satisfies(op.compare);
    let holds = combine(op.op, holds, r.test(op.with));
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
