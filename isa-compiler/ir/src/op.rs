//! The operations, and exactly what each means.
//!
//! Operands are written `(a, b, c)`. Unless said otherwise, operands and result have one type.
//! No operation on values traps: where a result is called unspecified, it is some value.

use crate::{FunctionId, LocalId, SlotId, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // Integers. Arithmetic wraps. Only `And`, `Or`, `Xor` and `ICmp` (EQ, NE) take i1.
    Add,
    Sub,
    Mul,
    /// The upper half of the double-width product.
    MulHigh(Sign),
    /// The i64 product of two i32.
    MulWide(Sign),
    /// Rounds towards zero. Unspecified if `b` is 0; `MIN / -1` is `MIN`.
    Div(Sign),
    /// `a - a / b * b`. Unspecified if `b` is 0.
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    /// `abs(MIN)` is `MIN`.
    Abs,
    And,
    Or,
    Xor,
    /// `(a, count: i32)`. All shift counts are taken modulo the width.
    Shl,
    /// `(a, count: i32)`. Arithmetic if signed.
    Shr(Sign),
    /// `(high, low, count: i32)`: the upper half of `high:low << count`.
    FunnelLeft,
    /// `(high, low, count: i32)`: the lower half of `high:low >> count`.
    FunnelRight,
    /// `(a, b, selector)`, all i32. Byte `i` of the result is byte `n & 7` of `b:a`, where `n` is
    /// nibble `i` of the selector; if `n & 8`, it is filled with that byte's top bit.
    Permute,
    PopCount,
    /// The width, for 0.
    LeadingZeros,
    BitReverse,
    /// Compares two integers or two pointers, giving i1.
    ICmp(Cond, Sign),
    /// `(condition: i1, if_true, if_false)`, of any type.
    Select,

    // Floats: IEEE 754, to nearest even, denormals kept. A NaN result has unspecified sign and
    // payload, except from `FNeg` and `FAbs`, which only change the sign bit.
    FAdd,
    FMul,
    /// `a * b + c`, rounded once.
    Fma,
    /// Correctly rounded, but f32 may be off by 2.5 ulp without [`Flags::PRECISE`].
    FDiv,
    /// Correctly rounded, but f32 may be off by 3 ulp without [`Flags::PRECISE`].
    FSqrt,
    FNeg,
    FAbs,
    /// Ignores one NaN operand. -0 is less than +0.
    FMin,
    FMax,
    /// To an integral value of the same type.
    FRound(Round),
    /// Gives i1.
    FCmp(Cond),
    /// One MUFU instruction, on f32. Denormal operands and results are flushed to zero.
    /// `Rcp` and `Rsqrt` also take f64: they read its upper word and give a zero lower word.
    Approx(Approx),

    // Conversions. The result's type says to what.
    /// To a narrower integer; to i1 it keeps the lowest bit.
    Trunc,
    /// To a wider integer, also from i1.
    Extend(Sign),
    /// `(low: i32, high: i32)` to i64.
    Pack,
    /// The upper i32 of an i64.
    High,
    /// Between any types of one width, pointers included. A pointer made from an integer may
    /// point into any object whose address was made an integer. Also f16 to i32 (upper half zero)
    /// and i32 to f16 (upper half ignored).
    Bitcast,
    IntToFloat(Sign, Round),
    /// Saturates. NaN gives 0, or anything if either type has 64 bits.
    FloatToInt(Sign, Round),
    /// Between float types.
    FloatConvert(Round),

    // Addresses.
    /// `(pointer, bytes)`, with `bytes` of the space's offset type. An access through the result
    /// stays in the object that `pointer` came from.
    PtrAdd,
    /// To generic from global, constant, local or private, or back, or between global and
    /// constant. Null stays null. Unspecified if a generic pointer lies in another space.
    SpaceCast,
    /// Whether a generic pointer lies in global, local or private memory. Null counts as global.
    InSpace(Space),
    /// The private address of one of the function's slots.
    Slot(SlotId),
    /// The local address of one of the module's local variables.
    Local(LocalId),

    // Memory, little-endian.
    /// `(pointer)`, giving one or more values of one width from consecutive addresses. Together
    /// they take 1, 2, 4, 8 or 16 bytes. The alignment may be smaller than that.
    Load(Access),
    /// `(pointer, values...)`, laid out as for `Load`.
    Store(Access),
    /// `(to, from, bytes: i32 or i64)`, in any two spaces. The ranges are the same or disjoint.
    /// The alignment holds for both pointers.
    MemCopy(Access),
    /// `(to, byte: i8, bytes: i32 or i64)`.
    MemSet(Access),
    /// `(pointer, operands...)` on 32 or 64 bits of global, local or generic memory. All but
    /// `Store` give the old value.
    Atomic(AtomicOp, Order, Scope),
    Fence(Order, Scope),

    // Work-items together.
    /// An i32.
    Id(HardwareId),
    /// Waits for the work-group, and is an acquire-release fence for it on all memory.
    Barrier,
    /// The same for the sub-group, which is a warp.
    SubGroupBarrier,
    /// `(value, lane: i32)`: `value` in another lane of the warp; unspecified if that one is not
    /// active. This and the next three see the lanes that execute them together.
    Shuffle(Shuffle),
    /// Of an i1.
    Vote(Vote),
    /// `(i1)`: an i32 with a bit for each active lane where it is true.
    Ballot,
    /// Combines an i32 over the active lanes.
    Reduce(Reduce),

    /// Takes the function's parameters and gives its results.
    Call(FunctionId),
}

