//! Bundles: variables whose registers are chosen together.
//!
//! A bundle has one, two or four lanes, which get consecutive aligned registers. The variables
//! of a lane share its register, so they are never live together unless they hold one value.
//! A wide operand reads fresh copies of its variables, and so does one that must share its
//! result's registers. A copy, like a phi, costs nothing if both ends can be put in one lane.
//! The most frequent are tried first.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::liveness::Liveness;
use crate::mir::{Function, Group, Inst, Kind, Loops, Usage, Var};

/// Where a register is taken: from each start to an end, by a value.
#[derive(Clone, Default)]
pub struct Lane(BTreeMap<u32, (u32, Var)>);

impl Lane {
    pub fn ranges(&self) -> impl Iterator<Item = Range<u32>> {
        self.0.iter().map(|(&start, &(end, _))| start..end)
    }

    fn overlapping(&self, range: Range<u32>) -> impl Iterator<Item = (u32, u32, Var)> {
        let earlier = self.0.range(..range.end).rev();
        let entries = earlier.map(|(&start, &(end, value))| (start, end, value));
        entries.take_while(move |&(_, end, _)| end > range.start)
    }

    fn conflicts(&self, other: &Lane) -> bool {
        let (few, many) = if self.0.len() < other.0.len() {
            (self, other)
        } else {
            (other, self)
        };
        few.0.iter().any(|(&start, &(end, value))| {
            many.overlapping(start..end).any(|(.., held)| held != value)
        })
    }

    fn absorb(&mut self, mut other: Lane) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, &mut other);
        }
        for (mut start, (mut end, value)) in other.0 {
            for (old_start, old_end, _) in self.overlapping(start..end).collect::<Vec<_>>() {
                self.0.remove(&old_start);
                (start, end) = (start.min(old_start), end.max(old_end));
            }
            self.0.insert(start, (end, value));
        }
    }
}

/// One that was merged into another has no lanes.
#[derive(Clone, Default)]
pub struct Bundle {
    pub lanes: SmallVec<[Lane; 1]>,
    members: SmallVec<[Var; 2]>,
}

