//! OpenCL C's number types, and their values in the reference.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub lanes: usize,
}

/// An integer's own value, or the bits of a float widened to f64.
pub type Number = i128;

pub const INT: Type = Type {
    kind: Kind::Signed,
    bits: 32,
    lanes: 1,
};

pub fn scalars() -> Vec<Type> {
    let ints = [8, 16, 32, 64]
        .into_iter()
        .flat_map(|bits| [(Kind::Signed, bits), (Kind::Unsigned, bits)]);
    ints.chain([(Kind::Float, 32), (Kind::Float, 64)])
        .map(|(kind, bits)| Type {
            kind,
            bits,
            lanes: 1,
        })
        .collect()
}

pub fn real(number: Number) -> f64 {
    f64::from_bits(number as u64)
}

impl Type {
    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn with_lanes(self, lanes: usize) -> Type {
        Type { lanes, ..self }
    }

    pub fn with_kind(self, kind: Kind) -> Type {
        Type { kind, ..self }
    }

    pub fn limits(self) -> (i128, i128) {
        let least = if self.kind == Kind::Signed {
            -1 << (self.bits - 1)
        } else {
            0
        };
        (least, least + (1 << self.bits) - 1)
    }

    pub fn wrap(self, number: i128) -> Number {
        let (least, _) = self.limits();
        (number.wrapping_sub(least) & ((1 << self.bits) - 1)) + least
    }

    pub fn round(self, value: f64) -> Number {
        let rounded = if self.bits == 32 {
            (value as f32).into()
        } else {
            value
        };
        rounded.to_bits().into()
    }

    /// As `convert_T`, with `_sat` from a float to an integer.
    pub fn convert(self, from: Type, number: Number) -> Number {
        match (from.is_float(), self.is_float()) {
            (false, false) => self.wrap(number),
            (false, true) if self.bits == 32 => self.round((number as f32).into()),
            (false, true) => self.round(number as f64),
            (true, false) => (real(number) as i128).clamp(self.limits().0, self.limits().1),
            (true, true) => self.round(real(number)),
        }
    }

    pub fn is_less(self, a: Number, b: Number) -> bool {
        if self.is_float() {
            real(a) < real(b)
        } else {
            a < b
        }
    }

    pub fn is_equal(self, a: Number, b: Number) -> bool {
        if self.is_float() {
            real(a) == real(b)
        } else {
            a == b
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = if self.is_float() {
            ["", "", "float", "double"]
        } else {
            ["char", "short", "int", "long"]
        };
        let prefix = if self.kind == Kind::Unsigned { "u" } else { "" };
        write!(out, "{prefix}{}", names[self.bits.ilog2() as usize - 3])?;
        if self.lanes > 1 {
            write!(out, "{}", self.lanes)
        } else {
            Ok(())
        }
    }
}
