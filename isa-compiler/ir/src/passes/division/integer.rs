//! Integer division by a variable, through a reciprocal that is never too large.

use crate::Sign::{Signed, Unsigned};
use crate::*;

/// Divides two i32 or two i64.
pub fn divide(
    b: &mut Builder,
    sign: Sign,
    dividend: Value,
    divisor: Value,
    wants_remainder: bool,
) -> Value {
    if sign == Signed {
        let [x, y] = [dividend, divisor].map(|value| b.op(Op::Abs, &[value]));
        let magnitude = divide(b, Unsigned, x, y, wants_remainder);
        let signs = if wants_remainder {
            dividend
        } else {
            b.xor(dividend, divisor)
        };
        let is_negative = b.op_imm(Op::ICmp(Cond::LT, Signed), signs, 0);
        let negated = b.neg(magnitude);
        return b.select(is_negative, negated, magnitude);
    }
    if b.ty(dividend) == Type::I32 {
        return divide_words(b, dividend, divisor)[usize::from(wants_remainder)];
    }
    let ([x_low, x_high], [y_low, y_high]) = (b.halves(dividend), b.halves(divisor));
    let highs = b.or(x_high, y_high);
    let are_words = b.op_imm(Op::ICmp(Cond::EQ, Unsigned), highs, 0);
    let short = |b: &mut Builder| {
        let [quotient, _] = divide_words(b, x_low, y_low);
        b.resize(quotient, Type::I64, Unsigned)
    };
    let quotient = b.if_else(are_words, short, |b| divide_longs(b, dividend, divisor));
    if wants_remainder {
        remainder(b, dividend, divisor, quotient)
    } else {
        quotient
    }
}

pub fn remainder(b: &mut Builder, dividend: Value, divisor: Value, quotient: Value) -> Value {
    let negated = b.neg(divisor);
    let product = b.mul(quotient, negated);
    b.add(product, dividend)
}

/// Quotient and remainder, for a quotient that is right or one too small.
fn corrected(b: &mut Builder, [quotient, rest]: [Value; 2], divisor: Value) -> [Value; 2] {
    let is_short = b.icmp(Cond::GE, Unsigned, rest, divisor);
    let (more, less) = (b.op_imm(Op::Add, quotient, 1), b.sub(rest, divisor));
    [
        b.select(is_short, more, quotient),
        b.select(is_short, less, rest),
    ]
}

fn divide_words(b: &mut Builder, dividend: Value, divisor: Value) -> [Value; 2] {
    /// Added to a float's bits: times 2^32, less two units in the last place for the seed's error.
    const SCALE_AND_LOWER: u64 = (32 << 23) - 2;
    let float = b.typed(Op::IntToFloat(Unsigned, Round::Up), Type::F32, &[divisor]);
    let seed = b.op(Op::Approx(Approx::Rcp), &[float]);
    let seed = b.bitcast(seed, Type::I32);
    let seed = b.op_imm(Op::Add, seed, SCALE_AND_LOWER);
    let seed = b.bitcast(seed, Type::F32);
    let seed = b.typed(Op::FloatToInt(Unsigned, Round::Zero), Type::I32, &[seed]);

    // After one Newton step the quotient is at most two too small.
    let negated = b.neg(divisor);
    let error = b.mul(seed, negated);
    let step = b.op(Op::MulHigh(Unsigned), &[seed, error]);
    let reciprocal = b.add(seed, step);
    let quotient = b.op(Op::MulHigh(Unsigned), &[dividend, reciprocal]);
    let rest = remainder(b, dividend, divisor, quotient);
    let once = corrected(b, [quotient, rest], divisor);
    corrected(b, once, divisor)
}

/// Each of two estimates in f64 gives 47 bits of the quotient, and neither overshoots.
fn divide_longs(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let to_float = |b: &mut Builder, value| {
        b.typed(
            Op::IntToFloat(Unsigned, Round::NearestEven),
            Type::F64,
            &[value],
        )
    };
    let float = to_float(b, divisor);
    let reciprocal = super::float::rough_reciprocal(b, float);
    let margin = b.float(Type::F64, 1.0 - 2f64.powi(-48));
    let reciprocal = b.fmul(reciprocal, margin);
    let (mut quotient, mut rest) = (b.i64(0), dividend);
    for _ in 0..2 {
        let float = to_float(b, rest);
        let estimate = b.fmul(float, reciprocal);
        let part = b.typed(
            Op::FloatToInt(Unsigned, Round::Zero),
            Type::I64,
            &[estimate],
        );
        (quotient, rest) = (b.add(quotient, part), remainder(b, rest, divisor, part));
    }
    corrected(b, [quotient, rest], divisor)[0]
}
