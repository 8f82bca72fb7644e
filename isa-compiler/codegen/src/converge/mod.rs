//! Keeps the lanes of a warp together.

mod analysis;
mod gather;
mod regions;

use isa_sm90::*;

use crate::mir::{Block, Function, Inst, Loops, polls};
use analysis::Convergence;

/// Lets a loop that may wait for other lanes of its warp yield to them, and gathers the lanes
/// that the program's collectives need. Gives the blocks that the whole warp runs as one.
pub fn prepare(function: &mut Function) -> Vec<bool> {
    let loops = Loops::new(&function.blocks);
    let mut converged = Convergence::new(&function.blocks, |inst| &inst.op).converged;
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let may_wait = loops.around(index).any(|header| !converged[header]);
        if may_wait && block.insts.iter().any(polls) {
            block.insts.insert(0, Inst::new(Yield::default()));
        }
    }
    let first_astray = first_astray(&function.blocks, &loops, |inst| &inst.op);
    gather::gather(function, &loops, &converged, first_astray);
    converged[first_astray..].fill(false);
    converged
}

/// Lanes pass a `BSYNC` without those that have yielded, so from this block on they may be apart.
fn first_astray<I>(blocks: &[Block<I>], loops: &Loops, op: fn(&I) -> &Op) -> usize {
    let is_yield = |inst| matches!(op(inst), Op::Yield(_));
    let mut yielding = (0..blocks.len()).filter(|&block| blocks[block].insts.iter().any(is_yield));
    (yielding.find_map(|block| loops.around(block).last())).unwrap_or(blocks.len())
}

/// Adds `BSSY`, `BSYNC` and `BREAK`, and a `WARPSYNC` where a whole warp must not lose lanes.
/// A `BSSY`'s offset is the block that has its `BSYNC`.
pub fn insert_barriers(blocks: &mut [Block<Instruction>]) {
    let Convergence { joins, converged } = Convergence::new(blocks, |inst| &inst.op);
    let mut leaving: Vec<Vec<Op>> = vec![Vec::new(); blocks.len()];
    let mut waiting: Vec<Option<Op>> = vec![None; blocks.len()];
    let mut gathering: Vec<Option<Op>> = vec![None; blocks.len()];
    let first_astray = first_astray(blocks, &Loops::new(blocks), |inst| &inst.op);
    for join in joins {
        let is_whole = converged[join.block] && join.block < first_astray;
        if is_whole && join.may_lose_lanes {
            gathering[join.block] = Some(Warpsync::default().into());
        }
        let Some(barrier) = join.barrier else {
            continue;
        };
        let cond = PredSrc::TRUE;
        let start = &mut blocks[join.start];
        let bssy = Instruction::new(Bssy {
            barrier,
            offset: join.block as i64,
            cond,
        });
        start.insts.insert(start.body().len(), bssy);
        waiting[join.block] = Some(Bsync { barrier, cond }.into());
        for leak in join.leaks {
            leaving[leak].push(Break { barrier, cond }.into());
        }
    }
    for (index, (block, leaving)) in blocks.iter_mut().zip(leaving).enumerate() {
        let first = (leaving.into_iter().chain(waiting[index])).chain(gathering[index]);
        block.insts.splice(..0, first.map(Instruction::new));
    }
}
