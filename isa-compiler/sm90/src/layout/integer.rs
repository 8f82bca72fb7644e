//! Moves, integer arithmetic, bits and predicates.

use super::sources::{BITS, INT, Slot};
use super::{LayOut, Layout};
use crate::*;

impl LayOut for Mov {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "MOV", 0x002, 0x082);
        l.dst(&mut self.dst, 1);
        if !l.uniform {
            l.fixed(72..=75, 0xf);
            return l.unary(&mut self.src, BITS);
        }
        // UMOV names its source as a vector instruction would.
        let from_register = l.bit(91, self.src.reg().is_some());
        l.fixed(9..=11, if from_register { 6 } else { 4 });
        l.src(
            if from_register {
                Slot::Uniform
            } else {
                Slot::Imm
            },
            &mut self.src,
            BITS,
        );
    }
}

impl LayOut for Sel {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "SEL", 0x007, 0x087);
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.b, BITS);
        l.pred_src(87, &mut self.cond);
    }
}

impl LayOut for Prmt {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "PRMT", 0x016, 0x096);
        l.dst(&mut self.dst, 1);
        let srcs = [&mut self.a, &mut self.selector, &mut self.c];
        if l.uniform {
            l.ternary_b(srcs, BITS)
        } else {
            l.ternary(srcs, [BITS; 3])
        }
    }
}

impl LayOut for Iadd3 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "IADD3", 0x010, 0x090);
        let extended = l.extended(&mut self.carry_in);
        l.dst(&mut self.dst, 1);
        l.optional_pred_dst(81, &mut self.carry_out[0]);
        l.optional_pred_dst(84, &mut self.carry_out[1]);
        l.ternary_b(
            [&mut self.a, &mut self.b, &mut self.c],
            INT.negatable(extended),
        );
        l.require(
            !(self.a.neg && self.b.neg),
            "only one of a and b can be negated",
        );
        l.carry_in(87, self.carry_in.as_mut().map(|carries| &mut carries[0]));
        l.carry_in(77, self.carry_in.as_mut().map(|carries| &mut carries[1]));
    }
}

impl LayOut for Viadd {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("VIADD", 0x036);
        l.dst(&mut self.dst, 1);
        l.src(Slot::A, &mut self.a, BITS);
        l.unary(&mut self.b, BITS.negatable(false));
    }
}

impl LayOut for Lea {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "LEA", 0x011, 0x091);
        let high = l.bit(80, self.mode != LeaMode::Low);
        self.mode = match (high, l.bit(73, self.mode == LeaMode::HighSigned)) {
            (false, _) => LeaMode::Low,
            (true, false) => LeaMode::High,
            (true, true) => LeaMode::HighSigned,
        };
        l.text(self.mode.text());
        let extended = l.extended(&mut self.carry_in);
        l.text(if self.mode == LeaMode::HighSigned {
            ".SX32"
        } else {
            ""
        });
        l.dst(&mut self.dst, 1);
        l.optional_pred_dst(81, &mut self.carry_out);
        l.binary(&mut self.a, &mut self.b, BITS.negatable(extended));
        l.require(
            !(self.a.neg && self.b.neg),
            "only one of a and b can be negated",
        );
        l.src(Slot::Upper, &mut self.c, BITS);
        l.omit_if(self.mode != LeaMode::High);
        let has_c = self.c.reg().is_some_and(|c| !c.is_zero());
        l.require(
            self.mode == LeaMode::High || !has_c,
            "only LEA.HI has a third source",
        );
        l.byte(75..=79, &mut self.shift);
        l.operand(format_args!("{:#x}", self.shift));
        l.carry_in(87, self.carry_in.as_mut());
    }
}

impl LayOut for Iabs {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("IABS", 0x013);
        l.dst(&mut self.dst, 1);
        l.unary(&mut self.src, INT);
    }
}

impl LayOut for Imad {
    fn lay_out(&mut self, l: &mut Layout) {
        use ImadMode::{High, Low, Wide};
        let variants = [
            ((Low, false), "IMAD", 0x024),
            ((Wide, false), "IMAD", 0x025),
            ((High, false), "IMAD", 0x027),
            ((Low, true), "UIMAD", 0x0a4),
            ((Wide, true), "UIMAD", 0x0a5),
        ];
        (self.mode, l.uniform) = l.variants((self.mode, self.dst.is_uniform()), &variants);
        l.text(self.mode.text());
        l.either(73, &mut self.signed, ".U32", "");
        let extended = l.extended(&mut self.carry_in);
        l.dst(&mut self.dst, if self.mode == Wide { 2 } else { 1 });
        l.optional_pred_dst(81, &mut self.carry_out);
        l.require(
            self.mode != Low || self.carry_out.is_true(),
            "a 32-bit IMAD has no carry out",
        );
        let addend = INT.negatable(extended).wide(self.mode != Low);
        l.ternary([&mut self.a, &mut self.b, &mut self.c], [INT, INT, addend]);
        l.require(
            self.mode == Low || self.c.reg().is_some(),
            "a 64-bit addend cannot be an immediate",
        );
        l.carry_in(87, self.carry_in.as_mut());
        l.print(|listing| listing.alias = self.alias());
    }
}

