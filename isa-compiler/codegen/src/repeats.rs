//! Drops arithmetic that the block has just done.
//!
//! The IR has no repeats, but selection and the flattening of branches make some.

use isa_sm90::latency::{Pipe, pipe};
use rustc_hash::FxHashMap;

use crate::mir::{Function, Group, Inst, Var, is_warp_wide};

/// An older result would hold its register for too long.
const REACH: usize = 96;

pub fn remove(function: &mut Function) {
    let Function { vars, blocks } = function;
    let mut originals: Vec<Var> = vars.all().collect();
    for block in blocks.iter_mut() {
        let mut done = FxHashMap::default();
        for (at, mut inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
            vars.rewrite(&mut inst, |_, operand| {
                for var in &mut operand.vars {
                    *var = originals[var.index()];
                }
            });
            if is_plain_arithmetic(&inst) {
                let mut form = inst;
                vars.assign(&mut form, |_| 0);
                let results = Group::from_slice(&vars.writes(&inst));
                let (last_use, earlier) = done
                    .entry((form.op, vars.reads(&inst)))
                    .or_insert_with(|| (at, results.clone()));
                if at - std::mem::replace(last_use, at) > REACH {
                    earlier.clone_from(&results);
                }
                if *earlier != results {
                    for (result, &original) in results.iter().zip(earlier.iter()) {
                        originals[result.index()] = original;
                    }
                    continue;
                }
            }
            block.insts.push(inst);
        }
    }
    let phis = blocks.iter_mut().flat_map(|block| &mut block.phis);
    for arg in phis.flat_map(|phi| &mut phi.args) {
        *arg = originals[arg.index()];
    }
}

fn is_plain_arithmetic(inst: &Inst) -> bool {
    matches!(pipe(&inst.op), Pipe::Alu | Pipe::Fma | Pipe::Double)
        && inst.guard.is_true()
        && inst.as_copy().is_none()
        && !is_warp_wide(&inst.op)
}
