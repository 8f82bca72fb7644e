//! Keeps the lanes of a warp together.

mod analysis;

use isa_sm90::*;

use crate::mir::{Block, Function, Inst, Loops, is_warp_wide, polls};
use analysis::Convergence;

/// Lets a loop that may wait for other lanes of its warp yield to them, and gathers the warp
/// before operations that need all of it. Gives the blocks that the whole warp runs as one.
pub fn prepare(function: &mut Function) -> Vec<bool> {
    let loops = Loops::new(&function.blocks);
    let mut converged = Convergence::new(&function.blocks, |inst| &inst.op).converged;
    let may_wait = |block| loops.around(block).any(|header| !converged[header]);
    // Lanes pass a `BSYNC` without those that have yielded, so from here on they may be apart.
    let first_astray = (0..function.blocks.len())
        .filter(|&block| may_wait(block) && function.blocks[block].insts.iter().any(polls))
        .find_map(|block| loops.around(block).last())
        .unwrap_or(function.blocks.len());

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
    converged
}

/// Adds `BSSY`, `BSYNC` and `BREAK`. A `BSSY`'s offset is the block that has its `BSYNC`.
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
    for join in joins {
        let Some(free) = busy_until.iter().position(|&end| end <= join.start) else {
            waiting[join.block] = converged[join.block].then(|| Warpsync::default().into());
            continue;
        };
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
    for ((block, leaving), waiting) in blocks.iter_mut().zip(leaving).zip(waiting) {
        block.insts.splice(
            ..0,
            leaving.into_iter().chain(waiting).map(Instruction::new),
        );
    }
}
