//! The float functions that need no approximation, in half, single and double precision alike.

use std::f64::consts::PI;

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::eval::{exponent_bias, float_bits, fraction_bits, infinity_bits};
use isa_ir::{Builder, Cond, Op, Round, Type, Value, Values};
use spirv::OpenclStd100Op as Std;

use super::Shorthand;

/// A function's result, and then what it stores through its pointer, if it has one.
pub fn function(b: &mut Builder, function: Std, x: &[Value]) -> Option<Values> {
    let result = match function {
        Std::fract => return Some(Values::from_slice(&fract(b, x[0]))),
        Std::modf => return Some(Values::from_slice(&modf(b, x[0]))),
        Std::frexp => return Some(Values::from_slice(&frexp(b, x[0]))),
        Std::fabs => b.op(Op::FAbs, x),
        Std::ceil => b.op(Op::FRound(Round::Up), x),
        Std::floor => b.op(Op::FRound(Round::Down), x),
        Std::trunc => b.op(Op::FRound(Round::Zero), x),
        Std::rint => b.op(Op::FRound(Round::NearestEven), x),
        Std::round => round_half_away(b, x[0]),
        Std::fma | Std::mad => b.op(Op::Fma, x),
        Std::fmax | Std::fmax_common => b.op(Op::FMax, x),
        Std::fmin | Std::fmin_common => b.op(Op::FMin, x),
        Std::fclamp => clamp(b, x[0], x[1], x[2]),
        Std::copysign => copy_sign(b, x[0], x[1]),
        Std::maxmag => by_magnitude(b, Cond::GT, Op::FMax, x),
        Std::minmag => by_magnitude(b, Cond::LT, Op::FMin, x),
        Std::nextafter => next_after(b, x[0], x[1]),
        Std::ilogb => ilogb(b, x[0]),
        Std::logb => logb(b, x[0]),
        Std::degrees => b.float_op(Op::FMul, x[0], 180.0 / PI),
        Std::radians => b.float_op(Op::FMul, x[0], PI / 180.0),
        Std::sign => sign(b, x[0]),
        Std::fdim => {
            let (is_not_greater, difference) = (b.fcmp(Cond::LE, x[0], x[1]), b.fsub(x[0], x[1]));
            b.replace_if(is_not_greater, 0, difference)
        }
        Std::step => {
            let (is_before_edge, one) = (b.fcmp(Cond::LT, x[1], x[0]), b.float_like(x[0], 1.0));
            b.replace_if(is_before_edge, 0, one)
        }
        _ => return None,
    };
    Some(Values::from_slice(&[result]))
}

pub fn convert_rounding(b: &mut Builder, x: Value, to: Type, round: Round) -> Value {
    match b.ty(x) == to {
        true => x,
        false => b.typed(Op::FloatConvert(round), to, &[x]),
    }
}

pub fn convert(b: &mut Builder, x: Value, to: Type) -> Value {
    convert_rounding(b, x, to, Round::NearestEven)
}

pub fn at_least_single(b: &mut Builder, x: Value) -> Value {
    match b.ty(x) {
        Type::F16 => convert(b, x, Type::F32),
        _ => x,
    }
}

pub fn compare_magnitude(b: &mut Builder, cond: Cond, x: Value, bound: f64) -> Value {
    let magnitude = b.op(Op::FAbs, &[x]);
    b.compare_float(cond, magnitude, bound)
}

pub fn is_nan(b: &mut Builder, x: Value) -> Value {
    b.fcmp(Cond::UNORDERED, x, x)
}

pub fn is_infinite(b: &mut Builder, x: Value) -> Value {
    compare_magnitude(b, Cond::EQ, x, f64::INFINITY)
}

pub fn is_finite(b: &mut Builder, x: Value) -> Value {
    compare_magnitude(b, Cond::LT, x, f64::INFINITY)
}

pub fn least_normal(ty: Type) -> f64 {
    2f64.powi(1 - exponent_bias(ty))
}

pub fn is_normal(b: &mut Builder, x: Value) -> Value {
    let is_large_enough = compare_magnitude(b, Cond::GE, x, least_normal(b.ty(x)));
    let is_finite = is_finite(b, x);
    b.and(is_large_enough, is_finite)
}

