//! Sets stall counts so that fixed latencies hold along every path, and marks operands for reuse.

use isa_sm90::latency::{self, LONGEST, Pipe, SCOREBOARD_DELAY, pipe};
use isa_sm90::{Control, Op};

use super::Flow;
use super::step::Step;

/// A longer stall is a wait for a result, which other warps should fill.
const LONGEST_WITHOUT_YIELD: u32 = 2;

pub fn set(flow: &mut Flow) {
    let mut stalls = Vec::from_iter(
        flow.steps
            .iter()
            .map(|step| latency::min_stall(&step.inst.op).into()),
    );
    for range in &flow.blocks {
        within_block(&flow.steps[range.clone()], &mut stalls[range.clone()]);
    }
    for range in flow.blocks.iter().filter(|range| !range.is_empty()) {
        let last = range.end - 1;
        for first in range.clone().rev() {
            let elapsed = stalls[first..=last].iter().sum();
            if elapsed >= LONGEST {
                break;
            }
            stalls[last] += shortfall(flow, &stalls, first, last, elapsed);
        }
    }
    for (step, stall) in flow.steps.iter_mut().zip(stalls) {
        let Control { stall, yields, .. } = match step.inst.op {
            Op::Errbar(_) => Control::DRAIN,
            op if pipe(&op) == Pipe::Control => Control::stall(stall as u8),
            _ => Control {
                yields: stall > LONGEST_WITHOUT_YIELD,
                ..Control::stall(stall as u8)
            },
        };
        step.inst.control = Control {
            stall,
            yields,
            ..step.inst.control
        };
    }
    for range in &flow.blocks {
        mark_reuse(&mut flow.steps[range.clone()]);
    }
}

fn needed(first: &Step, second: &Step) -> u32 {
    let set = [
        first.inst.control.write_scoreboard,
        first.inst.control.read_scoreboard,
    ];
    // After a branch, other lanes may run whatever they were about to.
    let branches = pipe(&second.inst.op) == Pipe::Control && !matches!(second.inst.op, Op::Exit(_));
    let awaited = set
        .into_iter()
        .flatten()
        .any(|number| branches || second.inst.control.wait_mask >> number & 1 == 1);
    first
        .distance_to(second)
        .max(if awaited { SCOREBOARD_DELAY } else { 0 })
}

/// The chip would hold an instruction whose arithmetic unit is busy anyway, but a warp that says so
/// does not take the issue slot from others.
fn unit_spacing(first: &Step, second: &Step) -> u32 {
    match (first.occupies(), second.occupies()) {
        ((Pipe::Memory | Pipe::Transcendental, _), _) | (_, (_, 0)) => 0,
        ((unit, cycles), (other, _)) => {
            if unit == other {
                cycles
            } else {
                0
            }
        }
    }
}

fn within_block(steps: &[Step], stalls: &mut [u32]) {
    for (second, step) in steps.iter().enumerate().skip(1) {
        let (mut elapsed, mut shortfall) = (0, 0);
        for first in (0..second).rev() {
            elapsed += stalls[first];
            if elapsed >= LONGEST {
                break;
            }
            let distance = needed(&steps[first], step).max(unit_spacing(&steps[first], step));
            shortfall = shortfall.max(distance.saturating_sub(elapsed));
        }
        stalls[second - 1] += shortfall;
    }
}

/// The most cycles that anything after `from` lacks behind `first`.
fn shortfall(flow: &Flow, stalls: &[u32], first: usize, from: usize, elapsed: u32) -> u32 {
    if elapsed >= LONGEST {
        return 0;
    }
    let lack = |second: usize| {
        let own = needed(&flow.steps[first], &flow.steps[second]).saturating_sub(elapsed);
        own.max(shortfall(
            flow,
            stalls,
            first,
            second,
            elapsed + stalls[second],
        ))
    };
    flow.after(from).into_iter().map(lack).max().unwrap_or(0)
}

fn mark_reuse(steps: &mut [Step]) {
    let keeps =
        |inst: &isa_sm90::Instruction| inst.guard.is_true() && pipe(&inst.op) != Pipe::Uniform;
    let mut next_sources = [None; 3];
    for Step { inst, .. } in steps.iter_mut().rev() {
        let sources = if keeps(inst) {
            inst.cached_sources()
        } else {
            [None; 3]
        };
        let shared = (0..3)
            .filter(|&source| sources[source].is_some() && sources[source] == next_sources[source]);
        let shared: u8 = shared.map(|source| 1 << source).sum();
        if shared != 0 && !inst.control.yields {
            inst.control.reuse = shared & inst.reusable_mask();
        }
        next_sources = sources;
    }
}
