//! Replaces calls with the bodies of their callees.

use crate::analysis::Cfg;
use crate::*;

pub fn callees(f: &Function) -> impl Iterator<Item = FunctionId> {
    f.all_insts().filter_map(|inst| match inst.op {
        Op::Call(callee) => Some(callee),
        _ => None,
    })
}

/// The callees must be free of calls themselves.
pub fn inline_calls(f: &mut Function, functions: &[Function]) {
    f.rewrite(|b, _, inst| {
        let Op::Call(callee) = inst.op else {
            return None;
        };
        let callee = &functions[callee.index()];
        let blocks = b.f.import(callee, &Cfg::new(callee).rpo);
        b.jump(blocks[0], &inst.args);
        b.block = b.f.add_block();
        for block in blocks {
            if let Terminator::Return(values) = &b.f[block].terminator {
                b.f[block].terminator = Terminator::Jump(Edge::new(b.block, values));
            }
        }
        Some(
            callee
                .results
                .iter()
                .map(|&ty| b.f.add_param(b.block, ty))
                .collect(),
        )
    });
}
