//! Catches one path of a diverged warp reading a uniform register that another path changed.
//!
//! A warp has one copy of each. Writing it while diverged is harmless as long as the lanes that
//! were elsewhere do not read it before it is written for them too.

use isa_sm90::{Instruction, Pred, Reg, RegFile, Role};

use crate::fault::{Cause, LaneResult, blame};
use crate::lanes::Mask;
use crate::registers::Registers;

const FIRST_PREDICATE: usize = 64;
const SLOTS: usize = FIRST_PREDICATE + 8;

/// A set of uniform registers, then uniform predicates.
type Slots = u128;

fn slots(mut set: Slots) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        slot
    })
}

fn value(registers: &Registers, slot: usize) -> u32 {
    match slot.checked_sub(FIRST_PREDICATE) {
        Some(index) => registers.test(Pred::UP(index as u32).into()),
        None => registers.scalar(Reg::UR(slot as u32)),
    }
}

#[derive(Clone, Copy, Default)]
pub struct UniformAccesses {
    reads: Slots,
    writes: Slots,
}

impl UniformAccesses {
    pub fn of(instruction: &Instruction) -> Self {
        let mut accesses = Self::default();
        for access in instruction.accesses() {
            let first = match access.file {
                RegFile::UR => access.index,
                RegFile::UP => access.index + FIRST_PREDICATE as u32,
                _ => continue,
            };
            let set = ((1 << access.count) - 1) << first;
            match access.role {
                Role::Write => accesses.writes |= set,
                _ => accesses.reads |= set,
            }
        }
        accesses
    }

    pub fn is_empty(&self) -> bool {
        self.reads | self.writes == 0
    }
}

pub struct UniformOwners {
    /// The slots whose value is not meant for every live lane.
    contested: Slots,
    /// For a contested slot, the lanes that it is meant for.
    owners: [Mask; SLOTS],
    /// For a contested slot, the value that its owners expect.
    expected: [u32; SLOTS],
}

impl UniformOwners {
    pub fn new() -> Self {
        Self {
            contested: 0,
            owners: [0; SLOTS],
            expected: [0; SLOTS],
        }
    }

    pub fn clear(&mut self) {
        self.contested = 0;
    }

    #[inline(always)]
    pub fn any_contested(&self) -> bool {
        self.contested != 0
    }

    pub fn before(&mut self, accesses: &UniformAccesses, registers: &Registers) -> LaneResult {
        for slot in slots(accesses.reads & self.contested) {
            let strangers = registers.executing() & !self.owners[slot];
            if strangers != 0 {
                let cause = Cause::Diverged("other lanes overwrote this uniform register");
                return Err(blame(strangers, cause));
            }
        }
        for slot in slots(accesses.writes & !self.contested) {
            self.owners[slot] = !0;
            self.expected[slot] = value(registers, slot);
        }
        Ok(())
    }

    pub fn after(
        &mut self,
        accesses: &UniformAccesses,
        registers: &Registers,
        active: Mask,
        alive: Mask,
    ) {
        for slot in slots(accesses.writes) {
            let written = value(registers, slot);
            if written != std::mem::replace(&mut self.expected[slot], written) {
                self.owners[slot] = 0;
            }
            self.owners[slot] |= active;
            self.contested &= !(1 << slot);
            self.contested |= Slots::from(alive & !self.owners[slot] != 0) << slot;
        }
    }
}
