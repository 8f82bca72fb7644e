//! Values of the IR with arithmetic operators, so that a routine reads like its formula.
//!
//! A Rust number stands for a constant of the other operand's type. Nothing is contracted or
//! reassociated: a fused operation is written [`Number::fma`].

use std::cell::RefCell;
use std::ops;

use isa_ir::Sign::{self, Signed};
use isa_ir::eval::{exponent_bias, fraction_bits};
use isa_ir::{Approx, Builder, Cond, Op, Round, Type, Value};

use crate::builtins::float;

/// A float, an integer or a truth.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    builder: &'a RefCell<Builder<'a>>,
    pub value: Value,
}

pub trait Operand<'a>: Copy {
    fn beside(self, model: Number<'a>) -> Number<'a>;
}

impl<'a> Operand<'a> for Number<'a> {
    fn beside(self, _: Number<'a>) -> Number<'a> {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, model: Number<'a>) -> Number<'a> {
        let ty = model.ty();
        model.build(|b| b.float(ty, self))
    }
}

/// Integers here all have 32 bits.
impl<'a> Operand<'a> for i32 {
    fn beside(self, model: Number<'a>) -> Number<'a> {
        model.build(|b| b.i32(self as u32))
    }
}

pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// A real constant: its nearest double, and what that leaves out.
#[derive(Clone, Copy)]
pub struct Constant(pub f64, pub f64);

macro_rules! operators {
    ($($trait:ident $method:ident |$b:ident, $x:ident, $y:ident| $body:expr;)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Number<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let ($x, $y) = (self.value, other.beside(self).value);
                self.build(|$b| $body)
            }
        }
    )*};
}

operators! {
    Add add |b, x, y| if b.ty(x).is_float() { b.fadd(x, y) } else { b.add(x, y) };
    Sub sub |b, x, y| if b.ty(x).is_float() { b.fsub(x, y) } else { b.sub(x, y) };
    Mul mul |b, x, y| if b.ty(x).is_float() { b.fmul(x, y) } else { b.mul(x, y) };
    Div div |b, x, y| b.op(Op::FDiv, &[x, y]);
    BitAnd bitand |b, x, y| b.and(x, y);
    BitOr bitor |b, x, y| b.or(x, y);
    BitXor bitxor |b, x, y| b.xor(x, y);
    Shl shl |b, x, y| b.op(Op::Shl, &[x, y]);
    Shr shr |b, x, y| b.op(Op::Shr(Signed), &[x, y]);
}

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.build(|b| {
            if b.ty(self.value).is_float() {
                b.fneg(self.value)
            } else {
                b.neg(self.value)
            }
        })
    }
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.build(|b| b.not(self.value))
    }
}

macro_rules! comparisons {
    ($($name:ident $cond:ident)*) => {$(
        /// Signed for integers, and false for NaN.
        pub fn $name(self, other: impl Operand<'a>) -> Self {
            let op = if self.ty().is_float() { Op::FCmp(Cond::$cond) } else { Op::ICmp(Cond::$cond, Signed) };
            self.op(op, &[other.beside(self)])
        }
    )*};
}

impl<'a> Number<'a> {
    pub fn new(builder: &'a RefCell<Builder<'a>>, value: Value) -> Self {
        Self { builder, value }
    }

    fn build(self, build: impl FnOnce(&mut Builder<'a>) -> Value) -> Self {
        Self::new(self.builder, build(&mut self.builder.borrow_mut()))
    }

    pub fn op(self, op: Op, others: &[Self]) -> Self {
        let args: Vec<Value> = [self].iter().chain(others).map(|x| x.value).collect();
        self.build(|b| b.op(op, &args))
    }

    pub fn convert(self, op: Op, ty: Type) -> Self {
        self.build(|b| b.typed(op, ty, &[self.value]))
    }

    pub fn ty(self) -> Type {
        self.builder.borrow().ty(self.value)
    }

    pub fn is_single(self) -> bool {
        self.ty() == Type::F32
    }

    pub fn by_precision<T>(self, single: T, double: T) -> T {
        if self.is_single() { single } else { double }
    }

    pub fn constant(self, constant: impl Operand<'a>) -> Self {
        constant.beside(self)
    }

    /// The constant in this precision, and what that leaves out.
    pub fn split(self, Constant(high, low): Constant) -> (f64, f64) {
        let rounded = self.by_precision(f64::from(high as f32), high);
        (rounded, high - rounded + low)
    }

    comparisons!(lt LT gt GT ge GE equals EQ differs NE);

    /// `value` where `condition` holds.
    pub fn unless(self, condition: Self, value: impl Operand<'a>) -> Self {
        condition.op(Op::Select, &[value.beside(self), self])
    }

    /// Like [`Self::unless`] behind a branch, for a condition that is rare.
    pub fn unless_rarely<const N: usize>(
        usual: [Self; N],
        condition: Self,
        values: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        let builder = condition.builder;
        let [rare, join] = [(); 2].map(|()| builder.borrow_mut().f.add_block());
        let skip = isa_ir::Edge::new(join, &usual.map(|x| x.value));
        builder.borrow_mut().branch(condition.value, rare, skip);
        builder.borrow_mut().block = rare;
        let values = values().map(|x| x.value);
        builder.borrow_mut().jump(join, &values);
        builder.borrow_mut().block = join;
        usual.map(|x| x.build(|b| b.f.add_param(join, b.f.ty(x.value))))
    }

    pub fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.op(Op::Fma, &[factor.beside(self), addend.beside(self)])
    }

