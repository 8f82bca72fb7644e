//! Replaces a branch around a few instructions with guards, so that they can be scheduled with
//! those around them.
//!
//! Accesses get the guard, and arithmetic runs in every lane. A phi becomes a `SEL`, or a guard
//! on the instruction that gives one of its values.

use isa_sm90::latency::is_variable;
use isa_sm90::*;
use rustc_hash::FxHashMap;

use crate::mir::{self, Block, Function, Group, Inst, Kind, Var, Vars, has_effect, is_warp_wide};
use crate::truth_table::{A, B, C};

/// The most instructions in both arms. A divergent branch also costs a `BSSY` and a `BSYNC`, and
/// often runs both arms anyway.
const DIVERGENT_LIMIT: usize = 14;
const UNIFORM_LIMIT: usize = 7;
/// So many loads do not count: behind a branch they could overlap no others.
const FREE_LOADS: usize = 4;
/// Each sweep flattens one more level of nesting.
const SWEEPS: usize = 3;

pub fn predicate(function: &mut Function) {
    for _ in 0..SWEEPS {
        let uses = function.use_counts();
        let count = function.blocks.len();
        for block in 0..count {
            while let Some(diamond) = Diamond::short_one_at(&function.blocks, block) {
                diamond.flatten(function, &uses);
            }
        }
        let reached = |&block: &usize| block == 0 || !function.blocks[block].preds.is_empty();
        let order: Vec<_> = (0..count).filter(reached).collect();
        if order.len() == count {
            break;
        }
        mir::reorder(&mut function.blocks, &order);
    }
}

struct Diamond {
    top: usize,
    /// The shorter first.
    arms: [usize; 2],
    /// Holds in the second arm.
    cond: PredSrc,
    /// None if both arms end the kernel.
    join: Option<usize>,
}

/// A phi's result, and its value in each arm.
type Merge = (Var, [Var; 2]);

impl Diamond {
    fn short_one_at(blocks: &[Block<Inst>], top: usize) -> Option<Self> {
        let [taken, other] = blocks[top].succs[..] else {
            return None;
        };
        let Op::Bra(Bra { cond, .. }) = blocks[top].insts.last()?.op else {
            return None;
        };
        let join = match blocks[taken].succs[..] {
            [join] => Some(join),
            [] if !blocks[taken].only_exits() && !blocks[other].only_exits() => None,
            _ => return None,
        };
        let insts = || blocks[taken].insts.iter().chain(&blocks[other].insts);
        let loads = insts()
            .filter(|inst| matches!(inst.op, Op::Load(_)))
            .count();
        let limit = if blocks[top].divergent {
            DIVERGENT_LIMIT
        } else {
            UNIFORM_LIMIT
        };
        let short = blocks[other].succs == blocks[taken].succs
            && insts().count() <= limit + loads.min(FREE_LOADS);
        let (arms, cond) = match blocks[taken].insts.len() < blocks[other].insts.len() {
            true => ([taken, other], !cond),
            false => ([other, taken], cond),
        };
        (short && insts().all(can_guard)).then_some(Self {
            top,
            arms,
            cond,
            join,
        })
    }

    fn flatten(&self, function: &mut Function, uses: &[u32]) {
        let Function { vars, blocks } = function;
        let [first, mut second] = self.arms.map(|arm| std::mem::take(&mut blocks[arm]).insts);
        let mut merges = self
            .join
            .map_or(Vec::new(), |join| self.unite_edges(vars, &mut blocks[join]));
        let keepers = keep_other_values(vars, &first, &mut second, &mut merges, uses);

        let top = &mut blocks[self.top];
        top.insts.pop();
        top.succs = self.join.into_iter().collect();
        for inst in first {
            append(
                vars,
                &mut top.insts,
                inst,
                needs_guard(&inst).then_some(!self.cond),
            );
        }
        for (at, inst) in second.into_iter().enumerate() {
            let guarded = needs_guard(&inst) || keepers.contains(&at);
            append(vars, &mut top.insts, inst, guarded.then_some(self.cond));
        }
        top.insts
            .extend(merges.into_iter().map(|merge| self.choice(vars, merge)));

        if let Some(join) = self.join
            && blocks[join].preds == [self.top]
        {
            let Block {
                insts,
                succs,
                divergent,
                ..
            } = std::mem::take(&mut blocks[join]);
            for &succ in &succs {
                let preds = blocks[succ].preds.iter_mut();
                preds
                    .filter(|pred| **pred == join)
                    .for_each(|pred| *pred = self.top);
            }
            let top = &mut blocks[self.top];
            top.insts.extend(insts);
            (top.succs, top.divergent) = (succs, divergent);
        }
    }

