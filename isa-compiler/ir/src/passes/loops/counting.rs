//! How often a loop runs.

use rustc_hash::FxHashMap;

use super::Nest;
use crate::analysis::{Facts, LoopId};
use crate::*;

/// Exit conditions are evaluated through at most this many instructions.
const MAX_EXPRESSION_DEPTH: u32 = 6;

/// A header parameter that grows by the same amount in each iteration.
#[derive(Clone, Copy)]
pub struct Induction {
    pub index: usize,
    pub param: Value,
    pub start: Value,
    pub step: Value,
    pub next: Value,
}

impl Induction {
    pub fn all(f: &Function, nest: &Nest, id: LoopId) -> Vec<Induction> {
        let (entering, back) = nest.header_edges(f, id);
        let induction = |(index, &param): (usize, &Value)| {
            let next = back.args[index];
            let [a, b] = f.operands(next, Op::Add)?;
            let step = [(a, b), (b, a)]
                .into_iter()
                .find(|&(own, step)| own == param && nest.is_invariant(f, id, step))?
                .1;
            Some(Induction {
                index,
                param,
                start: entering.args[index],
                step,
                next,
            })
        };
        f[back.target]
            .params
            .iter()
            .enumerate()
            .filter_map(induction)
            .collect()
    }
}

/// The latch goes on while `next cond bound`.
#[derive(Clone, Copy)]
pub struct Counter {
    pub induction: Induction,
    pub cond: Cond,
    pub sign: Sign,
    pub bound: Value,
    pub rises: bool,
}

impl Counter {
    pub fn of(f: &Function, nest: &Nest, id: LoopId) -> Option<Counter> {
        let each = &nest.loops.loops[id];
        let (condition, stays_if) = exit_test(f, nest, id, each.latches[0])?;
        let Inst {
            op: Op::ICmp(cond, sign),
            args,
            ..
        } = f.producer(condition)?
        else {
            return None;
        };
        let cond = if stays_if { *cond } else { cond.int_negated() };
        let (tested, cond, bound) = if nest.is_invariant(f, id, args[1]) {
            (args[0], cond, args[1])
        } else {
            (args[1], cond.swapped(), args[0])
        };
        let induction = Induction::all(f, nest, id)
            .into_iter()
            .find(|induction| induction.next == tested)?;
        let rises = f
            .as_const(induction.step)
            .is_none_or(|step| f.ty(tested).signed(step) > 0);
        let is_sensible = matches!(
            if rises { cond } else { cond.swapped() },
            Cond::LT | Cond::LE | Cond::NE
        );
        (is_sensible && nest.is_invariant(f, id, bound)).then_some(Counter {
            induction,
            cond,
            sign: *sign,
            bound,
            rises,
        })
    }

    /// The least and the most iterations, supposing that the counter does not wrap.
    pub fn trips(&self, f: &Function, facts: &Facts) -> Option<(u64, u64)> {
        let Induction { start, step, .. } = self.induction;
        let ty = f.ty(start);
        let step = i128::from(ty.signed(f.as_const(step)?)).abs();
        let split = |value| {
            f.with_const(value, Op::Add)
                .map_or((value, 0), |(base, offset)| {
                    (base, i128::from(ty.signed(offset)))
                })
        };
        let (from, to) = match (split(start), split(self.bound)) {
            ((a, from), (b, to)) if a == b => ((from, from), (to, to)),
            _ => (
                facts.of(f, start).range(self.sign),
                facts.of(f, self.bound).range(self.sign),
            ),
        };
        let distances = if self.rises {
            [to.0 - from.1, to.1 - from.0]
        } else {
            [from.0 - to.1, from.1 - to.0]
        };
        let includes_bound = self.cond.0 & Cond::EQ.0 != 0;
        let [least, most] = distances.map(|distance| {
            ((distance + i128::from(includes_bound) + step - 1) / step).clamp(1, u64::MAX.into())
                as u64
        });
        let hits_bound = self.cond != Cond::NE
            || distances[0] == distances[1] && distances[0] > 0 && distances[0] % step == 0;
        hits_bound.then_some((least, most))
    }
}

/// A block's condition, and the value of it that stays in the loop, if the other leaves.
fn exit_test(f: &Function, nest: &Nest, id: LoopId, block: BlockId) -> Option<(Value, bool)> {
    let Terminator::Branch(condition, edges) = &f[block].terminator else {
        return None;
    };
    let [yes, no] = edges
        .each_ref()
        .map(|edge| nest.loops.contains(id, edge.target));
    (yes != no).then_some((*condition, yes))
}

/// Runs the parameters that start as constants, and gives the number of the iteration in which they
/// make the loop end, if that is at most `limit`.
pub fn simulated_trips(f: &Function, nest: &Nest, id: LoopId, limit: u64) -> Option<u64> {
    let each = &nest.loops.loops[id];
    let (entering, back) = nest.header_edges(f, id);
    let always = each
        .blocks
        .iter()
        .filter(|&&block| nest.dominators.dominates(block, each.latches[0]));
    let mut tests: Vec<_> = always
        .filter_map(|&block| exit_test(f, nest, id, block))
        .collect();
    let mut state = advance(f, &FxHashMap::default(), entering);
    for trip in 1..=limit {
        let mut ends = false;
        tests.retain(|&(condition, stays_if)| {
            let outcome = evaluate(f, &state, condition, MAX_EXPRESSION_DEPTH);
            ends |= outcome == Some((!stays_if).into());
            outcome.is_some()
        });
        if ends || tests.is_empty() {
            return ends.then_some(trip);
        }
        state = advance(f, &state, back);
    }
    None
}

/// Whether a value changes with the loop, and follows from its constant start alone.
pub fn follows_from_start(f: &Function, nest: &Nest, id: LoopId, value: Value) -> bool {
    let (entering, back) = nest.header_edges(f, id);
    let second = advance(f, &advance(f, &FxHashMap::default(), entering), back);
    !nest.is_invariant(f, id, value) && evaluate(f, &second, value, MAX_EXPRESSION_DEPTH).is_some()
}

/// The parameters that are known once an edge is taken.
fn advance(f: &Function, state: &FxHashMap<Value, u64>, edge: &Edge) -> FxHashMap<Value, u64> {
    let passed = f[edge.target].params.iter().zip(&edge.args);
    passed
        .filter_map(|(&param, &arg)| Some((param, evaluate(f, state, arg, MAX_EXPRESSION_DEPTH)?)))
        .collect()
}

fn evaluate(f: &Function, state: &FxHashMap<Value, u64>, value: Value, depth: u32) -> Option<u64> {
    let Some(inst) = f.producer(value) else {
        return f.as_const(value).or_else(|| state.get(&value).copied());
    };
    if depth == 0 || !inst.op.is_pure() || matches!(inst.op, Op::Approx(_)) {
        return None;
    }
    let args: smallvec::SmallVec<[u64; 3]> = inst
        .args
        .iter()
        .map(|&arg| evaluate(f, state, arg, depth - 1))
        .collect::<Option<_>>()?;
    eval::evaluate(inst.op, f.ty(*inst.args.first()?), f.ty(value), &args)
}
