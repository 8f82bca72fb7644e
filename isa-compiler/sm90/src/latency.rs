//! How long instructions take, as far as a program must know.
//!
//! Distances are sums of stall counts, from one instruction's issue to another's. Each is the
//! least that ptxas leaves, so code that keeps them is as safe as its code.

use crate::{Access, CacheOp, Hfma2, Imad, ImadMode, Op, RegFile, Role, Space};

/// Cycles before a scoreboard shows the instruction that set it.
pub const SCOREBOARD_DELAY: u32 = 2;
/// No fixed distance is longer.
pub const LONGEST: u32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pipe {
    /// Integer additions, bits, moves, comparisons.
    Alu,
    /// Single precision and integer products.
    Fma,
    Half,
    Double,
    Uniform,
    /// Branches, convergence and fences.
    Control,
    /// Variable latency: MUFU, conversions and bit counts.
    Transcendental,
    /// Variable latency: memory, special registers and exchanges between lanes.
    Memory,
}

impl Pipe {
    pub const COUNT: usize = Self::Memory as usize + 1;
}

pub fn pipe(op: &Op) -> Pipe {
    use Op::*;
    match op {
        S2r(_) => Pipe::Memory,
        _ if op.is_uniform() => Pipe::Uniform,
        Vote(vote) if vote.ballot.is_uniform() || vote.result.is_uniform() => Pipe::Uniform,
        R2ur(_) => Pipe::Uniform,
        Mov(_) | Sel(_) | Prmt(_) | Iadd3(_) | Lea(_) | Iabs(_) | Vimnmx(_) | Vimnmx3(_)
        | Viaddmnmx(_) | Vabsdiff(_) | Lop3(_) | Shf(_) | Sgxt(_) | Bmsk(_) | Isetp(_)
        | Plop3(_) | Plop3Sign(_) | P2r(_) | R2p(_) | Fmnmx(_) | Fsel(_) | Fsetp(_) | Fset(_)
        | I2fp(_) | I2i(_) | F2ip(_) | F2fp(_) | Cs2r(_) | Vote(_) | Lepc(_) => Pipe::Alu,
        Viadd(_) | Imad(_) | Idp(_) | Fadd(_) | Fmul(_) | Ffma(_) => Pipe::Fma,
        Dadd(_) | Dmul(_) | Dfma(_) | Dsetp(_) | Hfma2(self::Hfma2 { mma: true, .. }) => {
            Pipe::Double
        }
        Hadd2(_) | Hmul2(_) | Hfma2(_) | Hmnmx2(_) | Hset2(_) | Hsetp2(_) => Pipe::Half,
        Flo(_) | Brev(_) | Popc(_) | Fchk(_) | Mufu(_) | F2f(_) | F2i(_) | I2f(_) | Frnd(_) => {
            Pipe::Transcendental
        }
        Load(_) | Store(_) | Ldc(_) | Atomic(_) | AtomicCount(_) | Red(_) | AtomicCas(_)
        | Qspc(_) | Cctl(_) | Shfl(_) | Redux(_) | Match(_) | B2r(_) | BarIndirect(_)
        | BmovFrom(_) | BmovTo(_) => Pipe::Memory,
        Membar(_) | Errbar(_) | Cgaerrbar(_) | Depbar(_) | Nanosleep(_) | Bar(_) | Bssy(_)
        | Bsync(_) | Break(_) | Warpsync(_) | Endcollective(_) | Yield(_) | Bra(_) | Brx(_)
        | Call(_) | Ret(_) | Exit(_) | Trap(_) | Nop(_) => Pipe::Control,
    }
}

/// Whether its results arrive at no fixed time, and so need a write scoreboard.
pub fn is_variable(op: &Op) -> bool {
    matches!(pipe(op), Pipe::Transcendental | Pipe::Memory) && takes_write_scoreboard(op)
}

