//! Unrolls loops, wholly or in part.

use super::Nest;
use super::counting::{Counter, follows_from_start, simulated_trips};
use crate::analysis::{Facts, LoopId};
use crate::edit::Copies;
use crate::passes::{Context, cost, promote};
use crate::*;

/// The most that a wholly unrolled loop may cost: unasked, if that makes a divisor constant, if it
/// may take an array out of memory, and if a hint asks for it.
const FULL_BUDGET: usize = 640;
const DIVIDING_BUDGET: usize = 2_000;
const PROMOTING_BUDGET: usize = 8_000;
const HINTED_BUDGET: usize = 100_000;
/// The most that the body of a partly unrolled loop may cost, unasked.
const PARTIAL_BUDGET: usize = 200;
/// A loop of unknown count gets more than four copies only if it costs at most this.
const TINY_COST: usize = 10;
/// No function grows past this by unrolling.
const MAX_FUNCTION_SIZE: usize = 600_000;
const MAX_FACTOR: u64 = 64;

/// Peels every iteration off loops whose count is known. The loop itself stays behind the copies,
/// so a wrong count costs only time; folding removes it. Of nested loops, one is done at a time.
pub fn unroll_fully(f: &mut Function, context: &Context) -> bool {
    let nest = Nest::new(f);
    if nest.loops.loops.is_empty() {
        return false;
    }
    let facts = Facts::new(context.locals, f, &nest.cfg);
    let mut waits = vec![false; nest.loops.loops.len()];
    let mut room = MAX_FUNCTION_SIZE.saturating_sub(f.size());
    let mut chosen = Vec::new();
    for (id, each) in nest.loops.loops.iter().enumerate() {
        if waits[id] {
            continue;
        }
        let size = each
            .blocks
            .iter()
            .map(|&block| f[block].insts.len() + 1)
            .sum::<usize>();
        if let Some(trips) =
            full_count(f, &nest, &facts, id).filter(|&trips| trips as usize * size <= room)
        {
            room -= trips as usize * size;
            nest.loops
                .around(each.header)
                .for_each(|around| waits[around] = true);
            chosen.push((id, trips));
        }
    }
    transform(f, &nest, &chosen, |f, id, &trips| {
        let (header, latch) = nest.ends(id);
        let (mut from, mut to) = (nest.preheader(id), header);
        for _ in 0..trips {
            let copy = copy_body(f, &nest, id);
            f.retarget(from, to, copy.blocks[&header]);
            (from, to) = (copy.blocks[&latch], copy.blocks[&header]);
        }
        f.retarget(from, to, header);
    })
}

fn loop_cost(f: &Function, nest: &Nest, id: LoopId) -> usize {
    nest.loops.loops[id]
        .blocks
        .iter()
        .map(|&block| cost::block_cost(f, block) + 1)
        .sum()
}

fn full_count(f: &Function, nest: &Nest, facts: &Facts, id: LoopId) -> Option<u64> {
    let each = &nest.loops.loops[id];
    let is_private = |value| f.ty(value) == Type::Ptr(Space::Private);
    let indexes_array = nest.insts(f, id).any(|inst| {
        inst.op == Op::PtrAdd
            && is_private(inst.args[0])
            && inst.args.iter().any(|&arg| is_counted(f, nest, id, arg, 6))
    });
    let divides = nest.insts(f, id).any(|inst| {
        matches!(inst.op, Op::Div(_) | Op::Rem(_) | Op::FDiv)
            && follows_from_start(f, nest, id, inst.args[1])
    });
    // The counter, its test and the branch all go.
    let cost = loop_cost(f, nest, id).saturating_sub(3).max(1);
    let (hint, hinted_limit) = (f[each.header].unroll, (HINTED_BUDGET / cost) as u64);
    let limit = match hint {
        Unroll::Never => return None,
        Unroll::Full => hinted_limit,
        Unroll::Count(count) => hinted_limit.min(count.into()),
        Unroll::Auto if indexes_array => (PROMOTING_BUDGET / cost).min(256) as u64,
        Unroll::Auto if each.is_innermost || counts_inner_loop(f, nest, id) => {
            let budget = if divides {
                DIVIDING_BUDGET
            } else {
                FULL_BUDGET
            };
            (budget / cost).min(64) as u64
        }
        Unroll::Auto => 0,
    };
    simulated_trips(f, nest, id, limit.max(1)).or_else(|| {
        let (least, most) = Counter::of(f, nest, id)?.trips(f, facts)?;
        (most <= limit && (most <= least + 1 || hint == Unroll::Full && most <= MAX_FACTOR))
            .then_some(most)
    })
}

