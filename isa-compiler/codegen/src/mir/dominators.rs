//! Dominators, in one pass: a block's come before it, and back edges do not matter.

use super::Block;

pub struct Dominators(Vec<usize>);

impl Dominators {
    pub fn new<I>(blocks: &[Block<I>]) -> Self {
        let mut this = Self(Vec::with_capacity(blocks.len()));
        for (index, block) in blocks.iter().enumerate() {
            let earlier = block.preds.iter().copied().filter(|&pred| pred < index);
            this.0
                .push(earlier.reduce(|a, b| this.common(a, b)).unwrap_or(0));
        }
        this
    }

    /// The entry's is itself.
    pub fn immediate(&self, block: usize) -> usize {
        self.0[block]
    }

    /// The last block that dominates both.
    pub fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            (a, b) = (a.min(b), self.0[a.max(b)]);
        }
        a
    }
}
