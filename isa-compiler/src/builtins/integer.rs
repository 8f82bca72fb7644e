//! The integer functions, at any width.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Builder, Cond, Op, Sign, Type, Value, Values, eval};
use spirv::OpenclStd100Op as Std;

use super::Shorthand;

type Build = fn(&mut Builder, &[Value]) -> Value;

/// The number of operands and the sequence of a function whose operands and result have one type.
pub fn function(function: Std) -> Option<(usize, Build)> {
    Some(match function {
        Std::s_abs => (1, |b, x| b.op(Op::Abs, x)),
        Std::u_abs => (1, |_, x| x[0]),
        Std::clz => (1, |b, x| b.op(Op::LeadingZeros, x)),
        Std::ctz => (1, |b, x| b.trailing_zeros(x[0])),
        Std::popcount => (1, |b, x| b.op(Op::PopCount, x)),
        Std::s_min => (2, |b, x| b.op(Op::Min(Signed), x)),
        Std::u_min => (2, |b, x| b.op(Op::Min(Unsigned), x)),
        Std::s_max => (2, |b, x| b.op(Op::Max(Signed), x)),
        Std::u_max => (2, |b, x| b.op(Op::Max(Unsigned), x)),
        Std::s_mul_hi => (2, |b, x| b.op(Op::MulHigh(Signed), x)),
        Std::u_mul_hi => (2, |b, x| b.op(Op::MulHigh(Unsigned), x)),
        Std::s_abs_diff => (2, |b, x| distance(b, Signed, x)),
        Std::u_abs_diff => (2, |b, x| distance(b, Unsigned, x)),
        Std::s_add_sat => (2, |b, x| saturating_add(b, Signed, x[0], x[1])),
        Std::u_add_sat => (2, |b, x| saturating_add(b, Unsigned, x[0], x[1])),
        Std::s_sub_sat => (2, signed_saturating_sub),
        Std::u_sub_sat => (2, |b, x| {
            let larger = b.op(Op::Max(Unsigned), x);
            b.sub(larger, x[1])
        }),
        Std::s_hadd => (2, |b, x| mean(b, Signed, Op::And, Op::Add, x)),
        Std::u_hadd => (2, |b, x| mean(b, Unsigned, Op::And, Op::Add, x)),
        Std::s_rhadd => (2, |b, x| mean(b, Signed, Op::Or, Op::Sub, x)),
        Std::u_rhadd => (2, |b, x| mean(b, Unsigned, Op::Or, Op::Sub, x)),
        Std::rotate => (2, |b, x| {
            let count = b.resize(x[1], Type::I32, Unsigned);
            b.op(Op::FunnelLeft, &[x[0], x[0], count])
        }),
        // Wider operands give a result of our choice, and the full product is the cheapest.
        Std::s_mul24 | Std::u_mul24 => (2, |b, x| b.op(Op::Mul, x)),
        Std::s_mad24 | Std::u_mad24 => (3, |b, x| multiply_add(b, Op::Mul, x)),
        Std::s_mad_hi => (3, |b, x| multiply_add(b, Op::MulHigh(Signed), x)),
        Std::u_mad_hi => (3, |b, x| multiply_add(b, Op::MulHigh(Unsigned), x)),
        Std::s_mad_sat => (3, |b, x| saturating_multiply_add(b, Signed, x)),
        Std::u_mad_sat => (3, |b, x| saturating_multiply_add(b, Unsigned, x)),
        Std::s_clamp => (3, |b, x| clamp(b, Signed, x)),
        Std::u_clamp => (3, |b, x| clamp(b, Unsigned, x)),
        _ => return None,
    })
}

fn distance(b: &mut Builder, sign: Sign, x: &[Value]) -> Value {
    let (larger, smaller) = (b.op(Op::Max(sign), x), b.op(Op::Min(sign), x));
    b.sub(larger, smaller)
}

fn clamp(b: &mut Builder, sign: Sign, x: &[Value]) -> Value {
    let raised = b.op(Op::Max(sign), &x[..2]);
    b.op(Op::Min(sign), &[raised, x[2]])
}

