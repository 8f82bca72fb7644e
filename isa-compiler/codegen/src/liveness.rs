//! Where each variable is live, as ranges of positions in the order of the blocks.
//!
//! A block's phis write at its first position. Each instruction then has one position where it
//! reads and one where it writes, so a result may take the register of a source that dies.

use std::ops::Range;

use smallvec::SmallVec;

use crate::mir::{Function, Var};

pub type Ranges = SmallVec<[Range<u32>; 1]>;

pub struct Liveness {
    /// Of each block, and then the end.
    starts: Vec<u32>,
    /// Sorted, and apart.
    ranges: Vec<Ranges>,
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let mut starts = vec![0];
        for block in &function.blocks {
            starts.push(starts[starts.len() - 1] + 2 * block.insts.len() as u32 + 2);
        }
        let vars = &function.vars;
        let mut liveness = Self {
            starts,
            ranges: vec![Ranges::new(); vars.len()],
        };
        let mut defs = vec![None; vars.len()];
        let mut uses: Vec<SmallVec<[(usize, u32); 2]>> = vec![SmallVec::new(); vars.len()];
        for (index, block) in function.blocks.iter().enumerate() {
            for phi in &block.phis {
                defs[phi.dst.index()] = Some((index, liveness.start(index)));
            }
            for (at, inst) in block.insts.iter().enumerate() {
                let read = liveness.read_position(index, at);
                for operand in vars.operands(inst) {
                    for var in &operand.vars {
                        match operand.written() {
                            true => defs[var.index()] = Some((index, read + 1)),
                            false => uses[var.index()].push((index, read + 1)),
                        }
                    }
                }
            }
            for (_, arg) in function.copies_out_of(index) {
                uses[arg.index()].push((index, liveness.end(index)));
            }
        }

        // For each block, the end of the current variable's range in it, or 0.
        let mut ends = vec![0; function.blocks.len()];
        let mut touched = Vec::new();
        for (var, (def, mut pending)) in defs.into_iter().zip(uses).enumerate() {
            let Some((home, written)) = def else { continue };
            pending.push((home, written + 1));
            while let Some((block, end)) = pending.pop() {
                if ends[block] == 0 {
                    touched.push(block);
                    if block != home {
                        let preds = &function.blocks[block].preds;
                        pending.extend(preds.iter().map(|&pred| (pred, liveness.end(pred))));
                    }
                }
                ends[block] = ends[block].max(end);
            }
            touched.sort_unstable();
            for block in touched.drain(..) {
                let start = if block == home {
                    written
                } else {
                    liveness.start(block)
                };
                let end = std::mem::take(&mut ends[block]);
                match liveness.ranges[var].last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => liveness.ranges[var].push(start..end),
                }
            }
        }
        liveness
    }

    pub fn start(&self, block: usize) -> u32 {
        self.starts[block]
    }

    pub fn end(&self, block: usize) -> u32 {
        self.starts[block + 1]
    }

    pub fn positions(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    /// The instruction writes at the next position.
    pub fn read_position(&self, block: usize, inst: usize) -> u32 {
        self.start(block) + 1 + 2 * inst as u32
    }

    /// Empty for a variable that is newer than the analysis.
    pub fn ranges(&self, var: Var) -> &[Range<u32>] {
        self.ranges.get(var.index()).map_or(&[], |ranges| ranges)
    }

    pub fn is_live_out(&self, var: Var, block: usize) -> bool {
        let (ranges, last) = (self.ranges(var), self.end(block) - 1);
        let next = ranges.partition_point(|range| range.end <= last);
        ranges.get(next).is_some_and(|range| range.start <= last)
    }

    /// Whether an instruction defines it and it dies in the same block.
    pub fn is_local(&self, var: Var) -> bool {
        let [range] = self.ranges(var) else {
            return false;
        };
        let block = self.starts.partition_point(|&start| start <= range.start) - 1;
        range.start > self.start(block) && range.end < self.end(block)
    }

    /// How many of `vars` are live at each position.
    pub fn pressure(&self, vars: impl Iterator<Item = Var>) -> Vec<u32> {
        let mut changes = vec![0i32; self.positions() + 1];
        for range in vars.flat_map(|var| self.ranges(var)) {
            changes[range.start as usize] += 1;
            changes[range.end as usize] -= 1;
        }
        let totals = changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live as u32)
        });
        totals.collect()
    }

    pub fn peak(&self, vars: impl Iterator<Item = Var>) -> u32 {
        self.pressure(vars).into_iter().max().unwrap_or(0)
    }
}
