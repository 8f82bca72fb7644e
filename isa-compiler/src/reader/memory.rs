//! Variables, addresses, loads, stores and copies.

use isa_ir::{Access, Op as IrOp, Sign, Space, Type as Scalar, Value, Values};
use spirv::{Decoration, MemoryAccess, Op};

use super::data::within_limit;
use super::translator::{Class, Operation, Translator, one};
use super::types::{Kind, Part, Type, checked_alignment};
use crate::builtins::{memory, work_item};
use crate::error::{Result, malformed};
use crate::module::Instruction;

impl Translator<'_, '_> {
    pub(super) fn read_memory_operation(&mut self, operation: Operation) -> Result<Option<Values>> {
        Ok(Some(match operation.op {
            Op::Load => self.read_load(operation)?,
            Op::Variable => one(self.read_variable(operation)?),
            Op::AccessChain | Op::InBoundsAccessChain => {
                one(self.read_access_chain(operation, false)?)
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                one(self.read_access_chain(operation, true)?)
            }
            Op::PtrDiff => {
                let pointer = self.value(operation.word(0)?)?;
                let stride = self.reader.pointee(&pointer.ty)?.size;
                let result = self.result_lane(operation, Class::Integer)?;
                self.lanewise(operation, &[Class::Pointer; 2], |b, x| {
                    let [end, start] = [x[0], x[1]].map(|p| memory::address(b, p, Scalar::I64));
                    let bytes = b.sub(end, start);
                    let elements = b.op_imm(IrOp::Div(Sign::Signed), bytes, stride);
                    b.resize(elements, result, Sign::Signed)
                })?
            }
            Op::SizeOf => {
                let pointer = self.value(operation.word(0)?)?;
                let size = self.reader.pointee(&pointer.ty)?.size;
                one(self.b.constant(operation.ty.lanes()?.0, size))
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn allocate_private(
        &mut self,
        ty: &Type,
        declared_alignment: Option<u32>,
    ) -> Result<Value> {
        let size = within_limit("private", ty.size.max(1), isa_abi::MAX_PRIVATE_BYTES)?;
        Ok(self
            .b
            .slot(size, ty.variable_alignment(declared_alignment)?))
    }

    fn read_variable(&mut self, operation: Operation) -> Result<Value> {
        let ty = self.reader.pointee(operation.ty)?;
        let declared_alignment = self.index.decoration(operation.id, Decoration::Alignment);
        let address = self.allocate_private(&ty, declared_alignment)?;
        if let Some(initializer) = operation.optional(1) {
            let initial = self.value(initializer)?;
            self.store(&ty, address, &initial.parts, Access::aligned(ty.align))?;
        }
        Ok(address)
    }

    fn read_access_chain(&mut self, operation: Operation, steps_over_base: bool) -> Result<Value> {
        let base = self.value(operation.word(0)?)?;
        let mut ty = self.reader.pointee(&base.ty)?;
        let mut pointer = base.parts[0];
        for (position, &id) in operation.rest(1).iter().enumerate() {
            if position > 0 || !steps_over_base {
                if let Kind::Struct(_) = ty.kind {
                    let member = ty.member(self.known_integer(id)?)?;
                    pointer = self.b.ptr_offset(pointer, member.offset as i64);
                    ty = member.ty;
                    continue;
                }
                ty = ty.member(0)?.ty;
            }
            let index = self.scalar(id, Class::Integer)?;
            pointer = memory::element(&mut self.b, pointer, index, ty.size);
        }
        Ok(pointer)
    }

    fn read_load(&mut self, operation: Operation) -> Result<Values> {
        let pointer = operation.word(0)?;
        if let Some(built_in) = self.built_in_of(pointer) {
            if work_item::is_size(built_in) {
                self.size_vectors.insert(operation.id);
            }
            return self.read_built_in(pointer, operation.ty);
        }
        let pointer = self.scalar(pointer, Class::Pointer)?;
        let (access, _) = memory_operand(operation.rest(1), operation.ty.align)?;
        self.load(operation.ty, pointer, access)
    }

    pub(super) fn read_store(&mut self, instruction: Instruction) -> Result<()> {
        let pointer = self.scalar(instruction.word(0)?, Class::Pointer)?;
        let value = self.value(instruction.word(1)?)?;
        let (access, _) = memory_operand(instruction.rest(2), value.ty.align)?;
        self.store(&value.ty, pointer, &value.parts, access)
    }

    pub(super) fn load(&mut self, ty: &Type, pointer: Value, access: Access) -> Result<Values> {
        let mut values = Values::new();
        for run in runs(ty)? {
            let Part { scalar, offset } = run[0];
            let start = self.b.ptr_offset(pointer, offset as i64);
            let access = access.at_offset(offset as u32);
            values.extend(memory::load_lanes(
                &mut self.b,
                scalar,
                run.len(),
                start,
                access,
            ));
        }
        Ok(values)
    }

    pub(super) fn store(
        &mut self,
        ty: &Type,
        pointer: Value,
        mut values: &[Value],
        access: Access,
    ) -> Result<()> {
        if !ty
            .scalars()?
            .eq(values.iter().map(|&value| self.b.ty(value)))
        {
            return Err(malformed!("a stored value does not match its variable"));
        }
        for run in runs(ty)? {
            let lanes;
            (lanes, values) = values.split_at(run.len());
            let offset = run[0].offset;
            let start = self.b.ptr_offset(pointer, offset as i64);
            memory::store_lanes(&mut self.b, start, lanes, access.at_offset(offset as u32));
        }
        Ok(())
    }

    pub(super) fn read_copy(&mut self, instruction: Instruction) -> Result<()> {
        let target = self.value(instruction.word(0)?)?;
        let pointee = self.reader.pointee(&target.ty)?;
        let (to, from) = (
            target.parts[0],
            self.scalar(instruction.word(1)?, Class::Pointer)?,
        );
        let (size, operands, natural) = match instruction.op {
            Op::CopyMemory => (self.b.i64(pointee.size), instruction.rest(2), pointee.align),
            _ => {
                let size = self.scalar(instruction.word(2)?, Class::Integer)?;
                (
                    self.b.resize(size, Scalar::I64, Sign::Unsigned),
                    instruction.rest(3),
                    1,
                )
            }
        };
        let (mut access, source_operands) = memory_operand(operands, natural)?;
        if !source_operands.is_empty() {
            let (source, _) = memory_operand(source_operands, natural)?;
            access.align = access.align.min(source.align);
            access.volatile |= source.volatile;
        }
        // This is how the translator spells `memset`.
        if self.zero_constants.contains(&from) {
            let zero = self.b.constant(Scalar::I8, 0);
            self.b.effect(IrOp::MemSet(access), &[to, zero, size]);
        } else {
            let from = self.templates.get(&from).copied().unwrap_or(from);
            self.b.effect(IrOp::MemCopy(access), &[to, from, size]);
        }
        Ok(())
    }

    /// The space of a pointer that an instruction gives.
    pub(super) fn result_space(&mut self, operation: Operation) -> Result<Space> {
        (operation.ty.lanes()?.0.space()).ok_or_else(|| malformed!("a pointer is expected"))
    }
}

/// The parts of a type, grouped where equal scalars follow each other in memory.
fn runs(ty: &Type) -> Result<impl Iterator<Item = &[Part]>> {
    let is_adjacent = |a: &Part, b: &Part| {
        a.scalar == b.scalar && a.offset + u64::from(a.scalar.bytes()) == b.offset
    };
    Ok(ty.parts()?.chunk_by(is_adjacent))
}

/// Reads one set of memory operands, and returns the words after it.
fn memory_operand(words: &[u32], natural_alignment: u32) -> Result<(Access, &[u32])> {
    let Some((&mask, rest)) = words.split_first() else {
        return Ok((Access::aligned(natural_alignment), words));
    };
    let mask = MemoryAccess::from_bits_retain(mask);
    let (align, rest) = match (mask.contains(MemoryAccess::ALIGNED), rest) {
        (false, _) => (natural_alignment, rest),
        (true, [0, rest @ ..]) => (natural_alignment, rest),
        (true, [align, rest @ ..]) => (checked_alignment(*align)?, rest),
        (true, []) => return Err(malformed!("an aligned access lacks its alignment")),
    };
    let volatile = mask.contains(MemoryAccess::VOLATILE);
    Ok((
        Access {
            volatile,
            ..Access::aligned(align)
        },
        rest,
    ))
}
