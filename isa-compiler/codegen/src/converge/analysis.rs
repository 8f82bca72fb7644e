//! Finds where lanes that have parted should wait for each other.
//!
//! Lanes meet wherever paths merge or leave a loop. Such a join's region starts at its
//! dominator, lifted out of the loops that the join is not in, and has the blocks from there that
//! lead to the join. Every lane that starts the region arrives, leaks out of it, or exits.
//! Lanes wait at a join only for those that can still reach it, so waits form no cycle.
//!
//! Each block knows the latest block at which its lanes may have parted from others that they
//! have not met again. A join is needed if that lies in its region.

use isa_sm90::{ConvergenceBarrier, Op, RegFile};

use crate::mir::{Block, Dominators, Loops, is_warp_wide};

/// Lanes may run this many instructions apart to save a barrier.
const SHORT_BLOCK: usize = 6;

pub struct Join {
    pub start: usize,
    pub block: usize,
    /// The blocks, each with one predecessor, by which lanes leave the region.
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
        let count = blocks.len();
        let mut analysis = Analysis {
            blocks,
            op,
            skips_short,
            loops: Loops::new(blocks),
            dominators: Dominators::new(blocks),
            parted: vec![None; count],
            thinning: vec![false; count],
            leaves_parent: vec![false; count],
            visited_for: vec![0; count],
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
    loops: Loops,
    dominators: Dominators,
    parted: Vec<Option<usize>>,
    /// Of a loop: its lanes may leave it in different rounds.
    thinning: Vec<bool>,
    /// Of a loop: one of its exits leaves the loop around it too.
    leaves_parent: Vec<bool>,
    visited_for: Vec<usize>,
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
        let dominator = self.dominators.immediate(block);
        self.parted[block] = preds().map(|pred| self.parted_on_edge(pred, block)).max()?;

        let outermost = self.loops.around_only(dominator, block).last();
        let start = outermost.map_or(dominator, |header| self.loops.preheader(header));
        let merges = preds().count() > 1;
        let meets = (merges || outermost.is_some()) && !blocks[block].only_exits();
        if !meets || self.parted[block] < Some(start) {
            return None;
        }
        let leaks = self.leaks(start, block);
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

    fn leaks(&mut self, start: usize, join: usize) -> Vec<usize> {
        let mut region = Vec::new();
        let mut pending = self.blocks[join].preds.clone();
        self.visited_for[join] = join;
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.visited_for[block], join) != join {
                region.push(block);
                pending.extend(self.blocks[block].preds.iter().filter(|_| block != start));
            }
        }
        let succs = region
            .iter()
            .flat_map(|&block| &self.blocks[block].succs)
            .copied();
        succs
            .filter(|&succ| self.visited_for[succ] != join && !self.blocks[succ].only_exits())
            .collect()
    }
}
