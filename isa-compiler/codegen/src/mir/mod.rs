//! The machine IR: sm_90 operations on SSA variables.
//!
//! Blocks keep an order that makes analyses simple. Every edge leads to a later block, but for
//! the one back edge of each loop, and a loop is the run of blocks from its header to its latch.
//! A header has one other predecessor, the preheader. No edge is critical.
//!
//! A block with two successors ends in a `BRA`, and goes to the first if the `cond` holds.
//! Jumps and exits are implied. A `MOV` copies between variables of any two kinds.

mod dominators;
mod effects;
mod loops;
mod print;
mod vars;

pub use dominators::Dominators;
pub use effects::{has_effect, is_warp_wide, polls};
pub use loops::Loops;
pub use vars::{Group, Kind, Usage, Var, Vars};

use isa_sm90::{Instruction, Mov, Op, PredSrc};
use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub vars: Vars,
    pub blocks: Vec<Block<Inst>>,
}

/// Of [`Inst`]s before registers are allocated, and of [`Instruction`]s after.
#[derive(Clone, Debug)]
pub struct Block<I> {
    pub phis: Vec<Phi>,
    pub insts: Vec<I>,
    pub preds: Vec<usize>,
    pub succs: SmallVec<[usize; 2]>,
    /// Lanes that reach its branch together may go different ways.
    pub divergent: bool,
}

/// The arguments are in the order of the block's predecessors, and may be of any kind.
#[derive(Clone, Debug)]
pub struct Phi {
    pub dst: Var,
    pub args: Vec<Var>,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// A volatile or atomic access: neither dropped nor moved past another.
    pub volatile: bool,
    /// A warp-wide operation of our own, which is right for whichever lanes are together.
    pub suits_any_lanes: bool,
    pub guard: PredSrc,
    /// Names what the result is where the guard fails, if that matters. It may be of any kind.
    pub otherwise: Option<u32>,
}

impl Inst {
    pub fn new(op: impl Into<Op>) -> Self {
        Self::access(op, false)
    }

    pub fn access(op: impl Into<Op>, volatile: bool) -> Self {
        Self {
            op: op.into(),
            volatile,
            suits_any_lanes: false,
            guard: PredSrc::TRUE,
            otherwise: None,
        }
    }

    pub fn instruction(&self) -> Instruction {
        Instruction::new(self.op).when(self.guard)
    }

    pub fn copy(dst: Var, src: Var) -> Self {
        Self::new(Mov {
            dst: dst.into(),
            src: src.into(),
        })
    }

    /// The destination and the source.
    pub fn as_copy(&self) -> Option<(Var, Var)> {
        match self.op {
            Op::Mov(Mov { dst, src }) => Some((Var::in_reg(dst)?, Var::in_src(src)?)),
            _ => None,
        }
    }
}

impl<I> Default for Block<I> {
    fn default() -> Self {
        Self {
            phis: Vec::new(),
            insts: Vec::new(),
            preds: Vec::new(),
            succs: SmallVec::new(),
            divergent: false,
        }
    }
}

impl<I> Block<I> {
    /// Lanes that come here only end, so nobody need wait for them.
    pub fn only_exits(&self) -> bool {
        self.insts.is_empty() && self.succs.is_empty()
    }

    /// The instructions before its branch.
    pub fn body(&self) -> &[I] {
        &self.insts[..self.insts.len() - usize::from(self.succs.len() == 2)]
    }
}

impl Function {
    /// The copies, as destination and source, that the phis make on leaving `block`.
    pub fn copies_out_of(&self, block: usize) -> impl Iterator<Item = (Var, Var)> {
        self.blocks[block].succs.iter().flat_map(move |&succ| {
            let succ = &self.blocks[succ];
            let edge = succ.preds.iter().position(|&pred| pred == block);
            let edge = edge.expect("edges are listed at both ends");
            succ.phis.iter().map(move |phi| (phi.dst, phi.args[edge]))
        })
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// For each copy of a value that all lanes share, its source, from which it can be made again.
    pub fn repeatable_copies(&self) -> Vec<Option<Var>> {
        let mut sources = vec![None; self.vars.len()];
        for (dst, src) in self.insts().filter_map(Inst::as_copy) {
            sources[dst.index()] = self.vars.kind(src).is_uniform().then_some(src);
        }
        sources
    }

    /// How often each variable is read.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.vars.len()];
        for block in &self.blocks {
            let args = block.phis.iter().flat_map(|phi| &phi.args).copied();
            let reads = block.insts.iter().flat_map(|inst| self.vars.reads(inst));
            args.chain(reads).for_each(|var| counts[var.index()] += 1);
        }
        counts
    }
}

/// Keeps the blocks that `order` lists, in that order. No edge may lead to or from the others.
pub fn reorder<I>(blocks: &mut Vec<Block<I>>, order: &[usize]) {
    let mut numbers = vec![usize::MAX; blocks.len()];
    for (new, &old) in order.iter().enumerate() {
        numbers[old] = new;
    }
    let mut kept: Vec<_> = order
        .iter()
        .map(|&old| std::mem::take(&mut blocks[old]))
        .collect();
    for block in &mut kept {
        for end in block.preds.iter_mut().chain(&mut block.succs) {
            *end = numbers[*end];
        }
    }
    *blocks = kept;
}
