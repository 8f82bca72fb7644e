//! Which registers are taken anywhere in a range of positions, in logarithmic time.

use std::ops::{BitOrAssign, Range};

/// A set of up to 256 registers.
#[derive(Clone, Copy, Default)]
pub struct Registers([u128; 2]);

impl Registers {
    pub fn contains(&self, register: u32) -> bool {
        self.0[register as usize / 128] >> (register % 128) & 1 == 1
    }

    fn insert(&mut self, register: u32) {
        self.0[register as usize / 128] |= 1 << (register % 128);
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Self) {
        self.0 = [self.0[0] | other.0[0], self.0[1] | other.0[1]];
    }
}

/// A segment tree, with node 1 as its root.
pub struct Occupancy {
    leaves: usize,
    /// Taken at every position under a node.
    throughout: Vec<Registers>,
    /// Taken at some position under it, apart from what its ancestors hold throughout.
    somewhere: Vec<Registers>,
}

impl Occupancy {
    pub fn new(positions: usize) -> Self {
        let leaves = positions.next_power_of_two();
        let empty = vec![Registers::default(); 2 * leaves];
        Self {
            leaves,
            throughout: empty.clone(),
            somewhere: empty,
        }
    }

    pub fn take(&mut self, register: u32, range: Range<u32>) {
        visit(self.leaves, range, |node, whole| {
            self.somewhere[node].insert(register);
            if whole {
                self.throughout[node].insert(register);
            }
        });
    }

    /// The range may reach past the last position.
    pub fn taken(&self, range: Range<u32>) -> Registers {
        let mut taken = Registers::default();
        visit(self.leaves, range, |node, whole| {
            taken |= if whole {
                self.somewhere[node]
            } else {
                self.throughout[node]
            };
        });
        taken
    }
}

/// Visits the nodes that make up `range` as whole, and those above its two ends as not.
fn visit(leaves: usize, range: Range<u32>, mut visitor: impl FnMut(usize, bool)) {
    let mut left = leaves + range.start as usize;
    let mut right = leaves + leaves.min(range.end as usize);
    let (mut first, mut last) = (left, right - 1);
    while first > 0 {
        if left < right && left % 2 == 1 {
            visitor(left, true);
            left += 1;
        }
        if left < right && right % 2 == 1 {
            right -= 1;
            visitor(right, true);
        }
        visitor(first, false);
        if last != first {
            visitor(last, false);
        }
        (left, right, first, last) = (left / 2, right / 2, first / 2, last / 2);
    }
}
