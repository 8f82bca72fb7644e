//! Sine, cosine and tangent, and their inverses.

use super::coefficients::{ASIN, ATAN, COS, SIN};
use super::constants::{INVERSE_PI, PI};
use super::number::Number;
use super::quadrant::Angle;

/// The sine and the cosine of an angle's rest.
fn small_sincos(x: Number) -> (Number, Number) {
    let square = x * x;
    // Adding zero makes the cube of -0 positive, so that the sine keeps the sign.
    let sine = square.polynomial(&SIN).fma(square.fma(x, 0.0), x);
    (
        sine,
        square.polynomial(&COS).fma(square, -0.5).fma(square, 1.0),
    )
}

fn sine(angle: Angle, extra_quarters: i32) -> Number {
    let ((sine, cosine), quarters) = (small_sincos(angle.rest), angle.quarters + extra_quarters);
    sine.unless((quarters & 1).differs(0), cosine)
        .flip_sign(quarters << 30)
}

/// Means nothing at a pole.
fn tangent(angle: Angle) -> Number {
    let ((sine, cosine), is_odd) = (small_sincos(angle.rest), (angle.quarters & 1).differs(0));
    let (above, below) = (sine.unless(is_odd, cosine), cosine.unless(is_odd, -sine));
    let inverse = below.reciprocal();
    let rough = above * inverse;
    // The excess is subtracted, and not the shortfall added, to keep -0.
    rough.fma(below, -above).fma(-inverse, rough)
}

pub fn sin(x: Number) -> Number {
    sine(Angle::of_radians(x), 0)
}

pub fn cos(x: Number) -> Number {
    sine(Angle::of_radians(x), 1)
}

pub fn sincos(x: Number) -> [Number; 2] {
    let angle = Angle::of_radians(x);
    [sine(angle, 0), sine(angle, 1)]
}

pub fn tan(x: Number) -> Number {
    tangent(Angle::of_radians(x))
}

/// Adding zero gives the zeros their specified signs, here and in [`cospi`].
pub fn sinpi(x: Number) -> Number {
    (sine(Angle::of_half_turns(x.abs()), 0) + 0.0).flip_sign(x.top_word())
}

pub fn cospi(x: Number) -> Number {
    sine(Angle::of_half_turns(x), 1) + 0.0
}

pub fn tanpi(x: Number) -> Number {
    let angle = Angle::of_half_turns(x.abs());
    let on_axis = x
        .constant(0.0)
        .unless((angle.quarters & 1).differs(0), f64::INFINITY);
    let on_axis = on_axis.flip_sign(angle.quarters << 30);
    tangent(angle)
        .unless(angle.rest.equals(0.0), on_axis)
        .flip_sign(x.top_word())
}

/// What an inverse function measures its result in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Radians,
    HalfTurns,
}

impl Unit {
    fn of(self, radians: Number) -> Number {
        match self {
            Self::Radians => radians,
            Self::HalfTurns => radians.times(INVERSE_PI),
        }
    }

    /// What `angle` lacks of a right angle, without the third of an ulp that rounding pi adds.
    fn complement(self, angle: Number) -> Number {
        match self {
            Self::Radians => {
                let (high, low) = angle.split(PI);
                -angle + low / 2.0 + high / 2.0
            }
            Self::HalfTurns => -angle + 0.5,
        }
    }

    fn half_turn(self) -> f64 {
        match self {
            Self::Radians => PI.0,
            Self::HalfTurns => 1.0,
        }
    }
}

/// Beyond this the arcsine is steep, and is found from that of `sqrt((1 - x) / 2)`.
const STEEP: f64 = 0.56;

/// Whether `|x|` is steep, and the arcsine of it or of its stand-in.
fn gentle_asin(x: Number, unit: Unit) -> (Number, Number) {
    let is_steep = x.abs().gt(STEEP);
    let gentle = x.abs().unless(is_steep, x.abs().fma(-0.5, 0.5).sqrt());
    (is_steep, unit.of(gentle.odd_polynomial(&ASIN)))
}

pub fn asin(x: Number, unit: Unit) -> Number {
    let (is_steep, angle) = gentle_asin(x, unit);
    angle
        .unless(is_steep, angle.fma(-2.0, unit.half_turn() / 2.0))
        .with_sign_of(x)
}

pub fn acos(x: Number, unit: Unit) -> Number {
    let (is_steep, angle) = gentle_asin(x, unit);
    let steep = (angle + angle).unless(x.lt(0.0), angle.fma(-2.0, unit.half_turn()));
    (-angle.with_sign_of(x) + unit.half_turn() / 2.0).unless(is_steep, steep)
}

pub fn atan(x: Number, unit: Unit) -> Number {
    let (a, huge) = (x.abs(), 2f64.powi(70));
    let is_steep = a.gt(1.0);
    let slope = a.unless(is_steep, a.unless(a.gt(huge), huge).reciprocal());
    let angle = unit.of(slope.odd_polynomial(&ATAN));
    angle
        .unless(is_steep, unit.complement(angle))
        .with_sign_of(x)
}

pub fn atan2<'a>(y: Number<'a>, x: Number<'a>, unit: Unit) -> Number<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let slope = rise.unless(is_steep, run) / run.unless(is_steep, rise);
    let angle = unit.of(slope.odd_polynomial(&ATAN));
    // Two zeros and two infinities have no quotient.
    let diagonal = x
        .constant(unit.half_turn() / 4.0)
        .unless(run.equals(0.0), 0.0);
    let angle = angle.unless(rise.equals(run), diagonal);
    let angle = angle.unless(is_steep, -angle + unit.half_turn() / 2.0);
    angle
        .unless(x.top_word().lt(0), -angle + unit.half_turn())
        .with_sign_of(y)
}
