//! Moves, integer arithmetic, bits and predicates.
//!
//! Those marked "Uniform too" have a twin on the uniform datapath: see [`Reg`].

use super::operations;
use crate::modifier::modifier;
use crate::{Pred, PredSrc, Reg, Src};

modifier! {
    IntCompare { False = 0 ".F", Lt = 1 ".LT", Eq = 2 ".EQ", Le = 3 ".LE", Gt = 4 ".GT",
        Ne = 5 ".NE", Ge = 6 ".GE", True = 7 ".T" }

    /// How a comparison joins its predicate input.
    BoolOp { And = 0 ".AND", Or = 1 ".OR", Xor = 2 ".XOR" }

    ShiftType { U32 = 3 ".U32", S32 = 2 ".S32", U64 = 1 ".U64", S64 = 0 ".S64" }

    ImadMode {
        /// The low 32 bits of `a * b + c`.
        Low = 0 "",
        /// `dst` and `c` are pairs.
        Wide = 1 ".WIDE",
        /// The high word of the wide result: `c` is a pair.
        High = 3 ".HI",
    }

    LeaMode {
        /// `a << shift`.
        Low = 0 "",
        /// The high word of `c:a << shift`.
        High = 1 ".HI",
        /// The same, with the sign of `a` in place of `c`.
        HighSigned = 2 ".HI",
    }

    DotMode {
        /// Four bytes of `a` by four of `b`.
        Bytes = 0 ".4A",
        /// Two halves of `a` by the low two bytes of `b`.
        HalvesLow = 1 ".2A.LO",
        HalvesHigh = 3 ".2A.HI",
    }
}

operations! {
    /// Uniform too.
    Mov { dst: Reg, src: Src }

    /// `if cond { a } else { b }`. Uniform too.
    Sel { dst: Reg, a: Src, b: Src, cond: PredSrc }

    /// Each nibble of `selector` picks a byte of `c:a`; its top bit asks for that byte's sign.
    /// `selector` is the instruction's source B. Uniform too.
    Prmt { dst: Reg, a: Src, selector: Src, c: Src }

    /// `a + b + c`, and with `.X` the two carry inputs. Sources take `neg`. Uniform too.
    Iadd3 { dst: Reg, carry_out: [Pred; 2], a: Src, b: Src, c: Src, carry_in: Option<[PredSrc; 2]> }

    /// `a + b` on the multiplier's pipe.
    Viadd { dst: Reg, a: Src, b: Src }

    /// The shifted `a`, plus `b`. `a` and `b` take `neg`. Uniform too.
    Lea { dst: Reg, carry_out: Pred, a: Src, b: Src, c: Src, shift: u8, mode: LeaMode,
        carry_in: Option<PredSrc> }

    Iabs { dst: Reg, src: Src }

    /// `a * b + c`. `c` takes `neg`. Uniform too, but for `High`.
    Imad { dst: Reg, carry_out: Pred, a: Src, b: Src, c: Src, mode: ImadMode, signed: bool,
        carry_in: Option<PredSrc> }

    /// A dot product, plus `c`.
    Idp { dst: Reg, a: Src, b: Src, c: Src, mode: DotMode, a_signed: bool, b_signed: bool }

    /// The minimum where `min` holds, else the maximum; with `halves`, of each 16-bit half.
    Vimnmx { dst: Reg, a: Src, b: Src, min: PredSrc, signed: bool, halves: bool }

    /// The minimum or maximum of three.
    Vimnmx3 { dst: Reg, a: Src, b: Src, c: Src, min: PredSrc, signed: bool }

    /// The minimum or maximum of `a + b` and `c`.
    Viaddmnmx { dst: Reg, a: Src, b: Src, c: Src, min: PredSrc, signed: bool }

    /// `|a - b| + c`.
    Vabsdiff { dst: Reg, a: Src, b: Src, c: Src, signed: bool }

    /// Any function of three bits: `table` is its value for a = 0xf0, b = 0xcc, c = 0xaa.
    /// `nonzero` says whether the result is. Uniform too.
    Lop3 { dst: Reg, nonzero: Pred, a: Src, b: Src, c: Src, table: u8 }

    /// Shifts `hi:lo` (sources C and A) and keeps the low word, or with `high` the high one.
    /// The count is clamped to the type's width, or with `wrap` taken modulo it. Uniform too.
    Shf { dst: Reg, lo: Src, shift: Src, hi: Src, right: bool, ty: ShiftType, wrap: bool, high: bool }

    /// Extends the low `bits` of `a`. Uniform too.
    Sgxt { dst: Reg, a: Src, bits: Src, signed: bool, wrap: bool }

    /// A mask of `width` ones from bit `position`. Uniform too.
    Bmsk { dst: Reg, position: Src, width: Src, wrap: bool }

    /// The number of the highest bit that is not a sign bit, or with `shift_amount` 31 minus it;
    /// all ones if there is none. `neg` on the source means bitwise not. Uniform too.
    Flo { dst: Reg, src: Src, signed: bool, shift_amount: bool }

    /// Uniform too.
    Brev { dst: Reg, src: Src }

    /// `neg` on the source means bitwise not. Uniform too.
    Popc { dst: Reg, src: Src }

    /// `dst = (a compare b) op with`. With `low` (`.EX`) these are the high words of a 64-bit
    /// comparison, and `low` is the unsigned result for the low words. Uniform too.
    Isetp { dst: Pred, a: Src, b: Src, compare: IntCompare, signed: bool, op: BoolOp, with: PredSrc,
        low: Option<PredSrc> }

    /// [`Lop3`] for predicates, with two results. The last source of the vector instruction may
    /// be uniform. Uniform too.
    Plop3 { dst: [Pred; 2], srcs: [PredSrc; 3], tables: [u8; 2] }

    /// [`Plop3`] of three sign bits.
    Plop3Sign { dst: Pred, a: Src, b: Src, c: Src, table: u8 }

    /// `a`, with bit n of its byte number `byte` replaced by Pn where `mask` has bit n.
    P2r { dst: Reg, a: Src, mask: u8, byte: u8 }

    /// Sets Pn to bit n of byte number `byte` of `a` where `mask` has bit n.
    R2p { a: Src, mask: u8, byte: u8 }

    /// Copies a value that all active lanes share to a uniform register. `differs` says that
    /// they do not share it.
    R2ur { dst: Reg, differs: Pred, src: Reg }
}
