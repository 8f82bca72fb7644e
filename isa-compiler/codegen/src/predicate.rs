//! Replaces a branch around a few instructions with guards on them.

use isa_sm90::{Instruction, Op, PredSrc, RegFile, Role};

use crate::mir::{self, Block, is_warp_wide};

/// The most instructions in both arms. A divergent branch also costs a `BSSY` and a `BSYNC`, and
/// often runs both arms anyway.
const DIVERGENT_LIMIT: usize = 16;
const UNIFORM_LIMIT: usize = 8;

pub fn predicate(blocks: &mut Vec<Block<Instruction>>) {
    for block in 0..blocks.len() {
        while let Some((cond, join)) = short_diamond(blocks, block) {
            flatten(blocks, block, cond, join);
        }
    }
    let reached = |&block: &usize| block == 0 || !blocks[block].preds.is_empty();
    let order: Vec<_> = (0..blocks.len()).filter(reached).collect();
    mir::reorder(blocks, &order);
}

fn short_diamond(blocks: &[Block<Instruction>], block: usize) -> Option<(PredSrc, usize)> {
    let [taken, other] = blocks[block].succs[..] else {
        return None;
    };
    let Op::Bra(branch) = blocks[block].insts.last()?.op else {
        return None;
    };
    let arms = [&blocks[taken], &blocks[other]];
    let [join] = arms[0].succs[..] else {
        return None;
    };
    let limit = if blocks[block].divergent {
        DIVERGENT_LIMIT
    } else {
        UNIFORM_LIMIT
    };
    let insts = || arms.iter().flat_map(|arm| &arm.insts);
    let short = arms[1].succs[..] == [join] && insts().count() <= limit;
    (short && insts().all(|inst| can_guard(inst, branch.cond))).then_some((branch.cond, join))
}

fn can_guard(inst: &Instruction, cond: PredSrc) -> bool {
    let overwrites_guard = inst.accesses().iter().any(|access| {
        (access.file, access.index, access.role) == (RegFile::P, cond.pred.index(), Role::Write)
    });
    let orders = matches!(inst.op, Op::Membar(_) | Op::Cctl(_) | Op::Yield(_));
    inst.guard.is_true()
        && !overwrites_guard
        && !orders
        && !inst.op.is_uniform()
        && !is_warp_wide(&inst.op)
}

fn flatten(blocks: &mut [Block<Instruction>], block: usize, cond: PredSrc, join: usize) {
    let arms = std::mem::replace(&mut blocks[block].succs, smallvec::smallvec![join]);
    blocks[block].insts.pop();
    for (&arm, guard) in arms.iter().zip([cond, !cond]) {
        let insts = std::mem::take(&mut blocks[arm]).insts;
        blocks[block]
            .insts
            .extend(insts.into_iter().map(|inst| inst.when(guard)));
    }
    blocks[join].preds.retain(|pred| !arms.contains(pred));
    if !blocks[join].preds.is_empty() {
        blocks[join].preds.push(block);
        return;
    }
    let Block {
        insts,
        succs,
        divergent,
        ..
    } = std::mem::take(&mut blocks[join]);
    for &succ in &succs {
        for pred in blocks[succ].preds.iter_mut().filter(|pred| **pred == join) {
            *pred = block;
        }
    }
    blocks[block].insts.extend(insts);
    (blocks[block].succs, blocks[block].divergent) = (succs, divergent);
}
