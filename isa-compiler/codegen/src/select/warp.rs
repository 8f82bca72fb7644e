//! Ids, barriers, and what the lanes of a warp do together.

use isa_ir::{self as ir, HardwareId, Reduce, Shuffle, Sign};
use isa_sm90::*;

use super::{Selector, default};
use crate::limits::WARP_LANES;

impl Selector<'_> {
    pub(super) fn warp(&mut self, inst: &ir::Inst) -> Option<()> {
        if inst.args.iter().any(|&arg| self.word_count(arg) > 1) {
            return None;
        }
        let result = match inst.op {
            ir::Op::Barrier => {
                self.emit(Bar::default());
                return Some(());
            }
            ir::Op::SubGroupBarrier => {
                self.emit(Warpsync::default());
                return Some(());
            }
            ir::Op::Id(id) => {
                let src = special_register(id)?;
                self.compute(|dst| S2r { dst, src })
            }
            ir::Op::Shuffle(shuffle) => self.shuffle(shuffle, inst),
            ir::Op::Vote(vote) => {
                let mode = match vote {
                    ir::Vote::All => VoteMode::All,
                    ir::Vote::Any => VoteMode::Any,
                };
                let src = self.truth(inst.args[0]);
                let result = self.test(|result| Vote {
                    result,
                    src,
                    mode,
                    ..default()
                });
                return self.define_truth(inst, result.into());
            }
            ir::Op::Ballot => {
                let src = self.truth(inst.args[0]);
                self.compute(|ballot| Vote {
                    ballot,
                    src,
                    mode: VoteMode::Any,
                    ..default()
                })
            }
            ir::Op::Reduce(reduce) => {
                let (op, signed) = match reduce {
                    Reduce::Add => (ReduxOp::Sum, false),
                    Reduce::Min(sign) => (ReduxOp::Min, sign == Sign::Signed),
                    Reduce::Max(sign) => (ReduxOp::Max, sign == Sign::Signed),
                    Reduce::And => (ReduxOp::And, false),
                    Reduce::Or => (ReduxOp::Or, false),
                    Reduce::Xor => (ReduxOp::Xor, false),
                };
                // It passes through the scratch uniform register once registers are allocated.
                let src = self.reg(inst.args[0]);
                self.compute(|dst| Redux {
                    dst,
                    src,
                    op,
                    signed,
                })
            }
            _ => return None,
        };
        self.define(inst, &[result])
    }

    fn shuffle(&mut self, shuffle: Shuffle, inst: &ir::Inst) -> crate::mir::Var {
        let (mode, limit) = match shuffle {
            Shuffle::Index => (ShuffleMode::Index, WARP_LANES - 1),
            Shuffle::Up => (ShuffleMode::Up, 0),
            Shuffle::Down => (ShuffleMode::Down, WARP_LANES - 1),
            Shuffle::Xor => (ShuffleMode::Butterfly, WARP_LANES - 1),
        };
        let (src, lane) = (self.reg(inst.args[0]), self.word(inst.args[1]));
        let lane = self
            .bits(lane)
            .map_or(lane.into(), |bits| Src::imm(bits % WARP_LANES));
        self.compute(|dst| Shfl {
            dst,
            in_range: PT,
            src,
            lane,
            clamp: Src::imm(limit),
            mode,
        })
    }
}

fn special_register(id: HardwareId) -> Option<SpecialReg> {
    use SpecialReg::*;
    match id {
        HardwareId::Local(axis) => [TidX, TidY, TidZ].get(usize::from(axis)).copied(),
        HardwareId::Group(axis) => [CtaIdX, CtaIdY, CtaIdZ].get(usize::from(axis)).copied(),
        HardwareId::Lane => Some(LaneId),
    }
}
