//! Turns a loop that tests at its top into a guard and a loop that tests at its bottom.

use super::Nest;
use crate::passes::{Context, cost, promote};
use crate::*;

const MAX_HEADER_COST: usize = 40;

pub fn rotate_loops(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let mut is_rotated = vec![false; f.blocks.len()];
    let mut rotations = Vec::new();
    for (id, each) in nest.loops.loops.iter().enumerate() {
        let stays = |block: &&BlockId| nest.loops.contains(id, **block);
        let inside: Vec<_> = nest.cfg.succs(each.header).iter().filter(stays).collect();
        let tests_at_top =
            matches!(f[each.header].terminator, Terminator::Branch(..)) && inside.len() == 1;
        let tests_at_bottom = nest
            .cfg
            .succs(each.latches[0])
            .iter()
            .any(|succ| !stays(&succ));
        let is_copyable = cost::block_cost(f, each.header) <= MAX_HEADER_COST
            && !f.insts(each.header).any(|inst| inst.op.is_convergent());
        if tests_at_top && !tests_at_bottom && is_copyable {
            is_rotated[each.header.index()] = true;
            rotations.push((nest.preheader(id), each.header, *inside[0]));
        }
    }
    if rotations.is_empty() {
        return false;
    }
    let first_slot = promote::demote(f, &nest.cfg, |home, _| is_rotated[home.index()]);
    for (preheader, header, body) in rotations {
        f[body].unroll = std::mem::take(&mut f[header].unroll);
        let guard = f.copy_blocks(&[header]).blocks[&header];
        f.retarget(preheader, header, guard);
    }
    promote::promote_slots(f, first_slot);
    true
}
