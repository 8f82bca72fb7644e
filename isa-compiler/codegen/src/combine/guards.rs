//! Choices that only decide whether a value changes, as guards.

use isa_sm90::latency::{Pipe, pipe};
use isa_sm90::{Fmul, Op, Sel, Src};

use super::Combiner;
use crate::mir::{Inst, Kind, Var, is_warp_wide};

impl Combiner<'_> {
    pub(super) fn guarded(&mut self, op: Op) -> Option<Inst> {
        match op {
            Op::Sel(sel) => self.conditional_update(sel),
            Op::Fmul(fmul) => self
                .conditional_scaling(fmul, fmul.a, fmul.b)
                .or_else(|| self.conditional_scaling(fmul, fmul.b, fmul.a)),
            _ => None,
        }
    }

    /// `cond ? f(x) : x` is `f` under a guard.
    fn conditional_update(&mut self, Sel { dst, a, b, cond }: Sel) -> Option<Inst> {
        let (dst, a, b) = (Var::in_reg(dst)?, Var::in_src(a)?, Var::in_src(b)?);
        let (update, old, guard) =
            [(a, b, cond), (b, a, !cond)]
                .into_iter()
                .find_map(|(new, old, guard)| {
                    let update = Inst::new(self.sole_producer(new)?);
                    let cheap = matches!(pipe(&update.op), Pipe::Alu | Pipe::Fma)
                        && !is_warp_wide(&update.op);
                    let updates = self.vars.kind(old) == Kind::VECTOR
                        && self.vars.reads(&update).contains(&old);
                    (cheap && updates).then_some((update, old, guard))
                })?;
        let mut guarded = Inst {
            guard,
            otherwise: Some(old.number()),
            ..update
        };
        self.vars.rename_results(&mut guarded, &[dst]);
        Some(guarded)
    }

    /// `x * (cond ? factor : 1.0)`, as maths functions scale a denormal.
    fn conditional_scaling(&self, fmul: Fmul, x: Src, choice: Src) -> Option<Inst> {
        let plain = |src: Src| Var::in_src(src).filter(|_| !src.neg && !src.abs);
        let Op::Sel(Sel { a, b, cond, .. }) = self.sole_producer(plain(choice)?)? else {
            return None;
        };
        let is_one =
            |src: Src| plain(src).and_then(|var| self.vars.bits(var)) == Some(1f32.to_bits());
        let (factor, _, guard) = [(a, b, cond), (b, a, !cond)]
            .into_iter()
            .find(|&(_, other, _)| is_one(other))?;
        let otherwise = Some(plain(x)?.number());
        Some(Inst {
            guard,
            otherwise,
            ..Inst::new(Fmul {
                a: x,
                b: factor,
                ..fmul
            })
        })
    }
}
