//! Reduces an angle to a count of quarter turns and a rest of at most about an eighth of a turn.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Op, Round, Type};

use super::coefficients::TWO_OVER_PI;
use super::constants::PI;
use super::number::Number;

/// Pi / 2 in three parts. Each is rounded down, so that subtracting none of it keeps -0.
const SINGLE_QUARTER_TURN: [f64; 3] = [
    1.570796251296997,
    7.549789415861596e-08,
    5.390302529957765e-15,
];
const DOUBLE_QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123233995736765e-17, 1.0828566739219139e-32];

#[derive(Clone, Copy)]
pub struct Angle<'a> {
    /// Only its low two bits are right.
    pub quarters: Number<'a>,
    /// In radians.
    pub rest: Number<'a>,
}

impl<'a> Angle<'a> {
    pub fn of_radians(x: Number<'a>) -> Self {
        let (whole, quarters) = x.nearest_multiple(FRAC_2_PI);
        let parts = x.by_precision(SINGLE_QUARTER_TURN, DOUBLE_QUARTER_TURN);
        let rest = parts.iter().fold(x, |rest, &part| whole.fma(-part, rest));
        let is_large = x.abs().ge(2f64.powi(x.by_precision(16, 31)));
        let [quarters, rest] =
            Number::unless_rarely([quarters, rest], is_large, || reduce_large(x));
        Self { quarters, rest }
    }

    /// The rest is +0 at every multiple of a quarter turn.
    pub fn of_half_turns(x: Number<'a>) -> Self {
        let within_turn = (x * 0.5).round(Round::NearestEven).fma(-2.0, x);
        let (whole, quarters) = within_turn.nearest_multiple(2.0);
        Self {
            quarters,
            rest: whole.fma(-0.5, within_turn).times(PI),
        }
    }
}

/// `count` words of 2 / pi, from bit `first` of its fraction, which may be as low as -64.
/// Selects stand in for a table, as a routine has no memory of its own.
fn window(first: Number, count: usize, most_words_skipped: usize) -> Vec<Number> {
    let start = first + 64;
    let table = [0, 0]
        .iter()
        .chain(&TWO_OVER_PI)
        .chain(std::iter::repeat(&0));
    let reach = (most_words_skipped + 1).next_power_of_two();
    let mut words: Vec<_> = table
        .take(reach + count)
        .map(|&word| first.constant(word as i32))
        .collect();
    for step in (0..reach.ilog2()).rev().map(|bit| 1 << bit) {
        let skips = (start & (32 * step as i32)).differs(0);
        words = words
            .iter()
            .zip(&words[step..])
            .map(|(near, &far)| near.unless(skips, far))
            .collect();
    }
    words
        .windows(2)
        .map(|pair| pair[0].op(Op::FunnelLeft, &[pair[1], start]))
        .collect()
}

/// The low words of a product of numbers whose words go from the most significant down.
fn wrapping_product<'a>(long: &[Number<'a>], short: &[Number<'a>]) -> Vec<Number<'a>> {
    let zero = long[0].constant(0);
    let widen = |word: Number<'a>| word.convert(Op::Extend(Unsigned), Type::I64);
    let mut sum = vec![zero; long.len()];
    for (place, &factor) in short.iter().rev().enumerate() {
        let mut carry = zero;
        for (total, &word) in sum.iter_mut().zip(&long[place..]).rev() {
            let wide = word.op(Op::MulWide(Unsigned), &[factor]) + widen(*total) + widen(carry);
            (*total, carry) = (wide.convert(Op::Trunc, Type::I32), wide.op(Op::High, &[]));
        }
    }
    sum
}

/// Payne and Hanek's method: the significand, an integer, times only those bits of 2 / pi that
/// give neither whole turns nor too little to matter.
fn reduce_large(x: Number) -> [Number; 2] {
    let (top, shift) = (x.top_word(), x.exponent_shift());
    let mut significand = vec![top & ((1 << shift) - 1) | (1 << shift)];
    significand.extend((!x.is_single()).then(|| x.low_word()));
    let last_bit = ((top & i32::MAX) >> shift) - (x.bias() + x.fraction_bits());
    // No float comes nearer to a quarter turn than 2^-30, and no double than 2^-62.
    let (words, kept_words) = x.by_precision((3, 2), (6, 4));
    let most_skipped = (x.bias() - x.fraction_bits() + 62) as usize / 32;
    let turns = wrapping_product(&window(last_bit - 2, words, most_skipped), &significand);

    let quarters = (turns[0] + (1 << 29)) >> 30;
    let nearest = (turns[0] - (quarters << 30)).to_float(Signed, Type::F64);
    let fraction = turns[1..kept_words].iter().fold(nearest, |sum, word| {
        sum.fma(2f64.powi(32), word.to_float(Unsigned, Type::F64))
    });
    let rest = (fraction * 2f64.powi(1 - 32 * kept_words as i32))
        .times(PI)
        .to_precision(x.ty());
    // The product with zero makes a NaN of an infinity.
    [
        quarters.unless(top.lt(0), -quarters),
        x.fma(0.0, rest.flip_sign(top)),
    ]
}
