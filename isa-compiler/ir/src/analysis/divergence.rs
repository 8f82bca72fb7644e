//! Which values are the same in all lanes of a warp, in a reducible function without calls.
//!
//! Lanes that part at a branch are taken to stay apart until their paths join, and to be together
//! again at the branch's [`Dominators::reconvergence`] point.

use rustc_hash::FxHashMap;

use super::{Cfg, Dominators, Loops, is_bare_return};
use crate::{BlockId, Def, Function, HardwareId, Inst, Op, Space, Value};

#[derive(Clone, Debug)]
pub struct Divergence {
    varying: Vec<bool>,
}

impl Divergence {
    pub fn new(f: &Function, cfg: &Cfg, loops: &Loops) -> Divergence {
        let mut solver = Solver {
            f,
            cfg,
            loops,
            meeting: Dominators::reconvergence(f, cfg),
            dependents: vec![Vec::new(); f.value_count()],
            branches: FxHashMap::default(),
            escaping: vec![Vec::new(); loops.loops.len()],
            pending: Vec::new(),
            result: Divergence {
                varying: vec![false; f.value_count()],
            },
        };
        solver.collect();
        while let Some(value) = solver.pending.pop() {
            if !std::mem::replace(&mut solver.result.varying[value.index()], true) {
                solver.pending.extend(&solver.dependents[value.index()]);
                for block in solver.branches.remove(&value).unwrap_or_default() {
                    solver.split(block);
                }
            }
        }
        solver.result
    }

    /// Whether lanes that are together agree on it, where it is made and wherever it is used. So a
    /// value that is used after a loop which lanes leave at different times is not uniform.
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.varying[value.index()]
    }
}

struct Solver<'a> {
    f: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    meeting: Dominators,
    dependents: Vec<Vec<Value>>,
    branches: FxHashMap<Value, Vec<BlockId>>,
    /// For each loop, the values made in it and used after it.
    escaping: Vec<Vec<Value>>,
    pending: Vec<Value>,
    result: Divergence,
}

impl Solver<'_> {
    fn collect(&mut self) {
        let f = self.f;
        let homes = f.inst_blocks();
        self.pending.extend(f.params());
        for &block in &self.cfg.rpo {
            for inst in f.insts(block) {
                if is_source(f, inst) {
                    self.pending.extend(&inst.results);
                } else if !matches!(inst.op, Op::Vote(_) | Op::Ballot | Op::Reduce(_)) {
                    inst.args
                        .iter()
                        .for_each(|arg| self.dependents[arg.index()].extend(&inst.results));
                }
            }
            let terminator = &f[block].terminator;
            for edge in terminator.edges() {
                for (arg, &param) in edge.args.iter().zip(&f[edge.target].params) {
                    self.dependents[arg.index()].push(param);
                }
            }
            if terminator.edges().len() > 1 {
                self.branches
                    .entry(terminator.operands()[0])
                    .or_default()
                    .push(block);
            }
            let used = f.uses(block).map(|value| (value, block));
            let passed = terminator
                .edges()
                .iter()
                .flat_map(|edge| edge.args.iter().map(|&arg| (arg, edge.target)));
            for (value, user) in used.chain(passed) {
                let home = match f.def(value) {
                    Def::Inst(id) => homes[id.index()],
                    Def::Param(home) => home,
                    Def::Const(_) | Def::Undef => continue,
                };
                for id in self
                    .loops
                    .around(home)
                    .take_while(|&id| !self.loops.contains(id, user))
                {
                    self.escaping[id].push(value);
                }
            }
        }
    }

    /// Follows the lanes that part at `branch` until they meet.
    fn split(&mut self, branch: BlockId) {
        let (f, cfg, loops) = (self.f, self.cfg, self.loops);
        let staying = |block| {
            cfg.succs(block)
                .iter()
                .copied()
                .filter(|&succ| !is_bare_return(f, succ))
        };
        if staying(branch).count() < 2 {
            return;
        }
        let meeting = self.meeting.idom(branch);
        // A label names the last point at which all lanes that arrive had the same history.
        let mut labels: FxHashMap<BlockId, Option<usize>> = FxHashMap::default();
        let mut region = Vec::new();
        let mut pending: Vec<_> = staying(branch).collect();
        while let Some(block) = pending.pop() {
            if labels.insert(block, None).is_none() && Some(block) != meeting {
                region.push(block);
                pending.extend(staying(block));
            }
        }
        let left_early: Vec<_> = loops
            .around(branch)
            .filter(|&id| {
                labels.keys().any(|&block| !loops.contains(id, block))
                    || self.runs_on(id, &labels, meeting)
            })
            .collect();
        for &id in &left_early {
            // Lanes that wait inside the loop are joined there by lanes of later iterations.
            if meeting.is_some_and(|meeting| loops.contains(id, meeting)) {
                self.pending.extend(&f[loops.loops[id].header].params);
            }
            self.pending.append(&mut self.escaping[id]);
        }

        if !labels.contains_key(&branch) || meeting == Some(branch) {
            region.push(branch);
        }
        region.sort_by_key(|&block| cfg.position(block));
        let mut fresh = 0..;
        for from in region {
            let label = labels.get(&from).copied().flatten();
            for to in staying(from) {
                if cfg.is_retreating(from, to) {
                    let id = loops.innermost(to).filter(|&id| loops.contains(id, branch));
                    if id.is_some_and(|id| loops.loops[id].latches.len() > 1) {
                        self.pending.extend(&f[to].params);
                    }
                    continue;
                }
                let leaves = left_early
                    .iter()
                    .any(|&id| loops.contains(id, from) && !loops.contains(id, to));
                let Some(label) = (if from == branch || leaves {
                    fresh.next()
                } else {
                    label
                }) else {
                    continue;
                };
                let arrived = labels.entry(to).or_default();
                if arrived.replace(label).is_some_and(|other| other != label) {
                    *arrived = fresh.next();
                    self.pending.extend(&f[to].params);
                }
            }
        }
    }

    /// Whether some lanes may start another iteration before the others have caught up.
    fn runs_on(
        &self,
        id: usize,
        reached: &FxHashMap<BlockId, Option<usize>>,
        meeting: Option<BlockId>,
    ) -> bool {
        let header = self.loops.loops[id].header;
        reached.contains_key(&header) && meeting != Some(header)
    }
}

fn is_source(f: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Id(id) => !matches!(id, HardwareId::Group(_)),
        Op::Load(access) => {
            access.volatile
                || matches!(
                    f.ty(inst.args[0]).space(),
                    Some(Space::Private | Space::Generic)
                )
        }
        Op::Atomic(..) | Op::Call(_) => true,
        _ => false,
    }
}
