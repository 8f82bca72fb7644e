//! The OpenCL.std instructions, but for the maths functions of `library`.

use isa_ir::{Access, Op as IrOp, Round, Type as Scalar, Value, Values};
use spirv::{Op, OpenclStd100Op as Std};

use super::conversions::rounding;
use super::translator::Class::{Any, Float, Integer, Pointer};
use super::translator::{Operation, Translator, one};
use crate::builtins::{Shorthand, float, geometry, integer, memory, printf};
use crate::error::{Result, malformed, unsupported};

impl Translator<'_, '_> {
    pub(super) fn read_extended(&mut self, operation: Operation) -> Result<Values> {
        let import = self.index.definition(operation.word(0)?)?;
        if import.op != Op::ExtInstImport {
            return Err(malformed!(
                "Op{:?} is used as an instruction set",
                import.op
            ));
        }
        match import.string(1)?.0.as_str() {
            "OpenCL.std" => {}
            "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => return Ok(Values::new()),
            set if set.starts_with("NonSemantic.") => return self.undefined(operation.ty),
            set => return Err(unsupported!("the instruction set {set}")),
        }
        let function = operation.enumerant(1, Std::from_u32)?;
        let operation = operation.without_first_operand().without_first_operand();
        if let Some((arity, build)) = integer::function(function) {
            return self.lanewise(operation, &[Integer; 3][..arity], build);
        }
        match function {
            Std::u_upsample | Std::s_upsample => {
                let wide = self.result_lane(operation, Integer)?;
                self.lanewise(operation, &[Integer; 2], |b, x| {
                    integer::join(b, &[x[1], x[0]], wide)
                })
            }
            Std::bitselect => self.lanewise(operation, &[Any; 3], |b, x| {
                let [if_clear, if_set, mask] = [x[0], x[1], x[2]].map(|lane| b.bits(lane));
                let bits = b.select_bits(mask, if_set, if_clear);
                b.bitcast(bits, b.ty(x[0]))
            }),
            Std::select => {
                let is_vector = operation.ty.member_count() > 0;
                self.lanewise(operation, &[Any, Any, Integer], |b, x| {
                    let condition = if is_vector {
                        b.top_bit(x[2])
                    } else {
                        b.differs(x[2], 0)
                    };
                    b.select(condition, x[1], x[0])
                })
            }
            Std::nan => {
                let ty = self.result_lane(operation, Float)?;
                self.lanewise(operation, &[Integer], |b, x| float::nan(b, ty, x[0]))
            }
            Std::shuffle | Std::shuffle2 => self.read_shuffle(operation, function == Std::shuffle2),
            Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn => {
                self.read_vector_load(operation, function)
            }
            Std::vstoren
            | Std::vstore_half
            | Std::vstore_half_r
            | Std::vstore_halfn
            | Std::vstore_halfn_r
            | Std::vstorea_halfn
            | Std::vstorea_halfn_r => self.read_vector_store(operation, function),
            Std::cross
            | Std::length
            | Std::distance
            | Std::normalize
            | Std::fast_length
            | Std::fast_distance
            | Std::fast_normalize => self.read_geometry(operation, function),
            Std::printf => self.read_printf(operation).map(one),
            // It is only a hint.
            Std::prefetch => Ok(Values::new()),
            _ => self.read_math(operation, function),
        }
    }

    fn read_shuffle(&mut self, operation: Operation, has_two_sources: bool) -> Result<Values> {
        let mut lanes = self.lanes(operation.word(0)?, Any)?;
        if has_two_sources {
            lanes.extend(self.lanes(operation.word(1)?, Any)?);
        }
        let mask = self.lanes(operation.word(1 + usize::from(has_two_sources))?, Integer)?;
        Ok(mask
            .into_iter()
            .map(|index| self.b.pick(&lanes, index))
            .collect())
    }

