//! Integer arithmetic.

use isa_sm90::{
    DotMode, Iabs, Iadd3, Idp, Imad, ImadMode, Lea, LeaMode, PredSrc, Src, Vabsdiff, Value, Viadd,
    Viaddmnmx, Vimnmx, Vimnmx3,
};

use crate::lanes::{LANES, Mask, Row, has, mask_where, row};
use crate::registers::Registers;

/// The source, inverted if it has `neg`. Negation proper adds one more.
#[inline(always)]
pub fn inverted(r: &Registers, src: Src) -> Row {
    let (bits, flip) = (r.bits(src), u32::from(src.neg).wrapping_neg());
    row(|l| bits[l] ^ flip)
}

#[inline(always)]
fn negated(r: &Registers, src: Src) -> Row {
    let bits = inverted(r, src);
    row(|l| bits[l].wrapping_add(src.neg.into()))
}

/// What an adder takes at its lowest bit: the carry if there is one, else the ones of negations.
#[inline(always)]
fn carry_or(r: &Registers, carry: Option<PredSrc>, negations: u32) -> Row {
    match carry {
        Some(carry) => {
            let carry = r.test(carry);
            row(|l| has(carry, l).into())
        }
        None => [negations; LANES],
    }
}

/// The sums and their carries.
#[inline(always)]
fn add(a: &Row, b: &Row) -> (Row, Mask) {
    let sum = row(|l| a[l].wrapping_add(b[l]));
    (sum, mask_where(|l| sum[l] < a[l]))
}

#[inline(always)]
pub fn iadd3(r: &mut Registers, op: &Iadd3) {
    let (a, b, c) = (inverted(r, op.a), inverted(r, op.b), inverted(r, op.c));
    let lowest = match op.carry_in {
        Some([first, second]) => {
            let (first, second) = (r.test(first), r.test(second));
            row(|l| u32::from(has(first, l)) + u32::from(has(second, l)))
        }
        None => [u32::from(op.a.neg) + u32::from(op.b.neg) + u32::from(op.c.neg); LANES],
    };
    if op.carry_out.iter().all(|pred| pred.is_true()) {
        let sum = |l: usize| {
            a[l].wrapping_add(b[l])
                .wrapping_add(c[l])
                .wrapping_add(lowest[l])
        };
        return r.write(op.dst, row(sum));
    }
    let (sum, first) = add(&a, &b);
    let (sum, second) = add(&sum, &c);
    let (sum, third) = add(&sum, &lowest);
    r.write(op.dst, sum);
    r.set(op.carry_out[0], first | second | third);
    r.set(op.carry_out[1], first & second | (first | second) & third);
}

#[inline(always)]
pub fn viadd(r: &mut Registers, op: &Viadd) {
    let (a, b) = (negated(r, op.a), negated(r, op.b));
    r.write(op.dst, row(|l| a[l].wrapping_add(b[l])));
}

#[inline(always)]
pub fn lea(r: &mut Registers, op: &Lea) {
    let (a, shift) = (r.bits(op.a), u32::from(op.shift) % 32);
    let (high, low) = match op.mode {
        LeaMode::Low => (a, [0; LANES]),
        LeaMode::High => (r.bits(op.c), a),
        LeaMode::HighSigned => (row(|l| (a[l] as i32 >> 31) as u32), a),
    };
    let flip = u32::from(op.a.neg).wrapping_neg();
    let shifted = row(|l| (high[l] << shift | low[l] >> 1 >> (31 - shift)) ^ flip);
    let lowest = carry_or(r, op.carry_in, u32::from(op.a.neg) + u32::from(op.b.neg));
    let (sum, first) = add(&shifted, &inverted(r, op.b));
    let (sum, second) = add(&sum, &lowest);
    r.write(op.dst, sum);
    r.set(op.carry_out, first | second);
}

