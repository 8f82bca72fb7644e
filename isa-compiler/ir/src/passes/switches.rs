//! Turns switches into trees of branches.

use super::Context;
use crate::*;

/// Up to this many runs of cases are tested one after another.
const LINEAR_RUNS: usize = 3;

/// Consecutive cases with one edge.
struct Run {
    first: u64,
    last: u64,
    edge: Edge,
}

pub fn lower_switches(f: &mut Function, _: &Context) -> bool {
    let mut changed = false;
    for block in f.block_ids() {
        let Terminator::Switch(value, cases, edges) = &f[block].terminator else {
            continue;
        };
        let (value, default) = (*value, edges[cases.len()].clone());
        let mut cases: Vec<_> = cases
            .iter()
            .copied()
            .zip(edges)
            .filter(|(_, edge)| **edge != default)
            .collect();
        cases.sort_by_key(|&(case, _)| case);
        let runs = cases.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
        let runs: Vec<_> = runs
            .map(|run| Run {
                first: run[0].0,
                last: run[run.len() - 1].0,
                edge: run[0].1.clone(),
            })
            .collect();
        let mut b = Builder::new(f, block);
        let value = if b.ty(value).bits() < 32 {
            b.resize(value, Type::I32, Sign::Unsigned)
        } else {
            value
        };
        let bounds = (0, b.ty(value).mask());
        search(&mut b, value, &runs, bounds, &default);
        changed = true;
    }
    changed
}

/// Ends the current block with tests for a value that lies within the inclusive bounds.
fn search(b: &mut Builder, value: Value, runs: &[Run], (mut min, max): (u64, u64), default: &Edge) {
    if runs.len() > LINEAR_RUNS {
        let (lower, upper) = runs.split_at(runs.len() / 2);
        let is_lower = b.op_imm(Op::ICmp(Cond::LT, Sign::Unsigned), value, upper[0].first);
        let sides = [b.f.add_block(), b.f.add_block()];
        b.branch(is_lower, sides[0], sides[1]);
        b.block = sides[0];
        search(b, value, lower, (min, upper[0].first - 1), default);
        b.block = sides[1];
        return search(b, value, upper, (upper[0].first, max), default);
    }
    for run in runs {
        if (run.first, run.last) == (min, max) {
            return b.terminate(Terminator::Jump(run.edge.clone()));
        }
        let distance = b.op_imm(Op::Sub, value, run.first);
        let cond = if run.first == run.last {
            Cond::EQ
        } else {
            Cond::LE
        };
        let matches = b.op_imm(
            Op::ICmp(cond, Sign::Unsigned),
            distance,
            run.last - run.first,
        );
        let next = b.f.add_block();
        b.branch(matches, run.edge.clone(), next);
        b.block = next;
        if run.first == min {
            min = run.last + 1;
        }
    }
    b.terminate(Terminator::Jump(default.clone()));
}
