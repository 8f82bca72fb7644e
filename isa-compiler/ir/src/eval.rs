//! The arithmetic of pure operations, for the interpreter and for constant folding.

use half::f16;
use isa_abi::{LOCAL_WINDOW, PRIVATE_WINDOW};

use crate::{Approx, Op, Round, Sign, Space, Type};

/// The result of an operation on zero-extended bits, or `None` if it needs more than its
/// operands. `from` is the type of the first operand, and `to` that of the result.
pub fn evaluate(op: Op, from: Type, to: Type, args: &[u64]) -> Option<u64> {
    let arg = |i: usize| args.get(i).copied().unwrap_or(0);
    let (a, b, c) = (arg(0), arg(1), arg(2));
    let width = from.bits();
    let int = |bits: u64, sign| number(from, bits, sign);
    let float = |bits| float_value(from, bits);
    let bits = match op {
        Op::Add | Op::PtrAdd => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::MulHigh(sign) => (int(a, sign).wrapping_mul(int(b, sign)) >> width) as u64,
        Op::MulWide(sign) => (int(a, sign) * int(b, sign)) as u64,
        Op::Div(sign) => int(a, sign).checked_div(int(b, sign)).unwrap_or(-1) as u64,
        Op::Rem(sign) => int(a, sign).checked_rem(int(b, sign)).unwrap_or(-1) as u64,
        Op::Min(sign) => int(a, sign).min(int(b, sign)) as u64,
        Op::Max(sign) => int(a, sign).max(int(b, sign)) as u64,
        Op::Abs => from.signed(a).unsigned_abs(),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << (b as u32 % width),
        Op::Shr(sign) => (int(a, sign) >> (b as u32 % width)) as u64,
        Op::FunnelLeft => (join(a, b, width) << (c as u32 % width) >> width) as u64,
        Op::FunnelRight => (join(a, b, width) >> (c as u32 % width)) as u64,
        Op::Permute => permute(b << 32 | a, c),
        Op::PopCount => a.count_ones().into(),
        Op::LeadingZeros => (a.leading_zeros() - (64 - width)).into(),
        Op::BitReverse => a.reverse_bits() >> (64 - width),
        Op::ICmp(cond, sign) => cond.holds(Some(int(a, sign).cmp(&int(b, sign)))).into(),
        Op::Select => {
            if a != 0 {
                b
            } else {
                c
            }
        }

        // f64 has over twice the precision of the narrower types, so rounding twice is harmless.
        Op::FAdd => float_bits(to, float(a) + float(b)),
        Op::FMul => float_bits(to, float(a) * float(b)),
        Op::FDiv => float_bits(to, float(a) / float(b)),
        Op::FSqrt => float_bits(to, float(a).sqrt()),
        Op::Fma => fused_multiply_add(to, float(a), float(b), float(c)),
        Op::FNeg => a ^ to.sign_bit(),
        Op::FAbs => a & !to.sign_bit(),
        Op::FMin | Op::FMax => match (float(a), float(b)) {
            (x, _) if x.is_nan() => b,
            (_, y) if y.is_nan() => a,
            (x, y) if x.total_cmp(&y).is_lt() == (op == Op::FMin) => a,
            _ => b,
        },
        Op::FRound(round) => float_bits(to, round_to_integral(float(a), round)),
        Op::FCmp(cond) => cond.holds(float(a).partial_cmp(&float(b))).into(),
        Op::Approx(function) => approximate(function, to, a),

        Op::Trunc | Op::Bitcast => a,
        Op::Extend(sign) => int(a, sign) as u64,
        Op::Pack => b << 32 | a,
        Op::High => a >> 32,
        Op::IntToFloat(sign, round) => {
            let value = int(a, sign);
            round_to_float(to, value < 0, value.unsigned_abs() as u64, 0, round)
        }
        Op::FloatToInt(sign, round) => {
            let (min, max) = limits(to, sign);
            (round_to_integral(float(a), round) as i128).clamp(min, max) as u64
        }
        Op::FloatConvert(round) => narrow_float(to, float(a), round),
        Op::SpaceCast => match from {
            Type::Ptr(Space::Local) if a != 0 => LOCAL_WINDOW | a,
            Type::Ptr(Space::Private) if a != 0 => PRIVATE_WINDOW | a,
            _ => a,
        },
        Op::InSpace(space) => (space_of_generic(a) == space).into(),
        _ => return None,
    };
    Some(bits & to.mask())
}

/// The number that an integer's bits stand for.
pub fn number(ty: Type, bits: u64, sign: Sign) -> i128 {
    match sign {
        Sign::Signed => ty.signed(bits).into(),
        Sign::Unsigned => bits.into(),
    }
}

/// The least and the greatest number of an integer type.
pub fn limits(ty: Type, sign: Sign) -> (i128, i128) {
    match sign {
        Sign::Signed => (-i128::from(ty.sign_bit()), i128::from(ty.sign_bit()) - 1),
        Sign::Unsigned => (0, ty.mask().into()),
    }
}

