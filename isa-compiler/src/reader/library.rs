//! The maths functions: our own sequences where `builtins` has one, or else libclc's.

use isa_ir::{
    Access, Builder, Function, FunctionId, Op as IrOp, Type as Scalar, Unroll, Value, Values,
};
use spirv::OpenclStd100Op as Std;

use super::translator::Class::{self, Float, Integer, Pointer};
use super::translator::{Operation, Translator, one};
use super::{Reader, Symbol, Unit};
use crate::builtins::{Shorthand, elementary, float, gamma, memory, remainder};
use crate::error::{Result, malformed, rejected, unsupported};
use crate::module::Id;

/// Every call is inlined, so the lanes of wider vectors share a long sequence in a loop.
const MAX_UNROLLED_LANES: usize = 4;
const MAX_REPEATED_INSTRUCTIONS: usize = 64;

/// The operands that a function takes by value.
fn operand_classes(function: Std) -> &'static [Class] {
    use Std::*;
    match function {
        ldexp | pown | rootn => &[Float, Integer],
        fma | mad | fclamp | mix | smoothstep => &[Float; 3],
        atan2 | atan2pi | copysign | fdim | fmax | fmin | fmod | hypot | maxmag | minmag
        | nextafter | pow | powr | remainder | remquo | half_divide | half_powr | native_divide
        | native_powr | fmax_common | fmin_common | step => &[Float; 2],
        _ => &[Float],
    }
}

/// The type of the second result that a function stores through its last operand.
fn stored_result(function: Std, float: Scalar) -> Option<Scalar> {
    match function {
        Std::fract | Std::modf | Std::sincos => Some(float),
        Std::frexp | Std::lgamma_r | Std::remquo => Some(Scalar::I32),
        _ => None,
    }
}

/// A function of one lane in the library.
#[derive(Clone, Copy)]
struct Routine {
    id: FunctionId,
    result: Scalar,
    stored_result: Option<Scalar>,
}

impl Routine {
    fn call(self, b: &mut Builder, operands: &[Value]) -> Values {
        let Some(stored) = self.stored_result else {
            return b.call(self.id, operands, &[self.result]);
        };
        let slot = b.slot(stored.bytes(), stored.bytes());
        let mut results = b.call(self.id, &[operands, &[slot]].concat(), &[self.result]);
        results.push(b.load(stored, slot, Access::aligned(stored.bytes())));
        results
    }
}

/// Our own sequence for one lane, if there is one.
fn own_routine(b: &mut Builder, function: Std, x: &[Value]) -> Option<Values> {
    match function {
        Std::tgamma => Some(one(gamma::gamma(b, x[0]))),
        _ => remainder::function(b, function, x).or_else(|| elementary::function(b, function, x)),
    }
}

/// The number of instructions of our own sequence, if there is one.
fn own_length(function: Std, operands: &[Scalar]) -> Option<usize> {
    let mut scratch = Function::new("trial", operands, &[]);
    let x = scratch.params().to_vec();
    own_routine(
        &mut Builder::new(&mut scratch, Function::ENTRY),
        function,
        &x,
    )?;
    Some(scratch.inst_count())
}

/// Builds one lane's sequence in a loop. Two queues move up by a lane in each round: operands
/// leave one, and results enter the other.
fn loop_over_lanes(
    b: &mut Builder,
    by_lane: &[Values],
    results: &[Scalar],
    build: impl FnOnce(&mut Builder, &[Value]) -> Values,
) -> Vec<Values> {
    let (arity, lanes) = (by_lane[0].len(), by_lane.len());
    let undefined: Vec<Value> = results.iter().map(|&ty| b.f.undef(ty)).collect();
    let operands: Vec<Value> = by_lane.iter().flatten().copied().collect();
    let queues = [&operands[..], &undefined.repeat(lanes)].concat();
    let range = [0, lanes as u32, 1].map(|bound| b.i32(bound));
    let queues = b.counted_loop(range, Unroll::Never, &queues, |b, _, queues| {
        let (waiting, done) = queues.split_at(operands.len());
        let (next, waiting) = waiting.split_at(arity);
        let built = build(b, next);
        [
            waiting,
            next,
            &done[results.len()..],
            &built[..results.len()],
        ]
        .concat()
        .into()
    });
    queues[operands.len()..]
        .chunks(results.len())
        .map(Values::from_slice)
        .collect()
}

impl Reader<'_> {
    fn library(&mut self, function: Std) -> Result<Unit> {
        if let Some(unit) = self.library {
            return Ok(unit);
        }
        let missing = |why: &str| rejected!("`{function:?}` needs libclc's SPIR-V library: {why}");
        let load = self
            .options
            .library
            .ok_or_else(|| missing("none was given"))?;
        self.modules.push(load().map_err(|why| missing(&why))?);
        Ok(*self.library.insert(Unit(self.modules.len() - 1)))
    }

    fn routine(&mut self, function: Std, operands: &[Scalar]) -> Result<Routine> {
        let code = |scalar: &Scalar| match scalar {
            Scalar::F32 => "f",
            Scalar::F64 => "d",
            _ => "i",
        };
        let stored_result = stored_result(function, operands[0]);
        let name = format!("{function:?}");
        let parameters: String = operands.iter().map(code).collect();
        let pointer = stored_result.map_or(String::new(), |stored| format!("P{}", code(&stored)));
        let mangled = format!("_Z{}{name}{parameters}{pointer}", name.len());
        let unit = self.library(function)?;
        let id = *(self.module(unit).index.exports.get(&mangled))
            .ok_or_else(|| unsupported!("`{name}` on {operands:?}"))?;
        Ok(Routine {
            id: self.declare(Symbol { unit, id })?,
            result: operands[0],
            stored_result,
        })
    }
}

