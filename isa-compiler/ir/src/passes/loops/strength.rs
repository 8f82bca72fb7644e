//! Replaces the product of a counter and an invariant variable with a counter of its own.

use super::Nest;
use super::counting::Induction;
use crate::edit::Replacements;
use crate::passes::Context;
use crate::*;

/// Each new counter takes registers for the whole loop.
const MAX_NEW_COUNTERS: usize = 4;

pub fn reduce_strength(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let mut products = Vec::new();
    for id in (0..nest.loops.loops.len()).filter(|&id| nest.loops.loops[id].is_innermost) {
        let inductions = Induction::all(f, &nest, id);
        let product = |inst: &Inst| {
            let [a, b] = f.operands(*inst.results.first()?, Op::Mul)?;
            let is_factor = |value| f.as_const(value).is_none() && nest.is_invariant(f, id, value);
            let (counter, factor) = [(a, b), (b, a)]
                .into_iter()
                .find(|&(_, factor)| is_factor(factor))?;
            Some((
                id,
                inst.results[0],
                *inductions
                    .iter()
                    .find(|induction| induction.param == counter)?,
                factor,
            ))
        };
        products.extend(nest.insts(f, id).filter_map(product).take(MAX_NEW_COUNTERS));
    }
    let mut replacements = Replacements::default();
    for &(id, product, induction, factor) in &products {
        let (header, latch) = nest.ends(id);
        let counter = f.add_param(header, f.ty(product));
        let mut b = Builder::new(f, nest.preheader(id));
        let [start, step] = [induction.start, induction.step].map(|value| b.mul(value, factor));
        b.block = latch;
        let next = b.add(counter, step);
        for (from, value) in [(nest.preheader(id), start), (latch, next)] {
            let edges = f[from].terminator.edges_mut().iter_mut();
            edges
                .filter(|edge| edge.target == header)
                .for_each(|edge| edge.args.push(value));
        }
        replacements.set(product, counter);
    }
    replacements.apply(f);
    !products.is_empty()
}
