//! Atomics of a whole warp on one word, made as one. The chip would take them one by one.

use isa_ir as ir;
use isa_sm90::*;

use super::{Selector, default};
use crate::limits::WARP_LANES;
use crate::mir::{Inst, Var};
use crate::truth_table::{A, B};

impl Selector<'_> {
    /// Gives the result of `inst`, which `atomic` stands for, or nothing if it cannot be merged.
    pub(super) fn aggregate(&mut self, inst: &ir::Inst, atomic: Atomic) -> Option<Var> {
        let (pointer, operand) = (inst.args[0], inst.args[1]);
        let is_word = matches!(atomic.ty, AtomicType::U32 | AtomicType::S32);
        let steps = atomic.op == AtomicOp::Add && self.divergence.is_uniform(operand);
        let reduction = reduction(atomic.op).filter(|_| steps || atomic.dst == RZ)?;
        if !is_word || !self.divergence.is_uniform(pointer) {
            return None;
        }
        let first = self.out.blocks[self.block].insts.len();
        let result = self.lead_the_warp(atomic, operand, steps, reduction);
        for inst in &mut self.out.blocks[self.block].insts[first..] {
            inst.suits_any_lanes = true;
        }
        Some(result)
    }

    /// With `steps`, every lane adds the same.
    fn lead_the_warp(
        &mut self,
        atomic: Atomic,
        operand: ir::Value,
        steps: bool,
        reduction: ReduxOp,
    ) -> Var {
        let (operand, zero) = (self.word(operand), self.constant(0));
        let active = self.compute(|ballot| Vote {
            ballot,
            mode: VoteMode::Any,
            ..default()
        });
        let leader = self.compute(|dst| Flo {
            dst,
            src: active.into(),
            ..default()
        });
        let lane = self.compute(|dst| S2r {
            dst,
            src: SpecialReg::LaneId,
        });
        let guard = self.compare(IntCompare::Eq, ir::Sign::Unsigned, lane, leader, None);
        let total = if steps {
            self.steps(active, operand, zero)
        } else {
            let signed = atomic.ty == AtomicType::S32;
            self.compute(|dst| Redux {
                dst,
                src: operand.into(),
                op: reduction,
                signed,
            })
        };
        let op = without_unused_result(Atomic {
            data: total.into(),
            ..atomic
        });
        self.push(Inst {
            guard,
            ..Inst::access(op, true)
        });
        if atomic.dst == RZ {
            return zero;
        }

        let (src, lane, clamp) = (atomic.dst, leader.into(), Src::imm(WARP_LANES - 1));
        let first = self.compute(|dst| Shfl {
            dst,
            src,
            lane,
            clamp,
            ..default()
        });
        let lower = self.compute(|dst| S2r {
            dst,
            src: SpecialReg::LtMask,
        });
        let before = self.bitwise(A & B, active, lower);
        self.steps(before, operand, first)
    }

    /// `start`, plus a `step` for each lane of `lanes`.
    fn steps(&mut self, lanes: Var, step: Var, start: Var) -> Var {
        let count = self.compute(|dst| Popc {
            dst,
            src: lanes.into(),
        });
        match self.bits(step) {
            Some(1) => self.add(count, start),
            _ => self.multiply_add(count, step, start),
        }
    }
}

/// A global atomic that gives nothing back has a faster form.
pub(super) fn without_unused_result(atomic: Atomic) -> Op {
    let Atomic {
        address,
        data,
        op,
        ty,
        order,
        ..
    } = atomic;
    match atomic.dst == RZ && atomic.space == Space::Global && op != AtomicOp::Exch {
        true => Red {
            address,
            data,
            op,
            ty,
            order,
        }
        .into(),
        false => atomic.into(),
    }
}

fn reduction(op: AtomicOp) -> Option<ReduxOp> {
    match op {
        AtomicOp::Add => Some(ReduxOp::Sum),
        AtomicOp::Min => Some(ReduxOp::Min),
        AtomicOp::Max => Some(ReduxOp::Max),
        AtomicOp::And => Some(ReduxOp::And),
        AtomicOp::Or => Some(ReduxOp::Or),
        AtomicOp::Xor => Some(ReduxOp::Xor),
        AtomicOp::Inc | AtomicOp::Dec | AtomicOp::Exch => None,
    }
}
