//! Exponentials, and the hyperbolic functions that are made of them.

use std::f64::consts;

use isa_ir::{Approx, Op};

use super::coefficients::{EXP, SINH, TANH};
use super::constants::{LN_2, LN_10, LOG2_10, LOG2_E, LOG10_2};
use super::number::{Constant, Number};

/// Takes whole powers of two out of `base^x`: gives what is left of `x`, and the power.
/// `step` is the logarithm of two to that base.
fn reduce(x: Number, step: Constant) -> (Number, Number) {
    let (whole, power) = x.nearest_multiple(1.0 / step.0);
    let (high, low) = x.split(step);
    (whole.fma(-low, whole.fma(-high, x)), power)
}

/// `e^x - 1`, for `x` within half of ln 2.
fn small_expm1(x: Number) -> Number {
    x.polynomial(&EXP).fma(x * x, x)
}

/// `e^rest * 2^power`, which stands for a power of two of about `x / step`.
fn scale_double<'a>(rest: Number<'a>, power: Number<'a>, x: Number<'a>, step: f64) -> Number<'a> {
    let fraction = rest.polynomial(&EXP).fma(rest, 1.0).fma(rest, 1.0);
    let extreme = || {
        let first = power >> 1;
        let product = fraction.scaled(first) * x.constant(1.0).scaled(power - first);
        let limit = (x + f64::INFINITY).unless(x.lt(0.0), 0.0);
        [limit.unless(x.abs().lt(1100.0 * step), product)]
    };
    Number::unless_rarely(
        [fraction.scaled(power)],
        !x.abs().lt(1020.0 * step),
        extreme,
    )[0]
}

/// `2^(x * high + rest)`, for a small `rest`. The chip's approximation gets only the fraction, so
/// the product's rounding does not matter, and the last multiplication makes denormals.
fn scale_single<'a>(
    x: Number<'a>,
    high: f64,
    add_rest: impl FnOnce(Number<'a>) -> Number<'a>,
) -> Number<'a> {
    let bounded = x
        .op(Op::FMax, &[x.constant(-126.0 / high)])
        .op(Op::FMin, &[x.constant(127.0 / high)]);
    let (whole, power) = bounded.nearest_multiple(high);
    add_rest(x.fma(high, -whole)).approximate(Approx::Exp2) * x.constant(1.0).scaled(power)
}

/// Both bases have a positive low part, so infinities survive it.
fn single_to_base(x: Number, log2_base: Constant) -> Number {
    let (high, low) = x.split(log2_base);
    scale_single(x, high, |fraction| x.fma(low, fraction))
}

pub fn exp(x: Number) -> Number {
    if x.is_single() {
        return single_to_base(x, LOG2_E);
    }
    let (rest, power) = reduce(x, LN_2);
    scale_double(rest, power, x, LN_2.0)
}

pub fn exp10(x: Number) -> Number {
    if x.is_single() {
        return single_to_base(x, LOG2_10);
    }
    let (rest, power) = reduce(x, LOG10_2);
    scale_double(rest.times(LN_10), power, x, LOG10_2.0)
}

pub fn exp2(x: Number) -> Number {
    if !x.is_single() {
        return exp2_of_sum(x, x.constant(-0.0));
    }
    let is_denormal = x.lt(-126.0);
    let power = x.unless(is_denormal, x + 32.0).approximate(Approx::Exp2);
    power.unless(is_denormal, power * 2f64.powi(-32))
}

/// `2^(x + low)`, where `low` is of the size of the rounding error of `x`.
pub fn exp2_of_sum<'a>(x: Number<'a>, low: Number<'a>) -> Number<'a> {
    if x.is_single() {
        let low = x.constant(0.0).unless(x.abs().lt(256.0), low);
        return scale_single(x, 1.0, |fraction| fraction + low);
    }
    let (whole, power) = x.nearest_multiple(1.0);
    scale_double((x - whole + low).times(LN_2), power, x, 1.0)
}

/// `e^x = (1 + excess) * scale * 2^headroom`: gives `excess` and `scale`. An `x` whose result is
/// too large even for that is lowered until it only just is.
fn with_headroom(x: Number, headroom: i32) -> (Number, Number) {
    let limit = (f64::from(x.bias() + headroom) + 0.25) * consts::LN_2;
    let (rest, power) = reduce(x.unless(x.gt(limit), limit), LN_2);
    (small_expm1(rest), x.constant(1.0).scaled(power - headroom))
}

pub fn expm1(x: Number) -> Number {
    let (excess, scale) = with_headroom(x.unless(x.lt(-50.0), -50.0), 1);
    let half = excess.fma(scale, scale - 0.5);
    x.unless(x.abs().gt(2f64.powi(-60)), half + half)
}

/// `(e^|x| + sign * e^-|x|) / 2`.
fn mean_of_exponentials(x: Number, sign: f64) -> Number {
    let (excess, scale) = with_headroom(x.abs(), 2);
    let quarter = excess.fma(scale, scale);
    quarter.fma(2.0, quarter.reciprocal() * (sign / 8.0))
}

pub fn cosh(x: Number) -> Number {
    mean_of_exponentials(x, 1.0)
}

pub fn sinh(x: Number) -> Number {
    let large = mean_of_exponentials(x, -1.0).with_sign_of(x);
    large.unless(x.abs().lt(1.0), x.odd_polynomial(&SINH))
}

pub fn tanh(x: Number) -> Number {
    let growth = if x.is_single() {
        (x.abs() * (2.0 * consts::LOG2_E)).approximate(Approx::Exp2)
    } else {
        let (excess, scale) = with_headroom(x.abs() * 2.0, 0);
        excess.fma(scale, scale)
    };
    let large = (growth + 1.0).reciprocal().fma(-2.0, 1.0);
    large
        .unless(x.abs().lt(0.625), x.odd_polynomial(&TANH))
        .with_sign_of(x)
}