pub fn space_of_generic(address: u64) -> Space {
    match address >> 32 << 32 {
        LOCAL_WINDOW => Space::Local,
        PRIVATE_WINDOW => Space::Private,
        _ => Space::Global,
    }
}

pub fn float_value(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the float nearest to `value`.
pub fn float_bits(ty: Type, value: f64) -> u64 {
    match ty {
        Type::F32 => (value as f32).to_bits().into(),
        _ => narrow_float(ty, value, Round::NearestEven),
    }
}

/// The stored fraction bits of a float type.
pub fn fraction_bits(ty: Type) -> u32 {
    match ty {
        Type::F16 => 10,
        Type::F32 => 23,
        _ => 52,
    }
}

pub fn exponent_bias(ty: Type) -> i32 {
    (1 << (ty.bits() - fraction_bits(ty) - 2)) - 1
}

pub fn infinity_bits(ty: Type) -> u64 {
    ty.sign_bit() - (1 << fraction_bits(ty))
}

fn join(high: u64, low: u64, width: u32) -> u128 {
    u128::from(high) << width | u128::from(low)
}

fn permute(bytes: u64, selector: u64) -> u64 {
    (0..4).fold(0, |result, i| {
        let nibble = selector >> (4 * i);
        let byte = (bytes >> (8 * (nibble & 7))) as i8;
        let byte = if nibble & 8 != 0 { byte >> 7 } else { byte };
        result | u64::from(byte as u8) << (8 * i)
    })
}

fn round_to_integral(value: f64, round: Round) -> f64 {
    match round {
        Round::NearestEven => value.round_ties_even(),
        Round::Down => value.floor(),
        Round::Up => value.ceil(),
        Round::Zero => value.trunc(),
    }
}

fn fused_multiply_add(ty: Type, a: f64, b: f64, c: f64) -> u64 {
    match ty {
        Type::F32 => (a as f32).mul_add(b as f32, c as f32).to_bits().into(),
        // For f16 the sum is exact in f64, or one term is too small to make or break a tie.
        _ => float_bits(ty, a.mul_add(b, c)),
    }
}

fn narrow_float(ty: Type, value: f64, round: Round) -> u64 {
    let bits = value.to_bits();
    let negative = value.is_sign_negative();
    if ty == Type::F64 {
        bits
    } else if value.is_nan() {
        ty.sign_bit() - 1
    } else if value.is_infinite() {
        infinity_bits(ty) | (u64::from(negative) * ty.sign_bit())
    } else {
        let exponent = (bits >> 52 & 0x7ff) as i32;
        let significand = bits & ((1 << 52) - 1) | u64::from(exponent != 0) << 52;
        round_to_float(ty, negative, significand, exponent.max(1) - 1075, round)
    }
}

/// Rounds `magnitude * 2^exponent`.
fn round_to_float(ty: Type, negative: bool, magnitude: u64, exponent: i32, round: Round) -> u64 {
    let sign = u64::from(negative) * ty.sign_bit();
    let Some(top_bit) = magnitude.checked_ilog2() else {
        return sign;
    };
    let (fraction, bias) = (fraction_bits(ty), exponent_bias(ty));
    let binade = (top_bit as i32 + exponent).max(1 - bias);
    // In units of the result's last place, with 64 bits after the point.
    let shift = 64 + exponent - (binade - fraction as i32);
    let scaled = match shift {
        0.. => u128::from(magnitude) << shift,
        _ => 1,
    };
    let (kept, lost) = ((scaled >> 64) as u64, scaled as u64);
    let away = round == if negative { Round::Down } else { Round::Up };
    let increment = match round {
        Round::NearestEven => lost > 1 << 63 || lost == 1 << 63 && kept & 1 == 1,
        _ => away && lost != 0,
    };
    let field = (binade.min(bias + 1) + bias - 1) as u64;
    let largest = infinity_bits(ty) - u64::from(!away && round != Round::NearestEven);
    sign | ((field << fraction) + kept + u64::from(increment)).min(largest)
}

/// A stand-in for the chip's answer: as accurate or better, but not the same bits.
fn approximate(function: Approx, ty: Type, bits: u64) -> u64 {
    let kept = if ty == Type::F64 {
        u64::MAX << 32
    } else {
        u64::MAX
    };
    let flush = |bits: u64| match bits & infinity_bits(ty) {
        0 => bits & ty.sign_bit(),
        _ => bits & kept,
    };
    let x = float_value(ty, flush(bits));
    let result = match function {
        Approx::Rcp => 1.0 / x,
        Approx::Rsqrt => 1.0 / x.sqrt(),
        Approx::Sqrt => x.sqrt(),
        Approx::Exp2 => x.exp2(),
        Approx::Log2 => x.log2(),
        Approx::Sin => (x.fract() * std::f64::consts::TAU).sin(),
        Approx::Cos => (x.fract() * std::f64::consts::TAU).cos(),
        Approx::Tanh => x.tanh(),
    };
    flush(float_bits(ty, result))
}
