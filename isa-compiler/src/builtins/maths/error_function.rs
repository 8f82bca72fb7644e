//! The error function and its complement.

use isa_ir::Approx;

use super::coefficients::{ERF, ERFC, ERFC_LOG2};
use super::exponential::exp;
use super::number::Number;

/// The complement of a non-negative `x`, as `e^(-x^2) P(q) / (1 + 2 x)`. In `q = (x - 4) / (x + 4)`
/// the last factors are smooth all the way to infinity (Shepherd and Laframboise).
fn tail(x: Number) -> Number {
    let vanished = x.by_precision(10.5, 27.5);
    let x = x.unless(x.gt(vanished), vanished);
    let q = (x - 4.0) * (x + 4.0).reciprocal();
    let scaled = q.polynomial(&ERFC) * x.fma(2.0, 1.0).reciprocal();
    let square = x * x;
    (-x).fma(x, square).fma(scaled, scaled) * exp(-square)
}

pub fn erfc(x: Number) -> Number {
    let tail = tail(x.abs());
    tail.unless(x.lt(0.0), -tail + 2.0)
}

pub fn erf(x: Number) -> Number {
    let a = x.abs();
    let tail = if x.is_single() {
        a.unless(a.gt(4.0), 4.0)
            .polynomial(&ERFC_LOG2)
            .approximate(Approx::Exp2)
    } else {
        tail(a)
    };
    let near_zero = (x * x).polynomial(&ERF).fma(x, x);
    (-tail + 1.0).with_sign_of(x).unless(a.lt(1.0), near_zero)
}
