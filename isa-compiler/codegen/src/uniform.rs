//! Moves integer arithmetic on arguments and group ids to the uniform datapath.
//!
//! A result there takes no vector register, and an instruction reads it as cheaply as one.
//! Comparisons and phis stay: a branch needs a vector predicate, so a uniform loop counter would
//! cost an instruction more.

use isa_sm90::*;

use crate::mir::{Function, Kind, Var};
use crate::sources::sources;

/// Uniform registers are written only in `converged` blocks.
pub fn promote(function: &mut Function, converged: &[bool]) {
    let vars = &mut function.vars;
    let blocks = function
        .blocks
        .iter_mut()
        .zip(converged)
        .filter(|(_, converged)| **converged);
    for inst in blocks.flat_map(|(block, _)| &mut block.insts) {
        if inst.guard.is_true()
            && vars
                .reads(inst)
                .iter()
                .all(|&var| vars.kind(var).is_uniform())
            && let Some(twin) = uniform_twin(inst.op)
        {
            inst.op = twin;
            for var in vars.writes(inst) {
                let predicate = vars.kind(var) == Kind::PREDICATE;
                vars.set_kind(
                    var,
                    if predicate {
                        Kind::UNIFORM_PREDICATE
                    } else {
                        Kind::UNIFORM
                    },
                );
            }
        }
    }
}

fn uniform_twin(mut op: Op) -> Option<Op> {
    let dst = match &mut op {
        Op::S2r(S2r {
            dst,
            src: SpecialReg::CtaIdX | SpecialReg::CtaIdY | SpecialReg::CtaIdZ,
        })
        | Op::Lop3(Lop3 {
            dst, nonzero: PT, ..
        })
        | Op::Shf(Shf { dst, .. })
        | Op::Prmt(Prmt { dst, .. })
        | Op::Imad(Imad {
            dst,
            mode: ImadMode::Low | ImadMode::Wide,
            carry_out: PT,
            carry_in: None,
            ..
        }) => dst,
        Op::Iadd3(Iadd3 {
            dst,
            carry_out,
            carry_in,
            ..
        }) => {
            carry_out.iter_mut().for_each(move_predicate);
            carry_in
                .iter_mut()
                .flatten()
                .for_each(|carry| move_predicate(&mut carry.pred));
            dst
        }
        Op::Lea(Lea {
            dst,
            carry_out,
            carry_in,
            ..
        }) => {
            move_predicate(carry_out);
            carry_in
                .iter_mut()
                .for_each(|carry| move_predicate(&mut carry.pred));
            dst
        }
        _ => return None,
    };
    *dst = Some(Reg::UR(dst.index())).filter(|_| !dst.is_zero())?;
    for src in sources(&mut op).into_iter().flatten() {
        if let Value::Reg(reg) = &mut src.value
            && !reg.is_zero()
        {
            *reg = Reg::UR(reg.index());
        }
    }
    Some(op)
}

fn move_predicate(pred: &mut Pred) {
    if let Some(var) = Var::in_pred(*pred) {
        *pred = Pred::UP(var.number());
    }
}
