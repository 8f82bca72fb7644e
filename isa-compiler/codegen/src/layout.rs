//! Spells out jumps and exits, and at the very end works out their offsets.

use isa_sm90::{Bra, Exit, INSTRUCTION_BYTES, Instruction, Op, PredSrc};

use crate::mir::Block;
use crate::timing;

/// A block, or the end of the kernel.
type Target = Option<usize>;

/// Drops empty blocks. In the result, offsets are the numbers of blocks.
pub fn lay_out(blocks: &[Block<Instruction>]) -> Vec<timing::Block> {
    let targets = final_targets(blocks);
    let kept: Vec<_> = (0..blocks.len())
        .filter(|&block| block == 0 || targets[block] == Some(block))
        .collect();
    let mut runs: Vec<Vec<Instruction>> = Vec::new();
    let mut labels = vec![0; blocks.len()];
    for (position, &index) in kept.iter().enumerate() {
        let block = &blocks[index];
        labels[index] = runs.len();
        let mut body = block.body();
        if let Some(at) = body.iter().position(|inst| matches!(inst.op, Op::Bsync(_))) {
            runs.push(body[..=at].to_vec());
            body = &body[at + 1..];
        }
        let next = kept.get(position + 1).copied();
        let mut transfers = transfers(block, &targets, next).into_iter();
        runs.push(body.iter().copied().chain(transfers.next()).collect());
        runs.extend(transfers.map(|transfer| vec![transfer]));
    }
    let link = |(index, mut instructions): (usize, Vec<Instruction>)| {
        let mut successors = Vec::new();
        for inst in &mut instructions {
            match &mut inst.op {
                Op::Bssy(bssy) => bssy.offset = labels[bssy.offset as usize] as i64 + 1,
                Op::Bra(bra) => {
                    successors.push(labels[bra.offset as usize]);
                    bra.offset = labels[bra.offset as usize] as i64;
                }
                _ => {}
            }
        }
        let leaves = |inst: &Instruction| {
            matches!(inst.op, Op::Bra(_) | Op::Exit(_)) && inst.guard.is_true()
        };
        successors.extend((!instructions.last().is_some_and(leaves)).then_some(index + 1));
        timing::Block {
            instructions,
            successors,
        }
    };
    runs.into_iter().enumerate().map(link).collect()
}

/// Where a jump to each block really leads.
fn final_targets(blocks: &[Block<Instruction>]) -> Vec<Target> {
    let mut targets: Vec<Target> = (0..blocks.len()).map(Some).collect();
    for (index, block) in blocks.iter().enumerate().rev() {
        // A header stays, as its loop may have nothing else.
        let is_header = block.preds.iter().any(|&pred| pred >= index);
        if block.insts.is_empty() && !is_header {
            targets[index] = block.succs.first().and_then(|&succ| targets[succ]);
        }
    }
    targets
}

/// The jumps and exits that end `block`, given the block that follows it.
fn transfers(
    block: &Block<Instruction>,
    targets: &[Target],
    next: Option<usize>,
) -> Vec<Instruction> {
    let go = |target: Target| match target {
        Some(block) => Instruction::new(Bra {
            offset: block as i64,
            ..Bra::default()
        }),
        None => Instruction::new(Exit::default()),
    };
    let follows = |target: Target| target.is_some() && target == next;
    let mut ends = block.succs.iter().map(|&succ| targets[succ]);
    let mut otherwise = ends.next_back().flatten();
    let mut transfers = Vec::new();
    if let Some(mut taken) = ends.next()
        && taken != otherwise
        && let Some(Op::Bra(branch)) = block.insts.last().map(|inst| inst.op)
    {
        let mut cond: PredSrc = branch.cond;
        // Lanes that are done exit at once, and a loop's back edge takes one jump.
        if follows(taken) || !follows(otherwise) && otherwise < taken {
            (taken, otherwise, cond) = (otherwise, taken, !cond);
        }
        transfers.push(go(taken).when(cond));
    }
    transfers.extend((!follows(otherwise)).then(|| go(otherwise)));
    transfers
}

/// Joins the blocks, and turns block numbers into offsets.
pub fn link(blocks: Vec<timing::Block>) -> Vec<Instruction> {
    let mut starts = vec![0];
    for block in &blocks {
        starts.push(starts[starts.len() - 1] + block.instructions.len() as i64);
    }
    let mut code: Vec<_> = blocks
        .into_iter()
        .flat_map(|block| block.instructions)
        .collect();
    for (next, inst) in (1..).zip(&mut code) {
        if let Some(offset) = inst.op.offset_mut() {
            *offset = (starts[*offset as usize] - next) * INSTRUCTION_BYTES as i64;
        }
    }
    code
}
