//! Builds SSA form for cells: parameters at iterated dominance frontiers, then one renaming walk.

use super::cells::{self, Cells, Lane};
use super::usage::Usage;
use crate::analysis::{Cfg, Dominators};
use crate::edit::Replacements;
use crate::*;

pub fn rename(f: &mut Function, cfg: &Cfg, usage: &Usage) -> bool {
    let cells = Cells::new(f, cfg, usage);
    if cells.0.is_empty() {
        return false;
    }
    let dominators = Dominators::new(cfg);
    let joined = place_params(f, cfg, &dominators, usage, &cells);
    let mut state = State {
        current: cells.0.iter().map(|cell| f.undef(cell.ty)).collect(),
        undo: Vec::new(),
        cells,
    };
    let mut replacements = Replacements::default();
    let mut open: Vec<(BlockId, usize)> = Vec::new();
    for &block in &dominators.preorder {
        while let Some((_, mark)) = open.pop_if(|(above, _)| !dominators.dominates(*above, block)) {
            state
                .undo
                .drain(mark..)
                .rev()
                .for_each(|(cell, value)| state.current[cell] = value);
        }
        open.push((block, state.undo.len()));
        for &cell in &joined[block.index()] {
            state.set(cell, f.add_param(block, state.cells.0[cell].ty));
        }
        let mut b = Builder::new(f, block);
        for id in std::mem::take(&mut b.f[block].insts) {
            let Some(lanes) = Lane::all_of(b.f, usage, &b.f[id]) else {
                b.f[block].insts.push(id);
                continue;
            };
            let inst = b.f[id].clone();
            for (i, lane) in lanes.into_iter().enumerate() {
                match inst.op {
                    Op::Load(_) => replacements.set(inst.results[i], state.read(&mut b, lane)),
                    _ => state.write(&mut b, lane, replacements.get(inst.args[i + 1])),
                }
            }
        }
        for edge in f[block].terminator.edges_mut() {
            edge.args.extend(
                joined[edge.target.index()]
                    .iter()
                    .map(|&cell| state.current[cell]),
            );
        }
    }
    replacements.apply(f);
    true
}

/// For each block, the cells for which it needs a parameter.
fn place_params(
    f: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    usage: &Usage,
    cells: &Cells,
) -> Vec<Vec<usize>> {
    let mut writers: Vec<Vec<BlockId>> = vec![Vec::new(); cells.0.len()];
    let mut is_live_in = vec![false; cells.0.len()];
    for &block in &cfg.rpo {
        for inst in f.insts(block) {
            for piece in Lane::all_of(f, usage, inst)
                .into_iter()
                .flatten()
                .flat_map(Lane::pieces)
            {
                let cell = cells.find(piece);
                if writers[cell].last() != Some(&block) {
                    let is_store = matches!(inst.op, Op::Store(_));
                    is_live_in[cell] |= !is_store || piece.ty.bits() < cells.0[cell].ty.bits();
                    writers[cell].extend(is_store.then_some(block));
                }
            }
        }
    }
    let frontiers = dominators.frontiers(cfg);
    let mut joined: Vec<Vec<usize>> = vec![Vec::new(); f.blocks.len()];
    for (cell, mut pending) in writers
        .into_iter()
        .enumerate()
        .filter(|&(cell, _)| is_live_in[cell])
    {
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if joined[join.index()].last() != Some(&cell) {
                    joined[join.index()].push(cell);
                    pending.push(join);
                }
            }
        }
    }
    joined
}

struct State {
    cells: Cells,
    current: Vec<Value>,
    undo: Vec<(usize, Value)>,
}

impl State {
    fn set(&mut self, cell: usize, value: Value) {
        self.undo
            .push((cell, std::mem::replace(&mut self.current[cell], value)));
    }

    /// The cell of a piece, and the piece's offset in it.
    fn locate(&self, piece: Lane) -> (usize, u64) {
        let cell = self.cells.find(piece);
        (cell, (piece.offset - self.cells.0[cell].offset) as u64)
    }

    fn read(&self, b: &mut Builder, lane: Lane) -> Value {
        let read_piece = |piece| {
            let (cell, offset) = self.locate(piece);
            cells::extract(b, self.current[cell], offset, piece.ty)
        };
        let pieces: Values = lane.pieces().map(read_piece).collect();
        let whole = if pieces.len() == 1 {
            pieces[0]
        } else {
            b.regroup(&pieces, lane.ty.bytes())[0]
        };
        b.bitcast(whole, lane.ty)
    }

    fn write(&mut self, b: &mut Builder, lane: Lane, value: Value) {
        for piece in lane.pieces() {
            let part = cells::extract(b, value, (piece.offset - lane.offset) as u64, piece.ty);
            let (cell, offset) = self.locate(piece);
            self.set(cell, cells::insert(b, self.current[cell], offset, part));
        }
    }
}
