//! Lowers the number of live variables of one kind.
//!
//! First it picks the cheapest variables at each crowded position: those stay in their home, the
//! next kind down, between blocks. Then, within each block, they and the block's own variables
//! share the registers that are left, and the one whose next use is furthest gives way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::dead_code;
use crate::liveness::Liveness;
use crate::mir::{Function, Inst, Kind, Loops, Var, Vars};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victims {
    /// Only copies that can be made again, which need no home of their own.
    Repeatable,
    Any,
}

/// How much cheaper it is to repeat a copy than to reload.
const REPEAT_ADVANTAGE: u32 = 8;

pub fn spill(
    function: &mut Function,
    liveness: &Liveness,
    kind: Kind,
    limit: u32,
    victims: Victims,
) {
    let homes = function.repeatable_copies();
    let allowed = |var: Var| victims == Victims::Any || homes[var.index()].is_some();
    let candidates: Vec<_> = function
        .vars
        .of_kind(kind)
        .filter(|&var| allowed(var))
        .collect();
    let costs = costs(function, liveness, &homes);
    let pressure = liveness.pressure(function.vars.of_kind(kind));
    let mut movable = choose(liveness, &candidates, &costs, &pressure, limit);
    for &var in &candidates {
        movable[var.index()] |= liveness.is_local(var);
    }
    let fixed = function
        .vars
        .of_kind(kind)
        .filter(|var| !movable[var.index()]);
    let mut spiller = Spiller {
        room: liveness
            .pressure(fixed)
            .iter()
            .map(|&taken| limit.saturating_sub(taken))
            .collect(),
        home_kind: if kind == Kind::PREDICATE {
            Kind::VECTOR
        } else {
            Kind::Slot
        },
        movable,
        homes,
        stored: FxHashMap::default(),
        resident: Vec::new(),
        uses: FxHashMap::default(),
    };
    for phi in function.blocks.iter().flat_map(|block| &block.phis) {
        if spiller.movable[phi.dst.index()] {
            function.vars.set_kind(phi.dst, spiller.home_kind);
            spiller.homes[phi.dst.index()] = Some(phi.dst);
        }
    }
    for block in 0..function.blocks.len() {
        spiller.block(function, liveness, block);
    }
    spiller.insert_stores(function);
    dead_code::remove(function);
}

/// The expected reloads and stores of each variable, for each position that spilling it frees.
fn costs(function: &Function, liveness: &Liveness, homes: &[Option<Var>]) -> Vec<f32> {
    let loops = Loops::new(&function.blocks);
    let vars = &function.vars;
    let mut costs = vec![0.0; vars.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        let operands = block.insts.iter().flat_map(|inst| vars.operands(inst));
        let copied = function
            .copies_out_of(index)
            .flat_map(|(dst, src)| [dst, src]);
        for var in operands.flat_map(|operand| operand.vars).chain(copied) {
            costs[var.index()] += loops.frequency(index);
        }
    }
    for var in vars.all() {
        let length: u32 = liveness
            .ranges(var)
            .iter()
            .map(|range| range.end - range.start)
            .sum();
        let advantage = if homes[var.index()].is_some() {
            REPEAT_ADVANTAGE
        } else {
            1
        };
        costs[var.index()] /= length.max(1) as f32 * advantage as f32;
    }
    costs
}

fn choose(
    liveness: &Liveness,
    candidates: &[Var],
    costs: &[f32],
    pressure: &[u32],
    limit: u32,
) -> Vec<bool> {
    // Where some variables must go, a few more make room for reloading them.
    let target = limit.saturating_sub(1 + limit / 24);
    let ranges_of = |&var: &Var| {
        liveness
            .ranges(var)
            .iter()
            .map(move |range| (range.start, range.end, var))
    };
    let mut ranges: Vec<_> = candidates.iter().flat_map(ranges_of).collect();
    ranges.sort_unstable();
    let mut ranges = ranges.into_iter().peekable();
    let mut chosen = vec![false; costs.len()];
    let mut cheapest = BinaryHeap::new();
    let mut relief_ends = vec![0; pressure.len()];
    let mut relief = 0;
    for (position, &live) in (0..).zip(pressure) {
        relief -= relief_ends[position as usize];
        while let Some((_, end, var)) = ranges.next_if(|&(start, ..)| start == position) {
            if chosen[var.index()] {
                relief += 1;
                relief_ends[end as usize] += 1;
            } else {
                // The bits of positive floats are in the order of their values.
                cheapest.push(Reverse((costs[var.index()].to_bits(), var, end)));
            }
        }
        while live > limit
            && live - relief > target
            && let Some(Reverse((_, var, end))) = cheapest.pop()
        {
            if end > position {
                chosen[var.index()] = true;
                relief += 1;
                relief_ends[end as usize] += 1;
            }
        }
    }
    chosen
}