impl Op {
    /// Whether the results depend on the operands (and the work-item) alone, with no effect.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !self.is_convergent() && !matches!(self, Self::Load(_))
    }

    /// Whether it must run even if its results are unused.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => access.volatile,
            Self::Store(_)
            | Self::MemCopy(_)
            | Self::MemSet(_)
            | Self::Atomic(..)
            | Self::Fence(..)
            | Self::Barrier
            | Self::SubGroupBarrier
            | Self::Call(_) => true,
            _ => false,
        }
    }

    /// Whether it matters which work-items execute it together.
    pub fn is_convergent(self) -> bool {
        self.is_sub_group_operation()
            || matches!(self, Self::Barrier | Self::SubGroupBarrier | Self::Call(_))
    }

    /// Whether its result comes from the lanes that happen to be together.
    pub fn is_sub_group_operation(self) -> bool {
        matches!(
            self,
            Self::Shuffle(_) | Self::Vote(_) | Self::Ballot | Self::Reduce(_)
        )
    }

    /// Whether the first two operands may change places.
    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Mul
                | MulHigh(_)
                | MulWide(_)
                | Min(_)
                | Max(_)
                | And
                | Or
                | Xor
                | FAdd
                | FMul
                | Fma
                | FMin
                | FMax
        )
    }
}

bitflags::bitflags! {
    /// What an instruction promises or permits beyond its operation.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// `Add`, `Sub`, `Mul`, `Shl`: the result is not used if it overflows as a signed number.
        const NO_SIGNED_WRAP = 1;
        /// Likewise, as an unsigned number.
        const NO_UNSIGNED_WRAP = 2;
        /// An `FMul` and an `FAdd` that both have it may become an `Fma`.
        const CONTRACT = 4;
        /// `FDiv`, `FSqrt`: correctly rounded in f32 too.
        const PRECISE = 8;
        /// `FAdd`, `FMul`, `Fma`: denormal f32 operands and results may be taken as zeros.
        const FLUSH = 128;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Round {
    NearestEven,
    Down,
    Up,
    Zero,
}

/// The outcomes for which a comparison is true: less 1, equal 2, greater 4, unordered 8. The
/// chip's test field has the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cond(pub u8);

impl Cond {
    pub const LT: Cond = Cond(1);
    pub const EQ: Cond = Cond(2);
    pub const LE: Cond = Cond(3);
    pub const GT: Cond = Cond(4);
    /// False for NaN: C's `!=` on floats is `NE.or_unordered()`.
    pub const NE: Cond = Cond(5);
    pub const GE: Cond = Cond(6);
    pub const ORDERED: Cond = Cond(7);
    pub const UNORDERED: Cond = Cond(8);

    pub const fn or_unordered(self) -> Cond {
        Cond(self.0 | 8)
    }

    /// The same test with the operands exchanged.
    pub fn swapped(self) -> Cond {
        Cond(self.0 & 10 | (self.0 & 1) << 2 | (self.0 & 4) >> 2)
    }

    pub fn int_negated(self) -> Cond {
        Cond(self.0 ^ 7)
    }

    pub fn float_negated(self) -> Cond {
        Cond(self.0 ^ 15)
    }

    pub fn holds(self, order: Option<std::cmp::Ordering>) -> bool {
        let outcome = order.map_or(3, |order| order as i32 + 1);
        self.0 >> outcome & 1 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Approx {
    Rcp,
    Rsqrt,
    Sqrt,
    Exp2,
    Log2,
    /// Of an angle in turns: `sin(2 pi a)`.
    Sin,
    Cos,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// A power of two that divides the address.
    pub align: u32,
    pub volatile: bool,
    /// Loads: nothing writes these bytes while the kernel runs.
    pub read_only: bool,
    /// Legalised code: the one value is an i32, of which memory holds only a part.
    pub narrow: Option<Narrow>,
}

impl Access {
    pub const fn aligned(align: u32) -> Access {
        Access {
            align,
            volatile: false,
            read_only: false,
            narrow: None,
        }
    }

    /// The access of a part that starts `offset` bytes further on.
    pub fn at_offset(self, offset: u32) -> Access {
        let align = 1 << (self.align | offset).trailing_zeros();
        Access { align, ..self }
    }
}

/// How many bytes (1 or 2) memory holds, and how a load extends them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Narrow {
    pub bytes: u8,
    pub sign: Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// No operand.
    Load,
    Store,
    Exchange,
    /// `(pointer, expected, new)`, comparing bits.
    CompareExchange,
    Add,
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    /// On f32, which may flush denormals, or f64.
    FAdd,
}

impl AtomicOp {
    /// What makes the new value from the old one and the operand, if that is arithmetic.
    pub fn arithmetic(self) -> Option<Op> {
        Some(match self {
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
            Self::Add => Op::Add,
            Self::Min(sign) => Op::Min(sign),
            Self::Max(sign) => Op::Max(sign),
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::FAdd => Op::FAdd,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// Also serves for narrower scopes.
    WorkGroup,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HardwareId {
    /// In dimension 0, 1 or 2.
    Local(u8),
    /// Counted from the launch's first group: see [`isa_abi::LaunchHeader`].
    Group(u8),
    /// The linear local id modulo 32.
    Lane,
}

/// The lane to read, given the operand `n` modulo 32. A lane outside 0..32 means one's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    /// `n`
    Index,
    /// `lane - n`
    Up,
    /// `lane + n`
    Down,
    /// `lane ^ n`
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vote {
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduce {
    Add,
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
}

impl Reduce {
    pub fn op(self) -> Op {
        match self {
            Self::Add => Op::Add,
            Self::Min(sign) => Op::Min(sign),
            Self::Max(sign) => Op::Max(sign),
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
        }
    }
}

impl Flags {
    pub fn no_wrap(sign: Sign) -> Flags {
        match sign {
            Sign::Signed => Self::NO_SIGNED_WRAP,
            Sign::Unsigned => Self::NO_UNSIGNED_WRAP,
        }
    }
}