    /// Where vector `offset` of `count` lanes lies behind a pointer to scalars.
    fn vector_address(
        &mut self,
        operation: Operation,
        lane: Scalar,
        count: usize,
        is_aligned: bool,
    ) -> Result<(Value, Access)> {
        let offset = self.scalar(operation.word(0)?, Integer)?;
        let pointer = self.scalar(operation.word(1)?, Pointer)?;
        let lanes_apart = if is_aligned {
            count.next_power_of_two()
        } else {
            count
        };
        let stride = lane.bytes() * lanes_apart as u32;
        let align = if is_aligned { stride } else { lane.bytes() };
        Ok((
            memory::element(&mut self.b, pointer, offset, stride.into()),
            Access::aligned(align),
        ))
    }

    fn read_vector_load(&mut self, operation: Operation, function: Std) -> Result<Values> {
        let (result, count) = operation.ty.lanes()?;
        let stored = if function == Std::vloadn {
            result
        } else {
            Scalar::F16
        };
        let is_aligned = function == Std::vloada_halfn;
        let (address, access) = self.vector_address(operation, stored, count, is_aligned)?;
        let lanes = memory::load_lanes(&mut self.b, stored, count, address, access);
        Ok(lanes
            .into_iter()
            .map(|lane| float::convert(&mut self.b, lane, result))
            .collect())
    }

    fn read_vector_store(&mut self, operation: Operation, function: Std) -> Result<Values> {
        let mut lanes = self.lanes(operation.word(0)?, Any)?;
        if function != Std::vstoren {
            let round = operation
                .optional(3)
                .map_or(Ok(Round::NearestEven), rounding)?;
            for lane in &mut lanes {
                *lane = float::convert_rounding(&mut self.b, *lane, Scalar::F16, round);
            }
        }
        let is_aligned = matches!(function, Std::vstorea_halfn | Std::vstorea_halfn_r);
        let (stored, place) = (self.b.ty(lanes[0]), operation.without_first_operand());
        let (address, access) = self.vector_address(place, stored, lanes.len(), is_aligned)?;
        memory::store_lanes(&mut self.b, address, &lanes, access);
        Ok(Values::new())
    }

    fn read_geometry(&mut self, operation: Operation, function: Std) -> Result<Values> {
        let result = self.result_lane(operation, Float)?;
        let mut operand = |position| -> Result<Values> {
            let lanes = self.lanes(operation.word(position)?, Float)?;
            Ok(lanes
                .into_iter()
                .map(|lane| float::at_least_single(&mut self.b, lane))
                .collect())
        };
        let x = operand(0)?;
        let y = match function {
            Std::cross | Std::distance | Std::fast_distance => operand(1)?,
            _ => x.clone(),
        };
        if x.len() != y.len() || function == Std::cross && x.len() < 3 {
            return Err(malformed!(
                "the operands of `{function:?}` have the wrong width"
            ));
        }
        let b = &mut self.b;
        let vector = match function {
            Std::distance | Std::fast_distance => {
                x.iter().zip(&y).map(|(&x, &y)| b.fsub(x, y)).collect()
            }
            _ => x,
        };
        let lanes = match function {
            Std::cross => geometry::cross(b, &vector, &y),
            Std::normalize => geometry::normalize(b, &vector),
            Std::fast_normalize => geometry::fast_normalize(b, &vector),
            Std::length | Std::distance => one(geometry::length(b, &vector)),
            _ => {
                let square = geometry::dot(b, &vector, &vector);
                one(b.op(IrOp::FSqrt, &[square]))
            }
        };
        Ok(lanes
            .into_iter()
            .map(|lane| float::convert(b, lane, result))
            .collect())
    }

    fn read_printf(&mut self, operation: Operation) -> Result<Value> {
        let format = self.scalar(operation.word(0)?, Pointer)?;
        let arguments = operation.rest(1).iter().map(|&id| self.lanes(id, Any));
        let arguments: Vec<Values> = arguments.collect::<Result<_>>()?;
        Ok(printf::call(
            &mut self.b,
            &mut self.reader.printf_calls,
            format,
            &arguments,
        ))
    }
}
