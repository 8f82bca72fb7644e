//! The types of values. All are scalars.

/// Where a pointer points. Null is 0 in every space, and no object has that address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Global,
    /// Global memory that nothing writes while the kernel runs.
    Constant,
    /// OpenCL's local memory, the chip's shared memory. 32-bit addresses.
    Local,
    /// OpenCL's private memory, the chip's local memory. 32-bit addresses.
    Private,
    /// Global memory, or local or private memory through the windows of [`isa_abi`].
    Generic,
    /// Constant bank 0: the launch header and the arguments. Read-only, 32-bit addresses from 0.
    Bank,
}

impl Space {
    pub const ALL: [Space; 6] = [
        Self::Global,
        Self::Constant,
        Self::Local,
        Self::Private,
        Self::Generic,
        Self::Bank,
    ];

    /// The integer type as wide as this space's addresses.
    pub fn offset_type(self) -> Type {
        match self {
            Self::Global | Self::Constant | Self::Generic => Type::I64,
            Self::Local | Self::Private | Self::Bank => Type::I32,
        }
    }

    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Constant | Self::Bank)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// A truth value. It cannot be loaded or stored.
    I1,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    /// In memory a pointer takes [`Type::bytes`]: only 4 if its addresses have 32 bits.
    Ptr(Space),
}

impl Type {
    /// The integer type of 1, 8, 16, 32 or 64 bits.
    pub fn int(bits: u32) -> Type {
        match bits {
            1 => Self::I1,
            8 => Self::I8,
            16 => Self::I16,
            32 => Self::I32,
            64 => Self::I64,
            _ => panic!("no integer type has {bits} bits"),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::Ptr(space) => space.offset_type().bits(),
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The integer type of the same width.
    pub fn as_int(self) -> Type {
        Self::int(self.bits())
    }

    /// All ones.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the low bits of `bits` as a signed number of this width.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    pub fn is_int(self) -> bool {
        matches!(
            self,
            Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64
        )
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub fn space(self) -> Option<Space> {
        match self {
            Self::Ptr(space) => Some(space),
            _ => None,
        }
    }
}
