//! Seeded inputs, dense in the values where arithmetic goes wrong.

use bytemuck::{Pod, Zeroable};
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Half,
    Float,
    Double,
}

/// What one thread works on. A 32-bit operand is the low word.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Input {
    pub values: [u64; 3],
    pub predicates: [u32; 2],
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Integer, Self::Half, Self::Float, Self::Double];

    pub fn inputs(self, count: usize) -> Vec<Input> {
        let mut rng = Rng::with_seed(self as u64);
        let input = |_| {
            let mut values = [(); 3].map(|()| self.value(&mut rng));
            // Equal, neighbouring and opposite operands make ties and cancellation.
            values[1] = match rng.u8(..16) {
                0 => values[0],
                1 => values[0] ^ 1,
                2 => values[0] ^ 0x8000_0000_8000_0000,
                _ => values[1],
            };
            Input {
                values,
                predicates: [rng.u32(..2), rng.u32(..2)],
            }
        };
        (0..count).map(input).collect()
    }

    fn value(self, rng: &mut Rng) -> u64 {
        match self {
            Self::Integer => integer(rng) | integer(rng) << 32,
            Self::Half => float(rng, 5, 10) | float(rng, 5, 10) << 16,
            Self::Float => float(rng, 8, 23),
            Self::Double => float(rng, 11, 52),
        }
    }

    /// An ordinary value, for forms with an immediate.
    pub fn immediate(self) -> u32 {
        match self {
            Self::Integer => 13,
            Self::Half => 0x4248_c500,
            Self::Float => 0x4049_0fdb,
            Self::Double => 0xc009_21fb,
        }
    }
}

fn integer(rng: &mut Rng) -> u64 {
    let word = match rng.u8(..8) {
        0 => [0, 1, u32::MAX, 1 << 31][rng.usize(..4)],
        1 | 2 => rng.u32(..70),
        3 => (1u32 << rng.u32(..32)).wrapping_add_signed(rng.i32(-1..=1)),
        4 => (rng.u32(..) >> rng.u32(..32)).wrapping_neg(),
        _ => rng.u32(..),
    };
    word.into()
}

fn float(rng: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, all) = ((1u64 << exponent_bits) - 1, (1u64 << fraction_bits) - 1);
    let unbiased = |exponent: i64| (top / 2).saturating_add_signed(exponent).min(top - 1);
    let exponent = match rng.u8(..16) {
        0 | 1 => 0,
        2 | 3 => top,
        4 => [1, top - 1][rng.usize(..2)],
        // Where integers of each size overflow, and where narrower floats end.
        5 | 6 => unbiased(
            [7, 8, 15, 16, 31, 32, 63, 64, 127, -14, -24, -126, -149][rng.usize(..13)]
                - rng.i64(0..2),
        ),
        7 | 8 => rng.u64(..top),
        _ => unbiased(rng.i64(-4..8)),
    };
    let fraction = match rng.u8(..8) {
        0 | 1 => 0,
        2 => [1, all][rng.usize(..2)],
        3 | 4 => rng.u64(..=all) << rng.u32(..fraction_bits) & all,
        _ => rng.u64(..=all),
    };
    (rng.u64(..2) << exponent_bits | exponent) << fraction_bits | fraction
}
