//! Floating-point arithmetic.

use super::sources::{F16X2, F32, F64, Kind, Slot};
use super::{LayOut, Layout};
use crate::text::Immediate;
use crate::*;

impl LayOut for Fadd {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FADD", 0x021);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(78..=79, &mut self.rounding);
        l.flag(77, &mut self.sat, ".SAT");
        l.dst(&mut self.dst, 1);
        l.src(Slot::A, &mut self.a, F32);
        let slot = l.form_addend(self.b, Slot::Middle);
        l.src(slot, &mut self.b, F32);
    }
}

impl LayOut for Fmul {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FMUL", 0x020);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(84..=86, &mut self.scale);
        l.modifier(78..=79, &mut self.rounding);
        l.flag(77, &mut self.sat, ".SAT");
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.b, F32);
    }
}

impl LayOut for Ffma {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FFMA", 0x023);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(78..=79, &mut self.rounding);
        l.flag(77, &mut self.sat, ".SAT");
        l.dst(&mut self.dst, 1);
        l.ternary([&mut self.a, &mut self.b, &mut self.c], [F32; 3]);
    }
}

impl LayOut for Fmnmx {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FMNMX", 0x009);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.flag(81, &mut self.nan, ".NAN");
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.b, F32);
        l.pred_src(87, &mut self.min);
    }
}

impl LayOut for Fsel {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FSEL", 0x008);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.b, F32);
        l.pred_src(87, &mut self.cond);
    }
}

impl LayOut for Fsetp {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FSETP", 0x00b);
        l.modifier(76..=79, &mut self.compare);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(74..=75, &mut self.op);
        l.pred_dst(81, &mut self.dst);
        l.discarded_pred(84);
        l.binary(&mut self.a, &mut self.b, F32);
        l.pred_src(87, &mut self.with);
    }
}

impl LayOut for Fset {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FSET.BF", 0x00a);
        l.modifier(76..=79, &mut self.compare);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(74..=75, &mut self.op);
        l.dst(&mut self.dst, 1);
        l.binary(&mut self.a, &mut self.b, F32);
        l.pred_src(87, &mut self.with);
    }
}

impl LayOut for Fchk {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("FCHK", 0x102);
        l.pred_dst(81, &mut self.dst);
        l.binary(&mut self.a, &mut self.b, F32);
    }
}

impl LayOut for Mufu {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("MUFU", 0x108);
        l.modifier(74..=77, &mut self.function);
        l.flag(72, &mut self.half, ".F16");
        let double = matches!(self.function, MufuFunction::Rcp64h | MufuFunction::Rsq64h);
        l.require(
            !(double && self.half),
            "a function of doubles takes no half",
        );
        l.dst(&mut self.dst, 1);
        let immediate = match (double, self.half) {
            (true, _) => Immediate::F64,
            (_, true) => Immediate::F16,
            _ => Immediate::F32,
        };
        l.unary(&mut self.src, Kind { immediate, ..F32 });
        l.require(
            !self.half || !matches!(self.src.value, Value::Imm(0x1_0000..)),
            "a half has 16 bits",
        );
    }
}

impl LayOut for Dadd {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("DADD", 0x029);
        l.modifier(78..=79, &mut self.rounding);
        l.dst(&mut self.dst, 2);
        l.src(Slot::A, &mut self.a, F64);
        let slot = l.form_addend(self.b, Slot::Upper);
        l.src(slot, &mut self.b, F64);
    }
}

impl LayOut for Dmul {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("DMUL", 0x028);
        l.modifier(78..=79, &mut self.rounding);
        l.dst(&mut self.dst, 2);
        l.binary(&mut self.a, &mut self.b, F64);
    }
}

impl LayOut for Dfma {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("DFMA", 0x02b);
        l.modifier(78..=79, &mut self.rounding);
        l.dst(&mut self.dst, 2);
        l.ternary([&mut self.a, &mut self.b, &mut self.c], [F64; 3]);
    }
}

impl LayOut for Dsetp {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("DSETP", 0x02a);
        l.choice(76..=79, &mut self.compare);
        l.text(match self.compare {
            FloatCompare::False => ".MIN",
            FloatCompare::True => ".MAX",
            compare => compare.text(),
        });
        l.modifier(74..=75, &mut self.op);
        l.pred_dst(81, &mut self.dst);
        l.pred_dst(84, &mut self.inverse);
        l.src(Slot::A, &mut self.a, F64);
        let slot = l.form_addend(self.b, Slot::Middle);
        l.src(slot, &mut self.b, F64);
        l.pred_src(87, &mut self.with);
    }
}