    /// Replaces the arms' edges to the join with one from the top.
    fn unite_edges(&self, vars: &mut Vars, join: &mut Block<Inst>) -> Vec<Merge> {
        let edges = self
            .arms
            .map(|arm| join.preds.iter().position(|&pred| pred == arm));
        let [kept, dropped] = edges.map(|edge| edge.expect("both arms lead to the join"));
        join.preds[kept] = self.top;
        join.preds.remove(dropped);
        let mut merges = Vec::new();
        for phi in &mut join.phis {
            let values = [phi.args[kept], phi.args[dropped]];
            if join.preds.len() == 1 {
                merges.push((phi.dst, values));
            } else if values[0] != values[1] {
                phi.args[kept] = vars.add(vars.kind(phi.dst));
                merges.push((phi.args[kept], values));
            }
            phi.args.remove(dropped);
        }
        merges
    }

    fn choice(&self, vars: &Vars, (dst, [first, second]): Merge) -> Inst {
        let cond = self.cond;
        if vars.kind(dst) == Kind::VECTOR {
            return Inst::new(Sel {
                dst: dst.into(),
                a: second.into(),
                b: first.into(),
                cond,
            });
        }
        let truth = |var| {
            vars.bits(var).map_or(var.into(), |bits| PredSrc {
                pred: PT,
                not: bits == 0,
            })
        };
        predicate_logic(dst, [cond, truth(second), truth(first)], A & B | !A & C)
    }
}

/// Lets instructions of the second arm whose results only feed phis write the phis' results,
/// and keep the first arm's values in the other lanes. Gives their places.
fn keep_other_values(
    vars: &mut Vars,
    first: &[Inst],
    second: &mut [Inst],
    merges: &mut Vec<Merge>,
    uses: &[u32],
) -> Vec<usize> {
    // Writing over a result that is still on its way would wait for it.
    let slow: Vec<_> = first
        .iter()
        .filter(|inst| is_variable(&inst.op))
        .flat_map(|inst| vars.writes(inst))
        .collect();
    let mut by_value: FxHashMap<Var, Merge> =
        merges.iter().map(|&merge| (merge.1[1], merge)).collect();
    by_value.retain(|value, (_, [other, _])| {
        vars.kind(*value) == Kind::VECTOR
            && uses.get(value.index()) == Some(&1)
            && !slow.contains(other)
    });
    let mut keepers = Vec::new();
    for (at, inst) in second
        .iter_mut()
        .enumerate()
        .filter(|(_, inst)| inst.guard.is_true())
    {
        let fed: Option<Vec<Merge>> = vars
            .writes(inst)
            .iter()
            .map(|var| by_value.get(var).copied())
            .collect();
        let Some(fed) = fed.filter(|fed| !fed.is_empty()) else {
            continue;
        };
        vars.rename_results(inst, &fed.iter().map(|&(dst, _)| dst).collect::<Group>());
        inst.otherwise =
            Some(vars.number(&fed.iter().map(|&(_, [other, _])| other).collect::<Group>()));
        merges.retain(|merge| !fed.contains(merge));
        keepers.push(at);
    }
    keepers
}

fn can_guard(inst: &Inst) -> bool {
    !is_warp_wide(&inst.op) && !matches!(inst.op, Op::Membar(_) | Op::Cctl(_))
}

fn needs_guard(inst: &Inst) -> bool {
    has_effect(inst) || matches!(inst.op, Op::Load(_) | Op::Ldc(_))
}

fn append(vars: &mut Vars, insts: &mut Vec<Inst>, mut inst: Inst, guard: Option<PredSrc>) {
    match guard {
        None => {}
        Some(guard) if inst.guard.is_true() => inst.guard = guard,
        Some(guard) => {
            let both = vars.add(Kind::PREDICATE);
            insts.push(predicate_logic(
                both,
                [guard, inst.guard, PredSrc::TRUE],
                A & B,
            ));
            inst.guard = both.into();
        }
    }
    insts.push(inst);
}

fn predicate_logic(dst: Var, srcs: [PredSrc; 3], table: u8) -> Inst {
    Inst::new(Plop3 {
        dst: [dst.into(), PT],
        srcs,
        tables: [table, 0],
    })
}
