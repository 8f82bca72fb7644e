//! Drops instructions and phis that no effect depends on.

use smallvec::SmallVec;

use crate::mir::{Function, Inst, Phi, Var, has_effect};

#[derive(Clone, Copy)]
enum Definition<'a> {
    None,
    Inst(&'a Inst),
    Phi(&'a Phi),
}

pub fn remove(function: &mut Function) {
    let needed = needed_vars(function);
    let vars = &function.vars;
    for block in &mut function.blocks {
        block.phis.retain(|phi| needed[phi.dst.index()]);
        block.insts.retain(|inst| {
            has_effect(inst) || vars.writes(inst).iter().any(|var| needed[var.index()])
        });
    }
}

fn needed_vars(function: &Function) -> Vec<bool> {
    let vars = &function.vars;
    let mut definitions = vec![Definition::None; vars.len()];
    let mut pending: Vec<Var> = Vec::new();
    for block in &function.blocks {
        for phi in &block.phis {
            definitions[phi.dst.index()] = Definition::Phi(phi);
        }
        for inst in &block.insts {
            if has_effect(inst) {
                pending.extend(vars.reads(inst));
            }
            for var in vars.writes(inst) {
                definitions[var.index()] = Definition::Inst(inst);
            }
        }
    }
    let mut needed = vec![false; vars.len()];
    while let Some(var) = pending.pop() {
        if !std::mem::replace(&mut needed[var.index()], true) {
            pending.extend(match definitions[var.index()] {
                Definition::None => SmallVec::new(),
                Definition::Inst(inst) => vars.reads(inst),
                Definition::Phi(phi) => SmallVec::from_slice(&phi.args),
            });
        }
    }
    needed
}
