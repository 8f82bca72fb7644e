//! Arithmetic on pairs of fp16 values.

use half::f16;
use isa_sm90::{
    FloatCompare, Hadd2, HalfSrc, Hfma2, Hmnmx2, Hmul2, Hset2, Hsetp2, Reg, Rounding, Swizzle,
};

use super::predicate::{Order, combine};
use super::single;
use crate::arithmetic::soft_float::{DOUBLE, HALF};
use crate::lanes::{Mask, Row, has, row, sparse_row};
use crate::registers::Registers;

/// The only NaN that fp16 arithmetic gives.
pub const NAN: u16 = 0x7fff;

/// The low halves, then the high ones.
pub fn source(r: &Registers, half: HalfSrc, ftz: bool) -> [Row<u16>; 2] {
    let bits = r.bits(half.src);
    let shifts = match half.swizzle {
        Swizzle::Both => [0, 16],
        Swizzle::Low => [0, 0],
        Swizzle::High => [16, 16],
    };
    let (keep, flip) = (
        !(u16::from(half.src.abs) << 15),
        u16::from(half.src.neg) << 15,
    );
    shifts.map(|shift| {
        row(|l| {
            let value = (bits[l] >> shift) as u16 & keep ^ flip;
            if ftz {
                HALF.flush(value.into()) as u16
            } else {
                value
            }
        })
    })
}

fn floats(r: &Registers, half: HalfSrc, ftz: bool) -> [Row<f32>; 2] {
    source(r, half, ftz).map(|halves| halves.map(|bits| f16::from_bits(bits).to_f32()))
}

/// Rounds and packs `result(half, lane)`. A double has so many more bits than a half that a sum
/// of products, rounded to one, still rounds to the right half.
fn finish(r: &mut Registers, dst: Reg, ftz: bool, sat: bool, result: impl Fn(usize, usize) -> f64) {
    let rounded = |value: f64| {
        let bits = DOUBLE
            .convert(value.to_bits(), HALF, Rounding::Nearest)
            .unwrap_or(NAN.into());
        let bits = if ftz { HALF.flush(bits) } else { bits };
        (if sat { HALF.saturate(bits) } else { bits }) as u32
    };
    let packed = sparse_row(r.executing(), |l| {
        rounded(result(1, l)) << 16 | rounded(result(0, l))
    });
    r.write(dst, packed);
}

pub fn hadd2(r: &mut Registers, op: &Hadd2) {
    let (a, b) = (floats(r, op.a, op.ftz), floats(r, op.b, op.ftz));
    if op.widen {
        let sums = row(|l| (a[0][l] + b[0][l]).to_bits());
        return single::finish(r, op.dst, sums, false, op.sat);
    }
    finish(r, op.dst, op.ftz, op.sat, |h, l| {
        f64::from(a[h][l]) + f64::from(b[h][l])
    });
}

pub fn hmul2(r: &mut Registers, op: &Hmul2) {
    let (a, b) = (floats(r, op.a, op.ftz), floats(r, op.b, op.ftz));
    finish(r, op.dst, op.ftz, op.sat, |h, l| (a[h][l] * b[h][l]).into());
}

pub fn hfma2(r: &mut Registers, op: &Hfma2) {
    let [a, b, c] = [op.a, op.b, op.c].map(|src| floats(r, src, op.ftz));
    finish(r, op.dst, op.ftz, op.sat, |h, l| {
        f64::from(a[h][l] * b[h][l]) + f64::from(c[h][l])
    });
}

pub fn hmnmx2(r: &mut Registers, op: &Hmnmx2) {
    let (a, b, min) = (
        floats(r, op.a, op.ftz),
        floats(r, op.b, op.ftz),
        r.test(op.min),
    );
    finish(r, op.dst, false, false, |h, l| {
        single::extreme(a[h][l], b[h][l], has(min, l), op.nan).into()
    });
}

fn compare(r: &Registers, a: HalfSrc, b: HalfSrc, ftz: bool, test: FloatCompare) -> [Mask; 2] {
    let (a, b) = (floats(r, a, ftz), floats(r, b, ftz));
    [0, 1].map(|h| Order::of(|l| a[h][l], |l| b[h][l]).satisfies(test))
}

pub fn hset2(r: &mut Registers, op: &Hset2) {
    let holds = compare(r, op.a, op.b, op.ftz, op.compare);
    let [low, high] = holds.map(|holds| combine(op.op, holds, r.test(op.with)));
    let truth = if op.as_float {
        HALF.one() as u32
    } else {
        0xffff
    };
    r.write(
        op.dst,
        row(|l| truth * (u32::from(has(high, l)) << 16 | u32::from(has(low, l)))),
    );
}

pub fn hsetp2(r: &mut Registers, op: &Hsetp2) {
    let with = r.test(op.with);
    for (dst, holds) in op
        .dst
        .into_iter()
        .zip(compare(r, op.a, op.b, op.ftz, op.compare))
    {
        r.set(dst, combine(op.op, holds, with));
    }
}
