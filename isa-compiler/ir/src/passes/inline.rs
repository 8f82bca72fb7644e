//! Replaces calls with the bodies of their callees.

use crate::analysis::Cfg;
use crate::*;

pub fn callees(f: &Function) -> impl Iterator<Item = FunctionId> {
    f.all_insts().filter_map(|inst| match inst.op {
        Op::Call(callee) => Some(callee),
        _ => None,
    })
}

/// The functions that kernels reach, each after those it calls, and each with a kernel that
/// reaches it.
pub fn callees_first(module: &Module) -> Result<Vec<(FunctionId, FunctionId)>, Error> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        NotYet,
        Open,
        Done,
    }
    let mut visits = vec![Visit::NotYet; module.functions.len()];
    let mut order = Vec::new();
    for kernel in (0..module.functions.len() as u32)
        .map(FunctionId)
        .filter(|&id| module[id].kernel.is_some())
    {
        let mut stack = vec![(kernel, false)];
        while let Some((id, is_leaving)) = stack.pop() {
            match visits[id.index()] {
                _ if is_leaving => {
                    visits[id.index()] = Visit::Done;
                    order.push((id, kernel));
                }
                Visit::Open => {
                    return Err(Error::Recursion {
                        kernel: module[kernel].name.clone(),
                        function: module[id].name.clone(),
                    });
                }
                Visit::Done => {}
                Visit::NotYet => {
                    visits[id.index()] = Visit::Open;
                    stack.push((id, true));
                    stack.extend(callees(&module[id]).map(|callee| (callee, false)));
                }
            }
        }
    }
    Ok(order)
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
