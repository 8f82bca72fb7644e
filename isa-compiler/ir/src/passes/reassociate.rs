//! Regroups `(x op y) op z` as `x op (y op z)` where `y op z` is invariant in a loop, or the same
//! in all lanes, and `x` is not.

use super::Context;
use super::loops::Nest;
use crate::analysis::Divergence;
use crate::*;

pub fn reassociate(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let divergence = Divergence::new(f, &nest.cfg, &nest.loops);
    let uses = f.use_counts();
    let mut ranks = rustc_hash::FxHashMap::default();
    f.rewrite_values(|b, inst| {
        if !matches!(inst.op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor)
            || b.ty(inst.args[0]) == Type::I1
        {
            return None;
        }
        let rank = |value: Value| {
            ranks.get(&value).copied().unwrap_or_else(|| {
                (
                    nest.level(b.f, value, b.block),
                    !divergence.is_uniform(value),
                )
            })
        };
        let regroups = |(inner, z): (Value, Value)| {
            let [x, y] =
                b.f.operands(inner, inst.op)
                    .filter(|_| uses.get(inner.index()) == Some(&1))?;
            let (x, y) = if rank(x) < rank(y) { (y, x) } else { (x, y) };
            // A constant is free as a third operand, but would take a register once added in.
            let has_constant = [y, z].iter().any(|&value| b.f.as_const(value).is_some());
            let is_here = rank(x).0 == nest.loops.depth(b.block);
            (is_here && !has_constant && rank(x) > rank(y).max(rank(z))).then_some((x, y, z))
        };
        let (x, y, z) = [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])]
            .into_iter()
            .find_map(regroups)?;
        let whole_rank = (rank(x).0, [x, y, z].iter().any(|&value| rank(value).1));
        let steady = b.op(inst.op, &[y, z]);
        let whole = b.op(inst.op, &[x, steady]);
        ranks.insert(whole, whole_rank);
        Some(whole)
    })
}
