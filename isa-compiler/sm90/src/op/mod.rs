//! The operations: one structure each, named after its mnemonic.
//!
//! Defaults are neutral (`RZ`, `PT`, no modifier), so name only the fields that matter:
//! `Iadd3 { dst, a, b, ..Default::default() }`.

mod float;
mod integer;
mod memory;
mod warp;

pub use float::*;
pub use integer::*;
pub use memory::*;
pub use warp::*;

use crate::layout::{LayOut, Layout};

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $ty:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name {
            $(pub $field: $ty,)*
        }
    )*};
}

use operations;

macro_rules! op_enum {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($name($name),)*
        }

        impl Op {
            /// The default of every operation.
            pub fn defaults() -> impl Iterator<Item = Self> {
                [$(Self::$name($name::default())),*].into_iter()
            }

            pub(crate) fn lay_out(&mut self, layout: &mut Layout) {
                match self {
                    $(Self::$name(op) => op.lay_out(layout),)*
                }
            }
        }

        $(impl From<$name> for Op {
            fn from(op: $name) -> Self {
                Self::$name(op)
            }
        })*
    };
}

impl Op {
    /// The distance from the next instruction to the place that this one names.
    pub fn offset_mut(&mut self) -> Option<&mut i64> {
        match self {
            Self::Bra(Bra { offset, .. })
            | Self::Brx(Brx { offset, .. })
            | Self::Bssy(Bssy { offset, .. })
            | Self::Call(Call { offset, .. })
            | Self::Ret(Ret { offset, .. })
            | Self::Lepc(Lepc { offset, .. }) => Some(offset),
            Self::Warpsync(op) => op.collective.as_mut(),
            _ => None,
        }
    }

    pub fn offset(mut self) -> Option<i64> {
        self.offset_mut().copied()
    }

    /// Whether it runs on the uniform datapath, and so takes a uniform guard.
    pub fn is_uniform(&self) -> bool {
        match self {
            Self::Mov(Mov { dst, .. })
            | Self::Sel(Sel { dst, .. })
            | Self::Prmt(Prmt { dst, .. })
            | Self::Iadd3(Iadd3 { dst, .. })
            | Self::Lea(Lea { dst, .. })
            | Self::Imad(Imad { dst, .. })
            | Self::Lop3(Lop3 { dst, .. })
            | Self::Shf(Shf { dst, .. })
            | Self::Sgxt(Sgxt { dst, .. })
            | Self::Bmsk(Bmsk { dst, .. })
            | Self::Flo(Flo { dst, .. })
            | Self::Brev(Brev { dst, .. })
            | Self::Popc(Popc { dst, .. })
            | Self::Ldc(Ldc { dst, .. })
            | Self::S2r(S2r { dst, .. }) => dst.is_uniform(),
            Self::Isetp(Isetp { dst, .. }) | Self::Plop3(Plop3 { dst: [dst, _], .. }) => {
                dst.is_uniform()
            }
            _ => false,
        }
    }
}

op_enum! {
    Mov Sel Prmt Iadd3 Viadd Lea Iabs Imad Idp Vimnmx Vimnmx3 Viaddmnmx Vabsdiff Lop3 Shf Sgxt Bmsk
    Flo Brev Popc Isetp Plop3 Plop3Sign P2r R2p R2ur
    Fadd Fmul Ffma Fmnmx Fsel Fsetp Fset Fchk Mufu Dadd Dmul Dfma Dsetp
    Hadd2 Hmul2 Hfma2 Hmnmx2 Hset2 Hsetp2 F2f F2i I2f Frnd I2fp I2i F2ip F2fp
    Load Store Ldc Atomic AtomicCount Red AtomicCas Qspc Membar Cctl Errbar Cgaerrbar Depbar Nanosleep
    S2r Cs2r Shfl Vote Redux Match Bar BarIndirect B2r Bssy Bsync Break BmovFrom BmovTo
    Warpsync Endcollective Yield Bra Brx Call Ret Lepc Exit Trap Nop
}
