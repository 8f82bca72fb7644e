//! A block's region starts at its dominator, lifted out of the loops that the block is not in, and
//! has the blocks from there that lead to it. Every lane that starts the region arrives, leaks out
//! of it, or exits.

use crate::mir::{Block, Dominators, Loops};

pub struct Regions<'a, I> {
    blocks: &'a [Block<I>],
    loops: &'a Loops,
    dominators: Dominators,
    visited_for: Vec<usize>,
}

pub struct Region {
    pub blocks: Vec<usize>,
    /// The blocks, each with one predecessor, by which lanes leave.
    pub leaks: Vec<usize>,
}

impl<'a, I> Regions<'a, I> {
    pub fn new(blocks: &'a [Block<I>], loops: &'a Loops) -> Self {
        Self {
            blocks,
            loops,
            dominators: Dominators::new(blocks),
            visited_for: vec![0; blocks.len()],
        }
    }

    pub fn start(&self, block: usize) -> usize {
        let dominator = self.dominators.immediate(block);
        let outermost = self.loops.around_only(dominator, block).last();
        outermost.map_or(dominator, |header| self.loops.preheader(header))
    }

    pub fn leaves_loop(&self, block: usize) -> bool {
        self.start(block) != self.dominators.immediate(block)
    }

    /// The region of `end`, which may be asked for once.
    pub fn before(&mut self, end: usize) -> Region {
        let (start, mut blocks) = (self.start(end), Vec::new());
        let mut pending = self.blocks[end].preds.clone();
        self.visited_for[end] = end;
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.visited_for[block], end) != end {
                blocks.push(block);
                pending.extend(self.blocks[block].preds.iter().filter(|_| block != start));
            }
        }
        let succs = blocks.iter().flat_map(|&block| &self.blocks[block].succs);
        let leaks = (succs.copied())
            .filter(|&succ| self.visited_for[succ] != end && !self.blocks[succ].only_exits())
            .collect();
        Region { blocks, leaks }
    }
}
