//! Where each field of each instruction lies, and how it is spelt.
//!
//! An operation describes itself once, by walking its fields through a [`Layout`]. The same walk
//! encodes, decodes, prints and visits registers, so those cannot disagree. Modifiers come in
//! the order of the disassembly, and so do operands. A walk may branch on a field only after it
//! has passed it, because decoding fills the fields in as it goes.
//!
//! Only encoding checks anything. The decoder is strict because it encodes what it found and
//! demands the same bits.

mod convert;
mod float;
mod integer;
mod memory;
mod sources;
mod warp;

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::latency::{self, Pipe};
use crate::{
    Access, Control, ConvergenceBarrier, Instruction, Modifier, Pred, PredSrc, Reg, RegFile, Role,
    SCOREBOARDS,
};

pub(crate) trait LayOut {
    fn lay_out(&mut self, l: &mut Layout);
}

type Bits = RangeInclusive<u32>;

pub(crate) enum Pass<'a> {
    Encode,
    Decode,
    Print(&'a mut Listing),
    Visit(&'a mut dyn FnMut(RegFile, &mut u32, u32, Role)),
}

/// An instruction's text, in pieces.
#[derive(Default)]
pub(crate) struct Listing {
    /// The instruction's own address, from which branch targets count.
    pub address: u64,
    pub guard: Option<String>,
    pub name: String,
    /// What the disassembler calls a special case, such as the `.MOV` of `IMAD.MOV`.
    pub alias: &'static str,
    pub modifiers: Vec<String>,
    pub operands: Vec<String>,
    /// What sets this form apart in its operands, such as a negated source.
    pub operand_traits: Vec<String>,
}

pub(crate) struct Layout<'a> {
    pass: Pass<'a>,
    pub word: u128,
    /// The first reason why the instruction has no encoding.
    pub refusal: Option<&'static str>,
    /// When decoding: bits 0-8 are one of this operation's.
    pub recognised: bool,
    /// The vector registers among sources A, B and C.
    pub cached_sources: [Option<Access>; 3],
    /// Where source C lies.
    c_slot: sources::Slot,
    /// The instruction runs on the uniform datapath.
    uniform: bool,
}

impl<'a> Layout<'a> {
    pub fn walk(pass: Pass<'a>, word: u128, instruction: &mut Instruction) -> Self {
        let mut layout = Self {
            pass,
            word,
            refusal: None,
            recognised: false,
            cached_sources: [None; 3],
            c_slot: sources::Slot::Upper,
            uniform: false,
        };
        instruction.op.lay_out(&mut layout);
        layout.guard(&mut instruction.guard);
        if matches!(
            latency::pipe(&instruction.op),
            Pipe::Control | Pipe::Transcendental | Pipe::Memory
        ) {
            layout.cached_sources = [None; 3];
        }
        if matches!(layout.pass, Pass::Encode | Pass::Decode) {
            layout.control(&mut instruction.control);
        }
        layout
    }

    fn decoding(&self) -> bool {
        matches!(self.pass, Pass::Decode)
    }

    fn require(&mut self, holds: bool, otherwise: &'static str) {
        if !holds && self.refusal.is_none() {
            self.refusal = Some(otherwise);
        }
    }

    /// The field's value: `value`, except when decoding.
    fn field(&mut self, bits: Bits, value: u64) -> u64 {
        let start = *bits.start();
        let mask = u64::MAX >> (63 - (bits.end() - start));
        match self.pass {
            Pass::Decode => return (self.word >> start) as u64 & mask,
            Pass::Encode => {
                self.require(value <= mask, "a value does not fit its field");
                self.word |= u128::from(value & mask) << start;
            }
            Pass::Print(_) | Pass::Visit(_) => {}
        }
        value
    }

    fn signed_field(&mut self, bits: Bits, value: i64) -> i64 {
        let spare = 63 - (bits.end() - bits.start());
        self.require(
            value << spare >> spare == value,
            "an offset does not fit its field",
        );
        (self.field(bits, (value as u64) << spare >> spare) as i64) << spare >> spare
    }

    fn bit(&mut self, bit: u32, value: bool) -> bool {
        self.field(bit..=bit, value.into()) == 1
    }

    fn byte(&mut self, bits: Bits, value: &mut u8) {
        *value = self.field(bits, (*value).into()) as u8;
    }

    fn fixed(&mut self, bits: Bits, value: u64) {
        self.field(bits, value);
    }

    /// Whether an optional field is there, by a flag bit.
    fn present<T: Default>(&mut self, bit: u32, value: &mut Option<T>) -> bool {
        let present = self.bit(bit, value.is_some());
        if present && value.is_none() {
            *value = Some(T::default());
        }
        present
    }