impl Imad {
    fn alias(&self) -> &'static str {
        let uniform = [self.b, self.c]
            .iter()
            .any(|src| src.reg().is_some_and(Reg::is_uniform));
        if self.mode != ImadMode::Low || self.carry_in.is_some() || uniform {
            return "";
        }
        let zero = |src: Src| src.value == Value::Reg(RZ);
        match self.b.value {
            _ if zero(self.a) || zero(self.b) => ".MOV",
            Value::Imm(0) => ".MOV",
            Value::Imm(1) if zero(self.c) => ".MOV",
            Value::Imm(1) => ".IADD",
            Value::Imm(0x1_0000 | 0x8000_0000) => "",
            Value::Imm(factor) if factor.is_power_of_two() && zero(self.c) => ".SHL",
            _ => "",
        }
    }
}

impl LayOut for Idp {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("IDP", 0x026);
        l.modifier(76..=77, &mut self.mode);
        let [unsigned, signed] = if self.mode == DotMode::Bytes {
            [".U8", ".S8"]
        } else {
            [".U16", ".S16"]
        };
        l.either(73, &mut self.a_signed, unsigned, signed);
        l.either(74, &mut self.b_signed, ".U8", ".S8");
        l.dst(&mut self.dst, 1);
        l.ternary_b([&mut self.a, &mut self.b, &mut self.c], BITS);
        l.require(self.b.reg().is_some(), "IDP takes no immediate");
    }
}

impl LayOut for Vimnmx {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("VIMNMX", 0x048);
        self.halves = l.bit(73, self.halves);
        let [unsigned, signed] = if self.halves {
            [".U16x2", ".S16x2"]
        } else {
            [".U32", ""]
        };
        l.either(72, &mut self.signed, unsigned, signed);
        l.fixed(81..=86, 0x3f);
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.b, INT);
        l.pred_src(87, &mut self.min);
    }
}

impl LayOut for Vimnmx3 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("VIMNMX3", 0x00f);
        l.either(72, &mut self.signed, ".U32", "");
        l.dst(&mut self.dst, 1);
        l.ternary_b([&mut self.a, &mut self.b, &mut self.c], BITS);
        l.pred_src(87, &mut self.min);
    }
}

impl LayOut for Viaddmnmx {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("VIADDMNMX", 0x046);
        l.either(72, &mut self.signed, ".U32", "");
        l.dst(&mut self.dst, 1);
        l.ternary(
            [&mut self.a, &mut self.b, &mut self.c],
            [BITS, BITS.negatable(false), BITS],
        );
        l.pred_src(87, &mut self.min);
    }
}

impl LayOut for Vabsdiff {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("VABSDIFF", 0x014);
        l.either(73, &mut self.signed, ".U32", "");
        l.fixed(81..=83, 7);
        l.dst(&mut self.dst, 1);
        l.ternary([&mut self.a, &mut self.b, &mut self.c], [BITS; 3]);
    }
}

impl LayOut for Lop3 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "LOP3.LUT", 0x012, 0x092);
        l.optional_pred_dst(81, &mut self.nonzero);
        l.dst(&mut self.dst, 1);
        l.ternary_b([&mut self.a, &mut self.b, &mut self.c], BITS);
        l.byte(72..=79, &mut self.table);
        l.operand(format_args!("{:#x}", self.table));
        l.fixed(87..=90, 0xf);
        l.operand(if l.uniform { "!UPT" } else { "!PT" });
    }
}

impl LayOut for Shf {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "SHF", 0x019, 0x099);
        l.either(76, &mut self.right, ".L", ".R");
        l.flag(75, &mut self.wrap, ".W");
        l.modifier(73..=74, &mut self.ty);
        l.flag(80, &mut self.high, ".HI");
        l.dst(&mut self.dst, 1);
        l.ternary([&mut self.lo, &mut self.shift, &mut self.hi], [BITS; 3]);
    }
}

impl LayOut for Sgxt {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "SGXT", 0x01a, 0x09a);
        l.flag(75, &mut self.wrap, ".W");
        l.either(73, &mut self.signed, ".U32", "");
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.bits, BITS);
    }
}

impl LayOut for Bmsk {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "BMSK", 0x01b, 0x09b);
        l.flag(75, &mut self.wrap, ".W");
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.position, &mut self.width, BITS);
    }
}

impl LayOut for Flo {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "FLO", 0x100, 0x0bd);
        l.either(73, &mut self.signed, ".U32", "");
        l.flag(74, &mut self.shift_amount, ".SH");
        l.fixed(81..=83, 7);
        l.dst(&mut self.dst, 1);
        l.unary(&mut self.src, BITS.negatable(true));
    }
}

