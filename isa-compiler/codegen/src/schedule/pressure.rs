//! Follows how many registers of one kind a block needs while it is being reordered.
//!
//! The counts are those of finishing the block in its old order. An instruction is taken out of
//! turn only if they stay within the limit, so reordering never causes a spill.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::profile::Profile;
use crate::liveness::Liveness;
use crate::mir::{Function, Kind, Var};

pub struct Pressure {
    limit: i32,
    /// Live variables just before each instruction.
    profile: Profile,
    results: Vec<i32>,
    /// For each instruction, its sources that die in this block, as indices of `readers`.
    sources: Vec<SmallVec<[usize; 4]>>,
    /// The instructions that are yet to read each, in order.
    readers: Vec<SmallVec<[usize; 2]>>,
}

impl Pressure {
    /// `live` counts the variables of `kind` at every position of the function.
    pub fn new(
        function: &Function,
        liveness: &Liveness,
        block: usize,
        kind: Kind,
        live: &[u32],
        limit: u32,
    ) -> Self {
        let (vars, insts) = (&function.vars, &function.blocks[block].insts);
        let counts = (0..insts.len()).map(|at| live[liveness.read_position(block, at) as usize]);
        let mut this = Self {
            limit: limit as i32,
            profile: Profile::new(counts),
            results: Vec::new(),
            sources: Vec::new(),
            readers: Vec::new(),
        };
        let mut numbers: FxHashMap<Var, usize> = FxHashMap::default();
        for (at, inst) in insts.iter().enumerate() {
            let mut sources = SmallVec::new();
            for var in vars.reads(inst) {
                if vars.kind(var) == kind && !liveness.is_live_out(var, block) {
                    let number = *numbers.entry(var).or_insert(this.readers.len());
                    this.readers.resize(numbers.len(), SmallVec::new());
                    if !sources.contains(&number) {
                        sources.push(number);
                        this.readers[number].push(at);
                    }
                }
            }
            this.sources.push(sources);
            this.results.push(
                vars.writes(inst)
                    .iter()
                    .filter(|&&var| vars.kind(var) == kind)
                    .count() as i32,
            );
        }
        this
    }

    /// Whether `inst` may go before `next`, the first that has not gone.
    pub fn allows(&self, inst: usize, next: usize) -> bool {
        let freed = self.sources[inst]
            .iter()
            .filter(|&&source| self.readers[source].len() == 1);
        let growth = self.results[inst] - freed.count() as i32;
        inst == next || growth <= 0 || self.profile.peak(next..inst + 1) + growth <= self.limit
    }

    pub fn take(&mut self, inst: usize, next: usize) {
        if inst != next && self.results[inst] > 0 {
            self.profile.add(next..inst + 1, self.results[inst]);
        }
        for &source in &self.sources[inst] {
            let readers = &mut self.readers[source];
            let was_last = readers.last() == Some(&inst);
            if let Ok(at) = readers.binary_search(&inst) {
                readers.remove(at);
            }
            if was_last && inst != next {
                self.profile
                    .add(readers.last().map_or(next, |last| last + 1)..inst + 1, -1);
            }
        }
    }
}
