//! Keeps the lanes of a warp together.

mod analysis;

use isa_sm90::*;

use crate::mir::{Block, Function, Inst, Kind, Loops, is_warp_wide, polls};
use analysis::{Convergence, Join};

/// Lets a loop that may wait for other lanes of its warp yield to them, and gathers the lanes
/// that the program's collectives need. Gives the blocks that the whole warp runs as one.
pub fn prepare(function: &mut Function) -> Vec<bool> {
    let blocks = &function.blocks;
    let loops = Loops::new(blocks);
    let mut converged = Convergence::new(blocks, |inst| &inst.op).converged;
    let leading = leading_to_partial_collectives(blocks, &converged);
    let yields = Vec::from_iter((0..blocks.len()).map(|block| {
        let may_wait = loops.around(block).any(|header| !converged[header]);
        may_wait && !leading[block] && blocks[block].insts.iter().any(polls)
    }));
    let first_astray = first_astray(&loops, blocks.len(), |block| yields[block]);

    for (index, block) in function.blocks.iter_mut().enumerate() {
        let insts = std::mem::take(&mut block.insts);
        if yields[index] {
            block.insts.push(Inst::new(Yield::default()));
        }
        let mut gathered = converged[index] && index < first_astray;
        for inst in insts {
            let needs_all =
                matches!(inst.op, Op::Bar(_)) || converged[index] && is_collective(&inst);
            if needs_all && !gathered && !matches!(inst.op, Op::Warpsync(_)) {
                block.insts.push(Inst::new(Warpsync::default()));
            }
            gathered |= needs_all;
            block.insts.push(inst);
        }
        if converged[index] && leading[index] && !gathered {
            let end = block.body().len();
            block.insts.insert(end, Inst::new(Warpsync::default()));
        }
    }

    if leading.contains(&true) {
        // Spills and copies may yet lengthen a block, and so make it a join.
        let joins = Convergence::with_short_joins(&function.blocks, |inst| &inst.op).joins;
        let is_needed = |join: &&Join| leading[join.block] && !converged[join.block];
        for join in joins.iter().filter(is_needed) {
            if join.may_lose_lanes && join.leaks.is_empty() {
                gather_by_mask(function, join);
            }
        }
    }
    converged[first_astray..].fill(false);
    converged
}

fn is_collective(inst: &Inst) -> bool {
    is_warp_wide(&inst.op) && !inst.suits_any_lanes
}

/// The blocks on the way from the last that the whole warp runs to a collective that only a part
/// of it may run. No lane may go astray on that way, so nothing there yields.
fn leading_to_partial_collectives(blocks: &[Block<Inst>], converged: &[bool]) -> Vec<bool> {
    // A barrier gathers the warp by itself.
    let needs_lanes =
        |inst: &Inst| is_collective(inst) && !matches!(inst.op, Op::Bar(_) | Op::Warpsync(_));
    let mut leading = vec![false; blocks.len()];
    let partial = (0..blocks.len()).filter(|&block| !converged[block]);
    let mut pending =
        Vec::from_iter(partial.filter(|&block| blocks[block].insts.iter().any(needs_lanes)));
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut leading[block], true) && !converged[block] {
            pending.extend(&blocks[block].preds);
        }
    }
    leading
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

/// Adds `BSSY`, `BSYNC` and `BREAK`, and a `WARPSYNC` where a whole warp must not lose lanes.
/// A `BSSY`'s offset is the block that has its `BSYNC`.
pub fn insert_barriers(blocks: &mut [Block<Instruction>]) {
    let Convergence { joins, converged } = Convergence::new(blocks, |inst| &inst.op);
    let mut leaving: Vec<Vec<Op>> = vec![Vec::new(); blocks.len()];
    let mut waiting: Vec<Option<Op>> = vec![None; blocks.len()];
    let mut gathering: Vec<Option<Op>> = vec![None; blocks.len()];
    let first_astray = first_astray(&Loops::new(blocks), blocks.len(), |block| {
        (blocks[block].insts.iter()).any(|inst| matches!(inst.op, Op::Yield(_)))
    });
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