struct Spiller {
    /// At each position, the registers that movable variables may take.
    room: Vec<u32>,
    home_kind: Kind,
    movable: Vec<bool>,
    /// Where a variable can be reloaded from.
    homes: Vec<Option<Var>>,
    /// The homes that must be written when their variable is.
    stored: FxHashMap<Var, Var>,
    /// The movable variables that are in registers, each with the variable that now holds it.
    resident: Vec<(Var, Var)>,
    /// The instructions of this block that are yet to read each variable, the next one last.
    uses: FxHashMap<Var, Vec<usize>>,
}

impl Spiller {
    fn is_movable(&self, var: Var) -> bool {
        self.movable.get(var.index()) == Some(&true)
    }

    fn holder(&self, var: Var) -> Option<Var> {
        self.resident
            .iter()
            .find(|(held, _)| *held == var)
            .map(|&(_, holder)| holder)
    }

    fn home(&mut self, vars: &mut Vars, var: Var) -> Var {
        *self.homes[var.index()].get_or_insert_with(|| {
            let home = vars.add(self.home_kind);
            self.stored.insert(var, home);
            home
        })
    }

    fn movable_reads(&self, vars: &Vars, inst: &Inst) -> Vec<Var> {
        let mut reads: Vec<_> = vars
            .reads(inst)
            .into_iter()
            .filter(|&var| self.is_movable(var))
            .collect();
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    fn block(&mut self, function: &mut Function, liveness: &Liveness, block: usize) {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        self.resident.clear();
        self.uses.clear();
        for (_, arg) in function.copies_out_of(block) {
            self.uses.insert(arg, vec![insts.len()]);
        }
        let vars = &mut function.vars;
        for (at, inst) in insts.iter().enumerate().rev() {
            for var in self.movable_reads(vars, inst) {
                self.uses.entry(var).or_default().push(at);
            }
        }

        let mut out = Vec::with_capacity(insts.len());
        for (at, mut inst) in insts.into_iter().enumerate() {
            let position = liveness.read_position(block, at) as usize;
            let reads = self.movable_reads(vars, &inst);
            let absent: Vec<_> = reads
                .iter()
                .copied()
                .filter(|&var| self.holder(var).is_none())
                .collect();
            self.make_room(absent.len(), position, at, &reads);
            for var in absent {
                let home = self.home(vars, var);
                let holder = vars.add(if self.home_kind == Kind::Slot {
                    Kind::VECTOR
                } else {
                    Kind::PREDICATE
                });
                out.push(Inst::copy(holder, home));
                self.resident.push((var, holder));
            }
            vars.rewrite(&mut inst, |_, operand| {
                for var in operand.vars.iter_mut().filter(|var| reads.contains(var)) {
                    *var = self.holder(*var).unwrap_or(*var);
                }
            });
            for var in reads {
                self.uses.get_mut(&var).and_then(Vec::pop);
                self.release_if_dead(var);
            }
            let mut writes = vars.writes(&inst);
            writes.retain(|var| self.is_movable(*var));
            self.make_room(writes.len(), position + 1, at, &[]);
            for var in writes {
                self.resident.push((var, var));
                self.release_if_dead(var);
            }
            out.push(inst);
        }
        function.blocks[block].insts = out;
        self.redirect_phi_arguments(function, block);
    }

    fn next_use(&self, var: Var) -> Option<usize> {
        self.uses.get(&var)?.last().copied()
    }

    fn release_if_dead(&mut self, var: Var) {
        if self.next_use(var).is_none() {
            self.resident.retain(|&(held, _)| held != var);
        }
    }

    fn make_room(&mut self, needed: usize, position: usize, now: usize, kept: &[Var]) {
        while self.resident.len() + needed > self.room[position] as usize {
            let gain = |var: Var| {
                let ease = match self.homes[var.index()] {
                    None => 1,
                    Some(_) if self.stored.contains_key(&var) => 2,
                    Some(home) if home == var => 2,
                    Some(_) => REPEAT_ADVANTAGE as usize,
                };
                self.next_use(var)
                    .map_or(usize::MAX, |next| (next - now) * ease)
            };
            let evictable =
                (0..self.resident.len()).filter(|&at| !kept.contains(&self.resident[at].0));
            match evictable.max_by_key(|&at| gain(self.resident[at].0)) {
                Some(victim) => self.resident.swap_remove(victim),
                None => return,
            };
        }
    }

    fn redirect_phi_arguments(&mut self, function: &mut Function, block: usize) {
        let [succ] = function.blocks[block].succs[..] else {
            return;
        };
        let succ = &mut function.blocks[succ];
        let Some(edge) = succ.preds.iter().position(|&pred| pred == block) else {
            return;
        };
        for arg in succ.phis.iter_mut().map(|phi| &mut phi.args[edge]) {
            if self.is_movable(*arg) {
                *arg = self
                    .holder(*arg)
                    .unwrap_or_else(|| self.home(&mut function.vars, *arg));
            }
        }
    }

    fn insert_stores(&self, function: &mut Function) {
        for block in &mut function.blocks {
            for inst in std::mem::take(&mut block.insts) {
                block.insts.push(inst);
                for var in function.vars.writes(&inst) {
                    block
                        .insts
                        .extend(self.stored.get(&var).map(|&home| Inst::copy(home, var)));
                }
            }
        }
    }
}
