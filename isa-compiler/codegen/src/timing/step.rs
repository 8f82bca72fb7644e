//! An instruction beside the registers that it uses, which are slow to work out.

use isa_sm90::latency::{self, Pipe, pipe};
use isa_sm90::*;
use smallvec::SmallVec;

/// How many registers all the files have together.
pub const REGISTERS: usize = 352;

#[derive(Clone)]
pub struct Step {
    pub inst: Instruction,
    pub accesses: SmallVec<[Access; 8]>,
}

/// The access's registers, numbered across all files.
pub fn registers(access: &Access) -> std::ops::Range<usize> {
    let file_start = match access.file {
        RegFile::R => 0,
        RegFile::UR => 256,
        RegFile::P => 320,
        RegFile::UP => 328,
        RegFile::B => 336,
    };
    let start = file_start + access.index as usize;
    start..start + access.count as usize
}

impl Step {
    pub fn new(inst: Instruction) -> Self {
        Self {
            accesses: inst.accesses(),
            inst,
        }
    }

    /// The accesses in this role that only a scoreboard can order.
    pub fn late(&self, role: Role) -> impl Iterator<Item = &Access> {
        let op = &self.inst.op;
        self.accesses
            .iter()
            .filter(move |access| access.role == role && latency::is_scoreboarded(op, access))
    }

    /// The fixed number of cycles by which `later` must follow.
    pub fn distance_to(&self, later: &Self) -> u32 {
        let mut distance = latency::issue_distance(&self.inst.op, &later.inst.op);
        for a in &self.accesses {
            for b in later.accesses.iter().filter(|b| a.overlaps(b)) {
                distance = distance.max(latency::distance(&self.inst.op, a, &later.inst.op, b));
            }
        }
        distance
    }

    /// A guess at the cycles until its late accesses in this role are over.
    pub fn likely_latency(&self, role: Role) -> u32 {
        let space = match self.inst.op {
            _ if role != Role::Write => return 12,
            Op::Load(Load { space, .. })
            | Op::Atomic(Atomic { space, .. })
            | Op::AtomicCas(AtomicCas { space, .. }) => space,
            op if pipe(&op) == Pipe::Transcendental => return 18,
            _ => Space::Shared,
        };
        match space {
            Space::Shared => 30,
            Space::Local => 40,
            Space::Global | Space::Generic => 300,
        }
    }

    /// The unit that runs it, and the cycles before that takes another instruction.
    pub fn occupies(&self) -> (Pipe, u32) {
        let unit = pipe(&self.inst.op);
        let cycles = match (unit, self.inst.op) {
            (Pipe::Fma, Op::Imad(imad)) if imad.mode != ImadMode::Low => 4,
            // Single precision has a second unit.
            (_, Op::Fadd(_) | Op::Fmul(_) | Op::Ffma(_)) | (Pipe::Uniform | Pipe::Control, _) => 0,
            (Pipe::Memory | Pipe::Transcendental, _) => 4,
            _ => 2,
        };
        (unit, cycles)
    }
}