impl Bundle {
    /// From its first live position to its last.
    pub fn span(&self) -> Range<u32> {
        let firsts = self
            .lanes
            .iter()
            .filter_map(|lane| lane.0.first_key_value());
        let lasts = self.lanes.iter().filter_map(|lane| lane.0.last_key_value());
        let start = firsts.map(|(&start, _)| start).min().unwrap_or(0);
        start..lasts.map(|(_, &(end, _))| end).max().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Bundles {
    pub bundles: Vec<Bundle>,
    /// Each variable's bundle and lane.
    seats: Vec<Option<(usize, usize)>>,
}

impl Bundles {
    /// Also inserts the copies that wide operands still need. They count as part of their
    /// instruction's read position.
    pub fn new(function: &mut Function, liveness: &Liveness, kind: Kind) -> Self {
        let mut this = Self::default();
        let vars = &mut function.vars;
        let whole_life = |var: Var| (var, var, liveness.ranges(var));
        for inst in function.blocks.iter().flat_map(|block| &block.insts) {
            for operand in vars.operands(inst) {
                if operand.written() && vars.kind(operand.vars[0]) == kind {
                    this.add(operand.vars.into_iter().map(whole_life));
                }
            }
        }
        for phi in function.blocks.iter().flat_map(|block| &block.phis) {
            if vars.kind(phi.dst) == kind {
                this.add([whole_life(phi.dst)]);
            }
        }

        let loops = Loops::new(&function.blocks);
        let mut wishes = Vec::new();
        let mut copies = Vec::new();
        for (index, block) in function.blocks.iter_mut().enumerate() {
            for (at, inst) in block.insts.iter_mut().enumerate() {
                let read = liveness.read_position(index, at);
                let moment = read..read + 1;
                let result = inst.otherwise.map(|_| vars.writes(inst)[0]);
                vars.rewrite(inst, |vars, operand| {
                    let group = &operand.vars;
                    let shared_with = result.filter(|_| operand.usage == Usage::Kept);
                    let settled = shared_with.is_none() && (group.len() == 1 || this.adjoin(group));
                    if settled || vars.kind(shared_with.unwrap_or(group[0])) != kind {
                        return;
                    }
                    let fresh: Group = group.iter().map(|_| vars.add(kind)).collect();
                    let pairs = || fresh.iter().copied().zip(group.iter().copied());
                    this.add(pairs().map(|(copy, var)| (copy, var, std::slice::from_ref(&moment))));
                    wishes.extend(pairs().map(|(copy, var)| (loops.frequency(index), copy, var)));
                    copies.extend(pairs().map(|(copy, var)| (index, at, copy, var)));
                    if let Some(result) = shared_with {
                        this.unite(result, fresh[0]);
                    }
                    operand.vars = fresh;
                });
            }
        }
        for index in 0..function.blocks.len() {
            // Slightly ahead of the loop's wide operands: a copy there delays the back edge.
            let weight = loops.frequency(index) * 1.01;
            wishes.extend(
                function
                    .copies_out_of(index)
                    .map(|(dst, src)| (weight, dst, src)),
            );
        }
        wishes.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, first, second) in wishes {
            this.unite(first, second);
        }
        insert_copies(function, &copies);
        this
    }

    pub fn seat(&self, var: Var) -> Option<(usize, usize)> {
        *self.seats.get(var.index())?
    }

    /// Notes each variable's index, given the first of each bundle.
    pub fn record(&self, firsts: &[u32], var_count: usize, indices: &mut Vec<u32>) {
        indices.resize(var_count, 0);
        for (index, seat) in indices.iter_mut().zip(&self.seats) {
            if let Some((bundle, lane)) = *seat {
                *index = firsts[bundle] + lane as u32;
            }
        }
    }

    /// A new bundle, with a variable, its value and its ranges for each lane.
    fn add<'a>(&mut self, lanes: impl IntoIterator<Item = (Var, Var, &'a [Range<u32>])>) {
        let mut bundle = Bundle::default();
        for (lane, (var, value, ranges)) in lanes.into_iter().enumerate() {
            let taken = ranges.iter().map(|range| (range.start, (range.end, value)));
            bundle.lanes.push(Lane(taken.collect()));
            bundle.members.push(var);
            self.seats
                .resize(self.seats.len().max(var.index() + 1), None);
            self.seats[var.index()] = Some((self.bundles.len(), lane));
        }
        self.bundles.push(bundle);
    }

    fn adjoin(&self, group: &[Var]) -> bool {
        self.seat(group[0]).is_some_and(|(bundle, first)| {
            let mut seats = group.iter().zip(first..);
            first % group.len() == 0
                && seats.all(|(&var, lane)| self.seat(var) == Some((bundle, lane)))
        })
    }

    /// Puts two variables in one lane, if their bundles fit together that way.
    fn unite(&mut self, first: Var, second: Var) {
        let (Some(first), Some(second)) = (self.seat(first), self.seat(second)) else {
            return;
        };
        let size = |(bundle, _): (usize, usize)| {
            (
                self.bundles[bundle].lanes.len(),
                self.bundles[bundle].members.len(),
            )
        };
        let ((host, host_lane), (guest, guest_lane)) = if size(first) >= size(second) {
            (first, second)
        } else {
            (second, first)
        };
        let width = self.bundles[guest].lanes.len();
        if host == guest || host_lane % width != guest_lane {
            return;
        }
        let shift = host_lane - guest_lane;
        let mut lanes = self.bundles[host].lanes[shift..]
            .iter()
            .zip(&self.bundles[guest].lanes);
        if lanes.any(|(own, other)| own.conflicts(other)) {
            return;
        }
        let guest = std::mem::take(&mut self.bundles[guest]);
        for (own, other) in self.bundles[host].lanes[shift..]
            .iter_mut()
            .zip(guest.lanes)
        {
            own.absorb(other);
        }
        for &member in &guest.members {
            let seat = &mut self.seats[member.index()];
            *seat = seat.map(|(_, lane)| (host, lane + shift));
        }
        self.bundles[host].members.extend(guest.members);
    }
}

/// Each copy goes before an instruction of a block. They are in order.
fn insert_copies(function: &mut Function, copies: &[(usize, usize, Var, Var)]) {
    for copies in copies.chunk_by(|a, b| a.0 == b.0) {
        let insts = &mut function.blocks[copies[0].0].insts;
        let mut copies = copies.iter().peekable();
        for (at, inst) in std::mem::take(insts).into_iter().enumerate() {
            while let Some(&(_, _, dst, src)) = copies.next_if(|copy| copy.1 == at) {
                insts.push(Inst::copy(dst, src));
            }
            insts.push(inst);
        }
    }
}
