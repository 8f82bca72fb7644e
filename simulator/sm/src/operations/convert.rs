//! Conversions between floats and integers of every size.

use isa_sm90::{
    F2f, F2fp, F2i, F2ip, FloatType, Frnd, HalfSrc, I2f, I2fp, I2i, IntType, Rounding, Src,
    Swizzle, Value,
};

use super::{double, half, single};
use crate::arithmetic::soft_float::{DOUBLE, Format, HALF, SINGLE};
use crate::lanes::{LANES, Row, row, sparse_row};
use crate::registers::Registers;

fn format(ty: FloatType) -> Format {
    match ty {
        FloatType::F16 => HALF,
        FloatType::F32 => SINGLE,
        FloatType::F64 => DOUBLE,
    }
}

/// `ftz` concerns fp32 alone.
fn source(r: &Registers, src: Src, ty: FloatType, ftz: bool, high_half: bool) -> Row<u64> {
    match ty {
        FloatType::F16 => {
            let swizzle = if high_half {
                Swizzle::High
            } else {
                Swizzle::Low
            };
            half::source(r, HalfSrc { src, swizzle }, false)[0].map(u64::from)
        }
        FloatType::F32 => single::source(r, src, ftz).map(u64::from),
        FloatType::F64 => double::source(r, src),
    }
}

fn unmodified(src: Src) -> Src {
    Src {
        neg: false,
        abs: false,
        ..src
    }
}

/// A conversion with a 64-bit side keeps what it can of a NaN's sign and payload, and ignores
/// the source's modifiers.
fn converted_nan(bits: u64, from: FloatType, to: FloatType) -> u64 {
    let (source, result) = (format(from), format(to));
    if from != FloatType::F64 && to != FloatType::F64 {
        return result.sign() - 1;
    }
    let payload = bits << (64 - source.fraction_bits) >> (64 - result.fraction_bits);
    let sign = if bits & source.sign() == 0 {
        0
    } else {
        result.sign()
    };
    sign | result.infinity() | result.quiet_bit() | payload
}

/// Rounds each float to an integer of its own type.
#[inline(always)]
fn integral(bits: &Row, rounding: Rounding) -> Row<f32> {
    let value = |l: usize| f32::from_bits(bits[l]);
    match rounding {
        Rounding::Nearest => row(|l| value(l).round_ties_even()),
        Rounding::Down => row(|l| value(l).floor()),
        Rounding::Up => row(|l| value(l).ceil()),
        Rounding::Zero => row(|l| value(l).trunc()),
    }
}

#[inline(always)]
pub fn f2i(r: &mut Registers, op: &F2i) {
    if op.from != FloatType::F32 || op.to.bytes() != 4 {
        return any_f2i(r, op);
    }
    let values = integral(&single::source(r, op.src, op.ftz), op.rounding);
    if op.to.is_signed() {
        r.write(op.dst, row(|l| values[l] as i32 as u32));
    } else {
        r.write(op.dst, row(|l| values[l] as u32));
    }
}

#[inline(always)]
pub fn frnd(r: &mut Registers, op: &Frnd) {
    if op.ty != FloatType::F32 {
        return any_frnd(r, op);
    }
    let values = integral(&single::source(r, op.src, op.ftz), op.rounding);
    single::finish(r, op.dst, row(|l| values[l].to_bits()), false, false);
}

pub fn f2f(r: &mut Registers, op: &F2f) {
    let a = source(r, op.src, op.from, op.ftz, op.high_half);
    let plain = source(r, unmodified(op.src), op.from, false, op.high_half);
    let (from, to) = (format(op.from), format(op.to));
    let results = sparse_row(r.executing(), |l| {
        match from.convert(a[l], to, op.rounding) {
            Some(bits) if op.ftz && op.to == FloatType::F32 => to.flush(bits),
            Some(bits) => bits,
            None => converted_nan(plain[l], op.from, op.to),
        }
    });
    r.write_sized(op.dst, op.to == FloatType::F64, results);
}

