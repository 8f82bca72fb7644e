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

        $(impl From<$name> for Op {
            fn from(op: $name) -> Self {
                Self::$name(op)
            }
        })*
    };
}

op_enum! {
    Mov Sel Prmt Iadd3 Viadd Lea Iabs Imad Idp Vimnmx Vimnmx3 Viaddmnmx Vabsdiff Lop3 Shf Sgxt Bmsk
    Flo Brev Popc Isetp Plop3 P2r R2p R2ur
    Fadd Fmul Ffma Fmnmx Fsel Fsetp Fset Fchk Mufu Dadd Dmul Dfma Dsetp
    Hadd2 Hmul2 Hfma2 Hmnmx2 Hset2 Hsetp2 F2f F2i I2f Frnd I2fp F2fp
    Load Store Ldc Atomic Red AtomicCas Qspc Membar Cctl Errbar Cgaerrbar Depbar Nanosleep
    S2r Cs2r Shfl Vote Redux Match Bar B2r Bssy Bsync Break BmovFrom BmovTo Warpsync Endcollective
    Yield Bra Brx Call Ret Lepc Exit Trap Nop
}
