//! Removes instructions and parameters that nothing needs, and parameters that always get the
//! same value.

use rustc_hash::FxHashMap;

use super::Context;
use crate::analysis::Cfg;
use crate::edit::Replacements;
use crate::*;

/// The arguments of each parameter.
pub(super) fn incoming(f: &Function) -> FxHashMap<Value, Values> {
    let mut incoming: FxHashMap<Value, Values> = FxHashMap::default();
    for edge in f.blocks.iter().flat_map(|block| block.terminator.edges()) {
        for (&param, &arg) in f[edge.target].params.iter().zip(&edge.args) {
            incoming.entry(param).or_default().push(arg);
        }
    }
    incoming
}

pub fn remove_dead_code(f: &mut Function, _: &Context) -> bool {
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let merged = merge_params(f, &cfg);

    let incoming = incoming(f);
    let mut pending: Vec<Value> = f
        .blocks
        .iter()
        .flat_map(|block| block.terminator.operands())
        .copied()
        .collect();
    pending.extend(
        f.all_insts()
            .filter(|inst| inst.op.has_effect())
            .flat_map(|inst| &inst.args),
    );
    let mut is_live = vec![false; f.value_count()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value.index()], true) {
            match f.def(value) {
                Def::Inst(id) => pending.extend(&f[id].args),
                Def::Param(_) => pending.extend(incoming.get(&value).into_iter().flatten()),
                Def::Const(_) | Def::Undef => {}
            }
        }
    }
    let size = f.size();
    for block in &mut f.blocks {
        block.insts.retain(|id| {
            let inst = &f.insts[id.index()];
            inst.op.has_effect() || inst.results.iter().any(|result| is_live[result.index()])
        });
    }
    f.retain_params(|param| is_live[param.index()]) | (f.size() != size) | merged
}

/// Replaces parameters that have one source besides themselves, or the same sources as another.
fn merge_params(f: &mut Function, cfg: &Cfg) -> bool {
    let incoming = incoming(f);
    let mut replacements = Replacements::default();
    let mut twins = FxHashMap::default();
    let (mut changed, mut again) = (false, true);
    while std::mem::take(&mut again) {
        for &block in &cfg.rpo[1..] {
            twins.clear();
            for &param in &f[block].params {
                if replacements.get(param) != param {
                    continue;
                }
                let sources: smallvec::SmallVec<[_; 4]> = incoming[&param]
                    .iter()
                    .map(|&arg| Some(replacements.get(arg)).filter(|&arg| arg != param))
                    .collect();
                // Only a constant is sure to be available where the undefined value was passed.
                let constant = sources
                    .iter()
                    .flatten()
                    .find(|&&arg| f.as_const(arg).is_some());
                let mut others = sources
                    .iter()
                    .flatten()
                    .filter(|&&arg| constant.is_none() || f.def(arg) != Def::Undef)
                    .copied();
                let only = others
                    .next()
                    .filter(|&first| others.all(|arg| arg == first));
                let same = only.unwrap_or_else(|| *twins.entry(sources).or_insert(param));
                if same != param {
                    replacements.set(param, same);
                    (changed, again) = (true, true);
                }
            }
        }
    }
    replacements.apply(f);
    changed
}
