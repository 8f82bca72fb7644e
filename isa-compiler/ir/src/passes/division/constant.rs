//! Division by a constant as a multiplication, after Granlund and Montgomery.

use crate::*;

/// The quotient of an i32 or i64 whose magnitude is at most `largest`.
pub fn quotient(
    b: &mut Builder,
    sign: Sign,
    dividend: Value,
    largest: u128,
    divisor: i128,
) -> Value {
    let magnitude = divisor.unsigned_abs();
    let quotient = match sign {
        Sign::Unsigned => unsigned(b, dividend, largest, magnitude),
        Sign::Signed => signed(b, dividend, largest, magnitude),
    };
    if divisor < 0 {
        b.neg(quotient)
    } else {
        quotient
    }
}

/// The least shift, and its factor, for which `n * factor >> (width + shift)` exceeds `n / divisor`
/// by less than `1 / divisor` for all `n` up to `largest`. The divisor is no power of two.
fn reciprocal(width: u32, largest: u128, divisor: u128) -> (u128, u32) {
    let factor = |shift: u32| (u128::MAX >> (128 - width - shift)) / divisor + 1;
    let is_close = |&shift: &u32| {
        let excess = factor(shift) * divisor - (1 << (width + shift));
        (excess * largest) >> (width + shift) == 0
    };
    let always_enough = divisor.ilog2() + 1;
    let shift = (0..always_enough).find(is_close).unwrap_or(always_enough);
    (factor(shift), shift)
}

fn unsigned(b: &mut Builder, dividend: Value, largest: u128, divisor: u128) -> Value {
    const SHR: Op = Op::Shr(Sign::Unsigned);
    let width = b.ty(dividend).bits();
    if divisor.is_power_of_two() {
        return b.op_imm(SHR, dividend, divisor.ilog2().into());
    }
    let (factor, shift) = reciprocal(width, largest, divisor);
    if factor >> width != 0 && divisor.is_multiple_of(2) {
        let twos = divisor.trailing_zeros();
        let smaller = b.op_imm(SHR, dividend, twos.into());
        return unsigned(b, smaller, largest >> twos, divisor >> twos);
    }
    let high = b.op_imm(Op::MulHigh(Sign::Unsigned), dividend, factor as u64);
    if factor >> width == 0 {
        return b.op_imm(SHR, high, shift.into());
    }
    // The factor's top bit adds the dividend once more; halving first avoids the overflow.
    let difference = b.sub(dividend, high);
    let half = b.op_imm(SHR, difference, 1);
    let sum = b.add(half, high);
    b.op_imm(SHR, sum, (shift - 1).into())
}

fn signed(b: &mut Builder, dividend: Value, largest: u128, divisor: u128) -> Value {
    const SHR: Op = Op::Shr(Sign::Signed);
    let width = b.ty(dividend).bits();
    let minus_if_negative = b.op_imm(SHR, dividend, (width - 1).into());
    if divisor.is_power_of_two() {
        let bias = b.op_imm(Op::And, minus_if_negative, divisor as u64 - 1);
        let biased = b.add(dividend, bias);
        return b.op_imm(SHR, biased, divisor.ilog2().into());
    }
    let (factor, shift) = reciprocal(width, largest, divisor);
    let mut high = b.op_imm(Op::MulHigh(Sign::Signed), dividend, factor as u64);
    if factor >> (width - 1) != 0 {
        high = b.add(high, dividend);
    }
    let floor = b.op_imm(SHR, high, shift.into());
    b.sub(floor, minus_if_negative)
}
