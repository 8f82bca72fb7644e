//! Gives each cycle one entry. A cycle with several gets a new header, which is told by a parameter
//! which of the old entries is meant; no code is copied.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Context, dispatch, promote};
use crate::analysis::{Cfg, Dominators};
use crate::*;

pub fn make_reducible(f: &mut Function, _: &Context) -> bool {
    let mut cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let is_plain = |&from: &BlockId| {
        cfg.succs(from)
            .iter()
            .all(|&to| !cfg.is_retreating(from, to) || dominators.dominates(to, from))
    };
    if cfg.rpo.iter().all(is_plain) {
        return false;
    }
    f.clear_unreachable(&cfg);
    let first_slot = promote::demote(f, &cfg, |_, _| true);
    let mut regions = vec![cfg.rpo.clone()];
    while let Some(region) = regions.pop() {
        for cycle in cycles(&cfg, &region) {
            let inside: FxHashSet<_> = cycle.iter().copied().collect();
            let (entries, rest): (Vec<_>, Vec<_>) = cycle
                .iter()
                .partition(|&&block| cfg.preds(block).iter().any(|pred| !inside.contains(pred)));
            if entries.len() == 1 {
                regions.push(rest);
            } else {
                let edges_to = |&to: &BlockId| cfg.preds(to).iter().map(move |&from| (from, to));
                dispatch::unite(f, &Vec::from_iter(entries.iter().flat_map(edges_to)));
                cfg = Cfg::new(f);
                regions.push(cycle);
            }
        }
    }
    promote::promote_slots(f, first_slot);
    true
}

/// The strongly connected components of two or more blocks in a part of the graph (Kosaraju).
fn cycles(cfg: &Cfg, region: &[BlockId]) -> Vec<Vec<BlockId>> {
    let numbers: FxHashMap<BlockId, BlockId> =
        region.iter().copied().zip((0..).map(BlockId)).collect();
    let succs = region.iter().map(|&block| {
        cfg.succs(block)
            .iter()
            .filter_map(|succ| numbers.get(succ).copied())
            .collect()
    });
    let root = BlockId(region.len() as u32);
    let part = Cfg::from_succs(
        succs.chain([(0..root.0).map(BlockId).collect()]).collect(),
        root,
    );
    let mut is_taken = vec![false; region.len() + 1];
    is_taken[root.index()] = true;
    let mut cycles = Vec::new();
    for &start in &part.rpo {
        let (mut component, mut pending) = (Vec::new(), vec![start]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_taken[block.index()], true) {
                component.push(region[block.index()]);
                pending.extend(part.preds(block));
            }
        }
        if component.len() > 1 {
            cycles.push(component);
        }
    }
    cycles
}
