//! Rough numbers of machine instructions, for deciding what is small.

use crate::*;

pub fn cost(f: &Function, inst: &Inst) -> usize {
    let is_wide = inst
        .results
        .first()
        .is_some_and(|&result| f.ty(result).bits() == 64);
    let width = 1 + usize::from(is_wide);
    match inst.op {
        _ if is_free(f, inst) => 0,
        Op::Div(_) | Op::Rem(_) if f.as_const(inst.args[1]).is_some() => 4 * width,
        Op::Div(_) | Op::Rem(_) => 20 * width,
        Op::FDiv if is_wide => 100,
        Op::FDiv | Op::FSqrt if is_wide || inst.flags.contains(Flags::PRECISE) => 30,
        Op::FDiv | Op::FSqrt | Op::MemCopy(_) | Op::MemSet(_) => 8,
        Op::Add
        | Op::Sub
        | Op::Mul
        | Op::And
        | Op::Or
        | Op::Xor
        | Op::Shl
        | Op::Shr(_)
        | Op::Select => width,
        _ => 1,
    }
}

/// Whether its users usually absorb it.
pub fn is_free(f: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::FNeg | Op::FAbs | Op::Bitcast | Op::Trunc | Op::High | Op::Pack => true,
        Op::PtrAdd => f.as_const(inst.args[1]).is_some(),
        _ => false,
    }
}

pub fn block_cost(f: &Function, block: BlockId) -> usize {
    f.insts(block).map(|inst| cost(f, inst)).sum()
}
