//! Which GPUs hold the current bytes of each part of a buffer. Parts matter: two GPUs may write
//! two sub-buffers at once.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each entry is where a run starts and the set of GPUs that hold it, as bits. Nobody holds bytes
/// that were never written.
pub struct Residency(BTreeMap<u64, u64>);

impl Default for Residency {
    fn default() -> Self {
        Self(BTreeMap::from([(0, 0)]))
    }
}

impl Residency {
    /// The parts of `range` that `gpu` lacks, each with a GPU that has it.
    pub fn missing(&self, range: Range<u64>, gpu: usize) -> Vec<(Range<u64>, usize)> {
        let lacked = self
            .runs(range)
            .filter(|(_, holders)| *holders != 0 && holders >> gpu & 1 == 0);
        lacked
            .map(|(run, holders)| (run, holders.trailing_zeros() as usize))
            .collect()
    }

    /// `gpu` has `range` now; if it `writes` there, it alone.
    pub fn record(&mut self, range: Range<u64>, gpu: usize, writes: bool) {
        for edge in [range.start, range.end] {
            self.0.insert(edge, self.holders_at(edge));
        }
        for (_, holders) in self
            .0
            .range_mut(range.clone())
            .filter(|(_, holders)| writes || **holders != 0)
        {
            *holders = if writes { 0 } else { *holders } | 1 << gpu;
        }
        let starts: Vec<u64> = self
            .0
            .range(range.start..=range.end)
            .map(|(&start, _)| start)
            .collect();
        for start in starts {
            if start > 0 && self.holders_at(start - 1) == self.holders_at(start) {
                self.0.remove(&start);
            }
        }
    }

    fn holders_at(&self, offset: u64) -> u64 {
        self.0
            .range(..=offset)
            .next_back()
            .map_or(0, |(_, &holders)| holders)
    }

    fn runs(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, u64)> {
        let mut start = range.start;
        let ends = self
            .0
            .range(range.clone())
            .map(|(&end, _)| end)
            .chain([range.end]);
        let runs = ends.map(move |end| std::mem::replace(&mut start, end)..end);
        runs.filter(|run| !run.is_empty())
            .map(|run| (run.clone(), self.holders_at(run.start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_map_of_every_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut residency, mut bytes) = (Residency::default(), [0u64; 32]);
        for _ in 0..5000 {
            let start = random.u64(..32);
            let (range, gpu, writes) = (
                start..random.u64(start..=32),
                random.usize(..3),
                random.bool(),
            );
            let missing = residency.missing(range.clone(), gpu);
            for offset in range.clone() {
                let holders = &mut bytes[offset as usize];
                match missing.iter().find(|(run, _)| run.contains(&offset)) {
                    Some((_, source)) => {
                        assert!(*holders >> source & 1 == 1 && *holders >> gpu & 1 == 0)
                    }
                    None => assert!(*holders == 0 || *holders >> gpu & 1 == 1),
                }
                if writes || *holders != 0 {
                    *holders = if writes { 0 } else { *holders } | 1 << gpu;
                }
            }
            residency.record(range, gpu, writes);
        }
        residency.record(0..32, 0, true);
        assert_eq!(residency.0.len(), 2);
    }
}
