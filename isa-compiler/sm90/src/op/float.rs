//! Floating-point arithmetic and conversions. Float sources take `neg` and `abs`.

use super::{BoolOp, operations};
use crate::modifier::modifier;
use crate::{Pred, PredSrc, Reg, Src};

modifier! {
    Rounding { Nearest = 0 "", Down = 1 ".RM", Up = 2 ".RP", Zero = 3 ".RZ" }

    /// Names that end in `u` also hold when either side is NaN.
    FloatCompare { False = 0 ".F", Lt = 1 ".LT", Eq = 2 ".EQ", Le = 3 ".LE", Gt = 4 ".GT",
        Ne = 5 ".NE", Ge = 6 ".GE", Num = 7 ".NUM", Nan = 8 ".NAN", Ltu = 9 ".LTU",
        Equ = 10 ".EQU", Leu = 11 ".LEU", Gtu = 12 ".GTU", Neu = 13 ".NEU", Geu = 14 ".GEU",
        True = 15 ".T" }

    /// A power of two that scales a product.
    Scale { None = 4 "", Div8 = 1 ".D8", Div4 = 2 ".D4", Div2 = 3 ".D2", Mul2 = 5 ".M2",
        Mul4 = 6 ".M4", Mul8 = 7 ".M8" }

    /// `Cos` and `Sin` take turns. The `64H` functions map high words of doubles.
    MufuFunction { Cos = 0 ".COS", Sin = 1 ".SIN", Ex2 = 2 ".EX2", Lg2 = 3 ".LG2", Rcp = 4 ".RCP",
        Rsq = 5 ".RSQ", Rcp64h = 6 ".RCP64H", Rsq64h = 7 ".RSQ64H", Sqrt = 8 ".SQRT",
        Tanh = 9 ".TANH" }

    /// The code is log2 of the size in bytes.
    FloatType { F32 = 2 ".F32", F16 = 1 ".F16", F64 = 3 ".F64" }

    /// The code is twice log2 of the size in bytes, plus one if signed.
    IntType { S32 = 5 ".S32", U32 = 4 ".U32", U8 = 0 ".U8", S8 = 1 ".S8", U16 = 2 ".U16",
        S16 = 3 ".S16", U64 = 6 ".U64", S64 = 7 ".S64" }

    /// Which halves of a register feed the two lanes.
    Swizzle { Both = 0 "", Low = 2 ".H0_H0", High = 3 ".H1_H1" }
}

impl FloatType {
    pub fn bytes(self) -> u32 {
        1 << self as u32
    }
}

impl IntType {
    pub fn bytes(self) -> u32 {
        1 << (self as u32 >> 1)
    }

    pub fn is_signed(self) -> bool {
        self as u32 & 1 == 1
    }
}

/// A source of two halves. An immediate has both, and no swizzle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HalfSrc {
    pub src: Src,
    pub swizzle: Swizzle,
}

impl<T: Into<Src>> From<T> for HalfSrc {
    fn from(src: T) -> Self {
        Self {
            src: src.into(),
            swizzle: Swizzle::Both,
        }
    }
}

