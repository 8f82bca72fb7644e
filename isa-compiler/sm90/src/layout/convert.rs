//! Conversions. Those with a 64-bit side have opcodes of their own.

use super::integer::BYTES;
use super::sources::{BITS, F32, F64, INT, Kind};
use super::{LayOut, Layout};
use crate::*;

impl LayOut for F2f {
    fn lay_out(&mut self, l: &mut Layout) {
        l.choice(75..=76, &mut self.to);
        l.choice(84..=85, &mut self.from);
        l.require(self.to != self.from, "F2F must change the size");
        l.require(
            (self.to, self.from) != (FloatType::F32, FloatType::F16),
            "HADD2.F32 widens a half",
        );
        l.conversion("F2F", [0x104, 0x110], self.to.bytes(), self.from.bytes());
        l.flag(80, &mut self.ftz, ".FTZ");
        l.text(format_args!("{}{}", self.to.text(), self.from.text()));
        l.modifier(78..=79, &mut self.rounding);
        l.dst(&mut self.dst, self.to.bytes().div_ceil(4));
        l.float_src(&mut self.src, self.from, &mut self.high_half);
    }
}

impl LayOut for F2i {
    fn lay_out(&mut self, l: &mut Layout) {
        l.int_type(75, 72, &mut self.to);
        l.choice(84..=85, &mut self.from);
        let wide = l.conversion("F2I", [0x105, 0x111], self.to.bytes(), self.from.bytes());
        l.flag(80, &mut self.ftz, ".FTZ");
        l.text(format_args!(
            "{}{}",
            unless_default(self.to),
            unless_default(self.from)
        ));
        l.integer_rounding(&mut self.rounding);
        l.fixed(77..=77, (!wide).into());
        l.text(if wide { "" } else { ".NTZ" });
        l.dst(&mut self.dst, self.to.bytes().div_ceil(4));
        l.float_src(&mut self.src, self.from, &mut self.high_half);
    }
}

impl LayOut for I2f {
    fn lay_out(&mut self, l: &mut Layout) {
        l.choice(75..=76, &mut self.to);
        l.int_type(84, 74, &mut self.from);
        l.conversion("I2F", [0x106, 0x112], self.to.bytes(), self.from.bytes());
        l.text(format_args!(
            "{}{}",
            unless_default(self.to),
            unless_default(self.from)
        ));
        l.modifier(78..=79, &mut self.rounding);
        l.dst(&mut self.dst, self.to.bytes().div_ceil(4));
        l.unary(
            &mut self.src,
            if self.from.is_signed() { INT } else { BITS }.wide(self.from.bytes() == 8),
        );
        if self.src.reg().is_none() {
            return l.require(
                self.part == 0 && self.from.bytes() == 4,
                "an immediate has 32 bits",
            );
        }
        l.byte(60..=61, &mut self.part);
        l.require(
            u32::from(self.part) * self.from.bytes() < 4,
            "the source has no such part",
        );
        let part = if self.part == 1 && self.from.bytes() == 2 {
            ".H1"
        } else {
            BYTES[usize::from(self.part & 3)]
        };
        l.suffix(part);
        l.operand_trait(part);
    }
}

impl LayOut for Frnd {
    fn lay_out(&mut self, l: &mut Layout) {
        l.choice(75..=76, &mut self.ty);
        l.fixed(84..=85, self.ty.code());
        l.conversion("FRND", [0x107, 0x113], self.ty.bytes(), self.ty.bytes());
        l.flag(80, &mut self.ftz, ".FTZ");
        l.text(unless_default(self.ty));
        l.integer_rounding(&mut self.rounding);
        l.dst(&mut self.dst, self.ty.bytes().div_ceil(4));
        l.float_src(&mut self.src, self.ty, &mut self.high_half);
    }
}

impl LayOut for I2fp {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("I2FP.F32", 0x045);
        l.fixed(75..=76, 2);
        l.fixed(84..=85, 2);
        l.either(74, &mut self.signed, ".U32", ".S32");
        l.quick_rounding(78, &mut self.rounding, ".RZ");
        l.dst(&mut self.dst, 1);
        l.unary(&mut self.src, if self.signed { INT } else { BITS });
    }
}

impl LayOut for I2i {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("I2I", 0x038);
        l.modifier(76..=77, &mut self.to);
        l.text(".S32.SAT");
        l.dst(&mut self.dst, 1);
        l.unary(&mut self.src, INT);
    }
}

const PLAIN_F32: Kind = Kind {
    negation: None,
    abs: false,
    ..F32
};

impl LayOut for F2ip {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("F2IP", 0x043);
        l.either(76, &mut self.signed, ".U8.F32", ".S8.F32");
        l.quick_rounding(78, &mut self.rounding, ".TRUNC");
        l.fixed(74..=74, 1);
        l.text(".NTZ");
        l.dst(&mut self.dst, 1);
        l.ternary(
            [&mut self.high, &mut self.low, &mut self.rest],
            [PLAIN_F32; 3],
        );
    }
}

impl LayOut for F2fp {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("F2FP.F16.F32.PACK_AB", 0x03e);
        l.quick_rounding(79, &mut self.rounding, ".RZ");
        l.fixed(64..=71, 0xff);
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.high, &mut self.low, PLAIN_F32);
    }
}

fn unless_default<M: Modifier>(value: M) -> &'static str {
    if value == M::default() {
        ""
    } else {
        value.text()
    }
}

impl Layout<'_> {
    /// Returns whether a side has 64 bits.
    fn conversion(
        &mut self,
        name: &str,
        [narrow, wide]: [u64; 2],
        to_bytes: u32,
        from_bytes: u32,
    ) -> bool {
        self.variants(
            to_bytes == 8 || from_bytes == 8,
            &[(false, name, narrow), (true, name, wide)],
        )
    }

    fn int_type(&mut self, size_at: u32, signed_at: u32, ty: &mut IntType) {
        let size = self.field(size_at..=size_at + 1, ty.code() >> 1);
        let signed = self.bit(signed_at, ty.is_signed());
        self.adopt(size << 1 | u64::from(signed), ty);
    }

    fn integer_rounding(&mut self, rounding: &mut Rounding) {
        self.choice(78..=79, rounding);
        self.text(["", ".FLOOR", ".CEIL", ".TRUNC"][*rounding as usize]);
    }

    fn quick_rounding(&mut self, at: u32, rounding: &mut Rounding, to_zero: &str) {
        self.choice(at..=at + 1, rounding);
        let supported = matches!(rounding, Rounding::Nearest | Rounding::Zero);
        self.require(
            supported,
            "this conversion rounds only to nearest or to zero",
        );
        self.text(if *rounding == Rounding::Zero {
            to_zero
        } else {
            ""
        });
    }

    fn float_src(&mut self, src: &mut Src, ty: FloatType, high_half: &mut bool) {
        self.unary(src, if ty == FloatType::F64 { F64 } else { F32 });
        if ty != FloatType::F16 {
            return self.require(!*high_half, "only a half has a place in its register");
        }
        self.require(src.reg().is_some(), "a half source cannot be an immediate");
        *high_half = self.bit(60, *high_half);
        if *high_half {
            self.inner_suffix(".H1");
            self.operand_trait(".H1");
        }
    }
}
