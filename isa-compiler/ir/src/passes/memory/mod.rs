//! Passes over loads and stores.

pub mod forward;
pub mod merge;

use rustc_hash::FxHashSet;

use super::Context;
use crate::analysis::{Alias, Cfg};
use crate::*;

/// Marks the global loads of memory that nothing in the kernel may write.
pub fn mark_read_only(f: &mut Function, _: &Context) -> bool {
    // Such a kernel may be waiting for data from the host or from another kernel.
    let looks_outside = |inst: &Inst| match inst.op {
        Op::Fence(order, scope) | Op::Atomic(_, order, scope) => {
            scope > Scope::WorkGroup && order != Order::Relaxed
        }
        _ => false,
    };
    if f.all_insts().any(looks_outside) {
        return false;
    }
    let alias = Alias::new(f, &Cfg::new(f));
    let written: FxHashSet<_> = f
        .all_insts()
        .filter_map(|inst| Some(alias.effects(f, inst).writes?.anywhere()))
        .collect();
    let mut changed = false;
    for id in f
        .blocks
        .iter()
        .flat_map(|block| block.insts.clone())
        .collect::<Vec<_>>()
    {
        let Op::Load(
            access @ Access {
                volatile: false,
                read_only: false,
                ..
            },
        ) = f[id].op
        else {
            continue;
        };
        let location = alias.location(f, f[id].args[0], 0).anywhere();
        if location.space.offset_type() == Type::I64
            && location.space != Space::Generic
            && !written.iter().any(|write| write.may_overlap(location))
        {
            f[id].op = Op::Load(Access {
                read_only: true,
                ..access
            });
            changed = true;
        }
    }
    changed
}
