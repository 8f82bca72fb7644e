//! Register allocation, one register file at a time.
//!
//! For each file: spill until few enough variables are live, bundle those that should share or
//! adjoin registers, and colour the bundles. Alignment can leave holes, so if the colours do not
//! suffice, it spills more and tries again. Predicates spill to vector registers, and those to
//! private memory.

mod bundles;
mod check;
mod colour;
mod moves;
mod occupancy;
mod rewrite;
mod slots;
mod spill;

pub use check::check;
pub use rewrite::rewrite;

use isa_sm90::RegFile;

use crate::limits::{FIRST_UNIFORM, UNIFORM_SCRATCH, same_occupancy};
use crate::liveness::Liveness;
use crate::mir::{Function, Kind, Var};
use bundles::Bundles;
use spill::Victims;

/// Copies that involve private memory pass through these.
const SCRATCH_REGISTERS: u32 = 2;

/// Where a value is: a number within a kind. Fixed kinds have only 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub kind: Kind,
    pub index: u32,
}

/// Counts of vector registers.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Constants are made again where they are used to stay within this.
    pub wanted: u32,
    /// Anything is spilled to stay within this.
    pub limit: u32,
}

pub struct Allocation {
    /// With its spills, reloads and copies.
    pub function: Function,
    indices: Vec<u32>,
    /// The vector registers that variables take. The scratch registers follow.
    pub registers: u32,
    /// The words of private memory that spills take.
    pub slots: u32,
}

/// `None` if the uniform registers, which are never spilled, do not suffice.
pub fn allocate(function: Function, budget: Budget) -> Option<Allocation> {
    let mut allocation = Allocation {
        function,
        indices: Vec::new(),
        registers: 0,
        slots: 0,
    };
    let predicates = RegFile::P.size();
    let spills_predicates = allocation.fit(RegFile::P, predicates, None).is_none();
    if spills_predicates {
        allocation.fit_by_spilling(RegFile::P, predicates)?;
    }

    let reduced = budget.limit - SCRATCH_REGISTERS;
    let limit = if spills_predicates {
        reduced
    } else {
        budget.limit
    };
    let wanted = (budget.wanted.min(limit), Victims::Repeatable);
    allocation.registers = allocation
        .fit(RegFile::R, limit, Some(wanted))
        .or_else(|| allocation.fit_by_spilling(RegFile::R, reduced))?;

    allocation.fit(RegFile::UR, UNIFORM_SCRATCH.index() - FIRST_UNIFORM, None)?;
    allocation.fit(RegFile::UP, RegFile::UP.size(), None)?;
    allocation.slots = slots::assign(&mut allocation.function, &mut allocation.indices);
    Some(allocation)
}

impl Allocation {
    pub fn place(&self, var: Var) -> Place {
        let kind = self.function.vars.kind(var);
        let index = match kind {
            Kind::Constant(_) | Kind::Bank(_) => 0,
            Kind::UNIFORM => FIRST_UNIFORM + self.indices[var.index()],
            _ => self.indices[var.index()],
        };
        Place { kind, index }
    }

    /// With no variable left in a register between instructions, any code fits.
    fn fit_by_spilling(&mut self, file: RegFile, limit: u32) -> Option<u32> {
        let margins = [0, 1, 2, 4, 8, 16, 32, 64]
            .into_iter()
            .filter(|&margin| margin < limit);
        let mut pressures = margins
            .skip(limit as usize / 48)
            .map(|margin| limit - margin)
            .chain([0]);
        pressures.find_map(|pressure| self.fit(file, limit, Some((pressure, Victims::Any))))
    }

    /// Gives the registers used, or changes nothing.
    fn fit(&mut self, file: RegFile, limit: u32, spill_to: Option<(u32, Victims)>) -> Option<u32> {
        let kind = Kind::Register(file);
        if self.function.vars.of_kind(kind).next().is_none() {
            return Some(0);
        }
        let mut function = self.function.clone();
        let mut liveness = Liveness::new(&function);
        let peak =
            |function: &Function, liveness: &Liveness| liveness.peak(function.vars.of_kind(kind));
        if let Some((pressure, victims)) = spill_to
            && peak(&function, &liveness) > pressure
        {
            spill::spill(&mut function, &liveness, kind, pressure, victims);
            liveness = Liveness::new(&function);
        }
        if peak(&function, &liveness) > limit {
            return None;
        }
        let bundles = Bundles::new(&mut function, &liveness, kind);
        let spare = |used| {
            if file == RegFile::R {
                same_occupancy(used).min(limit)
            } else {
                limit
            }
        };
        let colours = colour::colour(&function, &bundles, liveness.positions(), limit, spare)?;
        bundles.record(&colours, function.vars.len(), &mut self.indices);
        self.function = function;
        Some(colour::registers_used(&bundles, &colours))
    }
}
