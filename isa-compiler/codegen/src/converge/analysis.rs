//! Finds where lanes that have parted should wait for each other.
//!
//! Lanes meet wherever paths merge or leave a loop. They wait at such a join only for those in its
//! region, which can still reach it, so waits form no cycle.
//!
//! Each block knows the latest block at which its lanes may have parted from others that they
//! have not met again. A join is needed if that lies in its region.

use isa_sm90::{ConvergenceBarrier, Op, RegFile};

use super::regions::Regions;
use crate::mir::{Block, Loops, is_warp_wide};

/// Lanes may run this many instructions apart to save a barrier.
const SHORT_BLOCK: usize = 6;

pub struct Join {
    pub start: usize,
    pub block: usize,
    pub leaks: Vec<usize>,
    /// Outer joins get the barriers, and those past the sixteenth level none.
    pub barrier: Option<ConvergenceBarrier>,
    /// It has no barrier, or lanes may leave a region within this one for good. Those that wait
    /// there for them then sleep on, and this join's `BSYNC` lets the others pass.
    pub may_lose_lanes: bool,
}

pub struct Convergence {
    /// Outer ones first.
    pub joins: Vec<Join>,
    /// Whether all the warp's lanes that have not exited run each block together.
    pub converged: Vec<bool>,
}

impl Convergence {
    pub fn new<I>(blocks: &[Block<I>], op: fn(&I) -> &Op) -> Self {
        Self::analyse(blocks, op, true)
    }

    /// Has also the joins that are not worth a barrier.
    pub fn with_short_joins<I>(blocks: &[Block<I>], op: fn(&I) -> &Op) -> Self {
        Self::analyse(blocks, op, false)
    }

    fn analyse<I>(blocks: &[Block<I>], op: fn(&I) -> &Op, skips_short: bool) -> Self {
        let (count, loops) = (blocks.len(), &Loops::new(blocks));
        let mut analysis = Analysis {
            blocks,
            op,
            skips_short,
            loops,
            regions: Regions::new(blocks, loops),
            parted: vec![None; count],
            thinning: vec![false; count],
            leaves_parent: vec![false; count],
        };
        let mut joins = Vec::new();
        for block in 0..count {
            joins.extend(analysis.enter(block));
            analysis.leave(block);
        }
        mark_losses(blocks, &mut joins);
        assign_barriers(&mut joins);
        let converged = (0..count).map(|block| {
            analysis.parted[block].is_none()
                && analysis
                    .loops
                    .around(block)
                    .all(|header| !analysis.thinning[header])
        });
        Self {
            joins,
            converged: converged.collect(),
        }
    }
}

/// `joins` are in the order of their blocks.
fn mark_losses<I>(blocks: &[Block<I>], joins: &mut [Join]) {
    let exits = |block: &Block<I>| block.succs.iter().any(|&succ| blocks[succ].only_exits());
    let (mut next, mut last_exit, mut last_left) = (0, None, None);
    for join in joins {
        join.may_lose_lanes = last_left > Some(join.start);
        last_exit = last_exit.max((next..join.block).rfind(|&block| exits(&blocks[block])));
        next = join.block;
        if !join.leaks.is_empty() || last_exit >= Some(join.start) {
            last_left = Some(join.block);
        }
    }
}

fn assign_barriers(joins: &mut [Join]) {
    joins.sort_by_key(|join| (join.start, std::cmp::Reverse(join.block)));
    let mut busy_until = [0; RegFile::B.size() as usize];
    for join in joins {
        match busy_until.iter().position(|&end| end <= join.start) {
            Some(free) => {
                busy_until[free] = join.block;
                join.barrier = Some(ConvergenceBarrier(free as u32));
            }
            None => join.may_lose_lanes = true,
        }
    }
}

struct Analysis<'a, I> {
    blocks: &'a [Block<I>],
    op: fn(&I) -> &Op,
    skips_short: bool,
    loops: &'a Loops,
    regions: Regions<'a, I>,
    parted: Vec<Option<usize>>,
    /// Of a loop: its lanes may leave it in different rounds.
    thinning: Vec<bool>,
    /// Of a loop: one of its exits leaves the loop around it too.
    leaves_parent: Vec<bool>,
}

impl<I> Analysis<'_, I> {
    fn enter(&mut self, block: usize) -> Option<Join> {
        let blocks = self.blocks;
        let preds = || {
            blocks[block]
                .preds
                .iter()
                .copied()
                .filter(|&pred| pred < block)
        };
        self.parted[block] = preds().map(|pred| self.parted_on_edge(pred, block)).max()?;

        let start = self.regions.start(block);
        let merges = preds().count() > 1;
        let meets = (merges || self.regions.leaves_loop(block)) && !blocks[block].only_exits();
        if !meets || self.parted[block] < Some(start) {
            return None;
        }
        let leaks = self.regions.before(block).leaks;
        let parted = if leaks.is_empty() {
            self.parted[start]
        } else {
            Some(start)
        };
        if !merges && parted.is_some() && self.ends_soon(block, !leaks.is_empty()) {
            return None;
        }
        self.parted[block] = parted;
        Some(Join {
            start,
            block,
            leaks,
            barrier: None,
            may_lose_lanes: false,
        })
    }

    fn leave(&mut self, block: usize) {
        let parted = self.parted_after(block);
        for &succ in self.blocks[block]
            .succs
            .iter()
            .filter(|&&succ| !self.blocks[succ].only_exits())
        {
            let mut left = self.loops.around_only(block, succ).peekable();
            while let Some(header) = left.next() {
                self.thinning[header] |= parted >= Some(header);
                self.leaves_parent[header] |= left.peek().is_some();
            }
        }
        let mut around = self.loops.around(block);
        if let (Some(header), Some(parent)) = (around.next(), around.next())
            && self.loops.latch(header) == block
        {
            self.thinning[parent] |= self.thinning[header] && self.leaves_parent[header];
        }
    }

    fn parted_after(&self, block: usize) -> Option<usize> {
        let Block {
            divergent, succs, ..
        } = &self.blocks[block];
        let both_go_on =
            succs.len() == 2 && succs.iter().all(|&succ| !self.blocks[succ].only_exits());
        if *divergent && both_go_on {
            Some(block)
        } else {
            self.parted[block]
        }
    }

    fn parted_on_edge(&self, from: usize, to: usize) -> Option<usize> {
        let thinned = self
            .loops
            .around_only(from, to)
            .find(|&header| self.thinning[header]);
        self.parted_after(from)
            .max(thinned.map(|header| self.loops.preheader(header)))
    }

    /// Whether a loop's exit soon leads to another join, or is a side exit from the kernel.
    fn ends_soon(&self, block: usize, has_other_exits: bool) -> bool {
        let Block { insts, succs, .. } = &self.blocks[block];
        self.skips_short
            && insts.len() <= SHORT_BLOCK
            && !insts.iter().map(self.op).any(is_warp_wide)
            && match succs[..] {
                [] => has_other_exits,
                [succ] => self.blocks[succ].preds.len() > 1 && !self.loops.is_header(succ),
                _ => false,
            }
    }
}