#[inline(never)]
fn any_f2i(r: &mut Registers, op: &F2i) {
    let a = source(r, op.src, op.from, op.ftz, op.high_half);
    let width = 8 * op.to.bytes();
    let least = if op.to.is_signed() {
        -1i128 << (width - 1)
    } else {
        0
    };
    let most = least + (1 << width) - 1;
    let for_nan = match (op.from, width) {
        (FloatType::F64, _) | (_, 64) => 1 << (width - 1),
        _ => 0,
    };
    let from = format(op.from);
    let results = sparse_row(r.executing(), |l| {
        let integer = from.to_integer(a[l], op.rounding);
        integer.map_or(for_nan, |integer| integer.clamp(least, most)) as u64
    });
    r.write_sized(op.dst, width == 64, results);
}

pub fn i2f(r: &mut Registers, op: &I2f) {
    let (width, signed) = (8 * op.from.bytes(), op.from.is_signed());
    let a = match op.src.value {
        Value::Reg(reg) => r.read_sized(reg, width == 64),
        Value::Imm(bits) if signed => [bits as i32 as u64; LANES],
        Value::Imm(bits) => [bits.into(); LANES],
    };
    let to = format(op.to);
    let results = sparse_row(r.executing(), |l| {
        let top = a[l].unbounded_shr(width * u32::from(op.part)) << (64 - width);
        let value = if signed {
            (top as i64 >> (64 - width)).into()
        } else {
            (top >> (64 - width)).into()
        };
        to.round_integer(value, op.rounding)
    });
    r.write_sized(op.dst, op.to == FloatType::F64, results);
}

#[inline(always)]
pub fn i2fp(r: &mut Registers, op: &I2fp) {
    let a = r.bits(op.src);
    match (op.rounding, op.signed) {
        (Rounding::Nearest, true) => r.write(op.dst, row(|l| (a[l] as i32 as f32).to_bits())),
        (Rounding::Nearest, false) => r.write(op.dst, row(|l| (a[l] as f32).to_bits())),
        (rounding, signed) => {
            let from = if signed { IntType::S32 } else { IntType::U32 };
            i2f(
                r,
                &I2f {
                    dst: op.dst,
                    src: op.src,
                    to: FloatType::F32,
                    from,
                    rounding,
                    part: 0,
                },
            );
        }
    }
}

#[inline(never)]
fn any_frnd(r: &mut Registers, op: &Frnd) {
    let a = source(r, op.src, op.ty, op.ftz, op.high_half);
    let plain = source(r, unmodified(op.src), op.ty, false, op.high_half);
    let results = sparse_row(r.executing(), |l| {
        let integral = format(op.ty).to_integral(a[l], op.rounding);
        integral.unwrap_or_else(|| converted_nan(plain[l], op.ty, op.ty))
    });
    r.write_sized(op.dst, op.ty == FloatType::F64, results);
}

pub fn i2i(r: &mut Registers, op: &I2i) {
    let (src, values) = (r.bits(op.src), 1 << (8 * op.to.bytes()));
    let least = if op.to.is_signed() { -values / 2 } else { 0 };
    r.write(
        op.dst,
        row(|l| (src[l] as i32).clamp(least, least + values - 1) as u32),
    );
}

pub fn f2ip(r: &mut Registers, op: &F2ip) {
    let [high, low] = [op.high, op.low].map(|src| single::source(r, src, false));
    let (rest, least) = (r.bits(op.rest), if op.signed { -128 } else { 0 });
    let byte = |bits: u32| {
        let integer = SINGLE.to_integer(bits.into(), op.rounding).unwrap_or(0);
        integer.clamp(least, least + 255) as u32 & 0xff
    };
    r.write(
        op.dst,
        sparse_row(r.executing(), |l| {
            rest[l] << 16 | byte(high[l]) << 8 | byte(low[l])
        }),
    );
}

pub fn f2fp(r: &mut Registers, op: &F2fp) {
    let [high, low] = [op.high, op.low].map(|src| single::source(r, src, false));
    if op.rounding == Rounding::Nearest {
        let narrow = |bits: u32| half::narrowed(f32::from_bits(bits).into());
        return r.write(op.dst, row(|l| narrow(high[l]) << 16 | narrow(low[l])));
    }
    let narrow = |bits: u32| {
        SINGLE
            .convert(bits.into(), HALF, op.rounding)
            .unwrap_or(half::NAN.into()) as u32
    };
    r.write(
        op.dst,
        sparse_row(r.executing(), |l| narrow(high[l]) << 16 | narrow(low[l])),
    );
}
