//! IEEE 754 binary arithmetic on bit patterns, in any width up to 64 and any rounding mode.
//!
//! Every operation forms its exact result, or one with a sticky last bit, and rounds once. A NaN
//! result is `None`: which NaN the chip gives depends on the instruction.

use isa_sm90::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    pub fraction_bits: u32,
}

pub const HALF: Format = Format::new(5, 10);
pub const SINGLE: Format = Format::new(8, 23);
pub const DOUBLE: Format = Format::new(11, 52);

/// `significand * 2^exponent`, signed.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    exponent: i32,
    significand: u128,
}

impl Exact {
    /// Moves the leading one to bit 125, which leaves room for a carry.
    fn normalized(self) -> Self {
        let shift = self.significand.leading_zeros() - 2;
        Self {
            exponent: self.exponent - shift as i32,
            significand: self.significand << shift,
            ..self
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let zero = Self {
            negative: if self.negative == other.negative {
                self.negative
            } else {
                rounding == Rounding::Down
            },
            exponent: 0,
            significand: 0,
        };
        let (a, b) = match (self.significand, other.significand) {
            (0, 0) => return zero,
            (0, _) => return other,
            (_, 0) => return self,
            _ => (self.normalized(), other.normalized()),
        };
        let a_is_larger = (a.exponent, a.significand) >= (b.exponent, b.significand);
        let (large, small) = if a_is_larger { (a, b) } else { (b, a) };
        let shift = (large.exponent - small.exponent).min(127);
        let sticky = small.significand & ((1 << shift) - 1) != 0;
        let aligned = small.significand >> shift | u128::from(sticky);
        let significand = if large.negative == small.negative {
            large.significand + aligned
        } else {
            large.significand - aligned
        };
        if significand == 0 {
            return zero;
        }
        Self {
            significand,
            ..large
        }
    }

    /// The magnitude in whole units of `2^unit`, which must fit.
    fn rounded_to(self, unit: i32, rounding: Rounding) -> u128 {
        if unit <= self.exponent {
            return self.significand << (self.exponent - unit);
        }
        let shift = (unit - self.exponent).min(128) as u32;
        let kept = self.significand.checked_shr(shift).unwrap_or(0);
        let dropped = self.significand & (u128::MAX >> (128 - shift));
        let half = 1 << (shift - 1);
        let away = match rounding {
            Rounding::Nearest => dropped > half || (dropped == half && kept & 1 == 1),
            Rounding::Down => dropped != 0 && self.negative,
            Rounding::Up => dropped != 0 && !self.negative,
            Rounding::Zero => false,
        };
        kept + u128::from(away)
    }
}

impl Format {
    const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self {
            exponent_bits,
            fraction_bits,
        }
    }

    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    pub const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    /// The exponent of the least denormal.
    const fn least_unit(self) -> i32 {
        1 - self.bias() - self.fraction_bits as i32
    }

    pub const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    pub const fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    const fn is_infinite(self, bits: u64) -> bool {
        self.magnitude(bits) == self.infinity()
    }