#[inline(always)]
pub fn imad(r: &mut Registers, op: &Imad) {
    let (a, b) = (r.bits(op.a), r.bits(op.b));
    let lowest = carry_or(r, op.carry_in, op.c.neg.into());
    if op.mode == ImadMode::Low {
        let (product, c) = (row(|l| a[l].wrapping_mul(b[l])), inverted(r, op.c));
        r.write(
            op.dst,
            row(|l| product[l].wrapping_add(c[l]).wrapping_add(lowest[l])),
        );
        if !op.carry_out.is_true() {
            let (sum, first) = add(&product, &c);
            r.set(op.carry_out, first | add(&sum, &lowest).1);
        }
        return;
    }
    let product = if op.signed {
        row(|l| i64::from(a[l] as i32).wrapping_mul((b[l] as i32).into()) as u64)
    } else {
        row(|l| u64::from(a[l]).wrapping_mul(b[l].into()))
    };
    let c = match op.c.value {
        Value::Reg(reg) => r.read_pair(reg),
        Value::Imm(bits) => [bits as i32 as u64; LANES],
    };
    let flip = u64::from(op.c.neg).wrapping_neg();
    let partial = row(|l| product[l].wrapping_add(c[l] ^ flip));
    let sum = row(|l| partial[l].wrapping_add(lowest[l].into()));
    if op.mode == ImadMode::Wide {
        r.write_pair(op.dst, sum);
    } else {
        r.write(op.dst, row(|l| (sum[l] >> 32) as u32));
    }
    if !op.carry_out.is_true() {
        r.set(
            op.carry_out,
            mask_where(|l| (partial[l] < product[l]) | (sum[l] < partial[l])),
        );
    }
}

#[inline(always)]
pub fn iabs(r: &mut Registers, op: &Iabs) {
    let a = r.bits(op.src);
    r.write(op.dst, row(|l| (a[l] as i32).unsigned_abs()));
}

/// Maps signed order onto unsigned order, by exclusive or.
#[inline(always)]
pub fn order_bias(signed: bool) -> u32 {
    u32::from(signed) << 31
}

#[inline(always)]
fn extreme(a: &Row, b: &Row, min: Mask, signed: bool) -> Row {
    let bias = order_bias(signed);
    row(|l| {
        let (a, b) = (a[l], b[l]);
        if (a ^ bias < b ^ bias) == has(min, l) {
            a
        } else {
            b
        }
    })
}

#[inline(always)]
pub fn vimnmx(r: &mut Registers, op: &Vimnmx) {
    let (a, b, min) = (r.bits(op.a), r.bits(op.b), r.test(op.min));
    let mut result = extreme(&a, &b, min, op.signed);
    if op.halves {
        let low = extreme(&row(|l| a[l] << 16), &row(|l| b[l] << 16), min, op.signed);
        result = row(|l| result[l] & 0xffff_0000 | low[l] >> 16);
    }
    r.write(op.dst, result);
}

pub fn vimnmx3(r: &mut Registers, op: &Vimnmx3) {
    let min = r.test(op.min);
    let first = extreme(&r.bits(op.a), &r.bits(op.b), min, op.signed);
    r.write(op.dst, extreme(&first, &r.bits(op.c), min, op.signed));
}

pub fn viaddmnmx(r: &mut Registers, op: &Viaddmnmx) {
    let (sum, _) = add(&negated(r, op.a), &negated(r, op.b));
    r.write(
        op.dst,
        extreme(&sum, &r.bits(op.c), r.test(op.min), op.signed),
    );
}

pub fn vabsdiff(r: &mut Registers, op: &Vabsdiff) {
    let (a, b, c) = (r.bits(op.a), r.bits(op.b), r.bits(op.c));
    let bias = order_bias(op.signed);
    r.write(
        op.dst,
        row(|l| (a[l] ^ bias).abs_diff(b[l] ^ bias).wrapping_add(c[l])),
    );
}

pub fn idp(r: &mut Registers, op: &Idp) {
    let field = |word: u32, index: u32, width: u32, signed: bool| {
        let top = word << (32 - width * (index + 1));
        if signed {
            (top as i32 >> (32 - width)) as u32
        } else {
            top >> (32 - width)
        }
    };
    let (a_width, first_b) = match op.mode {
        DotMode::Bytes => (8, 0),
        DotMode::HalvesLow => (16, 0),
        DotMode::HalvesHigh => (16, 2),
    };
    let (a, b, mut sum) = (r.bits(op.a), r.bits(op.b), negated(r, op.c));
    for term in 0..32 / a_width {
        sum = row(|l| {
            let a = field(a[l], term, a_width, op.a_signed);
            sum[l].wrapping_add(a.wrapping_mul(field(b[l], first_b + term, 8, op.b_signed)))
        });
    }
    r.write(op.dst, sum);
}
