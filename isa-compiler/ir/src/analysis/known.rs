//! What is known of one value: some of its bits, and its range.

use crate::{Cond, Sign, Type, eval};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub ty: Type,
    pub zeros: u64,
    pub ones: u64,
    /// The range as a signed number.
    min: i64,
    max: i64,
}

pub(crate) fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}

impl Known {
    pub fn any(ty: Type) -> Known {
        Known::bits(ty, 0, 0)
    }

    pub fn exact(ty: Type, bits: u64) -> Known {
        Known::bits(ty, !bits, bits)
    }

    pub fn bits(ty: Type, zeros: u64, ones: u64) -> Known {
        let (zeros, ones, sign) = (zeros & ty.mask(), ones & ty.mask(), ty.sign_bit());
        let min = ty.signed(ones | sign & !zeros);
        let max = ty.signed(!zeros & (!sign | ones));
        Known {
            ty,
            zeros,
            ones,
            min,
            max,
        }
    }

    pub fn aligned(ty: Type, zero_bits: u32) -> Known {
        Known::bits(ty, low_bits(zero_bits), 0)
    }

    /// The numbers from `min` to `max`, wrapped to the type.
    pub fn between(ty: Type, min: i128, max: i128) -> Known {
        let (low, high) = (ty.signed(min as u64), ty.signed(max as u64));
        if low > high || max.checked_sub(min) != Some(i128::from(high) - i128::from(low)) {
            return Known::any(ty);
        }
        let shared = !low_bits(64 - (low ^ high).leading_zeros());
        Known {
            min: low,
            max: high,
            ..Known::bits(ty, !low as u64 & shared, low as u64 & shared)
        }
    }

    /// What follows if both hold.
    pub fn and(self, other: Known) -> Known {
        let bits = Known::bits(self.ty, self.zeros | other.zeros, self.ones | other.ones);
        let min = bits.min.max(self.min).max(other.min);
        let max = bits.max.min(self.max).min(other.max);
        // A contradiction arises only where the value is never used.
        if min > max || bits.zeros & bits.ones != 0 {
            self
        } else {
            Known { min, max, ..bits }
        }
    }

    /// What follows if either holds.
    pub fn or(self, other: Known) -> Known {
        Known {
            ty: self.ty,
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    pub fn as_const(self) -> Option<u64> {
        (self.zeros | self.ones == self.ty.mask()).then_some(self.ones)
    }

    /// The bits that may be set.
    pub fn possible(self) -> u64 {
        !self.zeros & self.ty.mask()
    }

    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    pub fn range(self, sign: Sign) -> (i128, i128) {
        let mask = self.ty.mask();
        match sign {
            Sign::Signed => (self.min.into(), self.max.into()),
            Sign::Unsigned if self.min >= 0 || self.max < 0 => (
                (self.min as u64 & mask).into(),
                (self.max as u64 & mask).into(),
            ),
            Sign::Unsigned => (self.ones.into(), self.possible().into()),
        }
    }

    /// Whether extending its low bits, as many as `narrow` has, gives the value back.
    pub fn fits(self, narrow: Type, sign: Sign) -> bool {
        within(self.range(sign), narrow, sign)
    }

    pub fn compare(self, cond: Cond, sign: Sign, other: Known) -> Option<bool> {
        let ((a_min, a_max), (b_min, b_max)) = (self.range(sign), other.range(sign));
        let differ = self.zeros & other.ones | self.ones & other.zeros != 0;
        let may_equal = !differ && a_min <= b_max && b_min <= a_max;
        let outcomes =
            u8::from(a_min < b_max) | u8::from(may_equal) << 1 | u8::from(a_max > b_min) << 2;
        match outcomes & cond.0 {
            0 => Some(false),
            held => (held == outcomes).then_some(true),
        }
    }
}

pub(crate) fn within((min, max): (i128, i128), ty: Type, sign: Sign) -> bool {
    let (least, greatest) = eval::limits(ty, sign);
    least <= min && max <= greatest
}