impl LayOut for Brev {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "BREV", 0x101, 0x0be);
        l.dst(&mut self.dst, 1);
        l.unary(&mut self.src, BITS);
    }
}

impl LayOut for Popc {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "POPC", 0x109, 0x0bf);
        l.dst(&mut self.dst, 1);
        l.unary(&mut self.src, BITS.negatable(true));
    }
}

impl LayOut for Isetp {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst.is_uniform(), "ISETP", 0x00c, 0x08c);
        l.modifier(76..=78, &mut self.compare);
        l.either(73, &mut self.signed, ".U32", "");
        l.modifier(74..=75, &mut self.op);
        let extended = l.present(72, &mut self.low);
        l.text(if extended { ".EX" } else { "" });
        l.pred_dst(81, &mut self.dst);
        l.discarded_pred(84);
        l.binary(&mut self.a, &mut self.b, INT);
        l.pred_src(87, &mut self.with);
        match &mut self.low {
            Some(low) => l.pred_src(68, low),
            None => l.fixed(68..=71, 7),
        }
    }
}

impl LayOut for Plop3 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.twins(self.dst[0].is_uniform(), "PLOP3.LUT", 0x01c, 0x09c);
        l.fixed(9..=11, 4);
        l.pred_dst(81, &mut self.dst[0]);
        l.pred_dst(84, &mut self.dst[1]);
        l.pred_src(87, &mut self.srcs[0]);
        l.pred_src(77, &mut self.srcs[1]);
        let last_is_uniform = l.bit(67, l.uniform || self.srcs[2].pred.is_uniform());
        l.pred_src_of(68, last_is_uniform, &mut self.srcs[2]);
        l.operand_trait(if last_is_uniform { "UP" } else { "" });
        let low = l.field(64..=66, u64::from(self.tables[0] & 7));
        let high = l.field(72..=76, u64::from(self.tables[0] >> 3));
        self.tables[0] = (high << 3 | low) as u8;
        l.byte(16..=23, &mut self.tables[1]);
        l.operand(format_args!("{:#x}, {:#x}", self.tables[0], self.tables[1]));
    }
}

impl LayOut for Plop3Sign {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("PLOP3.LUT", 0x01f);
        l.pred_dst(81, &mut self.dst);
        l.discarded_pred(84);
        let middle = l.form_b(self.b);
        l.require(middle != Slot::Imm, "PLOP3 takes no immediate");
        for (slot, src) in [
            (Slot::A, &mut self.a),
            (middle, &mut self.b),
            (Slot::Upper, &mut self.c),
        ] {
            l.src(slot, src, BITS);
            l.suffix(".SIGN");
        }
        l.byte(72..=79, &mut self.table);
        l.operand(format_args!("{:#x}, 0x0", self.table));
    }
}

impl LayOut for P2r {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("P2R", 0x803);
        l.byte(76..=77, &mut self.byte);
        l.text(BYTES[usize::from(self.byte & 3)]);
        l.dst(&mut self.dst, 1);
        l.operand("PR");
        l.src(Slot::A, &mut self.a, BITS);
        l.predicate_set(&mut self.mask, Role::Read);
    }
}

impl LayOut for R2p {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("R2P", 0x804);
        l.operand("PR");
        l.src(Slot::A, &mut self.a, BITS);
        l.byte(76..=77, &mut self.byte);
        l.suffix(BYTES[usize::from(self.byte & 3)]);
        l.predicate_set(&mut self.mask, Role::Write);
    }
}

impl LayOut for R2ur {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("R2UR", 0x2ca);
        l.optional_pred_dst(81, &mut self.differs);
        l.uniform_dst(&mut self.dst);
        let mut src = Src::from(self.src);
        l.src(Slot::A, &mut src, BITS);
        self.src = src.reg().unwrap_or_default();
    }
}

pub(super) const BYTES: [&str; 4] = ["", ".B1", ".B2", ".B3"];

impl Layout<'_> {
    /// `.X`: the instruction has carry inputs.
    fn extended<T: Default>(&mut self, carry_in: &mut Option<T>) -> bool {
        let extended = self.present(74, carry_in);
        self.text(if extended { ".X" } else { "" });
        extended
    }

    /// A second result for which we have no use.
    pub(super) fn discarded_pred(&mut self, at: u32) {
        self.fixed(at..=at + 2, 7);
        self.operand(if self.uniform { "UPT" } else { "PT" });
    }

    /// Predicates named by a mask. A visitor sees them but cannot rename them.
    fn predicate_set(&mut self, mask: &mut u8, role: Role) {
        self.byte(32..=38, mask);
        self.operand(format_args!("{mask:#x}"));
        for mut index in (0..RegFile::P.size()).filter(|index| *mask >> index & 1 == 1) {
            self.visit(RegFile::P, &mut index, 1, role);
        }
    }
}
