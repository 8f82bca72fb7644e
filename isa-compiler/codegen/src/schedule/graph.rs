//! What each instruction of a block must follow, and by how many cycles.

use isa_sm90::latency::{Pipe, pipe};
use isa_sm90::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::mir::{Function, Group, Inst, Kind, Var, Vars, has_effect, is_warp_wide};

/// How many earlier stores a load is compared with before it just follows the next.
const ALIAS_REACH: usize = 32;

/// The least latency that counts as slow.
const SLOW: u32 = 18;
/// What an instruction may start before it has to, as others want the same cycles.
const HEAD_START: u32 = 64;

/// Every edge leads to a later instruction.
pub struct Graph {
    pub followers: Vec<SmallVec<[(usize, u32); 4]>>,
    pub latencies: Vec<u32>,
}

impl Graph {
    pub fn new(function: &Function, block: usize, carried: &FxHashMap<Var, Var>) -> Self {
        let (vars, insts) = (&function.vars, &function.blocks[block].insts);
        let mut graph = Self {
            followers: vec![SmallVec::new(); insts.len()],
            latencies: insts
                .iter()
                .map(|inst| typical_latency(vars, inst))
                .collect(),
        };
        let mut writers: FxHashMap<Var, usize> = FxHashMap::default();
        let mut readers: FxHashMap<Var, Vec<usize>> = FxHashMap::default();
        let mut orderings: [Ordering; 4] = Default::default();
        for (at, inst) in insts.iter().enumerate() {
            for var in vars.reads(inst) {
                if let Some(&writer) = writers.get(&var) {
                    graph.followers[writer].push((at, graph.latencies[writer]));
                }
                readers.entry(var).or_default().push(at);
            }
            for var in vars.writes(inst) {
                writers.insert(var, at);
                // Then the next round's value can take the register of this round's.
                let old = carried.get(&var).and_then(|phi| readers.get(phi));
                for &reader in old.into_iter().flatten().filter(|&&reader| reader != at) {
                    graph.followers[reader].push((at, 0));
                }
            }
            let bytes = Bytes::of(vars, inst);
            for &resource in resources(inst) {
                let changes = has_effect(inst);
                for earlier in orderings[resource as usize].add(at, changes, bytes.clone()) {
                    graph.followers[earlier].push((at, 0));
                }
            }
        }
        graph
    }

    /// For each instruction, the cycle before which it would only hold a register. That is for
    /// quick ones that wait for nothing slow, such as the address of a load behind a store.
    pub fn useful_starts(&self) -> Vec<u32> {
        let mut starts = vec![0; self.latencies.len()];
        let mut is_early: Vec<_> = self.latencies.iter().map(|&cycles| cycles < SLOW).collect();
        for (at, followers) in self.followers.iter().enumerate() {
            for &(follower, latency) in followers {
                starts[follower] = starts[follower].max(starts[at] + latency);
                is_early[follower] &= is_early[at] || latency == 0;
            }
        }
        for (at, followers) in self.followers.iter().enumerate().rev() {
            let deadlines = followers
                .iter()
                .map(|&(follower, latency)| starts[follower] - latency);
            if let Some(deadline) = deadlines.min().filter(|_| is_early[at]) {
                starts[at] = deadline;
            }
        }
        let useful = |(start, is_early): (u32, bool)| match is_early {
            true => start.saturating_sub(HEAD_START),
            false => 0,
        };
        starts.into_iter().zip(is_early).map(useful).collect()
    }
}

/// Memory is taken to hit in the second-level cache.
fn typical_latency(vars: &Vars, inst: &Inst) -> u32 {
    match (inst.op, inst.as_copy().map(|(_, src)| vars.kind(src))) {
        (_, Some(Kind::Bank(_))) => 30,
        (
            Op::Load(Load { space, .. })
            | Op::Atomic(Atomic { space, .. })
            | Op::AtomicCas(AtomicCas { space, .. }),
            _,
        ) => match space {
            Space::Shared => 30,
            Space::Local => 40,
            Space::Global | Space::Generic => 300,
        },
        (op, _) => match pipe(&op) {
            Pipe::Memory => 30,
            Pipe::Transcendental => 18,
            Pipe::Uniform => 10,
            Pipe::Double => 8,
            Pipe::Alu | Pipe::Fma | Pipe::Half => 5,
            Pipe::Control => 0,
        },
    }
}

#[derive(Clone, Copy)]
enum Resource {
    Global,
    Shared,
    Private,
    /// Which lanes run together.
    Lanes,
}

fn resources(inst: &Inst) -> &'static [Resource] {
    use Resource::*;
    match access(&inst.op) {
        _ if matches!(inst.op, Op::Load(load) if load.order == MemoryOrder::Constant) => &[],
        Some((Space::Generic, ..)) => &[Global, Shared, Private],
        Some((Space::Local, ..)) => &[Private],
        Some(_) if inst.volatile => &[Global, Shared],
        Some((Space::Global, ..)) => &[Global],
        Some((Space::Shared, ..)) => &[Shared],
        None if inst.volatile => &[Global, Shared, Private],
        None if has_effect(inst) => &[Global, Shared, Lanes],
        None if is_warp_wide(&inst.op) => &[Lanes],
        None => &[],
    }
}

fn access(op: &Op) -> Option<(Space, Address, AccessSize)> {
    match *op {
        Op::Load(Load {
            space,
            address,
            size,
            ..
        })
        | Op::Store(Store {
            space,
            address,
            size,
            ..
        }) => Some((space, address, size)),
        _ => None,
    }
}

/// What a plain load or store touches.
#[derive(Clone)]
struct Bytes {
    space: Space,
    base: Group,
    offsets: std::ops::Range<i32>,
}

impl Bytes {
    fn of(vars: &Vars, inst: &Inst) -> Option<Self> {
        let (space, address, size) = access(&inst.op).filter(|_| !inst.volatile)?;
        let regs = [address.base].into_iter().chain(address.uniform);
        let base = regs.flat_map(|reg| vars.named(reg.index())).collect();
        Some(Self {
            space,
            base,
            offsets: address.offset..address.offset + size.bytes() as i32,
        })
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        (self.space, &self.base) == (other.space, &other.base)
            && (self.offsets.end <= other.offsets.start || other.offsets.end <= self.offsets.start)
    }
}

/// Changes to a resource keep their order, and follow the reads before them.
#[derive(Default)]
struct Ordering {
    changes: Vec<(usize, Option<Bytes>)>,
    reads: Vec<usize>,
}

impl Ordering {
    /// Gives the instructions that this one must follow.
    fn add(&mut self, at: usize, changes: bool, bytes: Option<Bytes>) -> Vec<usize> {
        if changes {
            let mut earlier = std::mem::take(&mut self.reads);
            earlier.extend(self.changes.last().map(|&(change, _)| change));
            self.changes.push((at, bytes));
            return earlier;
        }
        self.reads.push(at);
        let apart = |other: &Option<Bytes>| matches!((&bytes, other), (Some(a), Some(b)) if a.is_apart_from(b));
        let mut latest_first = self.changes.iter().rev().enumerate();
        let blocking =
            latest_first.find(|(passed, (_, other))| *passed == ALIAS_REACH || !apart(other));
        blocking
            .map(|(_, &(change, _))| change)
            .into_iter()
            .collect()
    }
}
