//! Replaces loads with values that were loaded or stored before, and removes stores that are
//! overwritten unseen.

use crate::analysis::{Alias, Location, LoopEffects};
use crate::edit::Replacements;
use crate::passes::Context;
use crate::passes::loops::Nest;
use crate::*;

/// Only this many of the latest accesses are remembered.
const MAX_REMEMBERED: usize = 64;

type Contents = Vec<(Location, Value)>;

pub fn forward_loads(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let alias = Alias::new(f, &nest.cfg);
    let mut at_end: Vec<Contents> = vec![Vec::new(); f.blocks.len()];
    let mut replacements = Replacements::default();
    let mut changed = false;
    for &block in &nest.cfg.rpo {
        let mut contents = at_start(f, &nest, &alias, &at_end, block);
        for id in std::mem::take(&mut f[block].insts) {
            let inst = &f[id];
            if inst.op.is_pure() || f.is_invariant_load(inst) {
                f[block].insts.push(id);
                continue;
            }
            let lanes = lanes(f, &alias, inst);
            let held = |&(lane, _): &(Location, Value)| {
                contents
                    .iter()
                    .find(|(location, _)| *location == lane)
                    .map(|&(_, value)| value)
            };
            if !inst.op.has_effect()
                && !lanes.is_empty()
                && let Some(values) = lanes.iter().map(held).collect::<Option<Values>>()
            {
                let mut b = Builder::new(f, block);
                lanes.iter().zip(values).for_each(|(&(_, result), value)| {
                    replacements.set(result, b.bitcast(value, b.ty(result)))
                });
                changed = true;
                continue;
            }
            let effects = alias.effects(f, inst);
            contents.retain(|&(location, _)| !effects.may_change(location));
            contents.extend(lanes);
            contents.drain(..contents.len().saturating_sub(MAX_REMEMBERED));
            f[block].insts.push(id);
        }
        at_end[block.index()] = contents;
        changed |= remove_overwritten(f, &alias, block);
    }
    replacements.apply(f);
    changed
}

fn at_start(
    f: &Function,
    nest: &Nest,
    alias: &Alias,
    at_end: &[Contents],
    block: BlockId,
) -> Contents {
    let mut preds = nest
        .cfg
        .preds(block)
        .iter()
        .filter(|&&pred| !nest.cfg.is_retreating(pred, block))
        .map(|pred| &at_end[pred.index()]);
    let mut contents = preds.next().cloned().unwrap_or_default();
    preds.for_each(|other| contents.retain(|entry| other.contains(entry)));
    if let Some(id) = nest
        .loops
        .innermost(block)
        .filter(|_| nest.loops.is_header(block) && !contents.is_empty())
    {
        let effects = LoopEffects::new(f, alias, &nest.loops.loops[id]);
        contents.retain(|&(location, _)| !effects.may_change(location));
    }
    contents
}

/// The place and value of each lane of a plain load or store.
fn lanes(f: &Function, alias: &Alias, inst: &Inst) -> smallvec::SmallVec<[(Location, Value); 4]> {
    let (Op::Load(Access {
        volatile: false,
        narrow: None,
        ..
    })
    | Op::Store(Access {
        volatile: false,
        narrow: None,
        ..
    })) = inst.op
    else {
        return Default::default();
    };
    let values = f.accessed_values(inst);
    let first = alias.location(f, inst.args[0], f.ty(values[0]).bytes());
    let lane = |i: i64| Location {
        offset: first.offset.wrapping_add(i * i64::from(first.bytes)),
        ..first
    };
    (0..).map(lane).zip(values.iter().copied()).collect()
}

fn remove_overwritten(f: &mut Function, alias: &Alias, block: BlockId) -> bool {
    let mut overwritten: Vec<Location> = Vec::new();
    let mut insts = std::mem::take(&mut f[block].insts);
    let count = insts.len();
    insts.reverse();
    insts.retain(|&id| {
        if f[id].op.is_pure() {
            return true;
        }
        let mut effects = alias.effects(f, &f[id]);
        let stored = effects
            .writes
            .take()
            .filter(|_| matches!(f[id].op, Op::Store(access) if !access.volatile));
        overwritten.retain(|&location| !effects.may_touch(location));
        let is_dead = stored.is_some_and(|location| overwritten.contains(&location));
        overwritten.extend(stored.filter(|_| overwritten.len() < MAX_REMEMBERED));
        !is_dead
    });
    insts.reverse();
    f[block].insts = insts;
    f[block].insts.len() != count
}
