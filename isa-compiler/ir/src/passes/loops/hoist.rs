//! Moves what is the same in every iteration to before the loop.

use rustc_hash::FxHashSet;

use super::Nest;
use crate::analysis::{Alias, LoopEffects, LoopId};
use crate::passes::{Context, cost};
use crate::*;

pub fn hoist(f: &mut Function, _: &Context) -> bool {
    hoist_from(f, true)
}

/// Leaves conditional code alone, which by now includes the rare paths of divisions.
pub fn hoist_unconditional(f: &mut Function, _: &Context) -> bool {
    hoist_from(f, false)
}

fn hoist_from(f: &mut Function, speculate: bool) -> bool {
    let mut nest = Nest::new(f);
    if nest.loops.loops.is_empty() {
        return false;
    }
    let alias = Alias::new(f, &nest.cfg);
    let mut changed = false;
    for id in 0..nest.loops.loops.len() {
        let invariant = invariant_insts(f, &nest, &alias, id, speculate);
        // An instruction that is free where it stands moves only for the sake of its users.
        let mut moved = FxHashSet::default();
        let mut wanted = FxHashSet::default();
        for &inst in invariant.iter().rev() {
            if !cost::is_free(f, &f[inst]) || wanted.contains(&f[inst].results[0]) {
                moved.insert(inst);
                wanted.extend(f[inst].args.iter().copied());
            }
        }
        let preheader = nest.preheader(id);
        for &block in nest.loops.loops[id]
            .blocks
            .iter()
            .filter(|_| !moved.is_empty())
        {
            f[block].insts.retain(|inst| !moved.contains(inst));
        }
        for inst in invariant.into_iter().filter(|inst| moved.contains(inst)) {
            f[preheader].insts.push(inst);
            nest.homes[inst.index()] = preheader;
            changed = true;
        }
    }
    changed
}

fn invariant_insts(
    f: &Function,
    nest: &Nest,
    alias: &Alias,
    id: LoopId,
    speculate: bool,
) -> Vec<InstId> {
    let each = &nest.loops.loops[id];
    let effects = LoopEffects::new(f, alias, each);
    let always_run = nest.always_run(id);
    let (mut found, mut values) = (Vec::new(), FxHashSet::default());
    for &block in each
        .blocks
        .iter()
        .filter(|&&block| speculate || nest.dominators.dominates(block, each.latches[0]))
    {
        for &inst_id in &f[block].insts {
            let inst = &f[inst_id];
            let is_steady_load = || {
                let is_unchanged =
                    || !effects.may_change(alias.location(f, inst.args[0], f.access_bytes(inst)));
                matches!(inst.op, Op::Load(access) if !access.volatile)
                    && always_run(block)
                    && (f.is_invariant_load(inst) || is_unchanged())
            };
            if inst
                .args
                .iter()
                .all(|&arg| values.contains(&arg) || nest.is_invariant(f, id, arg))
                && (f.is_speculable(inst) || is_steady_load())
            {
                found.push(inst_id);
                values.extend(inst.results.iter().copied());
            }
        }
    }
    found
}
