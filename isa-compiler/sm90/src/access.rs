//! The registers that an instruction reads and writes.

use std::ops::Range;

use smallvec::SmallVec;

use crate::layout::{Layout, Pass};
use crate::{Instruction, RegFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Read, to decide whether the instruction runs.
    Guard,
    Read,
    Write,
}

/// A use of `count` consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub file: RegFile,
    pub index: u32,
    pub count: u32,
    pub role: Role,
}

impl Access {
    pub fn indices(&self) -> Range<u32> {
        self.index..self.index + self.count
    }

    pub fn is_write(&self) -> bool {
        self.role == Role::Write
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file
            && self.index < other.index + other.count
            && other.index < self.index + self.count
    }
}

impl Instruction {
    /// Shows `visitor` the file, number, count and role of every register operand, and lets it
    /// change the number. They come in the order of the disassembly, except that an address's
    /// uniform register precedes its base and the guard is last. Constant registers are skipped.
    pub fn visit_registers(&mut self, mut visitor: impl FnMut(RegFile, &mut u32, u32, Role)) {
        Layout::walk(Pass::Visit(&mut visitor), 0, self);
    }

    /// The vector registers that sources A, B and C take through the operand cache.
    pub fn cached_sources(&self) -> [Option<Access>; 3] {
        Layout::walk(Pass::Encode, 0, &mut self.clone()).cached_sources
    }

    /// The bits of [`crate::Control::reuse`] that may be set: a source that the instruction
    /// overwrites would go stale in the cache.
    pub fn reusable_mask(&self) -> u8 {
        let accesses = self.accesses();
        let survives = |source: Access| {
            !accesses
                .iter()
                .any(|access| access.is_write() && access.overlaps(&source))
        };
        (0..)
            .zip(self.cached_sources())
            .map(|(bit, source)| u8::from(source.is_some_and(survives)) << bit)
            .sum()
    }

    /// What [`Self::visit_registers`] would show.
    pub fn accesses(&self) -> SmallVec<[Access; 8]> {
        let mut accesses = SmallVec::new();
        self.clone()
            .visit_registers(|file, &mut index, count, role| {
                accesses.push(Access {
                    file,
                    index,
                    count,
                    role,
                });
            });
        accesses
    }
}
