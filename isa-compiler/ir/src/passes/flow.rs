//! Simplifies control flow: edges skip empty blocks, and chains of blocks become one.

use super::Context;
use crate::analysis::Cfg;
use crate::edit::Replacements;
use crate::*;

pub fn simplify_flow(f: &mut Function, _: &Context) -> bool {
    thread(f, false) | merge_chains(f)
}

/// Also lets an edge skip a branch whose outcome the edge's own arguments decide.
pub fn thread_branches(f: &mut Function, _: &Context) -> bool {
    // The skipped block may be where lanes come together for a sub-group operation.
    !f.all_insts()
        .any(|inst| inst.op.is_convergent() && inst.op != Op::Barrier)
        && thread(f, true)
}

fn thread(f: &mut Function, through_branches: bool) -> bool {
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let uses = f.use_counts();
    let mut is_skippable = vec![false; f.blocks.len()];
    let mut changed = false;
    // Backwards, so that the edges out of an empty block have skipped theirs already.
    for &block in cfg.rpo.iter().rev() {
        let is_header = cfg
            .preds(block)
            .iter()
            .any(|&pred| cfg.is_retreating(pred, block));
        let uses_here = |param| {
            f[block]
                .terminator
                .uses()
                .filter(|&value| value == param)
                .count() as u32
        };
        is_skippable[block.index()] = f[block].insts.is_empty()
            && !is_header
            && f[block]
                .params
                .iter()
                .all(|&param| uses[param.index()] == uses_here(param));

        let mut terminator = std::mem::take(&mut f[block].terminator);
        for edge in terminator
            .edges_mut()
            .iter_mut()
            .filter(|edge| is_skippable[edge.target.index()])
        {
            if let Some(onward) = onward_edge(f, edge, through_branches) {
                *edge = onward;
                changed = true;
            }
        }
        if let Some(edge) = only_way(f, &terminator, block) {
            terminator = Terminator::Jump(edge);
            changed = true;
        }
        f[block].terminator = terminator;
    }
    changed
}

/// Where an edge to an empty block leads next, if that is certain.
fn onward_edge(f: &Function, edge: &Edge, through_branches: bool) -> Option<Edge> {
    let Block {
        params, terminator, ..
    } = &f[edge.target];
    let passed = |value: Value| {
        params
            .iter()
            .position(|&param| param == value)
            .map_or(value, |i| edge.args[i])
    };
    let onward = match terminator {
        Terminator::Jump(onward) => onward,
        Terminator::Branch(condition, edges) if through_branches => {
            &edges[usize::from(f.as_const(passed(*condition))? == 0)]
        }
        _ => return None,
    };
    Some(Edge {
        target: onward.target,
        args: onward.args.iter().map(|&arg| passed(arg)).collect(),
    })
}

/// The one edge that a valid program can take out of a block that has several.
fn only_way(f: &Function, terminator: &Terminator, block: BlockId) -> Option<Edge> {
    let is_dead_end = |target: BlockId| {
        target != block
            && f[target].insts.is_empty()
            && f[target].terminator == Terminator::Unreachable
    };
    let mut edges = terminator
        .edges()
        .iter()
        .filter(|edge| !is_dead_end(edge.target));
    let first = edges
        .next()
        .filter(|_| !matches!(terminator, Terminator::Jump(_)))?;
    edges.all(|edge| edge == first).then(|| first.clone())
}

fn merge_chains(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let mut replacements = Replacements::default();
    let mut changed = false;
    for &block in &cfg.rpo {
        while let Terminator::Jump(edge) = &f[block].terminator
            && cfg.preds(edge.target).len() == 1
        {
            let Edge { target, args } = edge.clone();
            let next = std::mem::take(&mut f[target]);
            next.params
                .into_iter()
                .zip(args)
                .for_each(|(param, arg)| replacements.set(param, arg));
            f[block].insts.extend(next.insts);
            f[block].terminator = next.terminator;
            changed = true;
        }
    }
    replacements.apply(f);
    changed
}
