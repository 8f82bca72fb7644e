//! `fmod`, `remainder` and `remquo`, exact in f32 and f64. libclc's are wrong for denormals.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Builder, Cond, Op, Round, Type, Unroll, Value, Values, eval};
use spirv::OpenclStd100Op as Std;

use super::{Shorthand, float};

/// The bits of the quotient that `remquo` gives.
const QUOTIENT_MASK: u64 = 0x7f;

/// The remainder, and the low bits of the quotient with its sign.
pub fn function(b: &mut Builder, function: Std, operands: &[Value]) -> Option<Values> {
    let (Std::fmod | Std::remainder | Std::remquo, &[x, y]) = (function, operands) else {
        return None;
    };
    let [dividend, divisor] = [x, y].map(|operand| b.op(Op::FAbs, &[operand]));
    let (mut rest, mut quotient) = divide_magnitudes(b, dividend, divisor);
    if function != Std::fmod {
        (rest, quotient) = round_quotient(b, rest, quotient, divisor);
    }
    let (x_is_negative, y_is_negative, negated) = (b.top_bit(x), b.top_bit(y), b.fneg(rest));
    let rest = b.select(x_is_negative, negated, rest);
    let quotient = b.op_imm(Op::And, quotient, QUOTIENT_MASK);
    let (signs_differ, negated) = (b.xor(x_is_negative, y_is_negative), b.neg(quotient));
    let quotient = b.select(signs_differ, negated, quotient);

    let (is_finite, has_divisor) = (float::is_finite(b, x), b.compare_float(Cond::NE, y, 0.0));
    let is_defined = b.and(is_finite, has_divisor);
    let (nan, zero) = (b.float_like(x, f64::NAN), b.i32(0));
    Some(Values::from_slice(&[
        b.select(is_defined, rest, nan),
        b.select(is_defined, quotient, zero),
    ]))
}

/// Long division of the fractions. A digit is short enough that its estimate is off by less than
/// one, so what each step leaves is smaller than the divisor, and the fused step is exact.
fn divide_magnitudes(b: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let ty = b.ty(x);
    let ([fraction, exponent], [divisor, divisor_exponent]) =
        (float::frexp(b, x), float::frexp(b, y));
    let (one, minus_divisor) = (b.float(ty, 1.0), b.fneg(divisor));
    let reciprocal = b.op(Op::FDiv, &[one, divisor]);
    let (gap, digit_bits) = (
        b.sub(exponent, divisor_exponent),
        b.i32(eval::fraction_bits(ty) - 5),
    );
    let end = b.op_imm(Op::Add, gap, 1);
    let range = [b.i32(0), b.op_imm(Op::Max(Signed), end, 0), digit_bits];
    let start = [fraction, b.constant(ty.as_int(), 0)];
    let state = b.counted_loop(range, Unroll::Never, &start, |b, done, state| {
        let left = b.sub(gap, done);
        let shift = b.op(Op::Min(Signed), &[left, digit_bits]);
        let scale = float::power_of_two(b, ty, shift);
        let raised = b.fmul(state[0], scale);
        let estimate = b.fmul(raised, reciprocal);
        let digit = b.op(Op::FRound(Round::NearestEven), &[estimate]);
        let whole_digit = b.typed(Op::FloatToInt(Signed, Round::Zero), ty.as_int(), &[digit]);
        let quotient = b.op(Op::Shl, &[state[1], shift]);
        Values::from_slice(&[
            b.fma(digit, minus_divisor, raised),
            b.add(quotient, whole_digit),
        ])
    });
    let (overshot, restored) = (
        b.compare_float(Cond::LT, state[0], 0.0),
        b.fadd(state[0], divisor),
    );
    let rest = b.select(overshot, restored, state[0]);
    let rest = float::ldexp(b, rest, divisor_exponent);
    let [quotient, excess] = [state[1], overshot].map(|n| b.resize(n, Type::I32, Unsigned));
    let quotient = b.sub(quotient, excess);
    let is_smaller = b.fcmp(Cond::LT, x, y);
    (
        b.select(is_smaller, x, rest),
        b.replace_if(is_smaller, 0, quotient),
    )
}

/// From a quotient rounded down to one rounded to nearest even.
fn round_quotient(b: &mut Builder, rest: Value, quotient: Value, divisor: Value) -> (Value, Value) {
    let shortfall = b.fsub(divisor, rest);
    let (is_nearer, is_tied) = (
        b.fcmp(Cond::LT, shortfall, rest),
        b.fcmp(Cond::EQ, shortfall, rest),
    );
    let is_odd = b.typed(Op::Trunc, Type::I1, &[quotient]);
    let breaks_tie = b.and(is_tied, is_odd);
    let rounds_up = b.or(is_nearer, breaks_tie);
    let (negative_rest, increment) = (b.fneg(shortfall), b.resize(rounds_up, Type::I32, Unsigned));
    (
        b.select(rounds_up, negative_rest, rest),
        b.add(quotient, increment),
    )
}
