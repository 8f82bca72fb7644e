//! Arithmetic on pairs of fp16 values.

use isa_sm90::{FloatCompare, Hadd2, HalfSrc, Hfma2, Hmnmx2, Hmul2, Hset2, Hsetp2, Reg, Swizzle};

use super::predicate::{self, combine};
use super::single;
use crate::arithmetic::soft_float::{DOUBLE, HALF, SINGLE};
use crate::lanes::{Mask, Row, has, ones, row};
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

/// The ratio of a half to the float that has the same bits in its exponent and fraction.
const REBIAS: f32 = (1u128 << (127 - 15)) as f32;
const LEAST_NORMAL: f64 = 1.0 / 16384.0;
const SPARE_BITS: u32 = SINGLE.fraction_bits - HALF.fraction_bits;

#[inline(always)]
fn widened(bits: u16) -> f32 {
    let magnitude = u32::from(bits & 0x7fff);
    let scaled = f32::from_bits(magnitude << SPARE_BITS) * REBIAS;
    let special = ones(magnitude >= HALF.infinity() as u32) & SINGLE.infinity() as u32;
    f32::from_bits(scaled.to_bits() | special | u32::from(bits >> 15) << 31)
}

/// Rounds to the nearest half.
#[inline(always)]
pub fn narrowed(value: f64) -> u32 {
    let magnitude = value.abs().min(65536.0);
    // Beside this, a double's last bit is worth as much as the half's.
    let binade = f64::from_bits(magnitude.max(LEAST_NORMAL).to_bits() & DOUBLE.infinity());
    let shifter = binade * (1u64 << (DOUBLE.fraction_bits - HALF.fraction_bits)) as f64;
    let bits = ((magnitude + shifter - shifter) as f32 / REBIAS).to_bits() >> SPARE_BITS;
    let signed = bits | u32::from(value.is_sign_negative()) << 15;
    if value.is_nan() { NAN.into() } else { signed }
}

fn floats(r: &Registers, half: HalfSrc, ftz: bool) -> [Row<f32>; 2] {
    source(r, half, ftz).map(|halves| row(|l| widened(halves[l])))
}

/// Rounds and packs `result(half, lane)`. A double has so many more bits than a half that a sum
/// of products, rounded to one, still rounds to the right half.
fn finish(r: &mut Registers, dst: Reg, ftz: bool, sat: bool, result: impl Fn(usize, usize) -> f64) {
    let [low, high] = [0, 1].map(|half| {
        let mut bits = row(|l| narrowed(result(half, l)));
        if ftz {
            // A result is flushed even if rounding it as a denormal would make it normal.
            let is_tiny = |l: usize| result(half, l).abs() < LEAST_NORMAL * (1.0 - 1.0 / 4096.0);
            bits = row(|l| {
                if is_tiny(l) {
                    bits[l] & HALF.sign() as u32
                } else {
                    bits[l]
                }
            });
        }
        if sat {
            bits = bits.map(|bits| HALF.saturate(bits.into()) as u32);
        }
        bits
    });
    r.write(dst, row(|l| high[l] << 16 | low[l]));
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
        f32::from_bits(single::extreme(
            a[h][l].to_bits(),
            b[h][l].to_bits(),
            ones(has(min, l)),
            op.nan,
        ))
        .into()
    });
}

fn compare(r: &Registers, a: HalfSrc, b: HalfSrc, ftz: bool, test: FloatCompare) -> [Mask; 2] {
    let (a, b) = (floats(r, a, ftz), floats(r, b, ftz));
    [0, 1].map(|h| predicate::compare(test as u32, |l| (a[h][l], b[h][l])))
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
