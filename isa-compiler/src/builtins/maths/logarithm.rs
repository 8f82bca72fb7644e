//! Logarithms, and the inverse hyperbolic functions that are made of them.

use std::f64::consts::FRAC_1_SQRT_2;

use isa_ir::Approx;
use isa_ir::Sign::Signed;

use super::coefficients::{ATANH, ATANH_TAIL, LOG};
use super::constants::{LN_2, LOG2_E, LOG10_2, LOG10_E, TWO_THIRDS_LOG2_E};
use super::number::Number;

/// The power of two that brings a normal number between the roots of a half and of two.
fn nearest_exponent(x: Number) -> Number {
    (x.top_word() - x.constant(FRAC_1_SQRT_2).top_word()) >> x.exponent_shift()
}

/// `x = (1 + excess) * 2^exponent`.
struct Parts<'a> {
    /// `x`, or a multiple that is not denormal.
    normal: Number<'a>,
    excess: Number<'a>,
    exponent: Number<'a>,
}

impl<'a> Parts<'a> {
    fn of(x: Number<'a>) -> Self {
        let is_denormal = x.lt(x.least_normal());
        let normal = x.unless(is_denormal, x * 2f64.powi(x.fraction_bits()));
        let power = nearest_exponent(normal);
        let exponent = power.unless(is_denormal, power - x.fraction_bits());
        Self {
            normal,
            excess: normal.scaled(-power) - 1.0,
            exponent: exponent.to_float(Signed, x.ty()),
        }
    }
}

/// Replaces the logarithm of an `x` that is not positive and finite. No `x` is denormal.
fn or_special<'a>(logarithm: Number<'a>, x: Number<'a>) -> Number<'a> {
    let is_special = !(x.gt(0.0) & x.lt(f64::INFINITY));
    if x.is_single() {
        return logarithm.unless(is_special, x.approximate(Approx::Log2));
    }
    let special = || {
        [x.unless(x.lt(0.0), f64::NAN)
            .unless(x.equals(0.0), f64::NEG_INFINITY)]
    };
    Number::unless_rarely([logarithm], is_special, special)[0]
}

/// `ln(1 + x)`, for the excess of [`Parts`].
fn small_log1p(x: Number) -> Number {
    if x.is_single() {
        return x.polynomial(&LOG).fma(x * x, x);
    }
    // It is `2 atanh s`, and `2 s = x - s x`, so the error of `s` touches only a small term.
    let s = x * (x + 2.0).reciprocal();
    let square = s * s;
    square.polynomial(&ATANH).fma(square + square, -x).fma(s, x)
}

pub fn log(x: Number) -> Number {
    let parts = Parts::of(x);
    or_special(
        parts.exponent.fma(LN_2.0, small_log1p(parts.excess)),
        parts.normal,
    )
}

pub fn log2(x: Number) -> Number {
    let parts = Parts::of(x);
    or_special(
        small_log1p(parts.excess).fma(LOG2_E.0, parts.exponent),
        parts.normal,
    )
}

pub fn log10(x: Number) -> Number {
    let parts = Parts::of(x);
    let natural = small_log1p(parts.excess);
    let ((two, two_low), (e, e_low)) = (x.split(LOG10_2), x.split(LOG10_E));
    let fraction = natural.fma(e, natural.fma(e_low, parts.exponent * two_low));
    or_special(parts.exponent.fma(two, fraction), parts.normal)
}

/// `ln(1 + x) + doublings * ln 2`, but for the sign of zero.
fn log1p_doubled<'a>(x: Number<'a>, doublings: Number<'a>) -> Number<'a> {
    let sum = x + 1.0;
    let power = nearest_exponent(sum);
    // Four times 2^-power is normal, whatever the power.
    let excess = x.scaled(-power) + x.constant(4.0).scaled(-power).fma(0.25, -1.0);
    let exponent = (power + doublings).to_float(Signed, x.ty());
    let (high, low) = x.split(LN_2);
    let fraction = small_log1p(excess);
    let fraction = if x.is_single() {
        fraction
    } else {
        exponent.fma(low, fraction)
    };
    or_special(exponent.fma(high, fraction), sum)
}

pub fn log1p(x: Number) -> Number {
    log1p_doubled(x, x.constant(0)).unless(x.equals(0.0), x)
}

/// The binary logarithm as an unevaluated sum, precise enough to be multiplied by any power's
/// exponent. The second part of a special value means nothing.
pub fn log2_as_sum(x: Number) -> (Number, Number) {
    let Parts {
        normal,
        excess,
        exponent,
    } = Parts::of(x);
    let inverse = (excess + 2.0).reciprocal();
    let s = excess * inverse;
    let s_low = inverse * (-s).fma(excess, s.fma(-2.0, excess));
    let square = s * s;
    let cube = square * s;

    // The logarithm is `exponent + 2 log2(e) atanh s`.
    let (factor, factor_low) = x.split(LOG2_E);
    let (factor, factor_low) = (2.0 * factor, 2.0 * factor_low);
    let high = s.fma(factor, exponent);
    let low = s.fma(factor_low, s.fma(factor, exponent - high));
    let s_low = s_low.fma(square.fma(square, square), s_low);
    let (high, low) = if x.is_single() {
        (
            high,
            square.polynomial(&ATANH).fma(cube, s_low).fma(factor, low),
        )
    } else {
        let (third, third_low) = x.split(TWO_THIRDS_LOG2_E);
        let cube_low = s.fma(s.fma(s, -square), square.fma(s, -cube));
        let sum = cube.fma(third, high);
        let low = cube_low.fma(
            third,
            cube.fma(third_low, cube.fma(third, high - sum) + low),
        );
        (
            sum,
            square
                .polynomial(&ATANH_TAIL)
                .fma(cube * square, s_low)
                .fma(factor, low),
        )
    };
    let sum = high + low;
    (or_special(sum, normal), high - sum + low)
}

/// `ln(1 + moderate)`, where `1 + moderate` tends to `2 x` and would overflow on the way.
fn log1p_or_of_double<'a>(moderate: Number<'a>, x: Number<'a>) -> Number<'a> {
    let is_huge = x.gt(2f64.powi(x.fraction_bits()));
    log1p_doubled(
        moderate.unless(is_huge, x),
        x.constant(0).unless(is_huge, 1),
    )
}

pub fn asinh(x: Number) -> Number {
    let a = x.abs();
    let ratio = a * (a.fma(a, 1.0).sqrt() + 1.0).reciprocal();
    log1p_or_of_double(a.fma(ratio, a), a).with_sign_of(x)
}

pub fn acosh(x: Number) -> Number {
    let excess = x - 1.0;
    let root = excess.fma(x, excess).sqrt();
    log1p_or_of_double(excess + root, x).unless(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Number) -> Number {
    let a = x.abs();
    let twice = a + a;
    let excess = twice.fma(a * (-a + 1.0).reciprocal(), twice);
    let result = log1p_doubled(excess, x.constant(0)) * 0.5;
    let limit = x.constant(f64::NAN).unless(a.equals(1.0), f64::INFINITY);
    result.unless(a.ge(1.0), limit).with_sign_of(x)
}
