//! Orders each block's instructions, and sets their stalls and scoreboards.

use isa_sm90::Instruction;

/// Only its last instruction may be a `BRA`, an `EXIT` or a `BSYNC`. It may be empty.
pub struct Block {
    /// Offsets hold the numbers of blocks.
    pub instructions: Vec<Instruction>,
    #[expect(dead_code)]
    pub successors: Vec<usize>,
}

pub fn finish(blocks: Vec<Block>, _serial: bool) -> Vec<Block> {
    blocks
}