pub fn nan(b: &mut Builder, ty: Type, code: Value) -> Value {
    let quiet = 1 << (fraction_bits(ty) - 1);
    let code = b.resize(code, ty.as_int(), Unsigned);
    let payload = b.op_imm(Op::And, code, quiet - 1);
    let bits = b.op_imm(Op::Or, payload, infinity_bits(ty) | quiet);
    b.bitcast(bits, ty)
}

pub fn copy_sign(b: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let ty = b.ty(magnitude);
    let (magnitude, sign) = (b.bits(magnitude), b.bits(sign));
    let mask = b.like(magnitude, ty.sign_bit());
    let bits = b.select_bits(mask, sign, magnitude);
    b.bitcast(bits, ty)
}

pub fn clamp(b: &mut Builder, x: Value, least: Value, greatest: Value) -> Value {
    let raised = b.op(Op::FMax, &[x, least]);
    b.op(Op::FMin, &[raised, greatest])
}

/// Turns the result of `fmod` into the remainder that has the divisor's sign.
pub fn with_sign_of_divisor(b: &mut Builder, remainder: Value, divisor: Value) -> Value {
    let signed_alike = copy_sign(b, remainder, divisor);
    let is_right = b.fcmp(Cond::EQ, remainder, signed_alike);
    let stepped = b.fadd(remainder, divisor);
    b.select(is_right, signed_alike, stepped)
}

/// The constant next below `number`.
fn just_below(b: &mut Builder, model: Value, number: f64) -> Value {
    b.like(model, float_bits(b.ty(model), number) - 1)
}

/// Adding a full half would carry the float next below a half up to one.
fn round_half_away(b: &mut Builder, x: Value) -> Value {
    let almost_half = just_below(b, x, 0.5);
    let nudge = copy_sign(b, almost_half, x);
    let nudged = b.fadd(x, nudge);
    b.op(Op::FRound(Round::Zero), &[nudged])
}

fn by_magnitude(b: &mut Builder, wins: Cond, break_tie: Op, x: &[Value]) -> Value {
    let [first, second] = [x[0], x[1]].map(|x| b.op(Op::FAbs, &[x]));
    let (first_wins, second_wins) = (b.fcmp(wins, first, second), b.fcmp(wins, second, first));
    let tied = b.op(break_tie, x);
    let unless_first = b.select(second_wins, x[1], tied);
    b.select(first_wins, x[0], unless_first)
}

fn next_after(b: &mut Builder, x: Value, goal: Value) -> Value {
    let bits = b.bits(x);
    let (ascends, is_negative) = (b.fcmp(Cond::LT, x, goal), b.top_bit(x));
    let (grows, down) = (b.xor(ascends, is_negative), b.like(bits, u64::MAX));
    let step = b.replace_if(grows, 1, down);
    let stepped = b.add(bits, step);
    let stepped = b.bitcast(stepped, b.ty(x));
    let least = b.like(x, 1);
    let (is_zero, off_zero) = (b.compare_float(Cond::EQ, x, 0.0), copy_sign(b, least, goal));
    let moved = b.select(is_zero, off_zero, stepped);
    let has_arrived = b.fcmp(Cond::EQ, x, goal);
    let result = b.select(has_arrived, goal, moved);
    let (has_nan, nan) = (b.fcmp(Cond::UNORDERED, x, goal), b.fadd(x, goal));
    b.select(has_nan, nan, result)
}

fn sign(b: &mut Builder, x: Value) -> Value {
    let one = b.float_like(x, 1.0);
    let (is_nonzero, unit) = (b.compare_float(Cond::NE, x, 0.0), copy_sign(b, one, x));
    let is_nan = is_nan(b, x);
    let zero = b.replace_if(is_nan, 0, x);
    b.select(is_nonzero, unit, zero)
}

fn fract(b: &mut Builder, x: Value) -> [Value; 2] {
    let whole = b.op(Op::FRound(Round::Down), &[x]);
    let (rest, almost_one) = (b.fsub(x, whole), just_below(b, x, 1.0));
    let rest = b.op(Op::FMin, &[rest, almost_one]);
    let zero = b.like(x, 0);
    let (is_infinite, signed_zero) = (is_infinite(b, x), copy_sign(b, zero, x));
    let rest = b.select(is_infinite, signed_zero, rest);
    let is_zero_or_nan = b.compare_float(Cond::EQ.or_unordered(), x, 0.0);
    [b.select(is_zero_or_nan, x, rest), whole]
}

