//! Orders each block's instructions, and sets their stalls and scoreboards.

mod order;
mod scoreboards;
mod stalls;
mod step;
#[cfg(test)]
mod tests;
mod waits;

use std::ops::Range;

use isa_sm90::Instruction;
use smallvec::{SmallVec, smallvec};

use crate::Options;
use step::Step;

/// Only its last instruction may be a `BRA`, an `EXIT` or a `BSYNC`. It may be empty.
pub struct Block {
    /// Offsets hold the numbers of blocks.
    pub instructions: Vec<Instruction>,
    pub successors: Vec<usize>,
}

/// All blocks, end to end.
#[derive(Default)]
struct Flow {
    steps: Vec<Step>,
    blocks: Vec<Range<usize>>,
    successors: Vec<Vec<usize>>,
}

impl Flow {
    /// The instructions that may run right after this one.
    fn after(&self, at: usize) -> SmallVec<[usize; 2]> {
        let block = self.blocks.partition_point(|range| range.end <= at);
        if at + 1 < self.blocks[block].end {
            return smallvec![at + 1];
        }
        self.successors[block]
            .iter()
            .map(|&next| self.blocks[next].start)
            .collect()
    }
}

/// The instructions come with [`isa_sm90::Control::DRAIN`], which is all that serial issue needs.
pub fn finish(blocks: Vec<Block>, options: &Options) -> Vec<Block> {
    if options.serial_issue {
        return blocks;
    }
    let mut flow = Flow::default();
    for Block {
        instructions,
        successors,
    } in blocks
    {
        let mut steps = instructions.into_iter().map(Step::new).collect();
        if options.runs("reorder") {
            order::reorder(&mut steps);
        }
        flow.blocks
            .push(flow.steps.len()..flow.steps.len() + steps.len());
        flow.steps.append(&mut steps);
        flow.successors.push(successors);
    }
    scoreboards::assign(&mut flow);
    waits::insert(&mut flow);
    stalls::set(&mut flow);
    let block = |(range, successors): (Range<usize>, _)| Block {
        instructions: flow.steps[range].iter().map(|step| step.inst).collect(),
        successors,
    };
    flow.blocks
        .into_iter()
        .zip(flow.successors)
        .map(block)
        .collect()
}