fn multiply_add(b: &mut Builder, multiply: Op, x: &[Value]) -> Value {
    let product = b.op(multiply, &x[..2]);
    b.add(product, x[2])
}

/// `x + y` is both `2 (x & y) + (x ^ y)` and `2 (x | y) - (x ^ y)`.
fn mean(b: &mut Builder, sign: Sign, common: Op, correct: Op, x: &[Value]) -> Value {
    let (common, differing) = (b.op(common, x), b.op(Op::Xor, x));
    let half = b.op_imm(Op::Shr(sign), differing, 1);
    b.op(correct, &[common, half])
}

/// -1 for a negative number, or else 0.
fn sign_fill(b: &mut Builder, x: Value) -> Value {
    let top = b.ty(x).bits() - 1;
    b.op_imm(Op::Shr(Signed), x, top.into())
}

/// The signed limit on the same side of zero as `x`.
fn limit_towards(b: &mut Builder, x: Value) -> Value {
    let (fill, greatest) = (sign_fill(b, x), b.ty(x).sign_bit() - 1);
    b.op_imm(Op::Xor, fill, greatest)
}

fn saturating_add(b: &mut Builder, sign: Sign, x: Value, y: Value) -> Value {
    let sum = b.add(x, y);
    if sign == Unsigned {
        let carries = b.below(sum, x);
        return b.replace_if(carries, u64::MAX, sum);
    }
    let (unlike_x, unlike_y) = (b.xor(sum, x), b.xor(sum, y));
    let unlike_both = b.and(unlike_x, unlike_y);
    let (overflows, limit) = (b.top_bit(unlike_both), limit_towards(b, x));
    b.select(overflows, limit, sum)
}

fn signed_saturating_sub(b: &mut Builder, x: &[Value]) -> Value {
    let difference = b.sub(x[0], x[1]);
    let (operands_differ, sign_changed) = (b.xor(x[0], x[1]), b.xor(x[0], difference));
    let both = b.and(operands_differ, sign_changed);
    let (overflows, limit) = (b.top_bit(both), limit_towards(b, x[0]));
    b.select(overflows, limit, difference)
}

fn saturating_multiply_add(b: &mut Builder, sign: Sign, x: &[Value]) -> Value {
    let (low, high) = (b.op(Op::Mul, &x[..2]), b.op(Op::MulHigh(sign), &x[..2]));
    let sum = b.add(low, x[2]);
    let carries = b.below(sum, low);
    let carry = b.resize(carries, b.ty(low), Unsigned);
    let high = b.add(high, carry);
    if sign == Unsigned {
        let overflows = b.differs(high, 0);
        return b.replace_if(overflows, u64::MAX, sum);
    }
    let addend_high = sign_fill(b, x[2]);
    let (high, high_if_fitting) = (b.add(high, addend_high), sign_fill(b, sum));
    let (fits, limit) = (
        b.icmp(Cond::EQ, Signed, high, high_if_fitting),
        limit_towards(b, high),
    );
    b.select(fits, sum, limit)
}

/// The remainder that has the sign of the divisor.
pub fn modulo(b: &mut Builder, x: Value, divisor: Value) -> Value {
    let remainder = b.op(Op::Rem(Signed), &[x, divisor]);
    let signs = b.xor(remainder, divisor);
    let (signs_differ, is_inexact) = (b.top_bit(signs), b.differs(remainder, 0));
    let (needs_step, stepped) = (b.and(signs_differ, is_inexact), b.add(remainder, divisor));
    b.select(needs_step, stepped, remainder)
}

/// Converts to the nearest number that the type `to` has.
pub fn saturate(b: &mut Builder, mut x: Value, from_sign: Sign, to: Type, to_sign: Sign) -> Value {
    let (from_least, from_greatest) = eval::limits(b.ty(x), from_sign);
    let (least, greatest) = eval::limits(to, to_sign);
    if least > from_least {
        x = b.op_imm(Op::Max(from_sign), x, least as u64);
    }
    if greatest < from_greatest {
        x = b.op_imm(Op::Min(from_sign), x, greatest as u64);
    }
    b.resize(x, to, from_sign)
}

