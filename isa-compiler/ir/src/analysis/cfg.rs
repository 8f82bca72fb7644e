//! The control-flow graph.

use smallvec::SmallVec;

use crate::{BlockId, Function};

pub(crate) type Blocks = SmallVec<[BlockId; 2]>;

/// The blocks that the entry reaches. Two edges between the same blocks count twice.
#[derive(Clone, Debug)]
pub struct Cfg {
    preds: Vec<Blocks>,
    succs: Vec<Blocks>,
    /// Reverse postorder, in which a branch's first edge comes first.
    pub rpo: Vec<BlockId>,
    position: Vec<u32>,
}

impl Cfg {
    pub fn new(f: &Function) -> Cfg {
        let succs = f.blocks.iter().map(|block| {
            block
                .terminator
                .edges()
                .iter()
                .map(|edge| edge.target)
                .collect()
        });
        Cfg::from_succs(succs.collect(), Function::ENTRY)
    }

    pub(crate) fn from_succs(succs: Vec<Blocks>, root: BlockId) -> Cfg {
        let mut seen = vec![false; succs.len()];
        seen[root.index()] = true;
        let mut rpo = Vec::with_capacity(succs.len());
        let mut stack = vec![(root, succs[root.index()].len())];
        while let Some((block, left)) = stack.last_mut() {
            if *left == 0 {
                rpo.push(*block);
                stack.pop();
                continue;
            }
            *left -= 1;
            let next = succs[block.index()][*left];
            if !std::mem::replace(&mut seen[next.index()], true) {
                stack.push((next, succs[next.index()].len()));
            }
        }
        rpo.reverse();
        let mut position = vec![u32::MAX; succs.len()];
        let mut preds = vec![Blocks::new(); succs.len()];
        for (i, &block) in rpo.iter().enumerate() {
            position[block.index()] = i as u32;
            for succ in &succs[block.index()] {
                preds[succ.index()].push(block);
            }
        }
        Cfg {
            preds,
            succs,
            rpo,
            position,
        }
    }

    /// Unreachable blocks included.
    pub fn block_count(&self) -> usize {
        self.succs.len()
    }

    /// In reverse postorder.
    pub fn preds(&self, block: BlockId) -> &[BlockId] {
        &self.preds[block.index()]
    }

    pub fn succs(&self, block: BlockId) -> &[BlockId] {
        &self.succs[block.index()]
    }

    /// The block's index in [`Cfg::rpo`].
    pub fn position(&self, block: BlockId) -> u32 {
        self.position[block.index()]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != u32::MAX
    }

    /// Whether the edge goes against the order. In a reducible graph these close the loops.
    pub fn is_retreating(&self, from: BlockId, to: BlockId) -> bool {
        self.position(to) <= self.position(from)
    }
}
