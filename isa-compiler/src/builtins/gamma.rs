//! The gamma function. libclc's is the exponential of `lgamma`, which misses the error bound.
//!
//! With `x = n + f` and `|f| <= 1/2`, the recurrence leads from `gamma(1 + f)` to `gamma(x)` by
//! factors that are all exact. Their product is kept in two doubles.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Builder, Cond, Op, Round, Type, Unroll, Value, Values};

use super::{Shorthand, float};

/// A Chebyshev fit of `1 / gamma(1 + f)`, from the highest power down.
const RECIPROCAL_NEAR_ONE: [f64; 17] = [
    5.1041498417163275e-09,
    4.939580133523849e-09,
    -2.056750434568255e-07,
    1.1335045480626792e-06,
    -1.250484796492716e-06,
    -2.01349556850396e-05,
    0.0001280502813722699,
    -0.00021524166229467653,
    -0.0011651675917944975,
    0.007218943245911072,
    -0.00962197152787899,
    -0.04219773455552084,
    0.1665386113822915,
    -0.042002635034095515,
    -0.6558780715202539,
    0.5772156649015329,
    1.0,
];
/// With more factors than this, every result has overflowed or vanished. It is even.
const MAX_FACTORS: u64 = 200;
/// Keeps a product of many factors finite.
const HEADROOM: i32 = 256;

/// For f32 and f64.
pub fn gamma(b: &mut Builder, argument: Value) -> Value {
    let x = float::convert(b, argument, Type::F64);
    let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|n| b.float(Type::F64, n));
    let n = b.op(Op::FRound(Round::NearestEven), &[x]);
    let f = b.fsub(x, n);
    let coefficients = RECIPROCAL_NEAR_ONE.map(|c| b.float(Type::F64, c));
    let reciprocal = coefficients[1..]
        .iter()
        .fold(coefficients[0], |sum, &c| b.fma(sum, f, c));

    let (ascends, is_far) = (
        b.compare_float(Cond::GE, n, 1.0),
        float::compare_magnitude(b, Cond::GT, n, 64.0),
    );
    let [shrink, regrow] = [-HEADROOM, HEADROOM].map(|exponent| {
        let factor = b.float(Type::F64, 2f64.powi(exponent));
        b.select(is_far, factor, one)
    });
    let (step, above_f) = (b.select(ascends, one, minus_one), b.fadd(f, one));
    let start = [b.select(ascends, above_f, f), shrink, zero];
    let range = [b.i32(0), factor_count(b, n), b.i32(1)];
    let product = b.counted_loop(range, Unroll::Never, &start, |b, _, state| {
        let (factor, high, low) = (state[0], state[1], state[2]);
        let rounded = b.fmul(high, factor);
        let negated = b.fneg(rounded);
        let lost = b.fma(high, factor, negated);
        Values::from_slice(&[b.fadd(factor, step), rounded, b.fma(low, factor, lost)])
    });
    let product = b.fadd(product[1], product[2]);
    let both = b.fmul(product, reciprocal);
    let operands = [
        b.select(ascends, product, one),
        b.select(ascends, reciprocal, both),
    ];
    let (quotient, scale) = (b.op(Op::FDiv, &operands), b.select(ascends, regrow, shrink));
    let result = b.fmul(quotient, scale);
    let result = with_poles(b, x, n, result);
    float::convert(b, result, b.ty(argument))
}

/// `|n - 1|`, or a limit of the same parity, which keeps the product's sign.
fn factor_count(b: &mut Builder, n: Value) -> Value {
    let from_one = b.float_op(Op::FAdd, n, -1.0);
    let distance = b.op(Op::FAbs, &[from_one]);
    let count = b.typed(Op::FloatToInt(Signed, Round::Zero), Type::I64, &[distance]);
    let parity = b.op_imm(Op::And, count, 1);
    let limit = b.op_imm(Op::Or, parity, MAX_FACTORS);
    let count = b.op(Op::Min(Unsigned), &[count, limit]);
    b.resize(count, Type::I32, Unsigned)
}

fn with_poles(b: &mut Builder, x: Value, nearest_integer: Value, elsewhere: Value) -> Value {
    let (is_integer, is_negative) = (b.fcmp(Cond::EQ, x, nearest_integer), b.top_bit(x));
    let is_undefined = b.and(is_integer, is_negative);
    let result = b.replace_if(is_undefined, f64::NAN.to_bits(), elsewhere);
    let infinity = b.float(Type::F64, f64::INFINITY);
    let (is_zero, is_endless) = (
        b.compare_float(Cond::EQ, x, 0.0),
        b.fcmp(Cond::EQ, x, infinity),
    );
    let (is_infinite, signed_infinity) =
        (b.or(is_zero, is_endless), float::copy_sign(b, infinity, x));
    b.select(is_infinite, signed_infinity, result)
}
