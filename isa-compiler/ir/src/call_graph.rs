//! The order in which functions take in their callees, and the limits that need no inlining to
//! check.

use crate::passes::inline::callees;
use crate::*;

const MAX_CALL_DEPTH: usize = 1024;
/// Of a kernel with every call expanded and nothing optimised.
const MAX_EXPANDED_INSTRUCTIONS: usize = 100_000_000;

/// A function that a kernel reaches.
#[derive(Clone, Copy)]
pub struct Reached {
    pub id: FunctionId,
    /// One of those that reach it.
    pub kernel: FunctionId,
    pub call_sites: usize,
}

/// The functions of one layer call only those of earlier layers.
pub fn layers(module: &Module) -> Result<Vec<Vec<Reached>>, Error> {
    let order = callees_first(module)?;
    let [mut depths, mut sizes, mut call_sites] = [(); 3].map(|()| vec![0; module.functions.len()]);
    for &(id, kernel) in &order {
        let (mut depth, mut size) = (0, module[id].size());
        for callee in callees(&module[id]).map(FunctionId::index) {
            call_sites[callee] += 1;
            depth = depth.max(depths[callee] + 1);
            size += sizes[callee];
        }
        let kernel = || module[kernel].name.clone();
        if depth > MAX_CALL_DEPTH {
            let (kernel, limit) = (kernel(), MAX_CALL_DEPTH);
            return Err(Error::TooDeep { kernel, limit });
        }
        if size > MAX_EXPANDED_INSTRUCTIONS {
            let (kernel, limit) = (kernel(), MAX_EXPANDED_INSTRUCTIONS);
            return Err(Error::TooLarge { kernel, limit });
        }
        (depths[id.index()], sizes[id.index()]) = (depth, size);
    }
    let mut layers = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
    for (id, kernel) in order {
        layers[depths[id.index()]].push(Reached {
            id,
            kernel,
            call_sites: call_sites[id.index()],
        });
    }
    Ok(layers)
}

/// The functions that kernels reach, each after those it calls, and each with a kernel that
/// reaches it.
fn callees_first(module: &Module) -> Result<Vec<(FunctionId, FunctionId)>, Error> {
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
