//! Constants and the addresses of module-scope variables, made in a function on first use.

use isa_ir::{Access, Function, Op as IrOp, Space, Type as Scalar, Value, Values};
use spirv::{BuiltIn, Decoration, Op};

use super::data::{Place, literal};
use super::images::sampler_bits;
use super::translator::{Translator, one};
use super::types::{Kind, Type};
use crate::builtins::work_item;
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Instruction};

impl Translator<'_, '_> {
    /// Defines a module-scope value. Its instructions go where they dominate every use.
    pub(super) fn materialize(&mut self, id: Id) -> Result<()> {
        let definition = self.index.definition(id)?;
        self.reader.enter_nesting()?;
        let resume = std::mem::replace(&mut self.b.block, Function::ENTRY);
        let result = self.read_constant(id, definition);
        self.b.block = resume;
        self.reader.nesting -= 1;
        result
    }

    fn read_constant(&mut self, id: Id, definition: Instruction) -> Result<()> {
        if !definition.op.is_constant() && !matches!(definition.op, Op::Variable | Op::Undef) {
            return Err(malformed!("Op{:?} is used as a value", definition.op));
        }
        if definition.op == Op::SpecConstantOp {
            let op = definition.enumerant(2, Op::from_u32)?;
            if !may_be_constant(op) {
                return Err(malformed!("Op{op:?} cannot make a constant"));
            }
            let operands = definition.rest(3);
            return self.translate_operation(definition.word(0)?, id, Instruction { op, operands });
        }
        let ty = self.type_of(definition.word(0)?)?;
        let specialized = (self.index.decoration(id, Decoration::SpecId)).and_then(|spec_id| {
            self.reader
                .module(self.unit)
                .specialized
                .get(&spec_id)
                .copied()
        });
        let parts = match definition.op {
            Op::ConstantTrue | Op::SpecConstantTrue => one(self.b.bool(specialized != Some(0))),
            Op::ConstantFalse | Op::SpecConstantFalse => {
                one(self.b.bool(specialized.is_some_and(|bits| bits != 0)))
            }
            Op::Constant | Op::SpecConstant => {
                let bits = specialized.unwrap_or(literal(definition.rest(2)));
                one(self.b.constant(ty.lanes()?.0, bits))
            }
            Op::ConstantNull => ty
                .scalars()?
                .map(|scalar| self.b.constant(scalar, 0))
                .collect(),
            Op::Undef => self.undefined(&ty)?,
            Op::ConstantSampler => one(self.b.i32(sampler_bits(definition)?)),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.concatenate(definition.rest(2))?
            }
            Op::Variable => self.variable_address(id, &ty, definition)?,
            op => return Err(unsupported!("Op{op:?}")),
        };
        self.define(id, ty, parts)
    }

    pub(super) fn undefined(&mut self, ty: &Type) -> Result<Values> {
        Ok(ty.scalars()?.map(|scalar| self.b.f.undef(scalar)).collect())
    }

    fn variable_address(
        &mut self,
        id: Id,
        pointer: &Type,
        definition: Instruction,
    ) -> Result<Values> {
        let Kind::Pointer { space, .. } = pointer.kind else {
            return Err(malformed!("variable %{id} is not a pointer"));
        };
        if self.index.is_decorated(id, Decoration::BuiltIn) {
            let ty = self.reader.pointee(pointer)?;
            let lanes = self.read_built_in(id, &ty)?;
            let copy = self.allocate_private(&ty, None)?;
            self.store(&ty, copy, &lanes, Access::aligned(ty.align))?;
            return Ok(one(copy));
        }
        let address = match self.reader.place_of(self.symbol(id))? {
            Place::Local(local) => self.b.op(IrOp::Local(local), &[]),
            Place::Data(offset) if matches!(space, Space::Global | Space::Constant) => {
                self.b.data_address(space, offset)
            }
            Place::Data(offset) if space == Space::Private && definition.optional(3).is_some() => {
                self.copy_of_template(pointer, offset)?
            }
            Place::Data(_) => return Err(malformed!("%{id} is imported into another space")),
        };
        if let (Space::Constant, Some(initializer)) = (space, definition.optional(3))
            && self.index.definition(initializer)?.op == Op::ConstantNull
        {
            self.zero_constants.insert(address);
        }
        Ok(one(address))
    }

    /// clang keeps the constant parts of an initialiser in private variables at program scope, which
    /// SPIR-V does not have. They are only ever copied from.
    fn copy_of_template(&mut self, pointer: &Type, offset: u64) -> Result<Value> {
        let ty = self.reader.pointee(pointer)?;
        let copy = self.allocate_private(&ty, None)?;
        let template = self.b.data_address(Space::Constant, offset);
        let (size, access) = (self.b.i64(ty.size), Access::aligned(ty.align));
        (self.b).effect(IrOp::MemCopy(access), &[copy, template, size]);
        self.templates.insert(copy, template);
        Ok(copy)
    }

    pub(super) fn built_in_of(&self, variable: Id) -> Option<BuiltIn> {
        BuiltIn::from_u32(self.index.decoration(variable, Decoration::BuiltIn)?)
    }

    /// The value of a built-in variable, as the type that the module gives it.
    pub(super) fn read_built_in(&mut self, variable: Id, ty: &Type) -> Result<Values> {
        let built_in = (self.built_in_of(variable))
            .ok_or_else(|| malformed!("built-in variable %{variable} is unknown"))?;
        let (scalar, count) = ty.lanes()?;
        let lanes = work_item::built_in(&mut self.b, built_in)
            .ok_or_else(|| unsupported!("the built-in variable {built_in:?}"))?;
        if lanes.len() != count || !matches!(scalar, Scalar::I32 | Scalar::I64) {
            return Err(malformed!(
                "the built-in variable {built_in:?} has the wrong type"
            ));
        }
        let resize = |lane| self.b.resize(lane, scalar, isa_ir::Sign::Unsigned);
        Ok(lanes.into_iter().map(resize).collect())
    }
}

/// Whether OpSpecConstantOp may hold this operation. None of them branches or has an effect.
fn may_be_constant(op: Op) -> bool {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    within(Op::AccessChain, Op::PtrAccessChain)
        || op == Op::InBoundsPtrAccessChain
        || within(Op::VectorShuffle, Op::CompositeInsert)
        || within(Op::ConvertFToU, Op::FMod) && !matches!(op, Op::FRem | Op::FMod)
        || within(Op::LogicalEqual, Op::Not)
}
