//! Registers and the other things that an instruction names.
//!
//! Register numbers are wider than the chip's, so that a compiler may use the numbers from
//! [`FIRST_VIRTUAL`] up until it has allocated registers. The encoder refuses them.

/// The least number that names no register of any file.
pub const FIRST_VIRTUAL: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RegFile {
    R,
    UR,
    P,
    UP,
    /// Convergence barriers.
    B,
}

impl RegFile {
    /// How many registers hold a value. In all files but `B` this is also the number of the
    /// constant register: RZ, URZ, PT or UPT.
    pub const fn size(self) -> u32 {
        match self {
            Self::R => 255,
            Self::UR => 63,
            Self::P | Self::UP => 7,
            Self::B => 16,
        }
    }
}

/// A 32-bit register, or the first of an aligned group.
///
/// An integer instruction whose result is in a uniform register runs on the uniform datapath
/// (`IADD3` becomes `UIADD3`). All its registers and predicates, the guard included, must then
/// be uniform; `RZ` and `PT` stand for `URZ` and `UPT` there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    /// One for each lane.
    R(u32),
    /// One for the warp.
    UR(u32),
}

/// Reads as zero at any width, and discards what is written.
pub const RZ: Reg = Reg::R(RegFile::R.size());
pub const URZ: Reg = Reg::UR(RegFile::UR.size());

impl Reg {
    pub fn is_zero(self) -> bool {
        self == RZ || self == URZ
    }

    pub fn is_uniform(self) -> bool {
        matches!(self, Self::UR(_))
    }

    pub fn index(self) -> u32 {
        let (Self::R(index) | Self::UR(index)) = self;
        index
    }

    /// The `n`th register of the group that starts here.
    pub fn part(self, n: u32) -> Self {
        match self {
            _ if self.is_zero() => self,
            Self::R(index) => Self::R(index + n),
            Self::UR(index) => Self::UR(index + n),
        }
    }
}

impl Default for Reg {
    fn default() -> Self {
        RZ
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pred {
    P(u32),
    UP(u32),
}

/// Reads as true, and discards what is written.
pub const PT: Pred = Pred::P(RegFile::P.size());
pub const UPT: Pred = Pred::UP(RegFile::UP.size());

impl Pred {
    pub fn is_true(self) -> bool {
        self == PT || self == UPT
    }

    pub fn is_uniform(self) -> bool {
        matches!(self, Self::UP(_))
    }

    pub fn index(self) -> u32 {
        let (Self::P(index) | Self::UP(index)) = self;
        index
    }
}

impl Default for Pred {
    fn default() -> Self {
        PT
    }
}

/// A predicate that is read. The default is true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PredSrc {
    pub pred: Pred,
    pub not: bool,
}

impl PredSrc {
    pub const TRUE: Self = Self {
        pred: PT,
        not: false,
    };
    pub const FALSE: Self = Self {
        pred: PT,
        not: true,
    };

    pub fn is_true(self) -> bool {
        self.pred.is_true() && !self.not
    }
}

impl From<Pred> for PredSrc {
    fn from(pred: Pred) -> Self {
        Self { pred, not: false }
    }
}

impl std::ops::Not for PredSrc {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            not: !self.not,
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Reg(Reg),
    /// Raw bits. A double's immediate is its high word.
    Imm(u32),
}

impl Default for Value {
    fn default() -> Self {
        Self::Reg(RZ)
    }
}

/// A source of an arithmetic instruction. The default is `RZ`.
///
/// Source `a` is always a register of the instruction's own datapath. At most one of `b` and `c`
/// is an immediate or, in a vector instruction, a uniform register. An immediate takes no
/// modifier. `abs` applies before `neg`; with a carry input, `neg` means bitwise not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Src {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
}

impl Src {
    pub fn imm(bits: u32) -> Self {
        Self {
            value: Value::Imm(bits),
            ..Self::default()
        }
    }

    pub fn reg(self) -> Option<Reg> {
        match self.value {
            Value::Reg(reg) => Some(reg),
            Value::Imm(_) => None,
        }
    }

    pub fn absolute(self) -> Self {
        Self {
            abs: true,
            neg: false,
            ..self
        }
    }
}

impl From<Reg> for Src {
    fn from(reg: Reg) -> Self {
        Self {
            value: Value::Reg(reg),
            ..Self::default()
        }
    }
}

impl std::ops::Neg for Src {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            neg: !self.neg,
            ..self
        }
    }
}

/// One of the convergence barriers B0 to B15.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConvergenceBarrier(pub u32);
