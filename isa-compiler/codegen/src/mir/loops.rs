//! Loops, read off the order of the blocks. A loop is named by its header.

use super::Block;

pub struct Loops {
    innermost: Vec<Option<usize>>,
    depths: Vec<u32>,
    /// For each header, its preheader and its latch.
    bounds: Vec<(usize, usize)>,
}

impl Loops {
    pub fn new<I>(blocks: &[Block<I>]) -> Self {
        let mut loops = Self {
            innermost: Vec::new(),
            depths: Vec::new(),
            bounds: Vec::new(),
        };
        let mut open: Vec<usize> = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let first = block.preds.iter().copied().min().unwrap_or(0);
            let latch = block.preds.iter().copied().find(|&pred| pred >= index);
            loops.bounds.push((first, latch.unwrap_or(index)));
            while open.pop_if(|header| loops.latch(*header) < index).is_some() {}
            open.extend(latch.map(|_| index));
            loops.innermost.push(open.last().copied());
            loops.depths.push(open.len() as u32);
        }
        loops
    }

    pub fn innermost(&self, block: usize) -> Option<usize> {
        self.innermost[block]
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.innermost[block] == Some(block)
    }

    pub fn preheader(&self, header: usize) -> usize {
        self.bounds[header].0
    }

    pub fn latch(&self, header: usize) -> usize {
        self.bounds[header].1
    }

    /// The loops around `block`, from the inside out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&header| {
            self.innermost[self.preheader(header)]
        })
    }

    /// The loops around `block` that are not around `other`, from the inside out.
    pub fn around_only(&self, block: usize, other: usize) -> impl Iterator<Item = usize> {
        self.around(block)
            .take_while(move |&header| !(header..=self.latch(header)).contains(&other))
    }

    /// A guess at how often the block runs.
    pub fn frequency(&self, block: usize) -> f32 {
        8f32.powi(self.depths[block].min(8) as i32)
    }
}
