//! The state of reading one function, and the choice of a translation for each instruction.

use std::rc::Rc;

use isa_ir::{Builder, Function, Type as Scalar, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Op;

use super::types::Type;
use super::{Reader, Symbol, Unit};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Index, Instruction};

/// A SPIR-V value. Its parts have the scalar types that its type lists.
#[derive(Clone)]
pub(super) struct Typed {
    pub ty: Rc<Type>,
    pub parts: Values,
}

/// What an operation asks of its operands' lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Bool,
    Integer,
    Float,
    Pointer,
    Any,
}

impl Class {
    pub fn check(self, scalar: Scalar) -> Result<()> {
        let class = match scalar {
            Scalar::I1 => Self::Bool,
            Scalar::Ptr(_) => Self::Pointer,
            _ if scalar.is_float() => Self::Float,
            _ => Self::Integer,
        };
        match self == class || self == Self::Any {
            true => Ok(()),
            false => Err(malformed!("{scalar:?} is given where {self:?} is expected")),
        }
    }
}

/// An instruction that has a result, with the result's id and type taken off its operands.
#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub id: Id,
    pub ty: &'a Rc<Type>,
    pub instruction: Instruction<'a>,
}

impl Operation<'_> {
    pub fn without_first_operand(mut self) -> Self {
        self.instruction.operands = self.instruction.rest(1);
        self
    }
}

impl<'a> std::ops::Deref for Operation<'a> {
    type Target = Instruction<'a>;

    fn deref(&self) -> &Instruction<'a> {
        &self.instruction
    }
}

pub(super) struct Translator<'t, 'o> {
    pub reader: &'t mut Reader<'o>,
    pub unit: Unit,
    pub index: &'t Index,
    pub b: Builder<'t>,
    pub values: FxHashMap<Id, Typed>,
    /// Vectors of work-item sizes, which OpenCL C says are 1 in dimensions that do not exist.
    pub size_vectors: FxHashSet<Id>,
    /// The addresses of constants that hold only zeros.
    pub zero_constants: FxHashSet<Value>,
    /// Private copies of constant data, and the addresses of that data.
    pub templates: FxHashMap<Value, Value>,
}

impl<'t, 'o> Translator<'t, 'o> {
    pub fn new(
        reader: &'t mut Reader<'o>,
        unit: Unit,
        index: &'t Index,
        function: &'t mut Function,
    ) -> Self {
        Self {
            reader,
            unit,
            index,
            b: Builder::new(function, Function::ENTRY),
            values: FxHashMap::default(),
            size_vectors: FxHashSet::default(),
            zero_constants: FxHashSet::default(),
            templates: FxHashMap::default(),
        }
    }

    pub fn symbol(&self, id: Id) -> Symbol {
        Symbol {
            unit: self.unit,
            id,
        }
    }

    pub fn type_of(&mut self, id: Id) -> Result<Rc<Type>> {
        self.reader.type_of(self.symbol(id))
    }

    pub fn define(&mut self, id: Id, ty: Rc<Type>, parts: Values) -> Result<()> {
        if !ty.scalars()?.eq(parts.iter().map(|&part| self.b.ty(part))) {
            return Err(malformed!("%{id} does not have the type that it declares"));
        }
        self.reader.charge(parts.len() + 1)?;
        match self.values.insert(id, Typed { ty, parts }) {
            None => Ok(()),
            Some(_) => Err(malformed!("%{id} is defined twice")),
        }
    }

    pub fn value(&mut self, id: Id) -> Result<Typed> {
        if !self.values.contains_key(&id) {
            self.materialize(id)?;
        }
        let value = self.values[&id].clone();
        self.reader.charge(value.parts.len().saturating_sub(16))?;
        Ok(value)
    }

    /// The lanes of a scalar or vector. There is at least one.
    pub fn lanes(&mut self, id: Id, class: Class) -> Result<Values> {
        let value = self.value(id)?;
        class.check(value.ty.lanes()?.0)?;
        Ok(value.parts)
    }