pub fn insert_field(
    b: &mut Builder,
    base: Value,
    field: Value,
    offset: Value,
    count: Value,
) -> Value {
    let [offset, count] = [offset, count].map(|n| b.resize(n, Type::I32, Unsigned));
    let (all, unused) = (b.like(base, u64::MAX), b.neg(count));
    let ones = b.op(Op::Shr(Unsigned), &[all, unused]);
    let [mask, field] = [ones, field].map(|bits| b.op(Op::Shl, &[bits, offset]));
    let (is_empty, inserted) = (b.equals(count, 0), b.select_bits(mask, field, base));
    b.select(is_empty, base, inserted)
}

pub fn extract_field(
    b: &mut Builder,
    sign: Sign,
    base: Value,
    offset: Value,
    count: Value,
) -> Value {
    let [offset, count] = [offset, count].map(|n| b.resize(n, Type::I32, Unsigned));
    // Counts are taken modulo the width, so -n stands for the width less n.
    let unused = b.neg(count);
    let above = b.sub(unused, offset);
    let at_top = b.op(Op::Shl, &[base, above]);
    let (is_empty, field) = (b.equals(count, 0), b.op(Op::Shr(sign), &[at_top, unused]));
    b.replace_if(is_empty, 0, field)
}

/// Joins integers, the least significant first, into one of type `wide`.
pub fn join(b: &mut Builder, pieces: &[Value], wide: Type) -> Value {
    if wide == Type::I64 && pieces.len() > 1 {
        let (low, high) = pieces.split_at(pieces.len() / 2);
        let halves = [low, high].map(|half| join(b, half, Type::I32));
        return b.op(Op::Pack, &halves);
    }
    let place = |(position, &piece): (u64, &Value)| {
        let widened = b.resize(piece, wide, Unsigned);
        b.op_imm(Op::Shl, widened, position * u64::from(b.ty(piece).bits()))
    };
    let placed: Values = (0..).zip(pieces).map(place).collect();
    b.fold(Op::Or, &placed)
}

fn split(b: &mut Builder, whole: Value, narrow: Type) -> Values {
    if b.ty(whole) == Type::I64 {
        let halves = [
            b.resize(whole, Type::I32, Unsigned),
            b.op(Op::High, &[whole]),
        ];
        return halves
            .into_iter()
            .flat_map(|half| split(b, half, narrow))
            .collect();
    }
    let offsets = (0..b.ty(whole).bits()).step_by(narrow.bits() as usize);
    let piece = |offset: u32| {
        let shifted = b.op_imm(Op::Shr(Unsigned), whole, offset.into());
        b.resize(shifted, narrow, Unsigned)
    };
    offsets.map(piece).collect()
}

/// The same bits as integers of another width.
pub fn regroup(b: &mut Builder, words: &[Value], to: Type) -> Values {
    match to.bits() / b.ty(words[0]).bits() {
        0 => words.iter().flat_map(|&word| split(b, word, to)).collect(),
        1 => Values::from_slice(words),
        joined => words
            .chunks(joined as usize)
            .map(|pieces| join(b, pieces, to))
            .collect(),
    }
}

/// A dot product. A scalar operand stands for its bytes.
pub fn dot(
    b: &mut Builder,
    result: Type,
    signs: [Sign; 2],
    vectors: [&[Value]; 2],
    accumulator: Option<Value>,
) -> Value {
    let [x, y] = [0, 1].map(|side| -> Values {
        let lanes = match vectors[side] {
            &[packed] => split(b, packed, Type::I8),
            lanes => Values::from_slice(lanes),
        };
        lanes
            .into_iter()
            .map(|lane| b.resize(lane, result, signs[side]))
            .collect()
    });
    let products: Values = x.into_iter().zip(y).map(|(x, y)| b.mul(x, y)).collect();
    let sum = b.fold(Op::Add, &products);
    let sign = if signs.contains(&Signed) {
        Signed
    } else {
        Unsigned
    };
    accumulator.map_or(sum, |accumulator| saturating_add(b, sign, sum, accumulator))
}
