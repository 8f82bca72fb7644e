//! Atomics, fences and barriers.
//!
//! An order or scope that is known only at run time is taken to be the strongest.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{AtomicOp, Op as IrOp, Order, Scope, Space, Type as Scalar, Value, Values};
use spirv::{MemorySemantics, Op};

use super::translator::{Class, Operation, Translator, one};
use crate::builtins::Shorthand;
use crate::error::{Result, unsupported};
use crate::module::{Id, Instruction};

/// The operands that all atomic instructions begin with.
struct Target {
    pointer: Value,
    order: Order,
    scope: Scope,
}

impl Translator<'_, '_> {
    fn order(&mut self, semantics: Id) -> Result<Order> {
        let semantics = self.scalar(semantics, Class::Integer)?;
        let Some(bits) = self.b.f.as_const(semantics) else {
            return Ok(Order::Sequential);
        };
        let has = |flag| MemorySemantics::from_bits_retain(bits as u32).intersects(flag);
        let acquires = has(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE);
        let releases = has(MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE);
        Ok(match (acquires, releases) {
            _ if has(MemorySemantics::SEQUENTIALLY_CONSISTENT) => Order::Sequential,
            (true, true) => Order::AcquireRelease,
            (true, false) => Order::Acquire,
            (false, true) => Order::Release,
            (false, false) => Order::Relaxed,
        })
    }

    fn scope(&mut self, scope: Id) -> Result<Scope> {
        let scope = self.scalar(scope, Class::Integer)?;
        let known = self.b.f.as_const(scope);
        Ok(
            match known.and_then(|bits| spirv::Scope::from_u32(bits as u32)) {
                Some(spirv::Scope::Device) => Scope::Device,
                Some(
                    spirv::Scope::Workgroup | spirv::Scope::Subgroup | spirv::Scope::Invocation,
                ) => Scope::WorkGroup,
                _ => Scope::System,
            },
        )
    }

    fn atomic_target(&mut self, instruction: Instruction) -> Result<Target> {
        let pointer = self.scalar(instruction.word(0)?, Class::Pointer)?;
        let scope = self.scope(instruction.word(1)?)?;
        let order = self.order(instruction.word(2)?)?;
        let scope = match self.b.ty(pointer).space() {
            Some(Space::Local) if order == Order::Relaxed => Scope::WorkGroup,
            // The translator gives OpenCL 1.2's atomics, which span the device, work-group scope.
            Some(Space::Global | Space::Generic) if order == Order::Relaxed => {
                scope.max(Scope::Device)
            }
            Some(Space::Local | Space::Global | Space::Generic) => scope,
            _ => {
                return Err(unsupported!(
                    "an atomic operation on private or constant memory"
                ));
            }
        };
        Ok(Target {
            pointer,
            order,
            scope,
        })
    }

    /// Floats are exchanged and compared as their bits.
    fn atomic_operand(&mut self, id: Id) -> Result<Value> {
        let value = self.scalar(id, Class::Any)?;
        let bits = atomic_word(self.b.ty(value))?;
        Ok(self.b.bitcast(value, bits))
    }

    pub(super) fn read_atomic_store(&mut self, instruction: Instruction) -> Result<()> {
        let Target {
            pointer,
            order,
            scope,
        } = self.atomic_target(instruction)?;
        let value = match instruction.op {
            Op::AtomicFlagClear => self.b.i32(0),
            _ => self.atomic_operand(instruction.word(3)?)?,
        };
        self.b.effect(
            IrOp::Atomic(AtomicOp::Store, order, scope),
            &[pointer, value],
        );
        Ok(())
    }

    pub(super) fn read_atomic(&mut self, operation: Operation) -> Result<Option<Values>> {
        let op = match operation.op {
            Op::AtomicLoad => AtomicOp::Load,
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => AtomicOp::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
            Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                AtomicOp::Add
            }
            Op::AtomicSMin => AtomicOp::Min(Signed),
            Op::AtomicUMin => AtomicOp::Min(Unsigned),
            Op::AtomicSMax => AtomicOp::Max(Signed),
            Op::AtomicUMax => AtomicOp::Max(Unsigned),
            Op::AtomicAnd => AtomicOp::And,
            Op::AtomicOr => AtomicOp::Or,
            Op::AtomicXor => AtomicOp::Xor,
            _ => return Ok(None),
        };
        let Target {
            pointer,
            mut order,
            scope,
        } = self.atomic_target(*operation)?;
        let result = self.result_lane(operation, Class::Any)?;
        let word = match operation.op {
            Op::AtomicFlagTestAndSet => Scalar::I32,
            _ => atomic_word(result)?,
        };
        let mut operands = one(pointer);
        match operation.op {
            Op::AtomicLoad => {}
            Op::AtomicIIncrement | Op::AtomicFlagTestAndSet => {
                operands.push(self.b.constant(word, 1))
            }
            Op::AtomicIDecrement => operands.push(self.b.constant(word, u64::MAX)),
            Op::AtomicISub => {
                let subtracted = self.atomic_operand(operation.word(3)?)?;
                operands.push(self.b.neg(subtracted));
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                order = stronger(order, self.order(operation.word(3)?)?);
                operands.push(self.atomic_operand(operation.word(5)?)?);
                operands.push(self.atomic_operand(operation.word(4)?)?);
            }
            _ => operands.push(self.atomic_operand(operation.word(3)?)?),
        }
        let old = self
            .b
            .typed(IrOp::Atomic(op, order, scope), word, &operands);
        Ok(Some(one(match operation.op {
            Op::AtomicFlagTestAndSet => self.b.differs(old, 0),
            _ => self.b.bitcast(old, result),
        })))
    }

    pub(super) fn read_memory_barrier(&mut self, instruction: Instruction) -> Result<()> {
        let scope = self.scope(instruction.word(0)?)?;
        match self.order(instruction.word(1)?)? {
            Order::Relaxed => {}
            order => self.b.effect(IrOp::Fence(order, scope), &[]),
        }
        Ok(())
    }

    pub(super) fn read_control_barrier(&mut self, instruction: Instruction) -> Result<()> {
        let scope = self.scope(instruction.word(1)?)?;
        let order = self.order(instruction.word(2)?)?;
        let reaches_further = scope > Scope::WorkGroup && order != Order::Relaxed;
        if reaches_further {
            self.b.effect(IrOp::Fence(order, scope), &[]);
        }
        self.wait_for_group(instruction.word(0)?)?;
        if reaches_further {
            self.b.effect(IrOp::Fence(order, scope), &[]);
        }
        Ok(())
    }
}

fn atomic_word(scalar: Scalar) -> Result<Scalar> {
    match scalar {
        Scalar::I32 | Scalar::I64 | Scalar::F32 | Scalar::F64 => Ok(scalar.as_int()),
        _ => Err(unsupported!("an atomic operation on {scalar:?}")),
    }
}

fn stronger(a: Order, b: Order) -> Order {
    match (a, b) {
        (Order::Sequential, _) | (_, Order::Sequential) => Order::Sequential,
        (Order::Relaxed, other) | (other, Order::Relaxed) => other,
        _ if a == b => a,
        _ => Order::AcquireRelease,
    }
}
