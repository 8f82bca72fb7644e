//! Lets no path jump past a join that a sub-group operation depends on.
//!
//! The chip can gather only a set of lanes that is known before they part. So the paths that would
//! jump past come to the join too, and leave again right behind it.

use rustc_hash::FxHashSet;

use super::loops::Nest;
use super::{Context, dispatch, promote};
use crate::analysis::{Cfg, Divergence, Dominators, is_bare_return};
use crate::*;

pub fn close_joins(f: &mut Function, _: &Context) -> bool {
    if !f.all_insts().any(|inst| inst.op.is_sub_group_operation()) {
        return false;
    }
    let mut flow = Flow::new(f);
    let divergence = Divergence::new(f, &flow.nest.cfg, &flow.nest.loops);
    let mut parting = FxHashSet::from_iter(f.block_ids().filter(|&block| {
        let mut conditions = f[block].terminator.operands().iter();
        conditions.any(|&condition| !divergence.is_uniform(condition))
    }));
    let mut first_slot = None;
    for join in flow.nest.cfg.rpo.clone() {
        let Some(edges) = flow.edges_to_unite(f, join, &parting) else {
            continue;
        };
        first_slot.get_or_insert_with(|| promote::demote(f, &flow.nest.cfg, |_, _| true));
        parting.insert(dispatch::unite(f, &edges));
        flow = Flow::new(f);
    }
    first_slot
        .map(|first| promote::promote_slots(f, first))
        .is_some()
}

struct Flow {
    nest: Nest,
    meetings: Dominators,
}

impl Flow {
    fn new(f: &mut Function) -> Flow {
        let nest = Nest::new(f);
        let meetings = Dominators::reconvergence(f, &nest.cfg);
        Flow { nest, meetings }
    }

    /// The edges to `join` and those that lead past it, if the latter do harm.
    fn edges_to_unite(
        &self,
        f: &Function,
        join: BlockId,
        parting: &FxHashSet<BlockId>,
    ) -> Option<Vec<(BlockId, BlockId)>> {
        let cfg = &self.nest.cfg;
        let start = self.start_of(join).filter(|_| !is_bare_return(f, join))?;
        let mut region = reach(cfg, Cfg::preds, cfg.preds(join), Some(start));
        region.insert(start);
        let mut edges = Vec::from_iter(region.iter().flat_map(|&from| {
            let outside = |to: &&BlockId| !region.contains(to) && !is_bare_return(f, **to);
            let targets = cfg.succs(from).iter().filter(outside);
            targets.map(move |&to| (from, to))
        }));
        if edges.iter().all(|&(_, to)| to == join) || region.is_disjoint(parting) {
            return None;
        }
        edges.sort_by_key(|&(from, to)| (cfg.position(to), cfg.position(from)));
        let mut meetings = std::iter::successors(Some(start), |&block| self.meetings.idom(block));
        let next_meeting = meetings.find(|block| !region.contains(block));
        let behind = reach(cfg, Cfg::succs, &[join], next_meeting);
        let mut insts = behind.into_iter().flat_map(|block| f.insts(block));
        (insts.any(|inst| inst.op.is_sub_group_operation())).then_some(edges)
    }

    /// If paths merge or leave a loop at `block`: its dominator, lifted out of the loops left.
    fn start_of(&self, block: BlockId) -> Option<BlockId> {
        let Nest { cfg, loops, .. } = &self.nest;
        let dominator = self.nest.dominators.idom(block)?;
        let left = loops.around(dominator);
        match left.take_while(|&id| !loops.contains(id, block)).last() {
            Some(outermost) => loops.preheader(outermost, cfg),
            None => (cfg.preds(block).len() > 1 && !loops.is_header(block)).then_some(dominator),
        }
    }
}

/// The blocks that steps from `firsts` come to before `end`.
fn reach(
    cfg: &Cfg,
    step: fn(&Cfg, BlockId) -> &[BlockId],
    firsts: &[BlockId],
    end: Option<BlockId>,
) -> FxHashSet<BlockId> {
    let (mut reached, mut pending) = (FxHashSet::default(), firsts.to_vec());
    while let Some(block) = pending.pop() {
        if Some(block) != end && reached.insert(block) {
            pending.extend(step(cfg, block));
        }
    }
    reached
}
