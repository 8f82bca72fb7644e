//! Float division and square root. The correctly rounded forms need only 18 good bits of a seed.

use crate::Sign::{Signed, Unsigned};
use crate::Type::{F32, F64, I32, I64};
use crate::*;

const CONVERT: Op = Op::FloatConvert(Round::NearestEven);

pub fn approximate(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let may_err = b.ty(*inst.args.first()?) == F32 && !inst.flags.contains(Flags::PRECISE);
    match inst.op {
        Op::FDiv if may_err => Some(divide_singles(b, inst.args[0], inst.args[1])),
        Op::FSqrt if may_err => Some(root_of_single(b, inst.args[0])),
        _ => None,
    }
}

/// Correctly rounded.
pub fn expand(b: &mut Builder, inst: &Inst) -> Value {
    let (ty, args) = (b.ty(inst.args[0]), &inst.args[..]);
    let is_division = inst.op == Op::FDiv;
    if ty == F64 {
        return if is_division {
            divide_doubles(b, args[0], args[1])
        } else {
            root_of_double(b, args[0])
        };
    }
    // In f64 these operands are never extreme, and rounding twice does no harm.
    let wide: Values = args
        .iter()
        .map(|&arg| b.typed(CONVERT, F64, &[arg]))
        .collect();
    let (ordinary, special) = match wide[..] {
        [x, y] => (ordinary_quotient(b, x, y), rough_quotient(b, x, y)),
        _ => (ordinary_root(b, wide[0]), special_root(b, wide[0])),
    };
    // The refinement makes a NaN of infinities, and loses the sign of zero.
    let is_ordinary = compare(b, Cond::NE, ordinary, 0.0);
    let result = b.select(is_ordinary, ordinary, special);
    b.typed(CONVERT, ty, &[result])
}

fn compare(b: &mut Builder, cond: Cond, value: Value, bound: f64) -> Value {
    let bound = b.float(b.ty(value), bound);
    b.fcmp(cond, value, bound)
}

fn choose(b: &mut Builder, ty: Type, condition: Value, yes: f64, no: f64) -> Value {
    let [yes, no] = [yes, no].map(|number| b.float(ty, number));
    b.select(condition, yes, no)
}

/// `c - x * y`, rounded once.
fn residual(b: &mut Builder, x: Value, y: Value, c: Value) -> Value {
    let negated = b.fneg(x);
    b.fma(negated, y, c)
}

fn power_of_two(exponent: i32) -> f64 {
    2f64.powi(exponent)
}

/// Within 2 ulp. Both operands are scaled where the reciprocal could meet a denormal,
/// as that of an integer cannot.
fn divide_singles(b: &mut Builder, x: Value, y: Value) -> Value {
    let inverse =
        b.f.as_const(y)
            .map(|bits| 1.0 / eval::float_value(F32, bits));
    if let Some(inverse) = inverse.filter(|&inverse| (inverse as f32).is_normal()) {
        let inverse = b.float(F32, inverse);
        return b.fmul(x, inverse);
    }
    if (b.f.producer(y)).is_some_and(|inst| matches!(inst.op, Op::IntToFloat(..))) {
        return rough_quotient(b, x, y);
    }
    let magnitude = b.op(Op::FAbs, &[y]);
    let is_huge = compare(b, Cond::GT, magnitude, power_of_two(126));
    let is_tiny = compare(b, Cond::LT, magnitude, power_of_two(-126));
    let (down, up) = (
        choose(b, F32, is_huge, 0.25, 1.0),
        b.float(F32, power_of_two(24)),
    );
    let scale = b.select(is_tiny, up, down);
    let [x, y] = [x, y].map(|value| b.fmul(value, scale));
    rough_quotient(b, x, y)
}

fn rough_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let inverse = b.op(Op::Approx(Approx::Rcp), &[y]);
    b.fmul(x, inverse)
}

fn root_of_single(b: &mut Builder, x: Value) -> Value {
    let is_tiny = compare(b, Cond::LT, x, power_of_two(-126));
    let [before, after] =
        [24, -12].map(|exponent| choose(b, F32, is_tiny, power_of_two(exponent), 1.0));
    let scaled = b.fmul(x, before);
    let root = b.op(Op::Approx(Approx::Sqrt), &[scaled]);
    b.fmul(root, after)
}

/// `1 / y` within an ulp, for an f64 of moderate size.
pub fn rough_reciprocal(b: &mut Builder, y: Value) -> Value {
    let one = b.float(F64, 1.0);
    let seed = b.op(Op::Approx(Approx::Rcp), &[y]);
    let error = residual(b, y, seed, one);
    let error = b.fma(error, error, error);
    b.fma(seed, error, seed)
}

