//! If-conversion: runs short pure arms unconditionally, and joins chains of tests into one.

use super::{Context, cost};
use crate::analysis::Cfg;
use crate::*;

/// The most that both arms and the selects after them may cost.
const MAX_DIAMOND_COST: usize = 12;
/// The most that the second test of a chain may cost.
const MAX_TEST_COST: usize = 6;

pub fn convert_branches(f: &mut Function, _: &Context) -> bool {
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let mut changed = false;
    for &block in cfg.rpo.iter().rev() {
        while let Terminator::Branch(condition, edges) = f[block].terminator.clone() {
            let is_arm = |target: BlockId| {
                cfg.preds(target).len() == 1
                    && f[target].params.is_empty()
                    && f[target].insts.len() <= 2 * MAX_DIAMOND_COST
                    && f.insts(target).all(|inst| f.is_speculable(inst))
            };
            let arms = edges
                .each_ref()
                .map(|edge| Some(edge.target).filter(|&target| is_arm(target)));
            let mut b = Builder::new(f, block);
            if !flatten_diamond(&mut b, condition, &edges, arms)
                && !join_tests(&mut b, condition, &edges, arms)
            {
                break;
            }
            changed = true;
        }
    }
    changed
}

fn flatten_diamond(
    b: &mut Builder,
    condition: Value,
    edges: &[Edge; 2],
    [first, second]: [Option<BlockId>; 2],
) -> bool {
    for arms in [[None, None], [first, None], [None, second], [first, second]] {
        let onward = |side: usize| match arms[side].map(|arm| &b.f[arm].terminator) {
            None => Some(edges[side].clone()),
            Some(Terminator::Jump(edge)) => Some(edge.clone()),
            Some(_) => None,
        };
        let (Some(yes), Some(no)) = (onward(0), onward(1)) else {
            continue;
        };
        let arms_cost: usize = arms
            .iter()
            .flatten()
            .map(|&arm| cost::block_cost(b.f, arm))
            .sum();
        if yes.target == no.target && arms_cost + select_count(&yes, &no) <= MAX_DIAMOND_COST {
            arms.into_iter().flatten().for_each(|arm| absorb(b, arm));
            let edge = choose_edge(b, condition, &yes, &no);
            b.terminate(Terminator::Jump(edge));
            return true;
        }
    }
    false
}

/// `if (a) { if (b) goto far; } goto shared;` tests `a && b` at once.
fn join_tests(
    b: &mut Builder,
    condition: Value,
    edges: &[Edge; 2],
    arms: [Option<BlockId>; 2],
) -> bool {
    for (side, arm) in arms.into_iter().enumerate() {
        let Some((arm, Terminator::Branch(second, inner))) =
            arm.map(|arm| (arm, b.f[arm].terminator.clone()))
        else {
            continue;
        };
        let direct = &edges[1 - side];
        let Some(shared) = inner.iter().position(|edge| edge.target == direct.target) else {
            continue;
        };
        if cost::block_cost(b.f, arm) + select_count(direct, &inner[shared]) > MAX_TEST_COST {
            continue;
        }
        absorb(b, arm);
        let enters = if side == 0 {
            condition
        } else {
            b.not(condition)
        };
        let goes_on = if shared == 1 { second } else { b.not(second) };
        let both = b.and(enters, goes_on);
        let shared_edge = choose_edge(b, enters, &inner[shared], direct);
        b.branch(both, inner[1 - shared].clone(), shared_edge);
        return true;
    }
    false
}

fn select_count(a: &Edge, b: &Edge) -> usize {
    a.args.iter().zip(&b.args).filter(|(a, b)| a != b).count()
}

fn absorb(b: &mut Builder, arm: BlockId) {
    let insts = std::mem::take(&mut b.f[arm]).insts;
    b.f[b.block].insts.extend(insts);
}

fn choose_edge(b: &mut Builder, condition: Value, yes: &Edge, no: &Edge) -> Edge {
    let args = yes.args.iter().zip(&no.args).map(|(&yes, &no)| {
        if yes == no {
            yes
        } else {
            b.select(condition, yes, no)
        }
    });
    Edge {
        target: yes.target,
        args: args.collect(),
    }
}
