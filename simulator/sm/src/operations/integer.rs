//! Integer arithmetic.

use isa_sm90::{
    DotMode, Iabs, Iadd3, Idp, Imad, ImadMode, Lea, LeaMode, PT, Pred, PredSrc, Reg, Src, Vabsdiff,
    Value, Viadd, Viaddmnmx, Vimnmx, Vimnmx3,
};

use crate::lanes::{LANES, Mask, Row, mask_where, ones, row, spread};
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

/// What an adder takes at its lowest bit: its carries if it has them, else the ones of negations.
#[inline(always)]
fn lowest(r: &Registers, carries: Option<[PredSrc; 2]>, negations: u32) -> Row {
    let (masks, constant) = match carries {
        Some([first, second]) => ([r.test(first), r.test(second)], 0),
        None => ([0, 0], negations),
    };
    let (first, second) = (spread(masks[0]), spread(masks[1]));
    row(|l| constant.wrapping_sub(first[l]).wrapping_sub(second[l]))
}

#[inline(always)]
fn carry_or(r: &Registers, carry: Option<PredSrc>, negations: u32) -> Row {
    lowest(r, carry.map(|carry| [carry, PredSrc::FALSE]), negations)
}

/// Adds the rows into `dst`. The first predicate says that they carried, the second that they
/// did twice.
#[inline(always)]
fn add_into(r: &mut Registers, dst: Reg, carry_out: [Pred; 2], [a, b, c, d]: [&Row; 4]) {
    if !carry_out[0].is_true() || !carry_out[1].is_true() {
        let carries = row(|l| {
            let half = |shift: u32| [a[l], b[l], c[l], d[l]].map(|term| term >> shift & 0xffff);
            let (low, high) = (half(0), half(16));
            let low = low[0] + low[1] + low[2] + low[3];
            (high[0] + high[1] + high[2] + high[3] + (low >> 16)) >> 16
        });
        r.set(carry_out[0], mask_where(|l| carries[l] != 0));
        if !carry_out[1].is_true() {
            r.set(carry_out[1], mask_where(|l| carries[l] > 1));
        }
    }
    r.write(
        dst,
        row(|l| {
            a[l].wrapping_add(b[l])
                .wrapping_add(c[l])
                .wrapping_add(d[l])
        }),
    );
}

/// The usual case of [`add_into`].
#[inline(always)]
fn add_two(r: &mut Registers, dst: Reg, carry_out: Pred, a: &Row, b: &Row) {
    let sum = row(|l| a[l].wrapping_add(b[l]));
    r.write(dst, sum);
    if !carry_out.is_true() {
        r.set(carry_out, mask_where(|l| sum[l] < a[l]));
    }
}

#[inline(always)]
pub fn iadd3(r: &mut Registers, op: &Iadd3) {
    let negations = u32::from(op.a.neg) + u32::from(op.b.neg) + u32::from(op.c.neg);
    if op.carry_in.is_none()
        && op.carry_out[1].is_true()
        && negations == 0
        && op.c == Src::default()
    {
        return add_two(r, op.dst, op.carry_out[0], &r.bits(op.a), &r.bits(op.b));
    }
    let lowest = lowest(r, op.carry_in, negations);
    let (a, b, c) = (inverted(r, op.a), inverted(r, op.b), inverted(r, op.c));
    add_into(r, op.dst, op.carry_out, [&a, &b, &c, &lowest]);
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
    let negations = u32::from(op.a.neg) + u32::from(op.b.neg);
    if op.carry_in.is_none() && negations == 0 {
        return add_two(r, op.dst, op.carry_out, &shifted, &r.bits(op.b));
    }
    let lowest = carry_or(r, op.carry_in, negations);
    let b = inverted(r, op.b);
    add_into(
        r,
        op.dst,
        [op.carry_out, PT],
        [&shifted, &b, &[0; LANES], &lowest],
    );
}

#[inline(always)]
pub fn imad(r: &mut Registers, op: &Imad) {
    let is_plain = op.carry_in.is_none() && op.carry_out.is_true() && !op.c.neg;
    match (op.mode, op.c.value) {
        (ImadMode::Low, _) if is_plain => {
            let (a, b, c) = (r.bits(op.a), r.bits(op.b), r.bits(op.c));
            r.write(op.dst, row(|l| a[l].wrapping_mul(b[l]).wrapping_add(c[l])));
        }
        (ImadMode::Wide, Value::Reg(c)) if is_plain => {
            let (a, b, signed) = (r.bits(op.a), r.bits(op.b), ones(op.signed));
            let (c_low, c_high) = (r.read(c), r.read(c.part(1)));
            let low = row(|l| a[l].wrapping_mul(b[l]).wrapping_add(c_low[l]));
            let high = row(|l| ((u64::from(a[l]) * u64::from(b[l])) >> 32) as u32);
            let high = row(|l| {
                let if_negative = |x: u32, y: u32| (x as i32 >> 31) as u32 & y & signed;
                let correction = if_negative(a[l], b[l]).wrapping_add(if_negative(b[l], a[l]));
                let carry = u32::from(low[l] < c_low[l]);
                high[l]
                    .wrapping_sub(correction)
                    .wrapping_add(c_high[l])
                    .wrapping_add(carry)
            });
            r.write(op.dst, low);
            r.write(op.dst.part(1), high);
        }
        _ => any_imad(r, op),
    }
}

#[inline(always)]
fn any_imad(r: &mut Registers, op: &Imad) {
    let (a, b) = (r.bits(op.a), r.bits(op.b));
    let lowest = carry_or(r, op.carry_in, op.c.neg.into());
    if op.mode == ImadMode::Low {
        let (product, c) = (row(|l| a[l].wrapping_mul(b[l])), inverted(r, op.c));
        return add_into(
            r,
            op.dst,
            [op.carry_out, PT],
            [&product, &c, &[0; LANES], &lowest],
        );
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
    // Inverting both sides reverses their order.
    let (bias, min) = (order_bias(signed), spread(min));
    row(|l| {
        let flip = bias ^ min[l];
        (a[l] ^ flip).max(b[l] ^ flip) ^ flip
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
    let (a, b) = (negated(r, op.a), negated(r, op.b));
    let sum = row(|l| a[l].wrapping_add(b[l]));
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
