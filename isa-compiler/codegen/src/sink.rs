//! Moves arithmetic out of a loop if only code after the loop reads it.

use isa_sm90::latency::{Pipe, pipe};

use crate::mir::{Dominators, Function, Loops, is_warp_wide};

pub fn sink(function: &mut Function) {
    let loops = Loops::new(&function.blocks);
    let dominators = Dominators::new(&function.blocks);
    // The last block that comes before all reads so far.
    let mut needed_in: Vec<Option<usize>> = vec![None; function.vars.len()];
    let mut arrivals = vec![Vec::new(); function.blocks.len()];
    let join =
        |old: Option<usize>, block| Some(old.map_or(block, |old| dominators.common(old, block)));
    for block in (0..function.blocks.len()).rev() {
        for (_, arg) in function.copies_out_of(block) {
            needed_in[arg.index()] = join(needed_in[arg.index()], block);
        }
        let vars = &function.vars;
        let insts = &mut function.blocks[block].insts;
        insts.reverse();
        insts.retain(|inst| {
            let movable = matches!(pipe(&inst.op), Pipe::Alu | Pipe::Fma | Pipe::Double)
                && !is_warp_wide(&inst.op);
            let readers = vars
                .writes(inst)
                .into_iter()
                .filter_map(|var| needed_in[var.index()]);
            let target = readers.fold(None, join).filter(|&target| {
                movable
                    && loops.around_only(block, target).next().is_some()
                    && loops.around_only(target, block).next().is_none()
            });
            for var in vars.reads(inst) {
                needed_in[var.index()] = join(needed_in[var.index()], target.unwrap_or(block));
            }
            target
                .inspect(|&target| arrivals[target].push(*inst))
                .is_none()
        });
        insts.reverse();
    }
    for (block, arrivals) in function.blocks.iter_mut().zip(arrivals) {
        block.insts.splice(..0, arrivals.into_iter().rev());
    }
}
