//! Fuses products into the sums that use them, where the program allows it.

use super::Context;
use crate::*;

pub fn contract(f: &mut Function, _: &Context) -> bool {
    let (uses, homes) = (f.use_counts(), f.inst_blocks());
    let allows = |inst: &Inst, op| inst.op == op && inst.flags.contains(Flags::CONTRACT);
    let unsigned = |f: &Function, value| f.operands(value, Op::FNeg).map_or(value, |[inner]| inner);
    let mut sums = vec![0; f.value_count()];
    for &arg in f
        .all_insts()
        .filter(|inst| allows(inst, Op::FAdd))
        .flat_map(|inst| &inst.args)
    {
        sums[unsigned(f, arg).index()] += 1;
    }
    f.rewrite_values(|b, inst| {
        // A product that something else needs too is computed anyway.
        let fusable = |side: usize| {
            let value = unsigned(b.f, inst.args[side]);
            let Def::Inst(id) = b.f.def(value) else {
                return None;
            };
            let is_fusable = allows(&b.f[id], Op::FMul)
                && homes[id.index()] == b.block
                && sums[value.index()] >= uses[value.index()];
            is_fusable.then(|| (uses[value.index()], side, id))
        };
        let (_, side, product) = (0..2)
            .filter(|_| allows(inst, Op::FAdd))
            .filter_map(fusable)
            .min()?;
        let [x, y] = [0, 1].map(|i| b.f[product].args[i]);
        let x = if b.f[product].results[0] == inst.args[side] {
            x
        } else {
            b.fneg(x)
        };
        let flags = inst.flags & b.f[product].flags & Flags::FLUSH;
        Some(b.flagged(Op::Fma, flags, &[x, y, inst.args[1 - side]]))
    })
}
