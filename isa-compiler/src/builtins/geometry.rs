//! The geometric functions. All but `dot` take single or double precision.

use isa_ir::{Builder, Cond, Op, Value, Values, eval};

use super::maths::reciprocal_square_root;
use super::{Shorthand, float};

pub fn dot(b: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let first = b.fmul(x[0], y[0]);
    x.iter()
        .zip(y)
        .skip(1)
        .fold(first, |sum, (&x, &y)| b.fma(x, y, sum))
}

pub fn cross(b: &mut Builder, x: &[Value], y: &[Value]) -> Values {
    let lane = |lane: usize| {
        if lane > 2 {
            return b.like(x[0], 0);
        }
        let (next, last) = ((lane + 1) % 3, (lane + 2) % 3);
        let backwards = b.fmul(x[last], y[next]);
        let backwards = b.fneg(backwards);
        b.fma(x[next], y[last], backwards)
    };
    (0..x.len()).map(lane).collect()
}

fn largest_magnitude(b: &mut Builder, x: &[Value]) -> Value {
    let magnitudes: Values = x.iter().map(|&lane| b.op(Op::FAbs, &[lane])).collect();
    b.fold(Op::FMax, &magnitudes)
}

/// Scales a vector by a power of two so that its squares neither overflow nor vanish, and also
/// returns the factor that undoes this. A vector that shrinks stays longer than 1, so normalising
/// never magnifies the bits that a small lane has lost.
fn moderate(b: &mut Builder, x: &[Value]) -> (Values, Value) {
    let (ty, largest) = (b.ty(x[0]), largest_magnitude(b, x));
    let [_, exponent] = float::frexp(b, largest);
    let (excess, limit) = (
        b.op_imm(Op::Sub, exponent, 2),
        i64::from(eval::exponent_bias(ty)) - 1,
    );
    let excess = b.clamp_int(excess, -limit, limit);
    let [factor, inverse] = [b.neg(excess), excess].map(|shift| float::power_of_two(b, ty, shift));
    (
        x.iter().map(|&lane| b.fmul(lane, factor)).collect(),
        inverse,
    )
}

pub fn length(b: &mut Builder, x: &[Value]) -> Value {
    if x.len() == 1 {
        return b.op(Op::FAbs, x);
    }
    let (scaled, inverse) = moderate(b, x);
    let square = dot(b, &scaled, &scaled);
    let root = b.op(Op::FSqrt, &[square]);
    b.fmul(root, inverse)
}

pub fn normalize(b: &mut Builder, x: &[Value]) -> Values {
    let largest = largest_magnitude(b, x);
    let (has_infinity, one) = (float::is_infinite(b, largest), b.float_like(largest, 1.0));
    // Beside an infinite lane, the finite ones count for nothing.
    let bounded = |&lane: &Value| {
        let (is_infinite, unit) = (float::is_infinite(b, lane), float::copy_sign(b, one, lane));
        let nothing = b.float_op(Op::FMul, lane, 0.0);
        let beside_infinity = b.select(is_infinite, unit, nothing);
        b.select(has_infinity, beside_infinity, lane)
    };
    let bounded: Values = x.iter().map(bounded).collect();
    let (scaled, _) = moderate(b, &bounded);
    fast_normalize(b, &scaled)
}

pub fn fast_normalize(b: &mut Builder, x: &[Value]) -> Values {
    let square = dot(b, x, x);
    let (is_zero, one) = (
        b.compare_float(Cond::EQ, square, 0.0),
        b.float_like(square, 1.0),
    );
    let factor = reciprocal_square_root(b, square);
    let factor = b.select(is_zero, one, factor);
    x.iter().map(|&lane| b.fmul(lane, factor)).collect()
}