/// Whether it reads its vector registers at no fixed time, and so needs a read scoreboard before
/// they are overwritten. Predicates and uniform registers are read at issue.
pub fn reads_late(op: &Op) -> bool {
    matches!(pipe(op), Pipe::Transcendental | Pipe::Memory) && takes_read_scoreboard(op)
}

pub fn takes_write_scoreboard(op: &Op) -> bool {
    use Op::*;
    !matches!(op, Store(_) | Red(_) | Cctl(_) | BarIndirect(_) | BmovTo(_))
        && pipe(op) != Pipe::Control
}

pub fn takes_read_scoreboard(op: &Op) -> bool {
    match op {
        Op::Cctl(cctl) => cctl.op != CacheOp::InvalidateAll,
        Op::BmovFrom(_) => false,
        Op::Bar(_) | Op::Membar(_) => true,
        _ => pipe(op) != Pipe::Control,
    }
}

/// Instructions that pass one point in the order of their issue. A scoreboard that counts the
/// last of them vouches for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Transcendental,
    /// Conversions with a 64-bit side.
    WideConversion,
    /// The sources of all memory instructions, and the results of shared memory and of exchanges.
    Memory,
}

/// The queue in which the instruction reads its sources, or writes its results.
pub fn queue(op: &Op, role: Role) -> Option<Queue> {
    let memory = |space| (role != Role::Write || space == Space::Shared).then_some(Queue::Memory);
    let conversion = |to: u32, from: u32| {
        Some(if to.max(from) == 8 {
            Queue::WideConversion
        } else {
            Queue::Transcendental
        })
    };
    match op {
        Op::Load(op) => memory(op.space),
        Op::Store(op) => memory(op.space),
        Op::Atomic(op) => memory(op.space),
        Op::AtomicCas(op) => memory(op.space),
        Op::Red(_) | Op::Cctl(_) => memory(Space::Global),
        Op::AtomicCount(_) | Op::Shfl(_) | Op::Match(_) | Op::Qspc(_) | Op::B2r(_) => {
            memory(Space::Shared)
        }
        Op::F2f(op) => conversion(op.to.bytes(), op.from.bytes()),
        Op::F2i(op) => conversion(op.to.bytes(), op.from.bytes()),
        Op::I2f(op) => conversion(op.to.bytes(), op.from.bytes()),
        Op::Frnd(op) => conversion(op.ty.bytes(), op.ty.bytes()),
        _ => (pipe(op) == Pipe::Transcendental).then_some(Queue::Transcendental),
    }
}

/// When an access that happens at no fixed time is over: with the sources or with the results.
/// An atomic knows whether it can be done as soon as it has its address.
pub fn late_phase(op: &Op, access: &Access) -> Option<Role> {
    let early = access.file == RegFile::P && matches!(op, Op::Atomic(_) | Op::AtomicCas(_));
    is_scoreboarded(op, access).then_some(if early { Role::Read } else { access.role })
}

/// How one use of a register depends on an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dependency {
    ReadAfterWrite,
    WriteAfterWrite,
    WriteAfterRead,
}

impl Dependency {
    pub fn between(earlier: &Access, later: &Access) -> Option<Self> {
        match (earlier.is_write(), later.is_write()) {
            _ if !earlier.overlaps(later) => None,
            (true, false) => Some(Self::ReadAfterWrite),
            (true, true) => Some(Self::WriteAfterWrite),
            (false, true) => Some(Self::WriteAfterRead),
            (false, false) => None,
        }
    }
}

/// Whether the access happens at no fixed time, so that only a scoreboard orders it.
pub fn is_scoreboarded(op: &Op, access: &Access) -> bool {
    match access.role {
        Role::Write => is_variable(op) && access.file != RegFile::B,
        Role::Read => reads_late(op) && access.file == RegFile::R,
        Role::Guard => false,
    }
}