impl LayOut for Hadd2 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("HADD2", 0x030);
        l.flag(78, &mut self.widen, ".F32");
        l.flag(80, &mut self.ftz, ".FTZ");
        l.flag(77, &mut self.sat, ".SAT");
        l.dst(&mut self.dst, 1);
        l.half(Slot::A, &mut self.a);
        let slot = l.form_addend(self.b.src, Slot::Middle);
        l.half(slot, &mut self.b);
        let converts = self.a == HalfSrc::from(-Src::from(RZ)) && self.b.swizzle != Swizzle::Both;
        l.require(!self.widen || converts, "HADD2.F32 adds one half to -RZ");
    }
}

impl LayOut for Hmul2 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("HMUL2", 0x032);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.flag(77, &mut self.sat, ".SAT");
        l.dst(&mut self.dst, 1);
        l.half(Slot::A, &mut self.a);
        let slot = l.form_b(self.b.src);
        l.half(slot, &mut self.b);
    }
}

impl LayOut for Hfma2 {
    fn lay_out(&mut self, l: &mut Layout) {
        self.mma = l.variants(
            self.mma,
            &[(false, "HFMA2", 0x031), (true, "HFMA2.MMA", 0x035)],
        );
        l.flag(80, &mut self.ftz, ".FTZ");
        l.flag(77, &mut self.sat, ".SAT");
        l.dst(&mut self.dst, 1);
        let [b_slot, c_slot] = l.form_bc(self.b.src, self.c.src);
        l.half(Slot::A, &mut self.a);
        l.half(b_slot, &mut self.b);
        l.half(c_slot, &mut self.c);
        let swizzled = [self.a, self.b, self.c]
            .iter()
            .any(|half| half.swizzle != Swizzle::Both);
        l.require(!(self.mma && swizzled), "HFMA2.MMA takes no swizzle");
    }
}

impl LayOut for Hmnmx2 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("HMNMX2", 0x040);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.flag(81, &mut self.nan, ".NAN");
        l.dst(&mut self.dst, 1);
        l.half(Slot::A, &mut self.a);
        let slot = l.form_b(self.b.src);
        l.half(slot, &mut self.b);
        l.pred_src(87, &mut self.min);
    }
}

impl LayOut for Hset2 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("HSET2", 0x033);
        l.flag(71, &mut self.as_float, ".BF");
        l.modifier(76..=79, &mut self.compare);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(69..=70, &mut self.op);
        l.dst(&mut self.dst, 1);
        l.half(Slot::A, &mut self.a);
        let slot = l.form_addend(self.b.src, Slot::Middle);
        l.half(slot, &mut self.b);
        l.pred_src(87, &mut self.with);
    }
}

impl LayOut for Hsetp2 {
    fn lay_out(&mut self, l: &mut Layout) {
        l.operation("HSETP2", 0x034);
        l.modifier(76..=79, &mut self.compare);
        l.flag(80, &mut self.ftz, ".FTZ");
        l.modifier(69..=70, &mut self.op);
        l.pred_dst(81, &mut self.dst[0]);
        l.pred_dst(84, &mut self.dst[1]);
        l.half(Slot::A, &mut self.a);
        let slot = l.form_addend(self.b.src, Slot::Middle);
        l.half(slot, &mut self.b);
        l.pred_src(87, &mut self.with);
    }
}

impl Layout<'_> {
    fn half(&mut self, slot: Slot, half: &mut HalfSrc) {
        let (modifier_bits, swizzle) = match slot {
            Slot::A => ([72, 73], 74),
            Slot::Upper => ([84, 83], 81),
            Slot::Middle | Slot::Imm | Slot::Uniform => ([63, 62], 60),
        };
        self.src_with(slot, &mut half.src, F16X2, modifier_bits);
        if slot == Slot::Imm {
            return self.require(
                half.swizzle == Swizzle::Both,
                "an immediate takes no swizzle",
            );
        }
        self.choice(swizzle..=swizzle + 1, &mut half.swizzle);
        if slot == Slot::Uniform {
            self.inner_suffix(half.swizzle.text());
        } else {
            self.suffix(half.swizzle.text());
        }
        self.operand_trait(half.swizzle.text());
    }
}
