//! OpenCL C's number types.

use std::fmt;

use fastrand::Rng;
use half::f16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub lanes: usize,
}

pub const INT: Type = Type::scalar(Kind::Signed, 32);
pub const UINT: Type = Type::scalar(Kind::Unsigned, 32);
pub const LONG: Type = Type::scalar(Kind::Signed, 64);
pub const ULONG: Type = Type::scalar(Kind::Unsigned, 64);

impl Type {
    pub const fn scalar(kind: Kind, bits: u32) -> Type {
        Type {
            kind,
            bits,
            lanes: 1,
        }
    }

    pub fn random_scalar(rng: &mut Rng) -> Type {
        let (kind, widths) = match rng.u32(..11) {
            0..4 => (Kind::Signed, [8, 16, 32, 32, 64]),
            4..8 => (Kind::Unsigned, [8, 16, 32, 32, 64]),
            _ => (Kind::Float, [16, 32, 32, 64, 64]),
        };
        Type::scalar(kind, widths[rng.usize(..widths.len())])
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn with_lanes(self, lanes: usize) -> Type {
        Type { lanes, ..self }
    }

    pub fn with_kind(self, kind: Kind) -> Type {
        Type { kind, ..self }
    }

    pub fn lane_bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn bytes(self) -> usize {
        self.lane_bytes() * self.lanes.next_power_of_two()
    }

    /// The type of a comparison's result.
    pub fn truth(self) -> Type {
        match self.lanes {
            1 => INT,
            _ => self.with_kind(Kind::Signed),
        }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        match (self.kind, self.bits) {
            (Kind::Float, 16) => f16::from_bits(bits as u16).is_nan(),
            (Kind::Float, 32) => f32::from_bits(bits as u32).is_nan(),
            (Kind::Float, _) => f64::from_bits(bits).is_nan(),
            _ => false,
        }
    }

    /// One lane's bits. Never a signalling NaN, which implementations may treat as they like.
    pub fn random_bits(self, rng: &mut Rng) -> u64 {
        let number = rng.i64(..) >> rng.u32(64 - self.bits..64);
        if !self.is_float() {
            return number as u64;
        }
        let value = match rng.u32(..16) {
            0 => [-0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][rng.usize(..4)],
            1 | 2 if !self.is_nan(number as u64) => return number as u64,
            3..6 => number as f64,
            6..9 => f64::from(rng.i8(..)) / 4.0,
            _ => (rng.f64() - 0.5) * f64::from(1 << rng.u32(..12)),
        };
        match self.bits {
            16 => f16::from_f64(value).to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = match self.kind {
            Kind::Signed => ["char", "short", "int", "long"],
            Kind::Unsigned => ["uchar", "ushort", "uint", "ulong"],
            Kind::Float => ["", "half", "float", "double"],
        };
        out.write_str(names[self.lane_bytes().ilog2() as usize])?;
        match self.lanes {
            1 => Ok(()),
            lanes => write!(out, "{lanes}"),
        }
    }
}