/// Whether unrolling a loop would fix the start or the bound of a loop directly inside it.
fn counts_inner_loop(f: &Function, nest: &Nest, id: LoopId) -> bool {
    let headers = nest.loops.loops[id]
        .blocks
        .iter()
        .filter(|&&block| nest.loops.is_header(block));
    let mut inner = headers
        .filter_map(|&header| nest.loops.innermost(header))
        .filter(|&inner| nest.loops.loops[inner].parent == Some(id));
    inner.any(|inner| {
        let bound = Counter::of(f, nest, inner).map(|counter| counter.bound);
        let mut controls = nest.header_edges(f, inner).0.args.iter().chain(&bound);
        controls.any(|&value| follows_from_start(f, nest, id, value))
    })
}

/// Whether a value depends on the loop's parameters, and not on what the loop loads.
fn is_counted(f: &Function, nest: &Nest, id: LoopId, value: Value, depth: u32) -> bool {
    match f.producer(value) {
        _ if nest.is_invariant(f, id, value) => false,
        None => nest.loops.is_header(nest.home(f, value)),
        Some(inst) => {
            depth > 0
                && inst.op.is_pure()
                && inst
                    .args
                    .iter()
                    .any(|&arg| is_counted(f, nest, id, arg, depth - 1))
        }
    }
}

enum Partial {
    /// The latch's test holds between the copies, as the count is a multiple of their number.
    Exact,
    /// The copies run while that many iterations are left, and the old loop does the rest.
    WithRest(Counter),
    /// Each copy keeps its test.
    Tested,
}

pub fn unroll_partly(f: &mut Function, _: &Context) -> bool {
    let nest = Nest::new(f);
    let has_room = f.size() < MAX_FUNCTION_SIZE;
    let innermost =
        (0..nest.loops.loops.len()).filter(|&id| nest.loops.loops[id].is_innermost && has_room);
    let mut chosen: Vec<_> = innermost
        .filter_map(|id| Some((id, plan_partial(f, &nest, id)?)))
        .collect();
    // A guard reads its bound and step directly, so they must not come out of another loop's copies.
    let is_settled = |id, value| {
        nest.loops
            .innermost(nest.home(f, value))
            .is_none_or(|around| nest.loops.contains(around, nest.ends(id).0))
    };
    chosen.retain(|(id, (_, plan))| match plan {
        Partial::WithRest(counter) => {
            is_settled(*id, counter.bound) && is_settled(*id, counter.induction.step)
        }
        Partial::Exact | Partial::Tested => true,
    });
    transform(f, &nest, &chosen, |f, id, (factor, plan)| {
        let (header, latch) = nest.ends(id);
        let copies: Vec<_> = (0..*factor).map(|_| copy_body(f, &nest, id)).collect();
        let first = copies[0].blocks[&header];
        f[first].unroll = Unroll::Never;
        for (i, copy) in copies.iter().enumerate() {
            let (from, next) = (
                copy.blocks[&latch],
                copies[(i + 1) % copies.len()].blocks[&header],
            );
            f.retarget(from, copy.blocks[&header], next);
            if next != first && !matches!(plan, Partial::Tested) {
                f[from].terminator = Terminator::Jump(f.edge(from, next).clone());
            }
        }
        f.retarget(nest.preheader(id), header, first);
        if let Partial::WithRest(counter) = plan {
            guard_copies(f, &nest, id, counter, &copies);
        }
    })
}

fn plan_partial(f: &Function, nest: &Nest, id: LoopId) -> Option<(u64, Partial)> {
    let each = &nest.loops.loops[id];
    let cost = loop_cost(f, nest, id);
    let has_one_exit =
        matches!(nest.loops.exits(id, &nest.cfg)[..], [(from, _)] if from == each.latches[0]);
    let is_plain = has_one_exit
        && each.blocks.len() <= 4
        && !nest
            .insts(f, id)
            .any(|inst| matches!(inst.op, Op::Atomic(..)) || inst.op == Op::Barrier);
    let (most, is_hinted) = match f[each.header].unroll {
        Unroll::Count(count) => (
            u64::from(count)
                .min(MAX_FACTOR)
                .min((HINTED_BUDGET / cost) as u64),
            true,
        ),
        Unroll::Auto | Unroll::Full if is_plain => {
            (1 << (PARTIAL_BUDGET / cost).min(8).checked_ilog2()?, false)
        }
        _ => return None,
    };
    if most < 2 {
        return None;
    }
    let trips = simulated_trips(f, nest, id, 1 << 12).filter(|_| has_one_exit);
    let least = if is_hinted {
        most
    } else {
        (most / 2 + 1).min(4)
    };
    if let Some(factor) = trips.and_then(|trips| {
        (least..=most)
            .rev()
            .find(|&factor| trips.is_multiple_of(factor))
    }) {
        return Some((factor, Partial::Exact));
    }
    let factor = if is_hinted || cost <= TINY_COST {
        most
    } else {
        most.min(4)
    };
    // Lanes with different counts would meet different copies of an operation that they share.
    let is_shared = nest.insts(f, id).any(|inst| inst.op.is_convergent());
    let has_room = |counter: &Counter| {
        let ty = f.ty(counter.bound);
        f.as_const(counter.induction.step)
            .is_none_or(|step| ty.signed(step).unsigned_abs() <= largest_step(ty))
    };
    match Counter::of(f, nest, id).filter(|counter| !is_shared && has_room(counter)) {
        Some(counter) => Some((factor, Partial::WithRest(counter))),
        None => is_hinted.then_some((factor, Partial::Tested)),
    }
}