/// Markstein's division: right for moderate operands, unless the divisor's fraction is all ones.
fn ordinary_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let one = b.float(F64, 1.0);
    let inverse = rough_reciprocal(b, y);
    let error = residual(b, y, inverse, one);
    let inverse = b.fma(inverse, error, inverse);
    let quotient = b.fmul(x, inverse);
    let rest = residual(b, y, quotient, x);
    b.fma(rest, inverse, quotient)
}

/// Whether `2^low <= x < 2^high`, judged by the upper word read as an f32, which orders alike.
fn is_between(b: &mut Builder, x: Value, exponents: [i32; 2], ignore_sign: bool) -> Value {
    let [_, word] = b.halves(x);
    let word = b.bitcast(word, F32);
    let word = if ignore_sign {
        b.op(Op::FAbs, &[word])
    } else {
        word
    };
    let [low, high] = exponents.map(|exponent| power_of_two(exponent).to_bits() >> 32);
    let (above, below) = (
        b.op_imm(Op::FCmp(Cond::GE), word, low),
        b.op_imm(Op::FCmp(Cond::LT), word, high),
    );
    b.and(above, below)
}

fn divide_doubles(b: &mut Builder, x: Value, y: Value) -> Value {
    let [x_is_moderate, y_is_moderate] =
        [x, y].map(|value| is_between(b, value, [-500, 500], true));
    let [y_low, _] = b.halves(y);
    let has_a_zero_bit = b.op_imm(Op::ICmp(Cond::NE, Unsigned), y_low, u64::MAX);
    let is_ordinary = b.and(y_is_moderate, has_a_zero_bit);
    let is_ordinary = b.and(is_ordinary, x_is_moderate);
    b.if_else(
        is_ordinary,
        |b| ordinary_quotient(b, x, y),
        |b| unusual_quotient(b, x, y),
    )
}

fn unusual_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let [x_is_number, y_is_number] = [x, y].map(|value| {
        // Doubling changes all but zeros, infinities and NaNs.
        let doubled = b.fadd(value, value);
        b.fcmp(Cond::NE, doubled, value)
    });
    let are_numbers = b.and(x_is_number, y_is_number);
    let special = |b: &mut Builder| {
        let [_, y_high] = b.halves(y);
        let is_negative = b.op_imm(Op::ICmp(Cond::LT, Signed), y_high, 0);
        let unit = choose(b, F64, is_negative, -1.0, 1.0);
        // A NaN may have an infinity's upper word, until arithmetic makes it quiet.
        let quiet = b.fadd(y, y);
        let inverse = b.op(Op::Approx(Approx::Rcp), &[quiet]);
        let factor = b.select(y_is_number, unit, inverse);
        b.fmul(x, factor)
    };
    b.if_else(are_numbers, |b| long_division(b, x, y), special)
}

/// A finite, non-zero magnitude as a significand with bit 52 set and its biased exponent.
fn unpack(b: &mut Builder, x: Value) -> (Value, Value) {
    let magnitude = b.op(Op::FAbs, &[x]);
    let is_denormal = compare(b, Cond::LT, magnitude, f64::MIN_POSITIVE);
    let scale = choose(b, F64, is_denormal, power_of_two(64), 1.0);
    let normal = b.fmul(magnitude, scale);
    let bits = b.bitcast(normal, I64);
    let fraction = b.op_imm(Op::And, bits, (1 << 52) - 1);
    let high = b.op(Op::High, &[bits]);
    let exponent = b.op_imm(Op::Shr(Unsigned), high, 20);
    let lowered = b.op_imm(Op::Sub, exponent, 64);
    (
        b.op_imm(Op::Or, fraction, 1 << 52),
        b.select(is_denormal, lowered, exponent),
    )
}