    fn print(&mut self, add: impl FnOnce(&mut Listing)) {
        if let Pass::Print(listing) = &mut self.pass {
            add(listing);
        }
    }

    fn text(&mut self, modifier: impl Display) {
        self.print(|listing| listing.modifiers.push(modifier.to_string()));
    }

    fn operand(&mut self, operand: impl Display) {
        self.print(|listing| listing.operands.push(operand.to_string()));
    }

    fn operand_trait(&mut self, description: impl Display) {
        self.print(|listing| listing.operand_traits.push(description.to_string()));
    }

    /// Extends the last operand.
    fn suffix(&mut self, suffix: impl Display) {
        self.print(|listing| {
            if let Some(last) = listing.operands.last_mut() {
                *last = format!("{last}{suffix}");
            }
        });
    }

    /// Extends the last operand inside the bars of an absolute value.
    fn inner_suffix(&mut self, suffix: &str) {
        self.print(|listing| {
            if let Some(last) = listing.operands.last_mut() {
                last.insert_str(last.trim_end_matches('|').len(), suffix);
            }
        });
    }

    /// Hides the last operand where the disassembler leaves it out.
    fn omit_if(&mut self, omitted: bool) {
        if omitted {
            self.print(|listing| drop(listing.operands.pop()));
        }
    }

    /// Bits 0-8 for each of an operation's variants. Returns the variant.
    fn variants<T: Copy + PartialEq>(&mut self, value: T, variants: &[(T, &str, u64)]) -> T {
        let own = variants.iter().find(|variant| variant.0 == value);
        self.require(own.is_some(), "the operation has no such variant");
        let opcode = self.field(0..=8, own.map_or(0, |variant| variant.2));
        let Some(&(value, name, _)) = variants.iter().find(|variant| variant.2 == opcode) else {
            return value;
        };
        self.recognised = true;
        self.print(|listing| listing.name.push_str(name));
        value
    }

    /// Bits 0-8, for an operation whose sources choose the form.
    fn operation(&mut self, name: &str, opcode: u64) {
        self.variants((), &[((), name, opcode)]);
    }

    /// Bits 0-11, for an operation with one form.
    fn opcode(&mut self, name: &str, opcode: u64) {
        self.operation(name, opcode & 0x1ff);
        self.fixed(9..=11, opcode >> 9);
    }

    /// An operation with a twin on the uniform datapath.
    fn twins(&mut self, uniform: bool, name: &str, opcode: u64, uniform_opcode: u64) {
        self.print(|listing| listing.name.push_str(if uniform { "U" } else { "" }));
        self.uniform = self.variants(
            uniform,
            &[(false, name, opcode), (true, name, uniform_opcode)],
        );
    }

    fn flag(&mut self, bit: u32, value: &mut bool, text: &str) {
        self.either(bit, value, "", text);
    }

    fn either(&mut self, bit: u32, value: &mut bool, clear: &str, set: &str) {
        *value = self.bit(bit, *value);
        self.text(if *value { set } else { clear });
    }

    /// An enumerated field that the caller spells.
    fn choice<M: Modifier>(&mut self, bits: Bits, value: &mut M) {
        let code = self.field(bits, value.code());
        self.adopt(code, value);
    }

    fn adopt<M: Modifier>(&mut self, code: u64, value: &mut M) {
        if self.decoding() {
            *value = M::ALL
                .iter()
                .copied()
                .find(|known| known.code() == code)
                .unwrap_or_default();
        }
    }

    fn modifier<M: Modifier>(&mut self, bits: Bits, value: &mut M) {
        self.choice(bits, value);
        self.text(value.text());
    }

    fn visit(&mut self, file: RegFile, index: &mut u32, count: u32, role: Role) {
        if let Pass::Visit(visitor) = &mut self.pass
            && (*index != file.size() || file == RegFile::B)
        {
            visitor(file, index, count, role);
        }
    }

    /// A group of `count` registers of the given file, unprinted.
    fn register(&mut self, at: u32, uniform: bool, reg: &mut Reg, count: u32, role: Role) {
        let (file, width) = if uniform {
            (RegFile::UR, 6)
        } else {
            (RegFile::R, 8)
        };
        let mut index = file.size();
        if !reg.is_zero() {
            index = reg.index();
            self.require(
                reg.is_uniform() == uniform,
                "a register is of the wrong file",
            );
            self.require(
                index.saturating_add(count) <= file.size(),
                "a register does not exist",
            );
            self.require(index % count == 0, "a register group is not aligned");
        }
        let index = self.field(at..=at + width - 1, index.into()) as u32;
        if self.decoding() || reg.is_zero() && matches!(self.pass, Pass::Print(_)) {
            *reg = if uniform {
                Reg::UR(index)
            } else {
                Reg::R(index)
            };
        }
        match reg {
            Reg::R(index) => self.visit(RegFile::R, index, count, role),
            Reg::UR(index) => self.visit(RegFile::UR, index, count, role),
        }
    }