/// [`MAX_FACTOR`] such steps stay within half the type's range.
fn largest_step(ty: Type) -> u64 {
    ty.sign_bit() / 2 / MAX_FACTOR
}

fn guard_copies(f: &mut Function, nest: &Nest, id: LoopId, counter: &Counter, copies: &[Copies]) {
    let (header, latch) = nest.ends(id);
    let (first, last) = (
        copies[0].blocks[&header],
        copies[copies.len() - 1].blocks[&latch],
    );
    let mut b = Builder::new(f, nest.preheader(id));
    let limit = limit(&mut b, counter, copies.len() as u64);
    let rest = b.f.add_block();
    let test = Op::ICmp(
        if counter.rises { Cond::LT } else { Cond::GT },
        counter.sign,
    );
    for from in [b.block, last] {
        b.block = from;
        let edge = b.f.edge(from, first).clone();
        let has_enough = b.op(test, &[edge.args[counter.induction.index], limit]);
        let otherwise = if from == last {
            rest.into()
        } else {
            Edge::new(header, &edge.args)
        };
        let branch = Terminator::Branch(has_enough, [edge, otherwise]);
        b.f[rest].terminator = std::mem::replace(&mut b.f[from].terminator, branch);
    }
    f.retarget(rest, first, header);
    for copy in copies[..copies.len() - 1].iter().filter(|_| counter.rises) {
        if let Def::Inst(step) = f.def(copy.value(counter.induction.next)) {
            f[step].flags |= Flags::no_wrap(counter.sign);
        }
    }
}

/// While the counter is short of this, `factor - 1` more steps neither wrap nor end the loop.
fn limit(b: &mut Builder, counter: &Counter, factor: u64) -> Value {
    let (ty, sign, step) = (b.ty(counter.bound), counter.sign, counter.induction.step);
    let (least, greatest) = eval::limits(ty, sign);
    let (never, clamp, slack) = if counter.rises {
        (least, Op::Max(sign), 1)
    } else {
        (greatest, Op::Min(sign), u64::MAX)
    };
    let reach = b.op_imm(Op::Mul, step, factor - 1);
    let reach = b.op_imm(
        Op::Sub,
        reach,
        if counter.cond.0 & Cond::EQ.0 != 0 {
            slack
        } else {
            0
        },
    );
    let nearest = b.op_imm(Op::Add, reach, never as u64);
    let bound = b.op(clamp, &[counter.bound, nearest]);
    let limit = b.sub(bound, reach);
    if !counter.rises {
        return limit;
    }
    let less_one = b.op_imm(Op::Sub, step, 1);
    let is_moderate = b.op_imm(
        Op::ICmp(Cond::LT, Sign::Unsigned),
        less_one,
        largest_step(ty),
    );
    let never = b.constant(ty, never as u64);
    b.select(is_moderate, limit, never)
}

fn copy_body(f: &mut Function, nest: &Nest, id: LoopId) -> Copies {
    let each = &nest.loops.loops[id];
    let copy = f.copy_blocks(&each.blocks);
    f[copy.blocks[&each.header]].unroll = Unroll::Auto;
    copy
}

/// Applies `change` to disjoint loops, and mends the uses of their values after them.
fn transform<Plan>(
    f: &mut Function,
    nest: &Nest,
    chosen: &[(LoopId, Plan)],
    change: impl Fn(&mut Function, LoopId, &Plan),
) -> bool {
    if chosen.is_empty() {
        return false;
    }
    let mut owners = vec![None; f.blocks.len()];
    for (id, _) in chosen {
        nest.loops.loops[*id]
            .blocks
            .iter()
            .for_each(|block| owners[block.index()] = Some(*id));
    }
    let first_slot = promote::demote(f, &nest.cfg, |home, user| {
        owners[home.index()].is_some() && owners[home.index()] != owners[user.index()]
    });
    for (id, plan) in chosen {
        change(f, *id, plan);
        f[nest.ends(*id).0].unroll = Unroll::Never;
    }
    promote::promote_slots(f, first_slot);
    true
}
