//! Picks each bundle's registers.
//!
//! It first packs them tightly to learn how many it needs. Then it starts again with all the
//! registers that cost no occupancy, and uses the slack: a register that was just freed would
//! tie the scheduler's hands, and two sources in one bank take a cycle more to read.

use isa_sm90::Op;

use super::bundles::Bundles;
use super::occupancy::{Occupancy, Registers};
use crate::mir::{Function, Loops, Var};
use crate::sources::{A, B, C, source};

/// How many positions to keep clear on either side of a bundle: the first that is possible.
const GENEROUS: &[u32] = &[48, 12, 0];
const MODEST: &[u32] = &[6, 0];
const TIGHT: &[u32] = &[0];

/// The first register of each bundle. `spare` says how many come at the price of a given number.
pub fn colour(
    function: &Function,
    bundles: &Bundles,
    positions: usize,
    limit: u32,
    spare: impl Fn(u32) -> u32,
) -> Option<Vec<u32>> {
    let all = &bundles.bundles;
    let mut by_start: Vec<_> = (0..all.len())
        .filter(|&at| !all[at].lanes.is_empty())
        .collect();
    by_start.sort_by_cached_key(|&at| all[at].span().start);
    let mut widest_first = by_start.clone();
    widest_first.sort_by_key(|&at| std::cmp::Reverse(all[at].lanes.len()));
    let mut orders = vec![widest_first, by_start];
    orders.dedup();

    let painter = Painter {
        bundles,
        positions,
        rivals: rivals(function, bundles),
    };
    let packed = orders
        .iter()
        .filter_map(|order| Some((order, painter.paint(order, limit, TIGHT, false)?)));
    let (order, tight) =
        packed.min_by_key(|(_, colours)| spare(registers_used(bundles, colours)))?;
    let limit = spare(registers_used(bundles, &tight));
    let relaxed = [GENEROUS, MODEST, TIGHT]
        .iter()
        .find_map(|gaps| painter.paint(order, limit, gaps, true));
    Some(relaxed.unwrap_or(tight))
}

pub fn registers_used(bundles: &Bundles, colours: &[u32]) -> u32 {
    let ends = bundles.bundles.iter().zip(colours);
    ends.map(|(bundle, first)| first + bundle.lanes.len() as u32)
        .max()
        .unwrap_or(0)
}

/// A variable that is read together with one of a bundle's, and how often.
type Rival = (Var, f32);

/// Only single-precision arithmetic issues every cycle. A source that the previous instruction
/// had in the same place comes from the operand cache.
fn rivals(function: &Function, bundles: &Bundles) -> Vec<Vec<Rival>> {
    let loops = Loops::new(&function.blocks);
    let mut rivals = vec![Vec::new(); bundles.bundles.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        let mut cached = [None; 3];
        for inst in &block.insts {
            if !matches!(inst.op, Op::Ffma(_) | Op::Fadd(_) | Op::Fmul(_)) {
                continue;
            }
            let sources = [A, B, C].map(|slot| source(&inst.op, slot).and_then(Var::in_src));
            let fetched = || {
                [A, B, C]
                    .into_iter()
                    .filter_map(|at| sources[at].filter(|_| sources[at] != cached[at]))
            };
            for var in fetched() {
                if let Some((bundle, _)) = bundles.seat(var) {
                    let others = fetched().filter(|&other| other != var);
                    rivals[bundle].extend(others.map(|other| (other, loops.frequency(index))));
                }
            }
            cached = sources;
        }
    }
    rivals
}

struct Painter<'a> {
    bundles: &'a Bundles,
    positions: usize,
    rivals: Vec<Vec<Rival>>,
}

impl Painter<'_> {
    fn paint(
        &self,
        order: &[usize],
        limit: u32,
        gaps: &[u32],
        mind_banks: bool,
    ) -> Option<Vec<u32>> {
        let mut occupancy = Occupancy::new(self.positions);
        let mut colours = vec![None; self.bundles.bundles.len()];
        for &at in order {
            let lanes = &self.bundles.bundles[at].lanes;
            let free_with = |gap: u32, start: u32, step: usize| {
                let mut taken = [Registers::default(); 4];
                for (taken, lane) in taken.iter_mut().zip(lanes) {
                    for range in lane.ranges() {
                        *taken |= occupancy.taken(range.start.saturating_sub(gap)..range.end + gap);
                    }
                }
                let width = lanes.len() as u32;
                let mut firsts = (start..(limit + 1).saturating_sub(width)).step_by(step);
                firsts.find(|first| {
                    (0..width).all(|lane| !taken[lane as usize].contains(first + lane))
                })
            };
            let bank = self
                .better_bank(at, &colours)
                .filter(|_| mind_banks && lanes.len() == 1);
            let first = bank
                .and_then(|bank| gaps.iter().find_map(|&gap| free_with(gap, bank, 2)))
                .or_else(|| gaps.iter().find_map(|&gap| free_with(gap, 0, lanes.len())))?;
            for (register, lane) in (first..).zip(lanes) {
                lane.ranges()
                    .for_each(|range| occupancy.take(register, range));
            }
            colours[at] = Some(first);
        }
        Some(colours.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Even registers are one bank, and odd ones the other.
    fn better_bank(&self, bundle: usize, colours: &[Option<u32>]) -> Option<u32> {
        let mut conflicts = [0.0; 2];
        for &(rival, weight) in &self.rivals[bundle] {
            if let Some((other, lane)) = self.bundles.seat(rival)
                && let Some(first) = colours[other]
            {
                conflicts[(first as usize + lane) % 2] += weight;
            }
        }
        (conflicts[0] != conflicts[1]).then(|| u32::from(conflicts[1] < conflicts[0]))
    }
}
