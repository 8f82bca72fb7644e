//! Dominator trees, by the iteration of Cooper, Harvey and Kennedy.

use super::cfg::{Blocks, Cfg};
use crate::{BlockId, Function, Terminator};

#[derive(Clone, Debug)]
pub struct Dominators {
    idom: Vec<Option<BlockId>>,
    /// The indices in the preorder that each block's subtree takes.
    subtree: Vec<std::ops::Range<u32>>,
    /// The tree in preorder. In a reducible graph only back edges go against it.
    pub preorder: Vec<BlockId>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let mut parent = vec![u32::MAX; cfg.rpo.len()];
        parent[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (i, &block) in cfg.rpo.iter().enumerate().skip(1) {
                // Latest first, so that a ladder of early exits is climbed only once.
                let preds = cfg
                    .preds(block)
                    .iter()
                    .rev()
                    .map(|&pred| cfg.position(pred));
                let common = preds
                    .filter(|&pred| parent[pred as usize] != u32::MAX)
                    .reduce(|mut a, mut b| {
                        while a != b {
                            (a, b) = (parent[a.max(b) as usize], a.min(b));
                        }
                        a
                    });
                let common = common.expect("a predecessor comes earlier in the order");
                changed |= std::mem::replace(&mut parent[i], common) != common;
            }
        }

        let mut size = vec![1; parent.len()];
        for i in (1..parent.len()).rev() {
            size[parent[i] as usize] += size[i];
        }
        let mut tree = Dominators {
            idom: vec![None; cfg.block_count()],
            subtree: vec![0..0; cfg.block_count()],
            preorder: cfg.rpo.clone(),
        };
        let mut next_child = vec![0; parent.len()];
        for (i, &block) in cfg.rpo.iter().enumerate() {
            let start = next_child[parent[i] as usize];
            next_child[parent[i] as usize] += size[i];
            next_child[i] = start + 1;
            tree.idom[block.index()] = (i != 0).then(|| cfg.rpo[parent[i] as usize]);
            tree.subtree[block.index()] = start..start + size[i];
            tree.preorder[start as usize] = block;
        }
        tree
    }

    /// Post-dominators. A block whose paths meet only by leaving the function has no `idom`.
    pub fn post(f: &Function, cfg: &Cfg) -> Dominators {
        Self::post_of(f, cfg, |_| true)
    }

    /// Post-dominators for the lanes that stay: a branch to a bare return does not count, since
    /// nobody waits for lanes that take it.
    pub fn reconvergence(f: &Function, cfg: &Cfg) -> Dominators {
        Self::post_of(f, cfg, |block| !is_bare_return(f, block))
    }

    fn post_of(f: &Function, cfg: &Cfg, counts: impl Fn(BlockId) -> bool) -> Dominators {
        let exit = BlockId(f.blocks.len() as u32);
        let mut reversed = vec![Blocks::new(); exit.index() + 1];
        for &block in &cfg.rpo {
            let mut succs: Blocks = cfg
                .succs(block)
                .iter()
                .copied()
                .filter(|&succ| counts(succ))
                .collect();
            if succs.is_empty() {
                succs.push(exit);
            }
            succs
                .iter()
                .for_each(|succ| reversed[succ.index()].push(block));
        }
        // What never reaches the exit is given an edge to it, from its last block.
        let mut reaches = vec![false; reversed.len()];
        for &start in [exit].iter().chain(cfg.rpo.iter().rev()) {
            if start != exit && !reaches[start.index()] {
                reversed[exit.index()].push(start);
            }
            let mut pending = vec![start];
            while let Some(block) = pending.pop() {
                if !std::mem::replace(&mut reaches[block.index()], true) {
                    pending.extend(&reversed[block.index()]);
                }
            }
        }
        let mut tree = Dominators::new(&Cfg::from_succs(reversed, exit));
        tree.idom
            .iter_mut()
            .for_each(|idom| *idom = idom.filter(|&idom| idom != exit));
        tree.preorder.remove(0);
        tree
    }

    pub fn idom(&self, block: BlockId) -> Option<BlockId> {
        self.idom[block.index()]
    }

    /// A reachable block dominates itself.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let (a, b) = (&self.subtree[a.index()], &self.subtree[b.index()]);
        !b.is_empty() && a.contains(&b.start)
    }

    /// The nearest block that dominates two reachable ones.
    pub fn common(&self, a: BlockId, b: BlockId) -> BlockId {
        let (mut earlier, later) = if self.comes_before(a, b) {
            (a, b)
        } else {
            (b, a)
        };
        while !self.dominates(earlier, later) {
            earlier = self.idom(earlier).expect("the root dominates all");
        }
        earlier
    }

    /// In [`Dominators::preorder`].
    pub fn comes_before(&self, a: BlockId, b: BlockId) -> bool {
        self.subtree[a.index()].start < self.subtree[b.index()].start
    }

    /// For each block, the joins where its dominance ends.
    pub fn frontiers(&self, cfg: &Cfg) -> Vec<Vec<BlockId>> {
        let mut frontiers = vec![Vec::new(); cfg.block_count()];
        for &join in &cfg.rpo {
            for &pred in cfg.preds(join) {
                let mut runner = Some(pred);
                while let Some(block) = runner.filter(|_| runner != self.idom(join)) {
                    if frontiers[block.index()].last() == Some(&join) {
                        break;
                    }
                    frontiers[block.index()].push(join);
                    runner = self.idom(block);
                }
            }
        }
        frontiers
    }
}

pub fn is_bare_return(f: &Function, block: BlockId) -> bool {
    f[block].insts.is_empty()
        && matches!(&f[block].terminator, Terminator::Return(values) if values.is_empty())
}