fn modf(b: &mut Builder, x: Value) -> [Value; 2] {
    let whole = b.op(Op::FRound(Round::Zero), &[x]);
    let (is_infinite, rest) = (is_infinite(b, x), b.fsub(x, whole));
    let rest = b.replace_if(is_infinite, 0, rest);
    [copy_sign(b, rest, x), whole]
}

/// A fraction in [0.5, 1) and an i32 exponent; or zero, infinity or NaN, and 0.
pub fn frexp(b: &mut Builder, x: Value) -> [Value; 2] {
    let ty = b.ty(x);
    let (fraction_bits, half_exponent) = (fraction_bits(ty), exponent_bias(ty) as u64 - 1);
    let is_denormal = compare_magnitude(b, Cond::LT, x, least_normal(ty));
    let raised = b.float_op(Op::FMul, x, 2f64.powi(fraction_bits as i32));
    let normal = b.select(is_denormal, raised, x);
    let bits = b.bits(normal);

    let field = b.op_imm(Op::And, bits, infinity_bits(ty));
    let field = b.op_imm(Op::Shr(Unsigned), field, fraction_bits.into());
    let (field, bias) = (
        b.resize(field, Type::I32, Unsigned),
        b.constant(Type::I32, half_exponent),
    );
    let bias = b.replace_if(is_denormal, half_exponent + u64::from(fraction_bits), bias);
    let exponent = b.sub(field, bias);
    let fraction = b.op_imm(Op::And, bits, !infinity_bits(ty));
    let fraction = b.op_imm(Op::Or, fraction, half_exponent << fraction_bits);
    let fraction = b.bitcast(fraction, ty);

    let (is_regular, zero) = (is_normal(b, normal), b.i32(0));
    [
        b.select(is_regular, fraction, x),
        b.select(is_regular, exponent, zero),
    ]
}

/// Two to an i32 power that a normal number has.
pub fn power_of_two(b: &mut Builder, ty: Type, exponent: Value) -> Value {
    let field = b.op_imm(Op::Add, exponent, exponent_bias(ty) as u64);
    let field = b.resize(field, ty.as_int(), Unsigned);
    let bits = b.op_imm(Op::Shl, field, fraction_bits(ty).into());
    b.bitcast(bits, ty)
}

/// For f32 and f64. The first of two steps is exact, so a denormal result is rounded once.
pub fn ldexp(b: &mut Builder, x: Value, shift: Value) -> Value {
    let ty = b.ty(x);
    let reach = i64::from(exponent_bias(ty)) + i64::from(fraction_bits(ty)) + 2;
    let [fraction, exponent] = frexp(b, x);
    let shift = b.clamp_int(shift, -2 * reach, 2 * reach);
    let total = b.add(exponent, shift);
    let total = b.clamp_int(total, -reach, reach);
    let first = b.op_imm(Op::Shr(Signed), total, 1);
    let second = b.sub(total, first);
    let [first, second] = [first, second].map(|exponent| power_of_two(b, ty, exponent));
    b.fold(Op::FMul, &[fraction, first, second])
}

fn unbiased_exponent(b: &mut Builder, x: Value) -> Value {
    let [_, exponent] = frexp(b, x);
    b.op_imm(Op::Sub, exponent, 1)
}

/// The limits are clang's FP_ILOGB0 and FP_ILOGBNAN.
fn ilogb(b: &mut Builder, x: Value) -> Value {
    let (is_zero, exponent) = (b.compare_float(Cond::EQ, x, 0.0), unbiased_exponent(b, x));
    let exponent = b.replace_if(is_zero, i32::MIN as u64, exponent);
    let is_unbounded = compare_magnitude(b, Cond::EQ.or_unordered(), x, f64::INFINITY);
    b.replace_if(is_unbounded, i32::MAX as u64, exponent)
}

fn logb(b: &mut Builder, x: Value) -> Value {
    let ty = b.ty(x);
    let (is_zero, exponent) = (b.compare_float(Cond::EQ, x, 0.0), unbiased_exponent(b, x));
    let exponent = b.typed(Op::IntToFloat(Signed, Round::NearestEven), ty, &[exponent]);
    let exponent = b.replace_if(is_zero, float_bits(ty, f64::NEG_INFINITY), exponent);
    let (is_finite, magnitude) = (is_finite(b, x), b.op(Op::FAbs, &[x]));
    b.select(is_finite, exponent, magnitude)
}
