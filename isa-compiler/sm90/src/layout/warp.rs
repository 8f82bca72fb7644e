//! Control flow, convergence, and what lanes and warps do together.

use super::sources::{BITS, Slot};
use super::{LayOut, Layout};
use crate::text::Hex;
use crate::*;

impl LayOut for S2r {
    fn lay_out(&mut self, l: &mut Layout) {
        l.uniform = l.variants(
            self.dst.is_uniform(),
            &[(false, "S2R", 0x119), (true, "S2UR", 0x1c3)],
        );
        l.fixed(9..=11, 4);
        l.dst(&mut self.dst, 1);
        l.special_register(&mut self.src);
    }
}

impl LayOut for Cs2r {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("CS2R", 0x805);
        l.either(80, &mut self.wide, ".32", "");
        l.dst(&mut self.dst, if self.wide { 2 } else { 1 });
        l.special_register(&mut self.src);
    }
}

impl LayOut for Shfl {
    fn lay_out(&mut self, l: &mut Layout) {
        const FORMS: [(u64, [bool; 2]); 4] = [
            (1, [false, false]),
            (2, [false, true]),
            (4, [true, false]),
            (7, [true, true]),
        ];
        l.operation("SHFL", 0x189);
        let mut immediate = [self.lane, self.clamp].map(|src| src.reg().is_none());
        let code = l.field(
            9..=11,
            FORMS
                .iter()
                .find(|form| form.1 == immediate)
                .map_or(0, |form| form.0),
        );
        immediate = FORMS
            .iter()
            .find(|form| form.0 == code)
            .map_or(immediate, |form| form.1);
        l.modifier(58..=59, &mut self.mode);
        l.pred_dst(81, &mut self.in_range);
        l.dst(&mut self.dst, 1);
        l.read(24, &mut self.src, 1);
        let operands = [
            (&mut self.lane, Slot::Middle, 53..=57),
            (&mut self.clamp, Slot::Upper, 40..=52),
        ];
        for ((src, slot, bits), immediate) in operands.into_iter().zip(immediate) {
            if immediate {
                let value = if let Value::Imm(value) = src.value {
                    value
                } else {
                    0
                };
                l.require(!src.neg && !src.abs, "an immediate takes no modifier");
                let value = l.field(bits, value.into());
                src.value = Value::Imm(value as u32);
                l.operand(Hex(value as i64));
            } else {
                l.src(slot, src, BITS);
            }
        }
    }
}

impl LayOut for Vote {
    fn lay_out(&mut self, l: &mut Layout) {
        let uniform = self.ballot.is_uniform() || self.result.is_uniform();
        let uniform = l.variants(uniform, &[(false, "VOTE", 0x006), (true, "VOTEU", 0x086)]);
        l.fixed(9..=11, 4);
        l.modifier(72..=73, &mut self.mode);
        l.register(16, uniform, &mut self.ballot, 1, Role::Write);
        l.operand(self.ballot);
        l.omit_if(self.ballot.is_zero());
        l.predicate(81, uniform, &mut self.result, Role::Write);
        l.operand(self.result);
        l.pred_src(87, &mut self.src);
    }
}

impl LayOut for Redux {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("REDUX", 0x3c4);
        l.modifier(78..=80, &mut self.op);
        l.flag(73, &mut self.signed, ".S32");
        l.uniform_dst(&mut self.dst);
        l.read(24, &mut self.src, 1);
    }
}

impl LayOut for Match {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("MATCH", 0x3a1);
        self.all = !l.bit(79, !self.all);
        l.text(if self.all { ".ALL" } else { ".ANY" });
        l.flag(73, &mut self.wide, ".U64");
        l.pred_dst(81, &mut self.agree);
        l.omit_if(!self.all);
        l.require(
            self.all || self.agree.is_true(),
            "MATCH.ANY has no predicate result",
        );
        l.dst(&mut self.dst, 1);
        l.read(24, &mut self.src, if self.wide { 2 } else { 1 });
    }
}

impl LayOut for Bar {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BAR", 0xb1d);
        l.modifier(74..=78, &mut self.mode);
        if self.mode != BarrierMode::Arrive {
            l.fixed(80..=80, 1);
            l.text(".DEFER_BLOCKING");
        }
        l.byte(54..=57, &mut self.id);
        l.operand(Hex(self.id.into()));
        l.require(
            self.threads != Some(0),
            "a barrier is for at least one warp",
        );
        let threads = l.field(42..=53, self.threads.unwrap_or(0).into()) as u16;
        self.threads = (threads != 0).then_some(threads);
        l.operand(Hex(threads.into()));
        l.omit_if(threads == 0);
        l.require(
            threads != 0 || self.mode != BarrierMode::Arrive,
            "BAR.ARV needs a thread count",
        );
        if matches!(self.mode, BarrierMode::Sync | BarrierMode::Arrive) {
            l.require(self.vote.is_true(), "only a reducing barrier takes a vote");
        } else {
            l.pred_src(87, &mut self.vote);
        }
    }
}

impl LayOut for BarIndirect {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BAR.SYNC.DEFER_BLOCKING", 0x31d);
        l.fixed(80..=80, 1);
        l.read(32, &mut self.src, 1);
        l.operand(self.src);
    }
}

impl LayOut for B2r {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("B2R.RESULT", 0x31c);
        l.fixed(78..=79, 1);
        l.dst(&mut self.dst, 1);
        l.optional_pred_dst(81, &mut self.result);
    }
}

impl LayOut for Bssy {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BSSY", 0x945);
        l.condition(&mut self.cond);
        l.barrier(16, &mut self.barrier, Role::Write);
        l.require(self.offset % 16 == 0, "the target is not an instruction");
        self.offset = l.signed_field(34..=63, self.offset / 4) * 4;
        l.target(self.offset);
    }
}

