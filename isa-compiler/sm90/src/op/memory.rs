//! Loads, stores, atomics and fences.

use super::operations;
use crate::modifier::modifier;
use crate::{Pred, Reg, Src};

/// The chip's names: `Shared` is OpenCL's local memory and `Local` its private memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Space {
    #[default]
    Global,
    Generic,
    Shared,
    Local,
}

impl Space {
    pub fn has_wide_addresses(self) -> bool {
        matches!(self, Self::Global | Self::Generic)
    }
}

/// `base + uniform + offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// A pair in the global and generic spaces.
    pub base: Reg,
    /// 24 bits, signed.
    pub offset: i32,
    /// In the shared and local spaces only.
    pub uniform: Option<Reg>,
    /// A uniform pair that holds the cache policy, for which zero will do. Global and generic
    /// accesses have one, except compare-and-swap.
    pub descriptor: Option<Reg>,
}

modifier! {
    AccessSize { B32 = 4 "", U8 = 0 ".U8", S8 = 1 ".S8", U16 = 2 ".U16", S16 = 3 ".S16",
        B64 = 5 ".64", B128 = 6 ".128" }

    /// For the global and generic spaces. Atomics are always strong.
    MemoryOrder { Weak = 0 "", Constant = 4 ".CONSTANT", StrongGroup = 5 ".STRONG.SM",
        StrongDevice = 7 ".STRONG.GPU", StrongSystem = 10 ".STRONG.SYS" }

    /// A hint to the caches. Shared memory takes none.
    Eviction { Normal = 1 "", First = 0 ".EF", Last = 2 ".EL", LastUse = 3 ".LU",
        Unchanged = 4 ".EU", NoAllocate = 5 ".NA" }

    AtomicOp { Add = 0 ".ADD", Min = 1 ".MIN", Max = 2 ".MAX", Inc = 3 ".INC", Dec = 4 ".DEC",
        And = 5 ".AND", Or = 6 ".OR", Xor = 7 ".XOR", Exch = 8 ".EXCH" }

    /// Floats only add, and not in shared memory. `F32` flushes denormals.
    AtomicType { U32 = 0 "", S32 = 1 ".S32", U64 = 2 ".64", S64 = 3 ".S64",
        F32 = 9 ".F32.FTZ.RN", F64 = 15 ".F64.RN" }

    Scope { Group = 0 ".CTA", Device = 2 ".GPU", System = 3 ".SYS" }

    QuerySpace { Global = 0 ".G", Local = 1 ".L", Shared = 2 ".S", Cluster = 3 ".D" }

    CacheOp {
        /// Drops the SM's L1 lines, and takes no address.
        InvalidateAll = 4 ".IVALL",
        PrefetchL1 = 0 ".E.PF1",
        PrefetchL2 = 1 ".E.PF2",
    }
}

impl AccessSize {
    pub fn bytes(self) -> u32 {
        match self {
            Self::U8 | Self::S8 => 1,
            Self::U16 | Self::S16 => 2,
            Self::B32 => 4,
            Self::B64 => 8,
            Self::B128 => 16,
        }
    }

    pub fn registers(self) -> u32 {
        self.bytes().div_ceil(4)
    }
}

impl AtomicType {
    pub fn registers(self) -> u32 {
        match self {
            Self::U32 | Self::S32 | Self::F32 => 1,
            Self::U64 | Self::S64 | Self::F64 => 2,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

operations! {
    /// LDG, LD, LDS or LDL.
    Load { space: Space, dst: Reg, address: Address, size: AccessSize, order: MemoryOrder,
        eviction: Eviction }

    /// STG, ST, STS or STL.
    Store { space: Space, address: Address, data: Reg, size: AccessSize, order: MemoryOrder,
        eviction: Eviction }

    /// Loads up to 64 bits from byte `index + offset` of a constant bank. With a uniform `dst`
    /// it is ULDC, which has a fixed latency and a uniform `index`.
    Ldc { dst: Reg, bank: u8, index: Reg, offset: i32, size: AccessSize }

    /// ATOMG, ATOM or ATOMS: `dst` gets the old value. `done` is false where a generic address
    /// lies in a space that lacks the operation.
    Atomic { space: Space, dst: Reg, done: Pred, address: Address, data: Reg, op: AtomicOp,
        ty: AtomicType, order: MemoryOrder }

    /// ATOMS.POPC.INC: each lane adds one to a word of shared memory. The address has a uniform
    /// part, if only `URZ`.
    AtomicCount { address: Address }

    /// REDG: a global atomic with no result.
    Red { address: Address, data: Reg, op: AtomicOp, ty: AtomicType, order: MemoryOrder }

    /// Stores `data` where memory holds `compare`; `dst` gets the old value. With `spin`
    /// (`.CAST.SPIN`) it gets 1 if the store was made and 0 if not.
    AtomicCas { space: Space, dst: Reg, done: Pred, address: Address, compare: Reg, data: Reg,
        wide: bool, spin: bool, order: MemoryOrder }

    /// Whether a generic address lies in a space.
    Qspc { dst: Pred, address: Address, space: QuerySpace }

    /// `sequential` is `.SC`; without it the fence is `.ALL`.
    Membar { scope: Scope, sequential: bool }

    Cctl { op: CacheOp, address: Address }

    /// Follows a device or system fence.
    Errbar {}

    /// Follows [`Errbar`].
    Cgaerrbar {}

    /// Waits until scoreboard `scoreboard` counts at most `pending`, and those in the mask `also`
    /// count zero.
    Depbar { scoreboard: u8, pending: u8, also: u8 }

    /// Sleeps for up to twice the time given.
    Nanosleep { nanoseconds: Src }
}
