//! Keeps the lanes of a warp together.

mod analysis;

use isa_sm90::*;

use crate::mir::{Block, Function, Inst, Kind, Loops, is_warp_wide, polls};
use analysis::{Convergence, Join};

/// Lets a loop that may wait for other lanes of its warp yield to them, and gathers the warp
/// before operations that need all of it. Gives the blocks that the whole warp runs as one.
pub fn prepare(function: &mut Function) -> Vec<bool> {
    let loops = Loops::new(&function.blocks);
    let Convergence {
        mut joins,
        mut converged,
    } = Convergence::new(&function.blocks, |inst| &inst.op);
    let may_wait = |block| loops.around(block).any(|header| !converged[header]);
    let first_astray = first_astray(&loops, function.blocks.len(), |block| {
        may_wait(block) && function.blocks[block].insts.iter().any(polls)
    });

    for (index, block) in function.blocks.iter_mut().enumerate() {
        let insts = std::mem::take(&mut block.insts);
        if may_wait(index) && insts.iter().any(polls) {
            block.insts.push(Inst::new(Yield::default()));
        }
        let mut gathered = converged[index] && index < first_astray;
        for inst in insts {
            let needs_all =
                matches!(inst.op, Op::Bar(_)) || converged[index] && is_warp_wide(&inst.op);
            if needs_all && !gathered && !matches!(inst.op, Op::Warpsync(_)) {
                block.insts.push(Inst::new(Warpsync::default()));
            }
            gathered |= needs_all;
            block.insts.push(inst);
        }
    }
    converged[first_astray..].fill(false);

    // What the analysis takes for a part of a warp may be all of it, as a collective needs.
    let has_partial_collective = (function.blocks.iter().zip(&converged))
        .any(|(block, &all)| !all && block.insts.iter().any(|inst| is_warp_wide(&inst.op)));
    joins.retain(|join| join.may_lose_lanes && join.leaks.is_empty());
    joins.retain(|join| has_partial_collective && join.block < first_astray);
    for join in joins.iter().filter(|join| !converged[join.block]) {
        gather_by_mask(function, join);
    }
    converged
}

/// Lanes pass a `BSYNC` without those that have yielded, so from this block on they may be apart.
fn first_astray(loops: &Loops, blocks: usize, yields: impl Fn(usize) -> bool) -> usize {
    let mut yielding = (0..blocks).filter(|&block| yields(block));
    (yielding.find_map(|block| loops.around(block).last())).unwrap_or(blocks)
}

/// Makes the lanes that start a region together leave its join together.
fn gather_by_mask(function: &mut Function, join: &Join) {
    let mask = function.vars.add(Kind::VECTOR).into();
    let start = &mut function.blocks[join.start];
    let vote = Vote {
        ballot: mask,
        src: PredSrc::TRUE,
        mode: VoteMode::Any,
        ..Vote::default()
    };
    start.insts.insert(start.body().len(), Inst::new(vote));
    let wait = Warpsync {
        mask: Some(mask),
        ..Warpsync::default()
    };
    function.blocks[join.block].insts.insert(0, Inst::new(wait));
}

/// Adds `BSSY`, `BSYNC` and `BREAK`, and a `WARPSYNC` where a whole warp must not lose lanes. A `BSSY`'s offset is the block that has its `BSYNC`.
///
/// Outer joins get the barriers. Past the sixteenth, lanes stay apart until an outer join, which
/// costs only time.
pub fn insert_barriers(blocks: &mut [Block<Instruction>]) {
    let Convergence {
        mut joins,
        converged,
    } = Convergence::new(blocks, |inst| &inst.op);
    joins.sort_by_key(|join| (join.start, std::cmp::Reverse(join.block)));
    let mut busy_until = [0; RegFile::B.size() as usize];
    let mut leaving: Vec<Vec<Op>> = vec![Vec::new(); blocks.len()];
    let mut waiting: Vec<Option<Op>> = vec![None; blocks.len()];
    let mut gathering: Vec<Option<Op>> = vec![None; blocks.len()];
    let first_astray = first_astray(&Loops::new(blocks), blocks.len(), |block| {
        (blocks[block].insts.iter()).any(|inst| matches!(inst.op, Op::Yield(_)))
    });
    for join in joins {
        let free = busy_until.iter().position(|&end| end <= join.start);
        let is_whole = converged[join.block] && join.block < first_astray;
        if is_whole && (free.is_none() || join.may_lose_lanes) {
            gathering[join.block] = Some(Warpsync::default().into());
        }
        let Some(free) = free else { continue };
        busy_until[free] = join.block;
        let (barrier, cond) = (ConvergenceBarrier(free as u32), PredSrc::TRUE);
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
