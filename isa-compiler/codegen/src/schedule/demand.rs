//! Computes each value only when it is wanted, in blocks where that takes fewer registers.
//!
//! Programs often fill an array and then consume it. The list scheduler could not undo that: it
//! only moves instructions up.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::PREDICATES;
use super::graph::Graph;
use crate::liveness::Liveness;
use crate::mir::{Function, Kind, Var, has_effect};

/// Whether any block that needed more than `plenty` registers has changed.
pub fn order_by_demand(function: &mut Function, liveness: &Liveness, plenty: u32) -> bool {
    let live = liveness.pressure(function.vars.of_kind(Kind::VECTOR));
    let carried = super::carried(function);
    let mut changed = false;
    for block in 0..function.blocks.len() {
        let positions = liveness.start(block) as usize..liveness.end(block) as usize;
        if live[positions].iter().all(|&count| count <= plenty) {
            continue;
        }
        let old: Vec<_> = (0..function.blocks[block].insts.len()).collect();
        let new = demand_order(function, block, &carried);
        let peak = |order: &[usize], kind| peak(function, liveness, block, order, kind);
        if peak(&new, Kind::VECTOR) < peak(&old, Kind::VECTOR)
            && peak(&new, Kind::PREDICATE) <= peak(&old, Kind::PREDICATE).max(PREDICATES as usize)
        {
            let insts = &mut function.blocks[block].insts;
            *insts = new.into_iter().map(|at| insts[at]).collect();
            changed = true;
        }
    }
    changed
}

/// Effects and results for other blocks go in their old order, each after what it needs. Of that,
/// the longest chain goes first, as a short one's result would only wait.
fn demand_order(function: &Function, block: usize, carried: &FxHashMap<Var, Var>) -> Vec<usize> {
    let insts = &function.blocks[block].insts;
    let graph = Graph::new(function, block, carried);
    let mut leaders = vec![SmallVec::<[usize; 4]>::new(); insts.len()];
    let mut depths = vec![0; insts.len()];
    for (at, followers) in graph.followers.iter().enumerate() {
        leaders[at].sort_by_key(|&leader| (depths[leader], Reverse(leader)));
        for &(follower, _) in followers {
            leaders[follower].push(at);
            depths[follower] = depths[follower].max(depths[at] + 1);
        }
    }
    let is_root = |&at: &usize| has_effect(&insts[at]) || graph.followers[at].is_empty();
    let mut pending: Vec<_> = (0..insts.len()).rev().filter(is_root).collect();
    let (mut order, mut gone) = (Vec::new(), vec![false; insts.len()]);
    while let Some(&at) = pending.last() {
        if let Some(leader) = leaders[at].pop() {
            pending.extend(Some(leader).filter(|&leader| !gone[leader]));
        } else if !std::mem::replace(&mut gone[at], true) {
            order.push(at);
        } else {
            pending.pop();
        }
    }
    order
}

/// The most variables of `kind` that are live at once, of those that the block names.
fn peak(
    function: &Function,
    liveness: &Liveness,
    block: usize,
    order: &[usize],
    kind: Kind,
) -> usize {
    let (vars, insts) = (&function.vars, &function.blocks[block].insts);
    let counts = |var: &Var| vars.kind(*var) == kind;
    let named = insts
        .iter()
        .flat_map(|inst| vars.reads(inst).into_iter().chain(vars.writes(inst)));
    let mut live: FxHashSet<Var> = named
        .filter(|var| counts(var) && liveness.is_live_out(*var, block))
        .collect();
    let mut most = live.len();
    for &at in order.iter().rev() {
        for var in vars.writes(&insts[at]) {
            live.remove(&var);
        }
        live.extend(vars.reads(&insts[at]).into_iter().filter(counts));
        most = most.max(live.len());
    }
    most
}
