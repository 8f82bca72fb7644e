//! Orders each block before registers are allocated, so that slow instructions start early.
//!
//! It is a list scheduler: of the instructions that could issue soonest, it takes the one with
//! the longest chain after it, as far as the registers allow.

mod demand;
mod graph;
mod pressure;
mod profile;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::liveness::Liveness;
use crate::mir::{Function, Kind, Loops, Var};
pub use demand::order_by_demand;
use graph::Graph;
use pressure::Pressure;

/// How far ahead an instruction may be taken from.
const WINDOW: usize = 768;
/// How many of the best candidates are tried against the registers before the next in turn goes.
const TRIES: usize = 24;
/// Of the seven, so that a spill is unlikely.
const PREDICATES: u32 = 5;

/// For one warp, with loops weighted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub instructions: f32,
    pub cycles: f32,
    /// More registers would have changed the order.
    pub cramped: bool,
}

pub fn schedule(function: &mut Function, liveness: &Liveness, registers: u32) -> Estimate {
    let loops = Loops::new(&function.blocks);
    let limits = [(Kind::VECTOR, registers), (Kind::PREDICATE, PREDICATES)];
    let limits =
        limits.map(|(kind, limit)| (kind, liveness.pressure(function.vars.of_kind(kind)), limit));
    let carried = carried(function);

    let mut estimate = Estimate::default();
    for block in 0..function.blocks.len() {
        let count = function.blocks[block].body().len();
        let graph = Graph::new(function, block, &carried);
        let pressures = limits.each_ref().map(|(kind, live, limit)| {
            Pressure::new(function, liveness, block, *kind, live, *limit)
        });
        let mut scheduler = Scheduler::new(graph, pressures, count);
        let insts = &mut function.blocks[block].insts;
        let ordered: Vec<_> = std::iter::from_fn(|| scheduler.step())
            .map(|at| insts[at])
            .collect();
        insts[..count].copy_from_slice(&ordered);
        estimate.instructions += loops.frequency(block) * count as f32;
        estimate.cycles += loops.frequency(block) * scheduler.clock as f32;
        estimate.cramped |= scheduler.cramped;
    }
    estimate
}

/// For each value that goes round a loop, its phi.
fn carried(function: &Function) -> FxHashMap<Var, Var> {
    let loops = Loops::new(&function.blocks);
    (0..function.blocks.len())
        .filter(|&block| loops.is_header(block))
        .flat_map(|header| function.copies_out_of(loops.latch(header)))
        .map(|(phi, arg)| (arg, phi))
        .collect()
}

struct Scheduler {
    graph: Graph,
    /// Of vector registers, then of predicates.
    pressures: [Pressure; 2],
    /// The cycles from each instruction to the end of its longest chain.
    heights: Vec<u32>,
    /// How many instructions each still waits for.
    waiting: Vec<u32>,
    earliest: Vec<u32>,
    /// Leaves out the block's branch, which stays last.
    gone: Vec<bool>,
    /// The first instruction that has not gone, and the first beyond the window.
    next: usize,
    horizon: usize,
    ready: Vec<usize>,
    clock: u32,
    cramped: bool,
}

impl Scheduler {
    fn new(graph: Graph, pressures: [Pressure; 2], count: usize) -> Self {
        let mut heights = graph.latencies.clone();
        let mut waiting = vec![0; heights.len()];
        for (at, followers) in graph.followers.iter().enumerate().rev() {
            for &(follower, latency) in followers {
                heights[at] = heights[at].max(latency + heights[follower]);
                waiting[follower] += 1;
            }
        }
        Self {
            earliest: graph.useful_starts(),
            gone: vec![false; count],
            graph,
            pressures,
            heights,
            waiting,
            next: 0,
            horizon: 0,
            ready: Vec::new(),
            clock: 0,
            cramped: false,
        }
    }

    fn step(&mut self) -> Option<usize> {
        while *self.gone.get(self.next)? {
            self.next += 1;
        }
        let horizon = self.gone.len().min(self.next + WINDOW);
        self.ready
            .extend((self.horizon..horizon).filter(|&at| self.waiting[at] == 0));
        self.horizon = horizon;

        let chosen = self.choose();
        self.ready.retain(|&at| at != chosen);
        self.gone[chosen] = true;
        self.pressures
            .iter_mut()
            .for_each(|pressure| pressure.take(chosen, self.next));
        let issue = self.clock.max(self.earliest[chosen]);
        self.clock = issue + 1;
        for &(follower, latency) in &self.graph.followers[chosen] {
            self.earliest[follower] = self.earliest[follower].max(issue + latency);
            self.waiting[follower] -= 1;
            if self.waiting[follower] == 0 && follower < self.horizon {
                self.ready.push(follower);
            }
        }
        Some(chosen)
    }

    fn choose(&mut self) -> usize {
        // The list is nearly sorted from the step before.
        self.ready.sort_by_key(|&at| {
            (
                self.earliest[at].max(self.clock),
                Reverse(self.heights[at]),
                at,
            )
        });
        let [registers, predicates] = &self.pressures;
        for &at in self
            .ready
            .iter()
            .take(TRIES)
            .filter(|&&at| predicates.allows(at, self.next))
        {
            if registers.allows(at, self.next) {
                return at;
            }
            self.cramped = true;
        }
        self.next
    }
}
