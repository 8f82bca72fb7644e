//! Keeps a memory word that a loop updates in a register. The stores stay in the loop only if
//! another load may see them.

use rustc_hash::FxHashSet;

use super::Nest;
use crate::analysis::{Alias, Location, LoopId};
use crate::passes::{Context, promote};
use crate::*;

/// Loops with more accesses than this are left alone, as all pairs are compared.
const MAX_ACCESSES: usize = 128;

struct Accumulator {
    id: LoopId,
    location: Location,
    store: Inst,
    accesses: Vec<InstId>,
    is_observed: bool,
}

pub fn promote_accumulators(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let alias = Alias::new(f, &nest.cfg);
    let innermost = (0..nest.loops.loops.len()).filter(|&id| nest.loops.loops[id].is_innermost);
    let found: Vec<_> = innermost
        .flat_map(|id| find(f, &nest, &alias, id))
        .collect();
    let first_slot = f.slots.len();
    found
        .iter()
        .for_each(|accumulator| rewrite(f, &nest, accumulator));
    promote::promote_slots(f, first_slot)
}

fn find(f: &Function, nest: &Nest, alias: &Alias, id: LoopId) -> Vec<Accumulator> {
    let insts = nest.loops.loops[id]
        .blocks
        .iter()
        .flat_map(|&block| &f[block].insts);
    let accesses: Vec<_> = insts
        .filter(|&&inst| !f[inst].op.is_pure())
        .map(|&inst| (inst, alias.effects(f, &f[inst])))
        .collect();
    if accesses.len() > MAX_ACCESSES {
        return Vec::new();
    }
    let always_run = nest.always_run(id);
    let mut seen = FxHashSet::default();
    let candidate = |&(store, effects): &(InstId, analysis::Effects)| {
        let location = effects.writes.filter(|_| {
            matches!(f[store].op, Op::Store(_)) && always_run(nest.homes[store.index()])
        })?;
        if !nest.is_invariant(f, id, location.base?) || !seen.insert(location) {
            return None;
        }
        let is_exact = |effects: &analysis::Effects| {
            !effects.synchronises && effects.reads.or(effects.writes) == Some(location)
        };
        let (exact, others): (Vec<_>, Vec<_>) = accesses.iter().partition(|(inst, effects)| {
            matches!(f[*inst].op, Op::Load(_) | Op::Store(_)) && is_exact(effects)
        });
        let is_alone = !effects.synchronises
            && !others
                .iter()
                .any(|(_, effects)| effects.may_change(location));
        is_alone.then(|| Accumulator {
            id,
            location,
            store: f[store].clone(),
            accesses: exact.iter().map(|access| access.0).collect(),
            is_observed: others
                .iter()
                .any(|(_, effects)| effects.may_touch(location)),
        })
    };
    accesses.iter().filter_map(candidate).collect()
}

fn rewrite(f: &mut Function, nest: &Nest, accumulator: &Accumulator) {
    let Accumulator {
        id,
        location,
        store,
        accesses,
        is_observed,
    } = accumulator;
    let (Op::Store(access), Some(base)) = (store.op, location.base) else {
        return;
    };
    let types = f.types(&store.args[1..]);
    let mut b = Builder::new(f, nest.preheader(*id));
    let slot = b.slot(location.bytes, 16);
    let copy = |b: &mut Builder, is_back: bool| {
        let address = b.ptr_offset(base, location.offset);
        let (from, to) = if is_back {
            (slot, address)
        } else {
            (address, slot)
        };
        let values = b.inst(Op::Load(access), Flags::empty(), &[from], &types);
        b.store(to, &values, access);
    };
    copy(&mut b, false);
    for &inst in accesses {
        let original = b.f[inst].clone();
        b.f[inst].args[0] = slot;
        if *is_observed && original.results.is_empty() {
            let kept =
                b.f.add_inst(original.op, original.flags, &original.args, &[]);
            let insts = &mut b.f[nest.homes[inst.index()]].insts;
            insts.insert(
                insts
                    .iter()
                    .position(|&other| other == inst)
                    .expect("it is in its block"),
                kept,
            );
        }
    }
    for &block in nest.loops.loops[*id].blocks.iter().filter(|_| !is_observed) {
        for (i, _) in nest
            .cfg
            .succs(block)
            .iter()
            .enumerate()
            .filter(|(_, succ)| !nest.loops.contains(*id, **succ))
        {
            b.block = b.f.split_edge(block, i);
            copy(&mut b, true);
        }
    }
}
