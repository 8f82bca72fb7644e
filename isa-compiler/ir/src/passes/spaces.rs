//! Finds generic block parameters that only ever point into one space, and gives them its type.
//! Simplifying then carries the space on to the accesses.

use rustc_hash::FxHashMap;

use super::Context;
use crate::analysis::Cfg;
use crate::edit::Replacements;
use crate::*;

const GENERIC: Type = Type::Ptr(Space::Generic);

pub fn infer_spaces(f: &mut Function, _: &Context) -> bool {
    if !f.blocks[1..]
        .iter()
        .flat_map(|block| &block.params)
        .any(|&param| f.ty(param) == GENERIC)
    {
        return false;
    }
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let spaces = solve(f, &cfg);
    let mut replacements = Replacements::default();
    let mut changed = false;
    for &block in &cfg.rpo[1..] {
        let body = std::mem::take(&mut f[block].insts);
        for (i, param) in f[block].params.clone().into_iter().enumerate() {
            if let Some(&space) = spaces.get(&param).filter(|&&space| space != Space::Generic) {
                let specific = f.add_value(Type::Ptr(space), Def::Param(block));
                f[block].params[i] = specific;
                replacements.set(
                    param,
                    Builder::new(f, block).space_cast(specific, Space::Generic),
                );
                changed = true;
            }
        }
        f[block].insts.extend(body);
    }
    replacements.apply(f);
    for &block in &cfg.rpo {
        let mut terminator = std::mem::take(&mut f[block].terminator);
        for edge in terminator.edges_mut() {
            for (i, arg) in edge.args.iter_mut().enumerate() {
                if let Some(space) = f.ty(f[edge.target].params[i]).space() {
                    *arg = Builder::new(f, block).space_cast(*arg, space);
                }
            }
        }
        f[block].terminator = terminator;
    }
    changed
}

/// The space of each generic pointer: none if it is always null, generic if there may be several.
fn solve(f: &Function, cfg: &Cfg) -> FxHashMap<Value, Space> {
    let mut flows: FxHashMap<Value, Values> = FxHashMap::default();
    let mut pending: Vec<_> = f
        .params()
        .iter()
        .filter(|&&param| f.ty(param) == GENERIC)
        .map(|&param| (param, Space::Generic))
        .collect();
    let mut flow = |pending: &mut Vec<_>, from: Value, to: Value| match f.as_const(from) {
        Some(1..) => pending.push((to, Space::Generic)),
        _ => flows.entry(from).or_default().push(to),
    };
    for &block in &cfg.rpo {
        for inst in f.insts(block) {
            for &result in inst
                .results
                .iter()
                .filter(|&&result| f.ty(result) == GENERIC)
            {
                match (inst.op, f.ty(inst.args.first().copied().unwrap_or(result))) {
                    (Op::PtrAdd, _) => flow(&mut pending, inst.args[0], result),
                    (Op::Select, _) => inst.args[1..]
                        .iter()
                        .for_each(|&arg| flow(&mut pending, arg, result)),
                    (Op::SpaceCast, Type::Ptr(space)) => pending.push((result, space)),
                    _ => pending.push((result, Space::Generic)),
                }
            }
        }
        for edge in f[block].terminator.edges() {
            for (&arg, &param) in edge
                .args
                .iter()
                .zip(&f[edge.target].params)
                .filter(|(arg, _)| f.ty(**arg) == GENERIC)
            {
                flow(&mut pending, arg, param);
            }
        }
    }
    let mut spaces = FxHashMap::default();
    while let Some((value, space)) = pending.pop() {
        let old = spaces.get(&value).copied();
        let new = if old.is_none_or(|old| old == space) {
            space
        } else {
            Space::Generic
        };
        if old != Some(new) {
            spaces.insert(value, new);
            pending.extend(flows.get(&value).into_iter().flatten().map(|&to| (to, new)));
        }
    }
    spaces
}
