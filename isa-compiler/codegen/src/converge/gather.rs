//! Gathers the lanes for the program's collectives with `WARPSYNC`, where `BSYNC` may not have.
//!
//! That is done as late as can be, so that a lock's holder has let go before it waits: at the
//! collective, or at a branch that decides which lanes come to one.

use isa_sm90::*;

use super::analysis::Convergence;
use super::regions::Regions;
use crate::mir::{Block, Function, Inst, Kind, Loops, is_warp_wide};

/// Where a block's lanes come from, if a collective depends on that.
#[derive(Clone, Copy)]
enum Lanes {
    /// They are the whole warp, or were together when they took the edge here.
    Known,
    /// They are those at the end of block `start`.
    Like { start: usize, may_part: bool },
}

/// From block `first_astray` on, lanes may be apart for having yielded.
pub fn gather(function: &mut Function, loops: &Loops, converged: &[bool], first_astray: usize) {
    let count = function.blocks.len();
    let (lanes, decides) = trace_lanes(&function.blocks, loops, converged, first_astray < count);
    // The wait that would bring each block's lanes together at its end, if they are not.
    let mut due_after: Vec<Option<Warpsync>> = vec![None; count];
    for index in 0..count {
        let mut due = match lanes[index] {
            _ if converged[index] => (index >= first_astray).then(Warpsync::default),
            Some(Lanes::Like { start, may_part }) => {
                due_after[start].or_else(|| may_part.then(|| note_lanes(function, start)))
            }
            _ => None,
        };
        let block = &mut function.blocks[index];
        let mut is_whole = converged[index] && due.is_none();
        for inst in std::mem::take(&mut block.insts) {
            let wait = match inst.op {
                Op::Warpsync(_) | Op::Bar(_) => {
                    due = None;
                    let was_whole = std::mem::replace(&mut is_whole, true);
                    (!was_whole && matches!(inst.op, Op::Bar(_))).then(Warpsync::default)
                }
                _ => due.take_if(|_| needs_its_lanes(&inst)),
            };
            is_whole |= wait.is_some() && converged[index];
            block.insts.extend(wait.map(Inst::new));
            block.insts.push(inst);
        }
        if let Some(wait) = due.take_if(|_| decides[index]) {
            block.insts.insert(block.body().len(), Inst::new(wait));
        }
        due_after[index] = due;
    }
}

/// A barrier gathers the warp by itself.
fn needs_its_lanes(inst: &Inst) -> bool {
    let is_barrier = matches!(inst.op, Op::Bar(_) | Op::Warpsync(_));
    is_warp_wide(&inst.op) && !is_barrier && !inst.suits_any_lanes
}

/// Follows the lanes of each collective that only a part of the warp may run back to the whole
/// warp. Also gives the blocks whose lanes must leave together, as they decide which come.
fn trace_lanes(
    blocks: &[Block<Inst>],
    loops: &Loops,
    converged: &[bool],
    yields: bool,
) -> (Vec<Option<Lanes>>, Vec<bool>) {
    let (mut lanes, mut decides) = (vec![None; blocks.len()], vec![false; blocks.len()]);
    let partial = (0..blocks.len()).filter(|&block| !converged[block]);
    let mut pending =
        Vec::from_iter(partial.filter(|&block| blocks[block].insts.iter().any(needs_its_lanes)));
    if pending.is_empty() {
        return (lanes, decides);
    }
    let mut loses = vec![false; blocks.len()];
    // Spills and copies may yet lengthen a block, and so make it a join.
    for join in Convergence::with_short_joins(blocks, |inst| &inst.op).joins {
        loses[join.block] = yields || join.may_lose_lanes;
    }
    let mut regions = Regions::new(blocks, loops);
    while let Some(block) = pending.pop() {
        if converged[block] || lanes[block].is_some() {
            continue;
        }
        let region = (!loops.is_header(block)).then(|| regions.before(block));
        lanes[block] = Some(match region.filter(|region| region.leaks.is_empty()) {
            Some(region) => {
                let start = regions.start(block);
                let is_loss = |&inner: &usize| inner != start && loses[inner];
                let may_part = loses[block] || region.blocks.iter().any(is_loss);
                pending.push(start);
                Lanes::Like { start, may_part }
            }
            None => {
                for &pred in &blocks[block].preds {
                    decides[pred] = true;
                    pending.push(pred);
                }
                Lanes::Known
            }
        });
    }
    (lanes, decides)
}

/// Records the lanes that are together at the end of `block`, and gives the wait for them.
fn note_lanes(function: &mut Function, block: usize) -> Warpsync {
    let mask = function.vars.add(Kind::VECTOR).into();
    let vote = Vote {
        ballot: mask,
        src: PredSrc::TRUE,
        mode: VoteMode::Any,
        ..Vote::default()
    };
    let block = &mut function.blocks[block];
    block.insts.insert(block.body().len(), Inst::new(vote));
    Warpsync {
        mask: Some(mask),
        ..Warpsync::default()
    }
}