/// The cycles needed from `first` to `second` for the sake of two of their accesses. Zero where
/// those do not depend on each other, or where a scoreboard must order them.
pub fn distance(first: &Op, earlier: &Access, second: &Op, later: &Access) -> u32 {
    match Dependency::between(earlier, later) {
        None => 0,
        Some(_) if is_scoreboarded(first, earlier) => 0,
        Some(_) if later.file == RegFile::B => 1,
        Some(Dependency::ReadAfterWrite) => {
            read_after_write(first, second, later) - head_start(first, earlier, second, later)
        }
        // The second pass of a 64-bit product lands after a single result that follows it.
        Some(Dependency::WriteAfterWrite)
            if is_second_pass(first, earlier, later) && !reads_late(second) =>
        {
            4
        }
        Some(Dependency::WriteAfterWrite) => write_after_write(first, second, later.file),
        Some(Dependency::WriteAfterRead) => write_after_read(first, second, later.file),
    }
}

/// A 64-bit product takes two passes, low word first. Uniform registers are read whole, at issue.
fn head_start(producer: &Op, write: &Access, consumer: &Op, read: &Access) -> u32 {
    let only_low = write.count == 2 && read.count == 1 && read.index == write.index;
    let only_high = read.count == 2 && write.count == 1 && write.index != read.index;
    match (pipe(producer), pipe(consumer)) {
        (Pipe::Fma, Pipe::Alu) if only_low => 2,
        (_, Pipe::Fma) if only_high && read.file == RegFile::R => 2,
        _ => 0,
    }
}

fn is_second_pass(op: &Op, write: &Access, later: &Access) -> bool {
    let Op::Imad(Imad { mode, .. }) = op else {
        return false;
    };
    let only_low = write.count == 2 && later.count == 1 && later.index == write.index;
    pipe(op) == Pipe::Fma && *mode != ImadMode::Low && !only_low
}

/// Such an instruction reads all its registers a cycle before other variable-latency ones do.
fn passes_address_unit(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Load(_)
            | Store(_)
            | Atomic(_)
            | AtomicCount(_)
            | AtomicCas(_)
            | Red(_)
            | Cctl(_)
            | Qspc(_)
            | Shfl(_)
    )
}

/// Halves are widened, compared and summed in three places, with no bypass between them.
fn share_a_half_unit(producer: &Op, consumer: &Op) -> bool {
    let widens = |op: &Op| matches!(op, Op::Hadd2(add) if add.widen);
    let compares = |op: &Op| matches!(op, Op::Hmnmx2(_) | Op::Hset2(_) | Op::Hsetp2(_));
    !widens(producer) && !widens(consumer) && compares(producer) == compares(consumer)
}

/// Uniform results that bypass the uniform ALU.
fn is_quick_uniform(op: &Op) -> bool {
    pipe(op) == Pipe::Uniform && matches!(op, Op::Ldc(_) | Op::Mov(_) | Op::Vote(_))
}

/// From a fixed-latency `producer` to the `read` of its whole result by `consumer`.
pub fn read_after_write(producer: &Op, consumer: &Op, read: &Access) -> u32 {
    use Pipe::*;
    let (from, to) = (pipe(producer), pipe(consumer));
    let indexes_constants = to == Uniform && matches!(consumer, Op::Ldc(_));
    let from_r2ur = matches!(producer, Op::R2ur(_));
    match read.file {
        RegFile::B => 1,
        RegFile::R => match (from, to) {
            (Double, Double) => 8,
            (Double, Memory) if passes_address_unit(consumer) => 7,
            (_, Memory) if passes_address_unit(consumer) => 5,
            (Double, Memory | Transcendental | Control) => 6,
            (Double, _) => 10,
            (_, Double) => 6,
            (Half, Half) if !share_a_half_unit(producer, consumer) => 5,
            (_, Memory | Transcendental | Control) => 4,
            _ if from == to => 4,
            _ => 5,
        },
        RegFile::P => {
            let in_pipe =
                read.role != Role::Guard && !from_r2ur && !matches!(consumer, Op::Vote(_));
            match (from, to) {
                (Double, Alu | Fma | Double) if in_pipe => 6,
                (Double, _) => 14,
                _ if matches!(consumer, Op::Mufu(_)) => 14,
                (Alu, Alu) | (Fma, Fma) if in_pipe => 4,
                (_, Alu | Fma) | (Half, Half) if in_pipe => 5,
                _ => 13,
            }
        }
        RegFile::UR if from_r2ur => 13,
        RegFile::UR if is_quick_uniform(producer) => match to {
            _ if indexes_constants => 5,
            Control => 3,
            _ => 2,
        },
        RegFile::UR => match to {
            _ if indexes_constants => 12,
            Uniform if is_quick_uniform(consumer) => 7,
            Uniform => 4,
            Alu | Fma | Half | Double => 6,
            Memory | Transcendental => 9,
            Control => 12,
        },
        RegFile::UP => match to {
            _ if read.role == Role::Guard => 11,
            Uniform => 4,
            _ if is_quick_uniform(producer) => 1,
            _ => 6,
        },
    }
}