    /// Times a constant, with the constant's own rounding error made good.
    pub fn times(self, constant: Constant) -> Self {
        let (high, low) = self.split(constant);
        self.fma(high, self * low)
    }

    pub fn polynomial(self, polynomial: &Polynomial) -> Self {
        let terms = self.by_precision(polynomial.single, polynomial.double);
        let terms = terms.iter().rev().map(|&term| self.constant(term));
        terms
            .reduce(|sum, term| sum.fma(self, term))
            .unwrap_or(self.constant(0.0))
    }

    /// `x + x^3 P(x^2)`. A zero comes out positive if `P(0)` is negative.
    pub fn odd_polynomial(self, polynomial: &Polynomial) -> Self {
        let square = self * self;
        (square.polynomial(polynomial) * square).fma(self, self)
    }

    pub fn abs(self) -> Self {
        self.op(Op::FAbs, &[])
    }

    pub fn sqrt(self) -> Self {
        self.op(Op::FSqrt, &[])
    }

    pub fn round(self, round: Round) -> Self {
        self.op(Op::FRound(round), &[])
    }

    pub fn approximate(self, function: Approx) -> Self {
        self.op(Op::Approx(function), &[])
    }

    /// Within an ulp, for a normal number. It flushes a denormal result.
    pub fn reciprocal(self) -> Self {
        let seed = self.approximate(Approx::Rcp);
        if self.is_single() {
            return seed;
        }
        let error = (-self).fma(seed, 1.0);
        error.fma(error, error).fma(seed, seed)
    }

    pub fn with_sign_of(self, sign: Self) -> Self {
        self.build(|b| float::copy_sign(b, self.value, sign.value))
    }

    /// Negates where the i32 `word` is negative.
    pub fn flip_sign(self, word: Self) -> Self {
        self.with_top_word(self.top_word() ^ (word & i32::MIN))
    }

    pub fn to_precision(self, ty: Type) -> Self {
        self.build(|b| float::convert(b, self.value, ty))
    }

    pub fn to_float(self, sign: Sign, ty: Type) -> Self {
        self.convert(Op::IntToFloat(sign, Round::NearestEven), ty)
    }

    pub fn bias(self) -> i32 {
        exponent_bias(self.ty())
    }

    pub fn fraction_bits(self) -> i32 {
        fraction_bits(self.ty()) as i32
    }

    pub fn least_normal(self) -> f64 {
        float::least_normal(self.ty())
    }

    /// Where the exponent starts in [`Self::top_word`].
    pub fn exponent_shift(self) -> i32 {
        self.fraction_bits() % 32
    }

    /// The 32 bits that hold the sign and the exponent.
    pub fn top_word(self) -> Self {
        match self.is_single() {
            true => self.convert(Op::Bitcast, Type::I32),
            false => self.build(|b| b.halves(self.value)[1]),
        }
    }

    pub fn low_word(self) -> Self {
        match self.is_single() {
            true => self.top_word(),
            false => self.build(|b| b.halves(self.value)[0]),
        }
    }

    pub fn with_top_word(self, word: Self) -> Self {
        let bits = if self.is_single() {
            word
        } else {
            self.low_word().op(Op::Pack, &[word])
        };
        bits.convert(Op::Bitcast, self.ty())
    }

    /// Times two to an integer power, where this number and the result are both normal.
    pub fn scaled(self, power: Self) -> Self {
        self.with_top_word(self.top_word() + (power << self.exponent_shift()))
    }

    /// The whole number nearest to `self * factor`, as a float and as an integer. It must be under
    /// 2^31; in single precision under 2^22, and only those low bits of the integer are right.
    pub fn nearest_multiple(self, factor: f64) -> (Self, Self) {
        // Beside this number, a float's last bit is worth one.
        let shifter = 1.5 * 2f64.powi(self.fraction_bits());
        let shifted = self.fma(factor, shifter);
        (shifted - shifter, shifted.low_word())
    }
}
