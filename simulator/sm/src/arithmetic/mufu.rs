//! The multi-function unit's approximations.
//!
//! These are not the chip's bits. Each is the true value plus an error that is a hash of the
//! source and as large as the chip's largest, so code that is right here does not depend on last
//! bits. What the chip gets exactly, such as the reciprocal of a power of two, is exact here too.

use std::f64::consts::TAU;

use isa_sm90::{MufuFunction, Rounding};

use super::soft_float::{DOUBLE, HALF, SINGLE};

/// In (-1, 1), and the same for `x` times any power of four, as the chip's tables are.
fn noise(bits: u32) -> f64 {
    let mixed = (bits & 0x00ff_ffff).wrapping_mul(0x9e37_79b1);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b);
    f64::from(mixed as i32) / 2147483648.0
}

/// The spacing of floats around a finite `value`.
fn ulp(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & DOUBLE.infinity()) * f64::from(f32::EPSILON)
}

/// For a positive angle. A zero has the sign of the half turn that it begins.
fn sine_of_turns(x: f64) -> f64 {
    match x.fract() {
        first @ ..0.5 => (first * TAU).sin(),
        second => -((second - 0.5) * TAU).sin(),
    }
}

fn exact(function: MufuFunction, x: f64) -> f64 {
    match function {
        MufuFunction::Cos => sine_of_turns(x.abs().fract() + 0.25),
        MufuFunction::Sin => sine_of_turns(x.abs()) * x.signum(),
        MufuFunction::Ex2 => x.exp2(),
        MufuFunction::Lg2 => x.log2(),
        MufuFunction::Rcp | MufuFunction::Rcp64h => 1.0 / x,
        MufuFunction::Rsq | MufuFunction::Rsq64h => 1.0 / x.sqrt(),
        MufuFunction::Sqrt => x.sqrt(),
        MufuFunction::Tanh => x.tanh(),
    }
}

/// The most that `value` is off before it is rounded. The `maths` rung of `hw-tests` holds the chip
/// to the same bounds.
fn error_bound(function: MufuFunction, x: f64, value: f64) -> f64 {
    let epsilon = f64::from(f32::EPSILON);
    let is_power_of_two = value.to_bits() << 12 == 0;
    match function {
        _ if x == 0.0 || !x.is_finite() || !value.is_finite() => 0.0,
        MufuFunction::Cos | MufuFunction::Sin if (4.0 * x).fract() == 0.0 => 0.0,
        MufuFunction::Cos | MufuFunction::Sin => 2.5 * epsilon,
        MufuFunction::Lg2 if x.to_bits() << 12 == 0 => 0.0,
        MufuFunction::Lg2 => 1.35 * epsilon + 0.5 * ulp(value),
        _ if is_power_of_two => 0.0,
        // One Newton step cannot mend this reciprocal, and ptxas's division counts on the chip's.
        MufuFunction::Rcp if (x as f32).to_bits().trailing_ones() >= 23 => 0.0,
        MufuFunction::Ex2 => 1.6 * ulp(value),
        MufuFunction::Rcp | MufuFunction::Rcp64h | MufuFunction::Sqrt => 0.49 * ulp(value),
        MufuFunction::Rsq | MufuFunction::Rsq64h => 0.55 * epsilon * value,
        MufuFunction::Tanh => value.abs().min(1.0 - value.abs()) / 4096.0,
    }
}

fn approximate(function: MufuFunction, x: f64, source: u32) -> f64 {
    let value = exact(function, x);
    match error_bound(function, x, value) {
        0.0 => value,
        // The fraction alone comes from a table, so the error never changes the exponent.
        bound if function == MufuFunction::Ex2 => {
            (value + bound * noise(source)).clamp(x.floor().exp2(), x.ceil().exp2())
        }
        bound => value + bound * noise(source),
    }
}

pub fn single(function: MufuFunction, bits: u32) -> u32 {
    if matches!(function, MufuFunction::Rcp64h | MufuFunction::Rsq64h) {
        return high_word(function, bits);
    }
    let flush = |bits: u32| match function {
        MufuFunction::Tanh => bits,
        _ => SINGLE.flush(bits.into()) as u32,
    };
    let result = approximate(function, f32::from_bits(flush(bits)).into(), bits) as f32;
    if result.is_nan() {
        0x7fff_ffff
    } else {
        flush(result.to_bits())
    }
}

fn high_word(function: MufuFunction, bits: u32) -> u32 {
    let x = f64::from_bits(DOUBLE.flush(u64::from(bits) << 32));
    let result = approximate(function, x, bits << 3);
    if result.is_nan() {
        0x7fff_ffff
    } else {
        (DOUBLE.flush(result.to_bits()) >> 32) as u32
    }
}

pub fn half(function: MufuFunction, bits: u16) -> u16 {
    let result = HALF
        .convert(bits.into(), DOUBLE, Rounding::Nearest)
        .and_then(|x| {
            let result = approximate(function, f64::from_bits(x), bits.into());
            DOUBLE.convert(result.to_bits(), HALF, Rounding::Nearest)
        });
    result.map_or(0x7fff, |bits| bits as u16)
}