    pub fn scalar(&mut self, id: Id, class: Class) -> Result<Value> {
        match self.lanes(id, class)?[..] {
            [scalar] => Ok(scalar),
            _ => Err(malformed!("%{id} is not a scalar")),
        }
    }

    /// The value of an integer that must be a constant.
    pub fn known_integer(&mut self, id: Id) -> Result<u64> {
        let value = self.scalar(id, Class::Integer)?;
        match self.b.f.as_const(value) {
            Some(bits) => Ok(bits),
            None => self.reader.integer_constant(self.symbol(id)),
        }
    }

    /// For each of `count` lanes, that lane of every operand. A scalar serves all lanes.
    pub fn operands_by_lane(
        &mut self,
        instruction: Instruction,
        classes: &[Class],
        count: usize,
    ) -> Result<SmallVec<[Values; 4]>> {
        let mut by_lane: SmallVec<[Values; 4]> = SmallVec::from_elem(Values::new(), count);
        for (position, &class) in classes.iter().enumerate() {
            let lanes = self.lanes(instruction.word(position)?, class)?;
            if lanes.len() != 1 && lanes.len() != count {
                return Err(malformed!(
                    "the operands of Op{:?} differ in width",
                    instruction.op
                ));
            }
            for (operands, &lane) in by_lane.iter_mut().zip(lanes.iter().cycle()) {
                operands.push(lane);
            }
        }
        Ok(by_lane)
    }

    /// Builds each lane of the result from that lane of operands of the given classes.
    pub fn lanewise(
        &mut self,
        operation: Operation,
        classes: &[Class],
        mut build: impl FnMut(&mut Builder, &[Value]) -> Value,
    ) -> Result<Values> {
        let by_lane = self.operands_by_lane(*operation, classes, operation.ty.lanes()?.1)?;
        Ok(by_lane
            .iter()
            .map(|operands| build(&mut self.b, operands))
            .collect())
    }

    /// Translates an instruction that is not part of the control flow.
    pub fn translate(&mut self, instruction: Instruction) -> Result<()> {
        match instruction.op {
            Op::Nop | Op::Line | Op::NoLine | Op::LifetimeStart | Op::LifetimeStop => Ok(()),
            Op::SelectionMerge | Op::AssumeTrueKHR => Ok(()),
            Op::Store => self.read_store(instruction),
            Op::CopyMemory | Op::CopyMemorySized => self.read_copy(instruction),
            Op::AtomicStore | Op::AtomicFlagClear => self.read_atomic_store(instruction),
            Op::ControlBarrier => self.read_control_barrier(instruction),
            Op::MemoryBarrier => self.read_memory_barrier(instruction),
            Op::ImageWrite => self.read_image_write(instruction),
            Op::GroupWaitEvents => self.wait_for_group(instruction.word(0)?),
            op => {
                let operands = instruction.rest(2);
                let (type_id, id) = (instruction.word(0)?, instruction.word(1)?);
                self.translate_operation(type_id, id, Instruction { op, operands })
            }
        }
    }

    pub fn translate_operation(
        &mut self,
        type_id: Id,
        id: Id,
        instruction: Instruction,
    ) -> Result<()> {
        let ty = &self.type_of(type_id)?;
        let operation = Operation {
            id,
            ty,
            instruction,
        };
        let families = [
            Self::read_memory_operation,
            Self::read_arithmetic,
            Self::read_composite_operation,
            Self::read_conversion,
            Self::read_call,
            Self::read_atomic,
            Self::read_group_operation,
            Self::read_image_operation,
        ];
        for family in families {
            if let Some(parts) = family(self, operation)? {
                return self.define(id, ty.clone(), parts);
            }
        }
        Err(unsupported!("Op{:?}", instruction.op))
    }
}

pub(super) fn one(value: Value) -> Values {
    Values::from_slice(&[value])
}
