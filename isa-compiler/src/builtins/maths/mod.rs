//! The elementary functions in single and double precision, within OpenCL's error bounds and with
//! denormals. They lean on the chip's approximations no further than its documented errors.

mod circular;
mod coefficients;
mod constants;
mod error_function;
mod exponential;
mod logarithm;
mod number;
mod power;
mod quadrant;

use std::cell::RefCell;

use isa_ir::{Builder, Value, Values};
use smallvec::smallvec;
use spirv::OpenclStd100Op as Std;

use circular::Unit::{HalfTurns, Radians};
use number::Number;

/// A function's result, and then what it stores through its pointer, if it has one.
pub fn function(b: &mut Builder, function: Std, operands: &[Value]) -> Option<Values> {
    with_numbers(b, operands, |operands| match (function, operands) {
        (Std::sincos, &[x]) => Some(circular::sincos(x).iter().map(|x| x.value).collect()),
        (_, &[x]) => Some(smallvec![unary(function, x)?.value]),
        (_, &[x, y]) => Some(smallvec![binary(function, x, y)?.value]),
        _ => None,
    })
}

pub fn reciprocal_square_root(b: &mut Builder, x: Value) -> Value {
    with_numbers(b, &[x], |x| power::rsqrt(x[0]).value)
}

fn with_numbers<T>(b: &mut Builder, values: &[Value], build: impl FnOnce(&[Number]) -> T) -> T {
    let builder = RefCell::new(Builder::new(b.f, b.block));
    let numbers = values.iter().map(|&value| Number::new(&builder, value));
    let result = build(&Vec::from_iter(numbers));
    b.block = builder.borrow().block;
    result
}

fn unary(function: Std, x: Number) -> Option<Number> {
    Some(match function {
        Std::exp => exponential::exp(x),
        Std::exp2 => exponential::exp2(x),
        Std::exp10 => exponential::exp10(x),
        Std::expm1 => exponential::expm1(x),
        Std::sinh => exponential::sinh(x),
        Std::cosh => exponential::cosh(x),
        Std::tanh => exponential::tanh(x),
        Std::log => logarithm::log(x),
        Std::log2 => logarithm::log2(x),
        Std::log10 => logarithm::log10(x),
        Std::log1p => logarithm::log1p(x),
        Std::asinh => logarithm::asinh(x),
        Std::acosh => logarithm::acosh(x),
        Std::atanh => logarithm::atanh(x),
        Std::erf => error_function::erf(x),
        Std::erfc => error_function::erfc(x),
        Std::rsqrt => power::rsqrt(x),
        Std::cbrt => power::cbrt(x),
        Std::sin => circular::sin(x),
        Std::cos => circular::cos(x),
        Std::tan => circular::tan(x),
        Std::sinpi => circular::sinpi(x),
        Std::cospi => circular::cospi(x),
        Std::tanpi => circular::tanpi(x),
        Std::asin => circular::asin(x, Radians),
        Std::acos => circular::acos(x, Radians),
        Std::atan => circular::atan(x, Radians),
        Std::asinpi => circular::asin(x, HalfTurns),
        Std::acospi => circular::acos(x, HalfTurns),
        Std::atanpi => circular::atan(x, HalfTurns),
        _ => return None,
    })
}

fn binary<'a>(function: Std, x: Number<'a>, y: Number<'a>) -> Option<Number<'a>> {
    Some(match function {
        Std::pow => power::pow(x, y),
        Std::powr => power::powr(x, y),
        Std::pown => power::pown(x, y),
        Std::rootn => power::rootn(x, y),
        Std::hypot => power::hypot(x, y),
        Std::atan2 => circular::atan2(x, y, Radians),
        Std::atan2pi => circular::atan2(x, y, HalfTurns),
        _ => return None,
    })
}
