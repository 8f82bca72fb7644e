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
        | I2fp(_) | F2ip(_) | F2fp(_) | Hmnmx2(_) | Cs2r(_) | Vote(_) | Lepc(_) => Pipe::Alu,
        Viadd(_) | Imad(_) | Idp(_) | Fadd(_) | Fmul(_) | Ffma(_) => Pipe::Fma,
        Dadd(_) | Dmul(_) | Dfma(_) | Dsetp(_) | Hfma2(self::Hfma2 { mma: true, .. }) => {
            Pipe::Double
        }
        Hadd2(_) | Hmul2(_) | Hfma2(_) | Hset2(_) | Hsetp2(_) => Pipe::Half,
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
    reads_late(op) && takes_write_scoreboard(op)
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
        Op::Bar(_)
        | Op::Membar(_)
        | Op::Nanosleep(_)
        | Op::Warpsync(_)
        | Op::Brx(_)
        | Op::Ret(_) => true,
        _ => pipe(op) != Pipe::Control,
    }
}

/// Instructions of one queue read their sources in the order of issue, and write their results in
/// that order too where [`Queue::finishes_in_order`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Transcendental,
    /// Conversions with a 64-bit side.
    WideConversion,
    Shared,
    /// Global, local and generic memory.
    Cached,
}

impl Queue {
    pub fn finishes_in_order(self) -> bool {
        self != Self::Cached
    }
}

pub fn queue(op: &Op) -> Option<Queue> {
    let of_space = |space| {
        if space == Space::Shared {
            Queue::Shared
        } else {
            Queue::Cached
        }
    };
    let of_conversion = |to: u32, from: u32| {
        if to.max(from) == 8 {
            Queue::WideConversion
        } else {
            Queue::Transcendental
        }
    };
    Some(match op {
        Op::Load(op) => of_space(op.space),
        Op::Store(op) => of_space(op.space),
        Op::Atomic(op) => of_space(op.space),
        Op::AtomicCas(op) => of_space(op.space),
        Op::Red(_) => Queue::Cached,
        Op::AtomicCount(_) | Op::Shfl(_) => Queue::Shared,
        Op::F2f(op) => of_conversion(op.to.bytes(), op.from.bytes()),
        Op::F2i(op) => of_conversion(op.to.bytes(), op.from.bytes()),
        Op::I2f(op) => of_conversion(op.to.bytes(), op.from.bytes()),
        Op::Frnd(op) => of_conversion(op.ty.bytes(), op.ty.bytes()),
        _ if pipe(op) == Pipe::Transcendental => Queue::Transcendental,
        _ => return None,
    })
}

/// From a fixed-latency `producer` to the `read` of its result by `consumer`.
pub fn read_after_write(producer: &Op, consumer: &Op, read: &Access) -> u32 {
    let (from, to) = (pipe(producer), pipe(consumer));
    let from_double = u32::from(from == Pipe::Double);
    match read.file {
        RegFile::B => 1,
        RegFile::UR | RegFile::UP => 13,
        RegFile::P
            if read.role == Role::Guard
                || !matches!(to, Pipe::Alu | Pipe::Fma)
                || matches!(consumer, Op::Vote(_)) =>
        {
            13 + from_double
        }
        RegFile::P => 5 + from_double,
        RegFile::R => match (from, to) {
            _ if matches!(
                producer,
                Op::Imad(Imad {
                    mode: ImadMode::Wide,
                    ..
                })
            ) =>
            {
                6
            }
            (Pipe::Double, Pipe::Double) => 8,
            (Pipe::Double, _) => 10,
            (_, Pipe::Double) => 6,
            _ if from == to => 4,
            _ => 5,
        },
    }
}

/// From a fixed-latency write to the next write of the same register.
pub fn write_after_write(first: &Op, second: &Op, _file: RegFile) -> u32 {
    if pipe(first) == pipe(second) { 1 } else { 6 }
}

/// From a read at issue to the next write of the same register.
pub fn write_after_read(_reader: &Op, _writer: &Op, _file: RegFile) -> u32 {
    1
}

/// The least stall that the instruction itself takes.
pub fn min_stall(op: &Op) -> u8 {
    match op {
        Op::Bar(_) | Op::Membar(_) => 6,
        _ if pipe(op) == Pipe::Control => 5,
        _ => 1,
    }
}
