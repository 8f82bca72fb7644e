//! Numbers that can be changed, and searched for their greatest, a range at a time.

use std::ops::Range;

/// A segment tree, with node 1 as its root.
pub struct Profile {
    leaves: usize,
    /// The greatest under a node, apart from what was added to its ancestors.
    peaks: Vec<i32>,
    added: Vec<i32>,
}

impl Profile {
    pub fn new(values: impl ExactSizeIterator<Item = u32>) -> Self {
        let leaves = values.len().next_power_of_two();
        let mut peaks = vec![0; 2 * leaves];
        for (peak, value) in peaks[leaves..].iter_mut().zip(values) {
            *peak = value as i32;
        }
        for node in (1..leaves).rev() {
            peaks[node] = peaks[2 * node].max(peaks[2 * node + 1]);
        }
        Self {
            leaves,
            peaks,
            added: vec![0; 2 * leaves],
        }
    }

    pub fn add(&mut self, range: Range<usize>, amount: i32) {
        self.add_under(1, 0..self.leaves, &range, amount);
    }

    pub fn peak(&self, range: Range<usize>) -> i32 {
        self.peak_under(1, 0..self.leaves, &range).unwrap_or(0)
    }

    fn add_under(&mut self, node: usize, span: Range<usize>, range: &Range<usize>, amount: i32) {
        if range.start <= span.start && span.end <= range.end {
            self.added[node] += amount;
            self.peaks[node] += amount;
        } else if range.start < span.end && span.start < range.end {
            let middle = span.start.midpoint(span.end);
            self.add_under(2 * node, span.start..middle, range, amount);
            self.add_under(2 * node + 1, middle..span.end, range, amount);
            self.peaks[node] =
                self.added[node] + self.peaks[2 * node].max(self.peaks[2 * node + 1]);
        }
    }

    fn peak_under(&self, node: usize, span: Range<usize>, range: &Range<usize>) -> Option<i32> {
        if range.start <= span.start && span.end <= range.end {
            Some(self.peaks[node])
        } else if range.start < span.end && span.start < range.end {
            let middle = span.start.midpoint(span.end);
            let left = self.peak_under(2 * node, span.start..middle, range);
            let right = self.peak_under(2 * node + 1, middle..span.end, range);
            Some(self.added[node] + left.max(right)?)
        } else {
            None
        }
    }
}
