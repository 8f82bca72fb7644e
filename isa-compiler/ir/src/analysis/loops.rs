//! The forest of natural loops.

use super::{Cfg, Dominators};
use crate::BlockId;

/// An index into [`Loops::loops`].
pub type LoopId = usize;

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// In reverse postorder, those of inner loops included.
    pub blocks: Vec<BlockId>,
    /// The source of each edge back to the header.
    pub latches: Vec<BlockId>,
    pub is_innermost: bool,
}

#[derive(Clone, Debug)]
pub struct Loops {
    /// Inner loops come before the loops around them.
    pub loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let mut loops: Vec<Loop> = Vec::new();
        let mut innermost = vec![None; cfg.block_count()];
        for &header in cfg.rpo.iter().rev() {
            let latches: Vec<_> = cfg
                .preds(header)
                .iter()
                .copied()
                .filter(|&pred| dominators.dominates(header, pred))
                .collect();
            if latches.is_empty() {
                continue;
            }
            let id = loops.len();
            let mut pending = latches.clone();
            loops.push(Loop {
                header,
                parent: None,
                depth: 1,
                blocks: Vec::new(),
                latches,
                is_innermost: true,
            });
            innermost[header.index()] = Some(id);
            while let Some(block) = pending.pop() {
                let Some(mut outermost) = innermost[block.index()] else {
                    innermost[block.index()] = Some(id);
                    pending.extend(cfg.preds(block));
                    continue;
                };
                while let Some(parent) = loops[outermost].parent {
                    outermost = parent;
                }
                if outermost != id {
                    loops[outermost].parent = Some(id);
                    loops[id].is_innermost = false;
                    pending.extend(cfg.preds(loops[outermost].header));
                }
            }
        }
        for id in (0..loops.len()).rev() {
            loops[id].depth += loops[id].parent.map_or(0, |parent| loops[parent].depth);
        }
        for &block in &cfg.rpo {
            let mut around = innermost[block.index()];
            while let Some(id) = around {
                loops[id].blocks.push(block);
                around = loops[id].parent;
            }
        }
        Loops { loops, innermost }
    }

    /// `None` also for a block that is newer than the analysis.
    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost.get(block.index()).copied().flatten()
    }

    /// The loops around a block, from the inside.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.around(block).any(|around| around == id)
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.innermost(block)
            .is_some_and(|id| self.loops[id].header == block)
    }

    /// The edges that leave a loop, as `(from, to)`.
    pub fn exits(&self, id: LoopId, cfg: &Cfg) -> Vec<(BlockId, BlockId)> {
        let edges = self.loops[id]
            .blocks
            .iter()
            .flat_map(|&from| cfg.succs(from).iter().map(move |&to| (from, to)));
        edges.filter(|&(_, to)| !self.contains(id, to)).collect()
    }

    /// The one block that enters the loop, if it does nothing but jump there.
    pub fn preheader(&self, id: LoopId, cfg: &Cfg) -> Option<BlockId> {
        let Loop {
            header, latches, ..
        } = &self.loops[id];
        let preds = cfg.preds(*header);
        (preds.len() == latches.len() + 1 && cfg.succs(preds[0]).len() == 1).then_some(preds[0])
    }
}