/// Divides finite, non-zero doubles a bit at a time, making as many bits as the result has and one
/// more to round by.
fn long_division(b: &mut Builder, x: Value, y: Value) -> Value {
    let ((dividend, x_exponent), (divisor, y_exponent)) = (unpack(b, x), unpack(b, y));
    let is_less = b.icmp(Cond::LT, Unsigned, dividend, divisor);
    let one_if_less = b.resize(is_less, I32, Unsigned);
    let dividend = b.op(Op::Shl, &[dividend, one_if_less]);
    let difference = b.sub(x_exponent, y_exponent);
    let difference = b.sub(difference, one_if_less);
    // The exponent field less one, since the significand's leading bit is added to it.
    let field = b.op_imm(Op::Add, difference, 1022);
    let missing_bits = b.op_imm(Op::Min(Signed), field, 0);
    let steps = b.op_imm(Op::Add, missing_bits, 54);

    let [test, step, done] = [(); 3].map(|()| b.f.add_block());
    b.f[test].unroll = Unroll::Never;
    let [bits, rest, left] = [I64, I64, I32].map(|ty| b.f.add_param(test, ty));
    let zero = b.i64(0);
    b.jump(test, &[zero, dividend, steps]);
    b.block = test;
    let goes_on = b.op_imm(Op::ICmp(Cond::GT, Signed), left, 0);
    b.branch(goes_on, step, done);
    b.block = step;
    let fits = b.icmp(Cond::GE, Unsigned, rest, divisor);
    let (taken, bit) = (b.select(fits, divisor, zero), b.resize(fits, I64, Unsigned));
    let (reduced, shifted) = (b.sub(rest, taken), b.add(bits, bits));
    let next = [
        b.add(shifted, bit),
        b.add(reduced, reduced),
        b.op_imm(Op::Sub, left, 1),
    ];
    b.jump(test, &next);

    b.block = done;
    let kept = b.op_imm(Op::Shr(Unsigned), bits, 1);
    let is_inexact = b.op_imm(Op::ICmp(Cond::NE, Unsigned), rest, 0);
    let sticky = b.resize(is_inexact, I64, Unsigned);
    let odd_or_sticky = b.or(kept, sticky);
    let rounding = b.and(bits, odd_or_sticky);
    let rounding = b.op_imm(Op::And, rounding, 1);
    let field = b.op_imm(Op::Max(Signed), field, 0);
    let field = b.op_imm(Op::Min(Signed), field, 2047);
    let field = b.resize(field, I64, Unsigned);
    let field = b.op_imm(Op::Shl, field, 52);
    let significand = b.add(kept, rounding);
    let magnitude = b.add(field, significand);
    let magnitude = b.op_imm(Op::Min(Unsigned), magnitude, f64::INFINITY.to_bits());
    let [x, y] = [x, y].map(|value| b.bitcast(value, I64));
    let signs = b.xor(x, y);
    let sign = b.op_imm(Op::And, signs, 1 << 63);
    let result = b.or(magnitude, sign);
    b.bitcast(result, F64)
}

/// For a finite `x` of at least 2^-900. The estimate is biased to be right or one ulp low, and
/// Tuckerman's test tells which.
fn ordinary_root(b: &mut Builder, x: Value) -> Value {
    let [half, bias] = [0.5, -power_of_two(-60)].map(|number| b.float(F64, number));
    let seed = b.op(Op::Approx(Approx::Rsqrt), &[x]);
    let (root, half_inverse) = (b.fmul(x, seed), b.fmul(seed, half));
    let error = residual(b, root, half_inverse, half);
    let [root, half_inverse] = [root, half_inverse].map(|value| b.fma(value, error, value));
    let rest = residual(b, root, root, x);
    let rest = b.fma(x, bias, rest);
    let lower = b.fma(rest, half_inverse, root);
    let bits = b.bitcast(lower, I64);
    let bits = b.op_imm(Op::Add, bits, 1);
    let upper = b.bitcast(bits, F64);
    let excess = residual(b, lower, upper, x);
    let is_low = compare(b, Cond::GT, excess, 0.0);
    b.select(is_low, upper, lower)
}

/// For zeros, infinities, NaNs and negative numbers.
fn special_root(b: &mut Builder, x: Value) -> Value {
    let (is_negative, nan) = (compare(b, Cond::LT, x, 0.0), b.float(F64, f64::NAN));
    b.select(is_negative, nan, x)
}

fn root_of_double(b: &mut Builder, x: Value) -> Value {
    let is_moderate = is_between(b, x, [-900, 1000], false);
    let unusual = |b: &mut Builder| {
        let is_small = compare(b, Cond::LT, x, 1.0);
        let [before, after] = [256, -128].map(|exponent| {
            choose(
                b,
                F64,
                is_small,
                power_of_two(exponent),
                power_of_two(-exponent),
            )
        });
        let scaled = b.fmul(x, before);
        let root = ordinary_root(b, scaled);
        let (root, special) = (b.fmul(root, after), special_root(b, x));
        let is_ordinary = compare(b, Cond::GT, root, 0.0);
        b.select(is_ordinary, root, special)
    };
    b.if_else(is_moderate, |b| ordinary_root(b, x), unusual)
}
