//! The sources of arithmetic instructions, and the forms that place them.

use super::Layout;
use crate::text::Immediate;
use crate::{Access, Reg, RegFile, Role, Src, Value};

/// Where a source lies in the word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// A register in 24-31.
    A,
    /// A register in 32-39.
    Middle,
    /// A register in 64-71.
    Upper,
    /// An immediate in 32-63.
    Imm,
    /// A uniform register in 32-37.
    Uniform,
}

/// What a source holds, and which modifiers it takes.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub registers: u32,
    pub immediate: Immediate,
    /// How negation is spelt, where it exists.
    pub negation: Option<char>,
    pub abs: bool,
}

pub(super) const BITS: Kind = Kind {
    registers: 1,
    immediate: Immediate::Unsigned,
    negation: None,
    abs: false,
};
pub(super) const INT: Kind = Kind {
    immediate: Immediate::Signed,
    ..BITS
};
pub(super) const F32: Kind = Kind {
    registers: 1,
    immediate: Immediate::F32,
    negation: Some('-'),
    abs: true,
};
pub(super) const F64: Kind = Kind {
    registers: 2,
    immediate: Immediate::F64,
    ..F32
};
pub(super) const F16X2: Kind = Kind {
    immediate: Immediate::F16x2,
    ..F32
};

impl Kind {
    /// Negation is bitwise when a carry completes it.
    pub fn negatable(self, bitwise: bool) -> Self {
        Self {
            negation: Some(if bitwise { '~' } else { '-' }),
            ..self
        }
    }

    pub fn wide(self, wide: bool) -> Self {
        Self {
            registers: if wide { 2 } else { 1 },
            ..self
        }
    }
}

/// Bits 9-11, and the slots of B and C.
const FORMS: [(u64, [Slot; 2]); 5] = [
    (1, [Slot::Middle, Slot::Upper]),
    (4, [Slot::Imm, Slot::Upper]),
    (6, [Slot::Uniform, Slot::Upper]),
    (2, [Slot::Upper, Slot::Imm]),
    (7, [Slot::Upper, Slot::Uniform]),
];

impl Layout<'_> {
    fn odd_slot(&self, src: Src) -> Option<Slot> {
        match src.value {
            Value::Imm(_) => Some(Slot::Imm),
            Value::Reg(reg) => (reg.is_uniform() && !self.uniform).then_some(Slot::Uniform),
        }
    }

    /// Chooses the form where B or C may be other than a register.
    pub(super) fn form_bc(&mut self, b: Src, c: Src) -> [Slot; 2] {
        let slots = match (self.odd_slot(b), self.odd_slot(c)) {
            (None, None) => [Slot::Middle, Slot::Upper],
            (Some(odd), _) => [odd, Slot::Upper],
            (None, Some(odd)) => [Slot::Upper, odd],
        };
        let own = FORMS
            .iter()
            .find(|form| form.1 == slots)
            .unwrap_or(&FORMS[0]);
        let code = self.field(9..=11, own.0);
        let slots = FORMS.iter().find(|form| form.0 == code).unwrap_or(own).1;
        self.c_slot = slots[1];
        self.fixed(
            91..=91,
            (self.uniform || slots.contains(&Slot::Uniform)).into(),
        );
        slots
    }

    /// Chooses the form where only B may be.
    pub(super) fn form_b(&mut self, b: Src) -> Slot {
        self.form_bc(b, Src::default())[0]
    }

    /// Chooses the form of an addition, whose second source counts as C unless it is a register.
    pub(super) fn form_addend(&mut self, addend: Src, register: Slot) -> Slot {
        let slots = self.form_bc(Src::default(), addend);
        self.c_slot = register;
        match slots[1] {
            Slot::Upper => register,
            odd => odd,
        }
    }

    pub(super) fn src(&mut self, slot: Slot, src: &mut Src, kind: Kind) {
        let modifier_bits = match slot {
            Slot::A => [72, 73],
            Slot::Upper => [75, 74],
            Slot::Middle | Slot::Imm | Slot::Uniform => [63, 62],
        };
        self.src_with(slot, src, kind, modifier_bits);
    }

    pub(super) fn src_with(&mut self, slot: Slot, src: &mut Src, kind: Kind, [neg, abs]: [u32; 2]) {
        if self.decoding() && slot == Slot::Imm {
            *src = Src::imm(0);
        }
        let reg = match &mut src.value {
            Value::Imm(bits) => {
                self.require(slot == Slot::Imm, "this source cannot be an immediate");
                self.require(!src.neg && !src.abs, "an immediate takes no modifier");
                *bits = self.field(32..=63, (*bits).into()) as u32;
                return self.operand(kind.immediate.show(*bits));
            }
            Value::Reg(reg) => reg,
        };
        let at = match slot {
            Slot::A => 24,
            Slot::Upper => 64,
            Slot::Middle | Slot::Imm | Slot::Uniform => 32,
        };
        self.register(
            at,
            self.uniform || slot == Slot::Uniform,
            reg,
            kind.registers,
            Role::Read,
        );
        let reg = *reg;
        if let Reg::R(index) = reg
            && !reg.is_zero()
        {
            let source = match slot {
                Slot::A => 0,
                _ if slot == self.c_slot => 2,
                _ => 1,
            };
            self.cached_sources[source] = Some(Access {
                file: RegFile::R,
                index,
                count: kind.registers,
                role: Role::Read,
            });
        }
        match kind.negation {
            Some(_) => src.neg = self.bit(neg, src.neg),
            None => self.require(!src.neg, "this source cannot be negated"),
        }
        if kind.abs {
            src.abs = self.bit(abs, src.abs);
        } else {
            self.require(!src.abs, "this source takes no absolute value");
        }
        self.print(|listing| {
            let sign = if src.neg {
                kind.negation.unwrap_or('-').to_string()
            } else {
                String::new()
            };
            let bar = if src.abs { "|" } else { "" };
            listing.operands.push(format!("{sign}{bar}{reg}{bar}"));
            let traits = [(src.neg, "neg"), (src.abs, "abs")]
                .into_iter()
                .filter(|(set, _)| *set);
            listing
                .operand_traits
                .extend(traits.map(|(_, name)| name.to_owned()));
        });
    }

    /// The only source, which is B.
    pub(super) fn unary(&mut self, src: &mut Src, kind: Kind) {
        let slot = self.form_b(*src);
        self.src(slot, src, kind);
    }

    pub(super) fn binary(&mut self, a: &mut Src, b: &mut Src, kind: Kind) {
        self.src(Slot::A, a, kind);
        self.unary(b, kind);
    }

    /// Three sources, of which B or C may be other than a register.
    pub(super) fn ternary(&mut self, [a, b, c]: [&mut Src; 3], kinds: [Kind; 3]) {
        let [b_slot, c_slot] = self.form_bc(*b, *c);
        self.src(Slot::A, a, kinds[0]);
        self.src(b_slot, b, kinds[1]);
        self.src(c_slot, c, kinds[2]);
    }

    /// Three sources, of which only B may be.
    pub(super) fn ternary_b(&mut self, [a, b, c]: [&mut Src; 3], kind: Kind) {
        self.binary(a, b, kind);
        self.src(Slot::Upper, c, kind);
    }
}
