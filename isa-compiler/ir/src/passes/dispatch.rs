//! One block in place of several edges. It is told by a parameter which of their targets is meant.

use crate::*;

/// Leads the edges, each given by its two ends, through a new block. Those with one target must
/// stand together, and values that live across them must be [demoted](super::promote::demote).
pub fn unite(f: &mut Function, ends: &[(BlockId, BlockId)]) -> BlockId {
    let groups = Vec::from_iter(ends.chunk_by(|a, b| a.1 == b.1));
    let block = f.add_block();
    let selector = f.add_param(block, Type::I32);
    let onward = Vec::from_iter(groups.iter().map(|group| {
        let target = group[0].1;
        let types = f.types(&f[target].params);
        let args = types.into_iter().map(|ty| f.add_param(block, ty)).collect();
        Edge { target, args }
    }));
    let types = f.types(&f[block].params);
    let unused = Vec::from_iter(types.into_iter().map(|ty| f.undef(ty)));
    let mut start = 1;
    for (choice, (group, onward)) in (0..).zip(groups.iter().zip(&onward)) {
        let mut args = unused.clone();
        args[0] = f.constant(Type::I32, choice);
        for &(from, to) in *group {
            let edges = f[from].terminator.edges_mut().iter_mut();
            for edge in edges.filter(|edge| edge.target == to) {
                args[start..start + edge.args.len()].copy_from_slice(&edge.args);
                (edge.target, edge.args) = (block, args.clone());
            }
        }
        start += onward.args.len();
    }
    let cases = (0..onward.len() as u64 - 1).collect();
    f[block].terminator = Terminator::Switch(selector, cases, onward);
    block
}
