//! Moves each pure instruction down to the latest block that serves all its uses and runs no more
//! often, so that paths which do not need it neither compute nor hold it.

use super::Context;
use super::loops::Nest;
use crate::*;

pub fn sink(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let post_dominators = analysis::Dominators::post(f, &nest.cfg);
    // The nearest block that dominates all uses seen so far.
    let mut needed_in: Vec<Option<BlockId>> = vec![None; f.value_count()];
    let mut arrivals: Vec<Vec<InstId>> = vec![Vec::new(); f.blocks.len()];
    let need = |needed_in: &mut [Option<BlockId>], f: &Function, value: Value, block: BlockId| {
        if let Def::Inst(_) = f.def(value) {
            let place = &mut needed_in[value.index()];
            *place = Some(place.map_or(block, |other| nest.dominators.common(other, block)));
        }
    };
    for &block in nest.cfg.rpo.iter().rev() {
        f[block]
            .terminator
            .uses()
            .for_each(|value| need(&mut needed_in, f, value, block));
        let mut kept = Vec::new();
        for id in std::mem::take(&mut f[block].insts).into_iter().rev() {
            // Moving to a block that runs anyway saves nothing, and holds the operands for longer.
            let pays = |&target: &BlockId| {
                nest.loops.innermost(target) == nest.loops.innermost(block)
                    && !post_dominators.dominates(target, block)
            };
            let is_movable = f[id].op.is_pure() && !f[id].args.is_empty();
            let target = is_movable
                .then(|| needed_in[f[id].results[0].index()])
                .flatten()
                .filter(pays);
            f[id]
                .args
                .iter()
                .for_each(|&arg| need(&mut needed_in, f, arg, target.unwrap_or(block)));
            target
                .map_or(&mut kept, |target| &mut arrivals[target.index()])
                .push(id);
        }
        f[block].insts = kept;
    }
    let changed = arrivals.iter().any(|insts| !insts.is_empty());
    for (block, arrived) in f.blocks.iter_mut().zip(arrivals) {
        block.insts.extend(arrived);
        block.insts.reverse();
    }
    changed
}