impl Translator<'_, '_> {
    pub(super) fn read_math(&mut self, operation: Operation, function: Std) -> Result<Values> {
        let classes = operand_classes(function);
        let by_lane = self.operands_by_lane(*operation, classes, operation.ty.lanes()?.1)?;
        let float = self.b.ty(by_lane[0][0]);
        let expected = classes
            .iter()
            .map(|&class| if class == Float { float } else { Scalar::I32 });
        if !expected.eq(by_lane[0].iter().map(|&operand| self.b.ty(operand))) {
            return Err(malformed!(
                "the operands of `{function:?}` have the wrong types"
            ));
        }
        let results = self.math_by_lane(operation.id, function, &by_lane)?;
        if let Some(stored) = stored_result(function, float) {
            let pointer = self.scalar(operation.word(classes.len())?, Pointer)?;
            let lanes: Values = results.iter().map(|results| results[1]).collect();
            let access = Access::aligned(stored.bytes() * lanes.len().next_power_of_two() as u32);
            memory::store_lanes(&mut self.b, pointer, &lanes, access);
        }
        Ok(results.iter().map(|results| results[0]).collect())
    }

    /// The one or two results of each lane.
    fn math_by_lane(&mut self, id: Id, function: Std, by_lane: &[Values]) -> Result<Vec<Values>> {
        let (sqrt_flags, fma_flags) = (self.flags(id, IrOp::FSqrt), self.flags(id, IrOp::Fma));
        let is_relaxed =
            self.reader.options.math.unsafe_math_optimizations && !self.is_in_library();
        let b = &mut self.b;
        let ty = b.ty(by_lane[0][0]);
        let exact = by_lane.iter().map(|x| match function {
            Std::sqrt => Some(one(b.flagged(IrOp::FSqrt, sqrt_flags, x))),
            Std::fma | Std::mad => Some(one(b.flagged(IrOp::Fma, fma_flags, x))),
            _ => float::function(b, function, x),
        });
        if let Some(results) = exact.collect() {
            return Ok(results);
        }
        if ty == Scalar::F16 {
            let widened = self.convert_floats(by_lane, Scalar::F32);
            let results = self.math_by_lane(id, elementary::for_half(function), &widened)?;
            return Ok(self.convert_floats(&results, Scalar::F16));
        }
        let function = elementary::substitute(function, ty, is_relaxed);
        let operands: Vec<Scalar> = by_lane[0].iter().map(|&operand| b.ty(operand)).collect();
        let own_length = own_length(function, &operands);
        let routine = match own_length {
            Some(_) => None,
            None => Some(self.reader.routine(function, &operands)?),
        };
        let build = |b: &mut Builder, x: &[Value]| match routine {
            Some(routine) => routine.call(b, x),
            None => own_routine(b, function, x).expect("the trial built it"),
        };
        let is_short = own_length.is_some_and(|length| length <= MAX_REPEATED_INSTRUCTIONS);
        if is_short || by_lane.len() <= MAX_UNROLLED_LANES {
            return Ok(by_lane.iter().map(|x| build(&mut self.b, x)).collect());
        }
        let results: Vec<Scalar> = [ty]
            .into_iter()
            .chain(stored_result(function, ty))
            .collect();
        Ok(loop_over_lanes(&mut self.b, by_lane, &results, build))
    }

    fn convert_floats(&mut self, by_lane: &[Values], to: Scalar) -> Vec<Values> {
        let mut convert = |&value: &Value| match self.b.ty(value).is_float() {
            true => float::convert(&mut self.b, value, to),
            false => value,
        };
        by_lane
            .iter()
            .map(|values| values.iter().map(&mut convert).collect())
            .collect()
    }

    /// The library is built for chips without denormals or a fused multiply-add. Ours has both.
    pub(super) fn replace_library_function(
        &mut self,
        callee: Symbol,
        operands: &[Id],
    ) -> Result<Option<Values>> {
        if !self.is_in_library() {
            return Ok(None);
        }
        Ok(match self.reader.name_of(callee).as_str() {
            "__clc_runtime_has_hw_fma32"
            | "__clc_fp16_subnormals_supported"
            | "__clc_fp32_subnormals_supported"
            | "__clc_fp64_subnormals_supported" => Some(one(self.b.bool(true))),
            "_Z12__clc_sw_fmafff" if operands.len() == 3 => {
                let operands = self.concatenate(operands)?;
                Some(one(self.b.op(IrOp::Fma, &operands)))
            }
            _ => None,
        })
    }
}