operations! {
    /// `ftz` flushes denormal sources and results to zero; `sat` clamps to [0, 1].
    Fadd { dst: Reg, a: Src, b: Src, rounding: Rounding, ftz: bool, sat: bool }

    Fmul { dst: Reg, a: Src, b: Src, rounding: Rounding, ftz: bool, sat: bool, scale: Scale }

    Ffma { dst: Reg, a: Src, b: Src, c: Src, rounding: Rounding, ftz: bool, sat: bool }

    /// The minimum where `min` holds, else the maximum. A NaN loses, unless `nan` is set.
    Fmnmx { dst: Reg, a: Src, b: Src, min: PredSrc, ftz: bool, nan: bool }

    /// `if cond { a } else { b }`.
    Fsel { dst: Reg, a: Src, b: Src, cond: PredSrc, ftz: bool }

    /// `dst = (a compare b) op with`.
    Fsetp { dst: Pred, a: Src, b: Src, compare: FloatCompare, op: BoolOp, with: PredSrc, ftz: bool }

    /// [`Fsetp`] with 1.0 or 0.0 as its result.
    Fset { dst: Reg, a: Src, b: Src, compare: FloatCompare, op: BoolOp, with: PredSrc, ftz: bool }

    /// Whether `a / b` needs more than the short refinement of a reciprocal.
    Fchk { dst: Pred, a: Src, b: Src }

    /// An approximation. With `half` it maps the source's low half to the result's.
    Mufu { dst: Reg, src: Src, function: MufuFunction, half: bool }

    Dadd { dst: Reg, a: Src, b: Src, rounding: Rounding }

    Dmul { dst: Reg, a: Src, b: Src, rounding: Rounding }

    Dfma { dst: Reg, a: Src, b: Src, c: Src, rounding: Rounding }

    /// `dst = (a compare b) op with` and `inverse = !(a compare b) op with`. Here `False` is
    /// spelt MIN and `True` MAX: `dst` says whether the result is `a`, `inverse` whether both
    /// are NaN.
    Dsetp { dst: Pred, inverse: Pred, a: Src, b: Src, compare: FloatCompare, op: BoolOp, with: PredSrc }

    /// With `widen` (`.F32`) the result is the low lane's sum as a float.
    Hadd2 { dst: Reg, a: HalfSrc, b: HalfSrc, ftz: bool, sat: bool, widen: bool }

    Hmul2 { dst: Reg, a: HalfSrc, b: HalfSrc, ftz: bool, sat: bool }

    /// With `mma` it runs on the fp64 pipe and takes no swizzles.
    Hfma2 { dst: Reg, a: HalfSrc, b: HalfSrc, c: HalfSrc, ftz: bool, sat: bool, mma: bool }

    Hmnmx2 { dst: Reg, a: HalfSrc, b: HalfSrc, min: PredSrc, ftz: bool, nan: bool }

    /// Each lane gets all ones for true, or with `as_float` 1.0.
    Hset2 { dst: Reg, a: HalfSrc, b: HalfSrc, compare: FloatCompare, op: BoolOp, with: PredSrc,
        ftz: bool, as_float: bool }

    /// One predicate for each lane.
    Hsetp2 { dst: [Pred; 2], a: HalfSrc, b: HalfSrc, compare: FloatCompare, op: BoolOp,
        with: PredSrc, ftz: bool }

    /// Changes a float's size. `high_half` picks a half source's place.
    F2f { dst: Reg, src: Src, to: FloatType, from: FloatType, rounding: Rounding, ftz: bool,
        high_half: bool }

    /// Saturates. NaN gives zero, or with a 64-bit side only the top bit.
    F2i { dst: Reg, src: Src, to: IntType, from: FloatType, rounding: Rounding, ftz: bool,
        high_half: bool }

    /// `part` picks the byte or half of a narrow source.
    I2f { dst: Reg, src: Src, to: FloatType, from: IntType, rounding: Rounding, part: u8 }

    /// Rounds to an integer of the same float type.
    Frnd { dst: Reg, src: Src, ty: FloatType, rounding: Rounding, ftz: bool, high_half: bool }

    /// A 32-bit integer to a float with fixed latency: to nearest or to zero only.
    I2fp { dst: Reg, src: Src, signed: bool, rounding: Rounding }

    /// Clamps a signed word to the range of an 8- or 16-bit type.
    I2i { dst: Reg, src: Src, to: IntType }

    /// Converts two floats (sources A and B) to saturated bytes, NaN to zero, and packs them
    /// below the low half of `rest`: to nearest or to zero only.
    F2ip { dst: Reg, high: Src, low: Src, rest: Src, signed: bool, rounding: Rounding }

    /// Packs two floats (sources A and B) as halves: to nearest or to zero only.
    F2fp { dst: Reg, high: Src, low: Src, rounding: Rounding }
}