fn write_after_write(first: &Op, second: &Op, file: RegFile) -> u32 {
    use Pipe::*;

    match (file, pipe(first), pipe(second)) {
        (RegFile::UR | RegFile::UP, ..) => match first {
            Op::R2ur(_) if !matches!(second, Op::R2ur(_)) => 13,
            _ if is_quick_uniform(second) && !is_quick_uniform(first) => 7,
            _ => 1,
        },
        (RegFile::P, Uniform, _) => 13,
        (RegFile::P, _, Memory | Transcendental) => 12,
        (_, Double, Memory | Transcendental) => 10,
        (_, _, Memory | Transcendental) => 6,
        (_, from, to) if from == to => 1,
        (_, Double, _) => 6,
        (RegFile::R, Alu | Fma, Alu | Fma) => 1,
        (RegFile::P, _, Double | Half) => 7,
        (RegFile::R, Alu, Double) | (RegFile::R, Fma, Half) => 4,
        _ => 5,
    }
}

fn write_after_read(reader: &Op, writer: &Op, file: RegFile) -> u32 {
    use Pipe::*;
    match (file, pipe(reader), pipe(writer)) {
        (RegFile::UR | RegFile::UP, Uniform, _)
            if !is_quick_uniform(reader) && is_quick_uniform(writer) =>
        {
            3
        }
        (RegFile::R, Fma, Fma) if matches!(reader, Op::Imad(imad) if imad.mode != ImadMode::Low) => {
            4
        }
        (RegFile::R, Half, Fma) if matches!(reader, Op::Hadd2(_) | Op::Hmul2(_) | Op::Hfma2(_)) => {
            2
        }
        (RegFile::R, Alu | Fma | Half, Memory | Transcendental) => 2,
        _ => 1,
    }
}

/// The cycles needed between two instructions whatever their registers.
pub fn issue_distance(first: &Op, second: &Op) -> u32 {
    match (first, second) {
        (Op::Bar(_), Op::Bar(_)) => 8,
        (Op::Bar(_), _) if pipe(second) == Pipe::Memory => 6,
        (Op::Cctl(_), Op::Load(load)) if load.space.has_wide_addresses() => 4,
        (Op::Cctl(_) | Op::AtomicCount(_), _) => 0,
        (Op::Bssy(_), Op::Bra(_) | Op::Bsync(_) | Op::Break(_)) => 4,
        (Op::Break(_), Op::Bsync(_)) => 10,
        (_, Op::Bsync(_)) if passes_address_unit(first) => 2,
        _ => 0,
    }
}

/// The least stall that the instruction itself takes, unless it drains.
pub fn min_stall(op: &Op) -> u8 {
    use Op::*;
    match op {
        Membar(_) | Cgaerrbar(_) | Errbar(_) => 6,
        Bar(_) | Bssy(_) | Endcollective(_) | Trap(_) | Nop(_) => 1,
        BmovFrom(_) | BmovTo(_) => 5,

        _ if pipe(op) == Pipe::Control => 5,
        _ => 1,
    }
}