    /// Replaces a denormal by the zero of its sign.
    pub const fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }

    /// Clamps to [+0, 1]. A NaN becomes zero.
    pub fn saturate(self, bits: u64) -> u64 {
        if bits > self.infinity() {
            0
        } else {
            bits.min(self.one())
        }
    }

    fn unpack(self, bits: u64) -> Exact {
        let biased = (self.magnitude(bits) >> self.fraction_bits) as i32;
        let fraction = bits & ((1 << self.fraction_bits) - 1);
        Exact {
            negative: bits & self.sign() != 0,
            exponent: self.least_unit() + (biased - 1).max(0),
            significand: u128::from(fraction | u64::from(biased != 0) << self.fraction_bits),
        }
    }

    #[inline]
    fn pack(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.significand == 0 {
            return sign;
        }
        let leading = value.exponent + value.significand.ilog2() as i32;
        let unit = (leading - self.fraction_bits as i32).max(self.least_unit());
        // The leading one, and a carry out of the rounding, add themselves to the exponent.
        let magnitude = (((unit - self.least_unit()) as u128) << self.fraction_bits)
            + value.rounded_to(unit, rounding);
        let stays_finite = match rounding {
            Rounding::Nearest => false,
            Rounding::Down => !value.negative,
            Rounding::Up => value.negative,
            Rounding::Zero => true,
        };
        let limit = self.infinity() - u64::from(stays_finite);
        sign | magnitude.min(limit.into()) as u64
    }

    pub fn fma(self, a: u64, b: u64, c: u64, rounding: Rounding) -> Option<u64> {
        if self.is_nan(a) || self.is_nan(b) || self.is_nan(c) {
            return None;
        }
        if self.is_infinite(a) || self.is_infinite(b) {
            let product = (a ^ b) & self.sign() | self.infinity();
            let times_zero = self.magnitude(a) == 0 || self.magnitude(b) == 0;
            return (!times_zero && c != product ^ self.sign()).then_some(product);
        }
        if self.is_infinite(c) {
            return Some(c);
        }
        let (a, b) = (self.unpack(a), self.unpack(b));
        let product = Exact {
            negative: a.negative != b.negative,
            exponent: a.exponent + b.exponent,
            significand: a.significand * b.significand,
        };
        Some(self.pack(product.plus(self.unpack(c), rounding), rounding))
    }

    pub fn add(self, a: u64, b: u64, rounding: Rounding) -> Option<u64> {
        self.fma(a, self.one(), b, rounding)
    }

    pub fn mul(self, a: u64, b: u64, rounding: Rounding) -> Option<u64> {
        // A zero of the product's own sign changes nothing in any mode.
        self.fma(a, b, (a ^ b) & self.sign(), rounding)
    }

    pub fn convert(self, bits: u64, to: Format, rounding: Rounding) -> Option<u64> {
        if self.is_infinite(bits) {
            let negative = bits & self.sign() != 0;
            return Some(to.infinity() | if negative { to.sign() } else { 0 });
        }
        (!self.is_nan(bits)).then(|| to.pack(self.unpack(bits), rounding))
    }

    pub fn round_integer(self, value: i128, rounding: Rounding) -> u64 {
        let exact = Exact {
            negative: value < 0,
            exponent: 0,
            significand: value.unsigned_abs(),
        };
        self.pack(exact, rounding)
    }

    /// Values beyond 64 bits, infinities among them, give some integer beyond 64 bits.
    pub fn to_integer(self, bits: u64, rounding: Rounding) -> Option<i128> {
        let mut exact = self.unpack(bits);
        if exact.exponent > 64 || self.is_infinite(bits) {
            exact.exponent = 64;
        }
        let magnitude = exact.rounded_to(0, rounding) as i128;
        (!self.is_nan(bits)).then_some(if exact.negative {
            -magnitude
        } else {
            magnitude
        })
    }

    pub fn to_integral(self, bits: u64, rounding: Rounding) -> Option<u64> {
        let exact = self.unpack(bits);
        if exact.exponent >= 0 {
            return (!self.is_nan(bits)).then_some(bits);
        }
        let integral = Exact {
            exponent: 0,
            significand: exact.rounded_to(0, rounding),
            ..exact
        };
        Some(self.pack(integral, rounding))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Rounding::{Down, Nearest, Up, Zero};

    /// Crowds the values at the ends of the range and near one another, where rounding is hard.
    fn operand(rng: &mut fastrand::Rng, format: Format) -> u64 {
        let top = format.infinity() >> format.fraction_bits;
        let exponent = match rng.u8(..8) {
            0 => rng.u64(..3),
            1 => top - rng.u64(..3),
            2 | 3 => rng.u64(..=top),
            _ => top / 2 - 3 + rng.u64(..8),
        };
        let ones = (1 << format.fraction_bits) - 1;
        let fraction = match rng.u8(..6) {
            0 => 0,
            1 => ones,
            2 => ones << rng.u32(..format.fraction_bits),
            _ => rng.u64(..),
        };
        rng.u64(..) & format.sign() | exponent << format.fraction_bits | fraction & ones
    }

    fn single(value: f32) -> Option<u64> {
        (!value.is_nan()).then_some(value.to_bits().into())
    }

    fn double(value: f64) -> Option<u64> {
        (!value.is_nan()).then_some(value.to_bits())
    }

    #[test]
    fn rounding_to_nearest_agrees_with_the_host() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let [a, b, c] = [(); 3].map(|()| operand(&mut rng, SINGLE));
            let [x, y, z] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
            assert_eq!(SINGLE.fma(a, b, c, Nearest), single(x.mul_add(y, z)));
            assert_eq!(SINGLE.add(a, b, Nearest), single(x + y));
            assert_eq!(SINGLE.mul(a, b, Nearest), single(x * y));
            assert_eq!(SINGLE.convert(a, DOUBLE, Nearest), double(x.into()));

            let [a, b, c] = [(); 3].map(|()| operand(&mut rng, DOUBLE));
            let [x, y, z] = [a, b, c].map(f64::from_bits);
            assert_eq!(DOUBLE.fma(a, b, c, Nearest), double(x.mul_add(y, z)));
            let residue = DOUBLE.fma(a, b, (-x * y).to_bits(), Nearest);
            assert_eq!(residue, double(x.mul_add(y, -x * y)));
            assert_eq!(DOUBLE.convert(a, SINGLE, Nearest), single(x as f32));
            let integer = rng.i64(..) >> rng.u32(..64);
            let converted = SINGLE.round_integer(integer.into(), Nearest);
            assert_eq!(Some(converted), single(integer as f32));
        }
    }

    #[test]
    fn directed_roundings_bracket_the_exact_product() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200_000 {
            let [a, b] = [(); 2].map(|()| operand(&mut rng, SINGLE));
            let exact = f64::from(f32::from_bits(a as u32)) * f64::from(f32::from_bits(b as u32));
            let near = exact as f32;
            let down = if f64::from(near) > exact {
                near.next_down()
            } else {
                near
            };
            let up = if f64::from(near) < exact {
                near.next_up()
            } else {
                near
            };
            assert_eq!(SINGLE.mul(a, b, Down), single(down));
            assert_eq!(SINGLE.mul(a, b, Up), single(up));
            assert_eq!(
                SINGLE.mul(a, b, Zero),
                single(if exact < 0.0 { up } else { down })
            );
        }
    }

    #[test]
    fn a_far_smaller_addend_still_steers_directed_rounding() {
        let (one, least) = (DOUBLE.one(), 1);
        assert_eq!(DOUBLE.add(one, least, Up), Some(one + 1));
        assert_eq!(DOUBLE.add(one, least, Down), Some(one));
        assert_eq!(DOUBLE.add(one, least | DOUBLE.sign(), Zero), Some(one - 1));
        assert_eq!(
            DOUBLE.add(one, one | DOUBLE.sign(), Down),
            Some(DOUBLE.sign())
        );
    }

    #[test]
    fn rounding_to_integers_agrees_with_the_host() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..100_000 {
            let a = operand(&mut rng, DOUBLE);
            let x = f64::from_bits(a);
            for (rounding, expected) in [
                (Nearest, x.round_ties_even()),
                (Down, x.floor()),
                (Up, x.ceil()),
                (Zero, x.trunc()),
            ] {
                assert_eq!(DOUBLE.to_integral(a, rounding), double(expected));
                let integer = DOUBLE.to_integer(a, rounding);
                let clamped = integer.map(|i| i.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
                assert_eq!(clamped, (!x.is_nan()).then_some(expected as i64));
            }
        }
    }
}
