//! Leaves only what the chip has instructions for.

mod arithmetic;
mod memory;
mod narrow;

use super::{Context, loops};
use crate::*;

pub fn legalize(f: &mut Function, _: &Context) -> bool {
    f.rewrite(|b, _, inst| memory::lower(b, inst))
        | f.rewrite_values(arithmetic::lower)
        | narrow::widen(f)
}

/// The last step: gives control flow its promised shape.
pub fn finish(f: &mut Function, context: &Context) -> bool {
    for block in f.block_ids() {
        match &f[block].terminator {
            Terminator::Unreachable => f[block].terminator = Terminator::Return(Vec::new()),
            Terminator::Branch(_, [yes, no]) if yes.target == no.target => {
                _ = f.split_edge(block, 0)
            }
            _ => {}
        }
    }
    loops::shape_loops(f, context);
    f.compact();
    true
}
