//! Fills the gaps that allocation has left: a list scheduler over real registers.
//!
//! The order before allocation already starts slow instructions early, with aliasing in view. So
//! this looks only a short way ahead, and keeps memory accesses in their order.

use std::cmp::Reverse;

use isa_sm90::latency::{self, Dependency, Pipe};
use isa_sm90::*;
use smallvec::SmallVec;

use super::step::{REGISTERS, Step, registers};

/// How many waiting instructions are considered at a time.
const WINDOW: usize = 48;
/// Chains whose lengths differ by less than this are as urgent, and operand reuse decides.
const URGENCY_STEP: u32 = 16;

/// For each instruction, the later ones that must follow it, and by about how many cycles.
type Followers = Vec<SmallVec<[(usize, u32); 6]>>;

pub fn reorder(steps: &mut Vec<Step>) {
    let runs = steps.split_inclusive(|step| changes_lanes(&step.inst.op));
    *steps = runs
        .flat_map(|run| schedule(run).into_iter().map(|at| run[at].clone()))
        .collect();
}

/// Nothing moves across these.
fn changes_lanes(op: &Op) -> bool {
    latency::pipe(op) == Pipe::Control
        && !matches!(
            op,
            Op::Bssy(_) | Op::Bar(_) | Op::Membar(_) | Op::Errbar(_) | Op::Cgaerrbar(_)
        )
}

/// Whether it keeps its place among accesses to memory that others see, and to private memory.
fn memory_orders(op: &Op) -> [bool; 2] {
    let space = match *op {
        Op::Load(load) if load.order == MemoryOrder::Constant => return [false; 2],
        Op::Load(Load { space, .. })
        | Op::Store(Store { space, .. })
        | Op::Atomic(Atomic { space, .. })
        | Op::AtomicCas(AtomicCas { space, .. }) => space,
        Op::Red(_)
        | Op::AtomicCount(_)
        | Op::Cctl(_)
        | Op::Membar(_)
        | Op::Errbar(_)
        | Op::Cgaerrbar(_)
        | Op::Bar(_)
        | Op::BarIndirect(_)
        | Op::B2r(_) => Space::Global,
        _ => return [false; 2],
    };
    [
        space != Space::Local,
        matches!(space, Space::Local | Space::Generic),
    ]
}

fn followers(run: &[Step]) -> Followers {
    let mut followers: Followers = vec![SmallVec::new(); run.len()];
    let mut writers = [None; REGISTERS];
    let mut readers = vec![Vec::new(); REGISTERS];
    let mut last_in_order = [None; 2];
    for (at, step) in run.iter().enumerate() {
        let mut leaders = SmallVec::<[usize; 16]>::new();
        for access in &step.accesses {
            for register in registers(access) {
                leaders.extend(writers[register]);
                if access.is_write() {
                    leaders.extend(readers[register].drain(..));
                }
            }
        }
        for access in &step.accesses {
            for register in registers(access) {
                if access.is_write() {
                    writers[register] = Some(at);
                } else {
                    readers[register].push(at);
                }
            }
        }
        for (last, ordered) in last_in_order.iter_mut().zip(memory_orders(&step.inst.op)) {
            if ordered {
                leaders.extend(last.replace(at));
            }
        }
        if changes_lanes(&step.inst.op) {
            leaders.extend((0..at).filter(|&earlier| followers[earlier].is_empty()));
        }
        leaders.sort_unstable();
        leaders.dedup();
        for leader in leaders {
            followers[leader].push((at, likely_distance(&run[leader], step)));
        }
    }
    followers
}

fn likely_distance(first: &Step, second: &Step) -> u32 {
    let waits_for = |role: &Role| {
        let depends = |late| {
            second
                .accesses
                .iter()
                .any(|access| Dependency::between(late, access).is_some())
        };
        first.late(*role).any(depends)
    };
    let late = [Role::Write, Role::Read].into_iter().find(waits_for);
    late.map_or(0, |role| first.likely_latency(role))
        .max(first.distance_to(second))
}

fn schedule(run: &[Step]) -> Vec<usize> {
    let followers = followers(run);
    let mut leaders_left = vec![0; run.len()];
    let mut heights = vec![0; run.len()];
    for at in (0..run.len()).rev() {
        // A result for another block is on the way to something too.
        heights[at] = run[at]
            .late(Role::Write)
            .next()
            .map_or(0, |_| run[at].likely_latency(Role::Write));
        for &(follower, cycles) in &followers[at] {
            leaders_left[follower] += 1;
            heights[at] = heights[at].max(heights[follower] + cycles.max(1));
        }
    }
    let units = Vec::from_iter(run.iter().map(Step::occupies));
    let sources = Vec::from_iter(run.iter().map(|step| step.inst.cached_sources()));

    let mut order: Vec<usize> = Vec::with_capacity(run.len());
    let (mut window, mut beyond) = (Vec::new(), 0..run.len());
    let (mut now, mut ready_at, mut unit_free_at) = (0, vec![0; run.len()], [0; Pipe::COUNT]);
    while order.len() < run.len() {
        window.extend(beyond.by_ref().take(WINDOW - window.len()));
        let start = |at: usize| {
            let (unit, cycles) = units[at];
            ready_at[at].max(now).max(if cycles > 0 {
                unit_free_at[unit as usize]
            } else {
                0
            })
        };
        let cached = order.last().map_or([None; 3], |&last| sources[last]);
        let reused = |at: usize| {
            cached
                .iter()
                .zip(&sources[at])
                .filter(|(a, b)| a.is_some() && a == b)
                .count()
        };
        let next = window
            .iter()
            .copied()
            .filter(|&at| leaders_left[at] == 0)
            .min_by_key(|&at| {
                (
                    start(at),
                    Reverse((heights[at] / URGENCY_STEP, reused(at), heights[at])),
                )
            })
            .expect("the oldest instruction follows nothing");
        let issued = start(next);
        now = issued + 1;
        let (unit, cycles) = units[next];
        unit_free_at[unit as usize] = unit_free_at[unit as usize].max(issued + cycles);
        for &(follower, cycles) in &followers[next] {
            leaders_left[follower] -= 1;
            ready_at[follower] = ready_at[follower].max(issued + cycles);
        }
        window.retain(|&at| at != next);
        order.push(next);
    }
    order
}