impl LayOut for Bsync {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BSYNC", 0x941);
        l.condition(&mut self.cond);
        l.barrier(16, &mut self.barrier, Role::Read);
    }
}

impl LayOut for Break {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BREAK", 0x942);
        l.condition(&mut self.cond);
        l.barrier(16, &mut self.barrier, Role::Read);
    }
}

impl LayOut for BmovFrom {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BMOV.32", 0x355);
        l.flag(84, &mut self.clear, ".CLEAR");
        l.dst(&mut self.dst, 1);
        l.barrier(24, &mut self.barrier, Role::Read);
    }
}

impl LayOut for BmovTo {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BMOV.32", 0x356);
        l.barrier(24, &mut self.barrier, Role::Write);
        l.read(32, &mut self.src, 1);
    }
}

impl LayOut for Warpsync {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("WARPSYNC", 0x148);
        let masked = l.present(9, &mut self.mask);
        l.fixed(10..=11, if masked { 0 } else { 2 });
        l.flag(85, &mut self.exclusive, ".EXCLUSIVE");
        let collective = l.present(86, &mut self.collective);
        l.text(if collective { ".COLLECTIVE" } else { "" });
        l.require(
            !self.exclusive || masked && !collective,
            "only a plain wait with a mask is exclusive",
        );
        l.text(if masked { "" } else { ".ALL" });
        l.condition(&mut self.cond);
        if let Some(mask) = &mut self.mask {
            l.read(24, mask, 1);
        }
        if let Some(offset) = &mut self.collective {
            l.split_offset(offset);
            l.target(*offset);
        }
    }
}

impl LayOut for Endcollective {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("ENDCOLLECTIVE", 0x91b);
        l.fixed(87..=90, 7);
    }
}

impl LayOut for Yield {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("YIELD", 0x946);
        l.condition(&mut self.cond);
    }
}

impl LayOut for Bra {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BRA", 0x947);
        l.modifier(32..=33, &mut self.mode);
        l.condition(&mut self.cond);
        l.present(91, &mut self.mask);
        if let Some(mask) = &mut self.mask {
            let tests_lanes = matches!(self.mode, BranchMode::Divergent | BranchMode::Convergent);
            l.require(tests_lanes, "only BRA.DIV and BRA.CONV take a mask");
            l.require(
                mask.reg().is_some() && !mask.abs,
                "the mask is a uniform register",
            );
            if let Value::Reg(reg) = &mut mask.value {
                l.register(24, true, reg, 1, Role::Read);
                mask.neg = l.bit(30, mask.neg);
                l.operand(format_args!("{}{reg}", if mask.neg { "~" } else { "" }));
            }
        }
        l.split_offset(&mut self.offset);
        l.target(self.offset);
    }
}

impl LayOut for Brx {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BRX", 0x949);
        l.condition(&mut self.cond);
        l.read(24, &mut self.target, 2);
        l.require(!self.target.is_zero(), "the target needs a register");
        l.split_offset(&mut self.offset);
        if self.offset != 0 {
            l.suffix(format_args!(" {}", Hex(self.offset)));
        }
    }
}

impl LayOut for Call {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("CALL.REL.NOINC", 0x944);
        l.fixed(86..=86, 1);
        l.condition(&mut self.cond);
        l.split_offset(&mut self.offset);
        l.target(self.offset);
    }
}

impl LayOut for Ret {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("RET.REL.NODEC", 0x950);
        l.fixed(86..=86, 1);
        l.condition(&mut self.cond);
        l.read(24, &mut self.target, 2);
        l.require(!self.target.is_zero(), "the target needs a register");
        l.split_offset(&mut self.offset);
        let mut base = 0;
        l.print(|listing| base = listing.reach(self.offset));
        l.suffix(format_args!(" {}", Hex(base)));
    }
}

impl LayOut for Lepc {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("LEPC", 0x94e);
        l.dst(&mut self.dst, 2);
        self.offset = l.signed_field(24..=81, self.offset);
        l.target(self.offset);
    }
}

impl LayOut for Exit {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("EXIT", 0x94d);
        l.condition(&mut self.cond);
    }
}

impl LayOut for Trap {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("BPT.TRAP", 0x95c);
        l.fixed(84..=86, 3);
        l.fixed(34..=36, 1);
        l.operand("0x1");
    }
}

impl LayOut for Nop {
    fn lay_out(&mut self, l: &mut Layout) {
        l.opcode("NOP", 0x918);
    }
}

impl super::Listing {
    fn reach(&self, offset: i64) -> i64 {
        (self.address as i64 + INSTRUCTION_BYTES as i64).wrapping_add(offset)
    }
}

impl Layout<'_> {
    fn special_register(&mut self, register: &mut SpecialReg) {
        self.choice(72..=79, register);
        self.operand(register.text());
        self.operand_trait(register.text());
    }

    fn condition(&mut self, cond: &mut PredSrc) {
        self.pred_src(87, cond);
        self.omit_if(cond.is_true());
    }

    /// The offset counts words of four bytes, and its low eight bits lie apart.
    fn split_offset(&mut self, offset: &mut i64) {
        self.require(*offset % 16 == 0, "the target is not an instruction");
        let low = self.field(16..=23, (*offset >> 2) as u64 & 0xff);
        let high = self.signed_field(34..=81, *offset >> 10);
        *offset = high << 10 | (low as i64) << 2;
    }

    fn target(&mut self, offset: i64) {
        self.print(|listing| {
            listing
                .operands
                .push(Hex(listing.reach(offset)).to_string())
        });
    }
}