    fn dst(&mut self, reg: &mut Reg, count: u32) {
        self.register(16, self.uniform, reg, count, Role::Write);
        self.operand(*reg);
    }

    fn uniform_dst(&mut self, reg: &mut Reg) {
        self.register(16, true, reg, 1, Role::Write);
        self.operand(*reg);
    }

    fn read(&mut self, at: u32, reg: &mut Reg, count: u32) {
        self.register(at, self.uniform, reg, count, Role::Read);
        self.operand(*reg);
    }

    /// A predicate of the given file, unprinted.
    fn predicate(&mut self, at: u32, uniform: bool, pred: &mut Pred, role: Role) {
        self.require(
            pred.is_true() || pred.is_uniform() == uniform,
            "a predicate is of the wrong file",
        );
        let index = self.field(at..=at + 2, pred.index().into()) as u32;
        if self.decoding() || pred.is_true() && matches!(self.pass, Pass::Print(_)) {
            *pred = if uniform {
                Pred::UP(index)
            } else {
                Pred::P(index)
            };
        }
        match pred {
            Pred::P(index) => self.visit(RegFile::P, index, 1, role),
            Pred::UP(index) => self.visit(RegFile::UP, index, 1, role),
        }
    }

    fn pred_dst(&mut self, at: u32, pred: &mut Pred) {
        self.predicate(at, self.uniform, pred, Role::Write);
        self.operand(*pred);
    }

    /// A predicate result that is not printed when it is discarded.
    fn optional_pred_dst(&mut self, at: u32, pred: &mut Pred) {
        self.pred_dst(at, pred);
        self.omit_if(pred.is_true());
    }

    fn pred_src(&mut self, at: u32, src: &mut PredSrc) {
        self.pred_src_of(at, self.uniform, src);
    }

    fn pred_src_of(&mut self, at: u32, uniform: bool, src: &mut PredSrc) {
        self.predicate(at, uniform, &mut src.pred, Role::Read);
        src.not = self.bit(at + 3, src.not);
        self.operand(*src);
    }

    /// A carry input, which is false when absent.
    fn carry_in(&mut self, at: u32, carry: Option<&mut PredSrc>) {
        match carry {
            Some(carry) => self.pred_src(at, carry),
            None => self.fixed(at..=at + 3, 0xf),
        }
    }

    fn barrier(&mut self, at: u32, barrier: &mut ConvergenceBarrier, role: Role) {
        barrier.0 = self.field(at..=at + 3, barrier.0.into()) as u32;
        self.visit(RegFile::B, &mut barrier.0, 1, role);
        self.operand(format_args!("B{}", barrier.0));
    }

    fn guard(&mut self, guard: &mut PredSrc) {
        self.predicate(12, self.uniform, &mut guard.pred, Role::Guard);
        guard.not = self.bit(15, guard.not);
        if guard.is_true() {
            if self.decoding() {
                *guard = PredSrc::TRUE;
            }
        } else {
            self.print(|listing| listing.guard = Some(guard.to_string()));
        }
    }

    fn control(&mut self, control: &mut Control) {
        self.byte(105..=108, &mut control.stall);
        control.yields = !self.bit(109, !control.yields);
        self.require(
            control.yields || (1..=11).contains(&control.stall),
            "this stall must yield",
        );
        for (at, scoreboard) in [
            (110, &mut control.write_scoreboard),
            (113, &mut control.read_scoreboard),
        ] {
            self.require(
                scoreboard.is_none_or(|n| n < SCOREBOARDS),
                "a scoreboard does not exist",
            );
            let code = self.field(at..=at + 2, scoreboard.map_or(7, u64::from));
            *scoreboard = (code != 7).then_some(code as u8);
        }
        self.byte(116..=121, &mut control.wait_mask);
        self.byte(122..=124, &mut control.reuse);
        let cached =
            (0..3).all(|bit| control.reuse >> bit & 1 == 0 || self.cached_sources[bit].is_some());
        self.require(
            cached,
            "only a vector source of an arithmetic instruction can be reused",
        );
        self.require(
            control.reuse == 0 || !control.yields,
            "reuse does not survive a yield",
        );
    }
}
