//! Powers and roots.

use isa_ir::Sign::Signed;
use isa_ir::{Approx, Round, Type};

use super::exponential::exp2_of_sum;
use super::logarithm::log2_as_sum;
use super::number::Number;

/// `x^(y + y_low)`. Zero times infinity in the exponent gives the NaNs that `powr` asks for.
fn power<'a>(x: Number<'a>, y: Number<'a>, y_low: Option<Number<'a>>) -> Number<'a> {
    let (high, low) = log2_as_sum(x);
    let product = high * y;
    let rest = low.fma(y, high.fma(y, -product));
    exp2_of_sum(product, y_low.map_or(rest, |y_low| high.fma(y_low, rest)))
}

pub fn powr<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    power(x, y, None)
}

pub fn pow<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let magnitude = power(x.abs(), y, None).unless(y.equals(0.0) | x.equals(1.0), 1.0);
    let of_negative = || {
        let is_whole = |y: Number<'a>| y.round(Round::Zero).equals(y);
        let magnitude = magnitude.unless(x.equals(-1.0) & is_whole(y), 1.0);
        let signed = magnitude.unless(is_whole(y) & !is_whole(y * 0.5), -magnitude);
        [signed.unless(x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !is_whole(y), f64::NAN)]
    };
    Number::unless_rarely([magnitude], x.top_word().lt(0), of_negative)[0]
}

pub fn pown<'a>(x: Number<'a>, n: Number<'a>) -> Number<'a> {
    let y = n.to_float(Signed, x.ty());
    let y_low = x.is_single().then(|| {
        let [high, low] = [n & !0xff, n & 0xff].map(|part| part.to_float(Signed, Type::F32));
        high - y + low
    });
    power(x.abs(), y, y_low)
        .flip_sign(x.top_word() & (n << 31))
        .unless(n.equals(0), 1.0)
}

pub fn rootn<'a>(x: Number<'a>, n: Number<'a>) -> Number<'a> {
    let degree = n.to_float(Signed, x.ty());
    let y = degree.reciprocal();
    let magnitude = power(x.abs(), y, Some((-degree).fma(y, 1.0) * y));
    let is_undefined = n.equals(0) | (x.lt(0.0) & (n & 1).equals(0));
    magnitude
        .flip_sign(x.top_word() & (n << 31))
        .unless(is_undefined, f64::NAN)
}

pub fn rsqrt(x: Number) -> Number {
    // The chip takes a denormal for zero.
    let is_denormal = x.abs().lt(x.least_normal());
    let normal = x.unless(is_denormal, x * 2f64.powi(64));
    let mut root = normal.approximate(Approx::Rsqrt);
    if !x.is_single() {
        let error = (normal * root).fma(-root, 1.0);
        let refined = error.fma(0.375, 0.5).fma(error * root, root);
        // The chip sees only the top word, where a NaN may look like an infinity.
        let special = root.unless(!x.equals(x), x);
        root = special.unless(error.abs().lt(1.0), refined);
    }
    root.unless(is_denormal, root * 2f64.powi(32))
}

pub fn cbrt(x: Number) -> Number {
    let a = x.abs();
    let is_denormal = a.lt(x.least_normal());
    let normal = a.unless(is_denormal, a * 2f64.powi(54));
    // Dividing by three in 16 fractional bits is exact for exponent fields.
    let offset = x.bias() / 3;
    let third = (((normal.top_word() >> x.exponent_shift()) * 21846) >> 16) - offset;
    let reduced = normal.scaled(third * -3);

    let logarithm = reduced.to_precision(Type::F32).approximate(Approx::Log2);
    let inverse_square = (logarithm * (-2.0 / 3.0))
        .approximate(Approx::Exp2)
        .to_precision(x.ty());
    let (mut root, slope) = (reduced * inverse_square, inverse_square * (1.0 / 3.0));
    for _ in 0..x.by_precision(1, 2) {
        root = (root * root).fma(-root, reduced).fma(slope, root);
    }
    let root = root
        .scaled(third.unless(is_denormal, third - 18))
        .with_sign_of(x);
    // Doubling changes all but zeros, infinities and NaNs.
    x.unless((x + x).differs(x), root)
}

pub fn hypot<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let (bound, factor) = x.by_precision(
        (2f64.powi(59), 2f64.powi(90)),
        (2f64.powi(440), 2f64.powi(640)),
    );
    let size = x.abs() + y.abs();
    let scale = |factor: f64| {
        x.constant(1.0)
            .unless(size.gt(bound), 1.0 / factor)
            .unless(size.lt(1.0 / bound), factor)
    };
    let (a, b) = (x * scale(factor), y * scale(factor));
    let square = a.fma(a, b * b);
    let root = if x.is_single() {
        square.approximate(Approx::Sqrt)
    } else {
        square.sqrt()
    };
    let has_infinity = x.abs().equals(f64::INFINITY) | y.abs().equals(f64::INFINITY);
    (root * scale(1.0 / factor)).unless(has_infinity, f64::INFINITY)
}
