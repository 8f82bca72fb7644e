//! Passes over loops.

pub mod accumulators;
mod counting;
pub mod hoist;
pub mod rotate;
pub mod strength;
pub mod unroll;

use super::Context;
use crate::analysis::{Cfg, Dominators, LoopId, Loops};
use crate::*;

/// A function's loops, each with a preheader and one edge back.
pub struct Nest {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    /// The block of each instruction that there was.
    homes: Vec<BlockId>,
}

impl Nest {
    fn analyse(f: &Function) -> Nest {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Nest {
            cfg,
            dominators,
            loops,
            homes: f.inst_blocks(),
        }
    }

    /// Adds the blocks that the shape needs.
    pub fn new(f: &mut Function) -> Nest {
        let nest = Nest::analyse(f);
        f.clear_unreachable(&nest.cfg);
        let blocks = f.blocks.len();
        for (id, each) in nest.loops.loops.iter().enumerate() {
            let (back, entering): (Vec<_>, Vec<_>) = nest
                .cfg
                .preds(each.header)
                .iter()
                .partition(|&&pred| nest.loops.contains(id, pred));
            for (preds, is_shaped) in [
                (&entering, nest.loops.preheader(id, &nest.cfg).is_some()),
                (&back, back.len() == 1),
            ] {
                if !is_shaped {
                    let forwarder = f.add_forwarder(each.header);
                    preds
                        .iter()
                        .for_each(|&pred| f.retarget(pred, each.header, forwarder));
                }
            }
        }
        if f.blocks.len() == blocks {
            nest
        } else {
            Nest::analyse(f)
        }
    }

    fn preheader(&self, id: LoopId) -> BlockId {
        self.cfg.preds(self.loops.loops[id].header)[0]
    }

    /// The header and the latch.
    fn ends(&self, id: LoopId) -> (BlockId, BlockId) {
        (self.loops.loops[id].header, self.loops.loops[id].latches[0])
    }

    /// The edge into the loop, and the edge back.
    fn header_edges<'f>(&self, f: &'f Function, id: LoopId) -> (&'f Edge, &'f Edge) {
        let (header, latch) = self.ends(id);
        (f.edge(self.preheader(id), header), f.edge(latch, header))
    }

    fn insts<'a>(&'a self, f: &'a Function, id: LoopId) -> impl Iterator<Item = &'a Inst> {
        self.loops.loops[id]
            .blocks
            .iter()
            .flat_map(|&block| f.insts(block))
    }

    fn home(&self, f: &Function, value: Value) -> BlockId {
        match f.def(value) {
            Def::Inst(id) => self.homes[id.index()],
            Def::Param(block) => block,
            Def::Const(_) | Def::Undef => Function::ENTRY,
        }
    }

    fn is_invariant(&self, f: &Function, id: LoopId, value: Value) -> bool {
        !self.loops.contains(id, self.home(f, value))
    }

    /// How many of the loops around `user` change the value.
    pub fn level(&self, f: &Function, value: Value, user: BlockId) -> u32 {
        let changing = self
            .loops
            .around(user)
            .find(|&id| !self.is_invariant(f, id, value));
        changing.map_or(0, |id| self.loops.loops[id].depth)
    }

    /// Tells whether a block runs whenever the loop is entered, and in every iteration.
    fn always_run(&self, id: LoopId) -> impl Fn(BlockId) -> bool {
        let mut last = self.ends(id).1;
        for (exiting, _) in self.loops.exits(id, &self.cfg) {
            while !self.dominators.dominates(last, exiting) {
                last = self
                    .dominators
                    .idom(last)
                    .expect("the header dominates the loop");
            }
        }
        move |block| self.dominators.dominates(block, last)
    }
}

pub fn shape_loops(f: &mut Function, _: &Context) -> bool {
    Nest::new(f);
    false
}
