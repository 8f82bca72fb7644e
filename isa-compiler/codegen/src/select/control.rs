//! Blocks and edges, put in the order that the machine IR keeps.

use isa_ir::analysis::Cfg;
use isa_ir::{self as ir, BlockId, Edge, Terminator, Type};
use isa_sm90::{Bra, PredSrc, Reg};

use super::{Selector, default};
use crate::error::{Error, Result};
use crate::mir::{self, Block, Inst, Kind, Phi, Var};
use crate::truth_table::A;

/// Where a block goes: the position of an IR block, then before (0), at (1) or after (2) it.
type Rank = (usize, u8);

struct Placement {
    /// Of each IR block.
    positions: Vec<usize>,
    pred_counts: Vec<usize>,
    ranks: Vec<Rank>,
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self, cfg: &Cfg) -> Result<()> {
        let order = nested_order(self.ir, cfg)?;
        let mut placement = Placement {
            positions: vec![0; order.len()],
            pred_counts: self.ir.block_ids().map(|id| cfg.preds(id).len()).collect(),
            ranks: Vec::new(),
        };
        for (position, id) in order.iter().enumerate() {
            placement.positions[id.index()] = position;
        }
        placement.ranks = placement.positions.iter().map(|&at| (at, 1)).collect();
        self.out.blocks.resize_with(order.len(), Block::default);
        self.define_descriptor();
        for id in self.ir.block_ids() {
            if placement.pred_counts[id.index()] > 1 {
                self.add_phis(id);
            }
        }

        for &id in &order {
            self.block = id.index();
            for inst in self.ir.insts(id) {
                self.instruction(inst)?;
            }
            match &self.ir[id].terminator {
                Terminator::Jump(edge) if self.only_returns(edge.target) => {}
                Terminator::Jump(edge) => self.connect(edge, &placement),
                Terminator::Branch(cond, edges) => {
                    self.out.blocks[id.index()].divergent = !self.divergence.is_uniform(*cond);
                    self.branch(self.truth(*cond), edges, &mut placement);
                }
                Terminator::Return(_) | Terminator::Unreachable => {}
                Terminator::Switch(..) => return Err(Error::Unsupported("a switch".into())),
            }
        }

        let blocks = &mut self.out.blocks;
        let reached = |&block: &usize| block == 0 || !blocks[block].preds.is_empty();
        let mut order: Vec<_> = (0..blocks.len()).filter(reached).collect();
        order.sort_by_key(|&block| placement.ranks[block]);
        mir::reorder(blocks, &order);
        Ok(())
    }

    fn define_descriptor(&mut self) {
        let zero = self.constant(0);
        let pair = [(); 2].map(|()| self.out.vars.add(Kind::UNIFORM));
        pair.iter()
            .for_each(|&var| self.push(Inst::copy(var, zero)));
        self.descriptor = Reg::UR(self.out.vars.number(&pair));
    }

    fn only_returns(&self, id: BlockId) -> bool {
        self.ir[id].insts.is_empty() && self.ir[id].terminator.edges().is_empty()
    }

    fn add_phis(&mut self, id: BlockId) {
        for &param in &self.ir[id].params {
            let dsts = if self.ir.ty(param) == Type::I1 {
                let dst = self.out.vars.add(Kind::PREDICATE);
                self.truths[param.index()] = dst.into();
                mir::Group::from_slice(&[dst])
            } else {
                self.words[param.index()] = self.fresh(self.word_count(param)).0;
                self.words[param.index()].clone()
            };
            let phis = dsts.iter().map(|&dst| Phi {
                dst,
                args: Vec::new(),
            });
            self.out.blocks[id.index()].phis.extend(phis);
        }
    }

    fn branch(&mut self, cond: PredSrc, edges: &[Edge; 2], placement: &mut Placement) {
        let from = self.block;
        self.emit(Bra { cond, ..default() });
        for edge in edges {
            let target = edge.target.index();
            let (here, there) = (placement.positions[from], placement.positions[target]);
            self.block = from;
            if self.only_returns(edge.target) {
                self.split_edge((usize::MAX, 0), placement);
                continue;
            }
            if placement.pred_counts[target] > 1 {
                let rank = if there <= here { (here, 2) } else { (there, 0) };
                self.split_edge(rank, placement);
            }
            self.connect(edge, placement);
        }
    }

    /// Goes on in a new successor of the current block.
    fn split_edge(&mut self, rank: Rank, placement: &mut Placement) {
        placement.ranks.push(rank);
        self.out.blocks.push(Block::default());
        let new = self.out.blocks.len() - 1;
        self.link(new);
        self.block = new;
    }

    fn link(&mut self, target: usize) {
        self.out.blocks[self.block].succs.push(target);
        self.out.blocks[target].preds.push(self.block);
    }

    fn connect(&mut self, edge: &Edge, placement: &Placement) {
        let target = edge.target.index();
        self.link(target);
        if placement.pred_counts[target] == 1 {
            for (param, &arg) in self.ir[edge.target].params.iter().zip(&edge.args) {
                self.words[param.index()] = self.words(arg);
                self.truths[param.index()] = self.truth(arg);
            }
            return;
        }
        let mut args = Vec::new();
        for &arg in &edge.args {
            match self.ir.ty(arg) {
                Type::I1 => args.push(self.truth_variable(self.truth(arg))),
                _ => args.extend(self.words(arg)),
            }
        }
        for (phi, arg) in self.out.blocks[target].phis.iter_mut().zip(args) {
            phi.args.push(arg);
        }
    }

    fn truth_variable(&mut self, truth: PredSrc) -> Var {
        match Var::in_pred(truth.pred) {
            None => self.constant(truth.is_true().into()),
            Some(var) if !truth.not => var,
            Some(_) => self.predicate_logic(A, [truth, PredSrc::TRUE, PredSrc::TRUE]),
        }
    }
}

/// The blocks, which are numbered in reverse postorder, with each loop's gathered after its header.
fn nested_order(kernel: &ir::Function, cfg: &Cfg) -> Result<Vec<BlockId>> {
    let count = kernel.blocks.len();
    // The header of the innermost loop around each block, apart from one that it heads.
    let mut parents: Vec<Option<BlockId>> = vec![None; count];
    for header in kernel.block_ids().rev() {
        let preds = cfg.preds(header);
        let mut pending: Vec<_> = preds
            .iter()
            .copied()
            .filter(|&pred| pred >= header)
            .collect();
        if !pending.is_empty() && (pending.len(), preds.len()) != (1, 2) {
            return Err(Error::Unsupported(
                "a loop without one latch and one preheader".into(),
            ));
        }
        while let Some(mut block) = pending.pop() {
            while let Some(parent) = parents[block.index()] {
                block = parent;
            }
            if block < header {
                return Err(Error::Unsupported("irreducible control flow".into()));
            }
            if block != header {
                parents[block.index()] = Some(header);
                pending.extend(cfg.preds(block));
            }
        }
    }
    let mut members = vec![Vec::new(); count];
    let mut pending = Vec::new();
    for block in kernel.block_ids().rev() {
        match parents[block.index()] {
            Some(header) => members[header.index()].push(block),
            None => pending.push(block),
        }
    }
    let mut order = Vec::with_capacity(count);
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.append(&mut members[block.index()]);
    }
    Ok(order)
}
