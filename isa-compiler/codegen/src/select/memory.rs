//! Loads, stores, atomics and fences.

use isa_ir::{self as ir, Access, Order, Sign, Value};
use isa_sm90::*;

use super::aggregate::without_unused_result;
use super::{Selector, default};
use crate::limits::{BANK_BYTES, fits_address_offset};
use crate::mir::{Group, Inst, Kind};

impl Selector<'_> {
    pub(super) fn memory(&mut self, inst: &ir::Inst) -> Option<()> {
        let address = match inst.op {
            ir::Op::Slot(slot) => self.layout.slot(slot),
            ir::Op::Local(local) => self.layout.local(local),
            ir::Op::Load(access) if self.ir.ty(inst.args[0]) == ir::Type::Ptr(ir::Space::Bank) => {
                return self.load_bank(inst, access);
            }
            ir::Op::Load(access) => return self.load(inst, access, self.order(inst, access)),
            ir::Op::Store(access) => return self.store(inst, access, self.order(inst, access)),
            ir::Op::Atomic(op, order, scope) => return self.atomic(inst, op, order, scope),
            ir::Op::Fence(Order::Relaxed, _) => return Some(()),
            ir::Op::Fence(order, scope) => {
                self.release(order, scope);
                self.acquire(scope);
                return Some(());
            }
            _ => return None,
        };
        let address = self.constant(address);
        self.define(inst, &[address])
    }

    fn order(&self, inst: &ir::Inst, access: Access) -> MemoryOrder {
        let space = self.ir.ty(inst.args[0]).space();
        let read_only = space == Some(ir::Space::Constant)
            || space == Some(ir::Space::Global) && access.read_only;
        if access.volatile {
            MemoryOrder::StrongSystem
        } else if read_only && !inst.results.is_empty() {
            MemoryOrder::Constant
        } else {
            MemoryOrder::Weak
        }
    }

    /// A pointer, and the constant that was added to it.
    fn split_offset(&self, mut pointer: Value) -> (Value, i32) {
        let mut offset = 0i64;
        while let Some(add) = self.ir.producer(pointer)
            && add.op == ir::Op::PtrAdd
            && let Some(bits) = self.ir.as_const(add.args[1])
            && let Some(sum) = offset.checked_add(self.ir.ty(add.args[1]).signed(bits))
            && fits_address_offset(sum)
        {
            (pointer, offset) = (add.args[0], sum);
        }
        (pointer, offset as i32)
    }

    fn address(&mut self, pointer: Value) -> Option<(Space, Address)> {
        let space = match self.ir.ty(pointer).space()? {
            ir::Space::Global | ir::Space::Constant => Space::Global,
            ir::Space::Generic => Space::Generic,
            ir::Space::Local => Space::Shared,
            ir::Space::Private => Space::Local,
            ir::Space::Bank => return None,
        };
        // The chip may pick a generic address's window before it adds the offset.
        let (base, offset) = match self.split_offset(pointer) {
            _ if space == Space::Generic => (pointer, 0),
            split => split,
        };
        let address = Address {
            base: self.reg(base),
            offset,
            uniform: None,
            descriptor: space.has_wide_addresses().then_some(self.descriptor),
        };
        Some((space, address))
    }

    fn size(&self, values: &[Value], access: Access) -> Option<AccessSize> {
        let bytes: u32 = values.iter().map(|&value| self.ir.ty(value).bytes()).sum();
        let size = match access.narrow.map(|narrow| (narrow.bytes, narrow.sign)) {
            Some((1, Sign::Unsigned)) => AccessSize::U8,
            Some((1, Sign::Signed)) => AccessSize::S8,
            Some((2, Sign::Unsigned)) => AccessSize::U16,
            Some((2, Sign::Signed)) => AccessSize::S16,
            None if bytes == 4 => AccessSize::B32,
            None if bytes == 8 => AccessSize::B64,
            None if bytes == 16 => AccessSize::B128,
            _ => return None,
        };
        let whole_words = values.iter().all(|&value| self.ir.ty(value).bits() >= 32);
        (whole_words && access.align >= size.bytes()).then_some(size)
    }

    fn load_bank(&mut self, inst: &ir::Inst, access: Access) -> Option<()> {
        let size = self
            .size(&inst.results, access)
            .filter(|size| size.bytes() <= 8)?;
        let (base, offset) = match self.split_offset(inst.args[0]) {
            (base, offset) if (0..BANK_BYTES as i32).contains(&offset) => (base, offset),
            _ => (inst.args[0], 0),
        };
        let base = self.word(base);
        let fixed = self.bits(base).map(|base| base.wrapping_add(offset as u32));
        let words = match fixed.filter(|&address| address < BANK_BYTES) {
            Some(address) if access.narrow.is_none() => (0..size.registers())
                .map(|word| self.out.vars.add(Kind::Bank(address + 4 * word)))
                .collect(),
            fixed => {
                let (index, offset) = fixed.map_or((base.into(), offset), |at| (RZ, at as i32));
                let count = size.registers() as usize;
                self.compute_words(count, |dst| Ldc {
                    dst,
                    bank: 0,
                    index,
                    offset,
                    size,
                })
            }
        };
        self.define(inst, &words)
    }

    fn load(&mut self, inst: &ir::Inst, access: Access, order: MemoryOrder) -> Option<()> {
        let (space, address) = self.address(inst.args[0])?;
        let size = self.size(&inst.results, access)?;
        let (words, dst) = self.fresh(size.registers() as usize);
        let order = order_in(space, order);
        let op = Load {
            space,
            dst,
            address,
            size,
            order,
            ..default()
        };
        self.push(Inst::access(op, access.volatile));
        self.define(inst, &words)
    }

    fn store(&mut self, inst: &ir::Inst, access: Access, order: MemoryOrder) -> Option<()> {
        let (space, address) = self.address(inst.args[0])?;
        let size = match self.size(&inst.args[1..], access)? {
            AccessSize::S8 => AccessSize::U8,
            AccessSize::S16 => AccessSize::U16,
            size => size,
        };
        let words: Group = inst.args[1..]
            .iter()
            .flat_map(|&value| self.words(value))
            .collect();
        let (data, order) = (self.out.vars.reg(&words), order_in(space, order));
        let op = Store {
            space,
            address,
            data,
            size,
            order,
            ..default()
        };
        self.push(Inst::access(op, access.volatile));
        Some(())
    }

    fn atomic(
        &mut self,
        inst: &ir::Inst,
        op: ir::AtomicOp,
        order: Order,
        scope: ir::Scope,
    ) -> Option<()> {
        use Order::*;
        let local = self.ir.ty(inst.args[0]).space() == Some(ir::Space::Local);
        let scope = if local { ir::Scope::WorkGroup } else { scope };
        let strength = match scope {
            ir::Scope::WorkGroup => MemoryOrder::StrongGroup,
            ir::Scope::Device => MemoryOrder::StrongDevice,
            ir::Scope::System => MemoryOrder::StrongSystem,
        };
        let acquires =
            matches!(order, Acquire | AcquireRelease | Sequential) && op != ir::AtomicOp::Store;
        if order == Sequential
            || matches!(order, Release | AcquireRelease) && op != ir::AtomicOp::Load
        {
            self.release(order, scope);
        }
        if order == Sequential {
            self.acquire(scope);
        }
        let access = Access {
            volatile: true,
            ..Access::aligned(8)
        };
        match op {
            ir::AtomicOp::Load => self.load(inst, access, strength)?,
            ir::AtomicOp::Store => self.store(inst, access, strength)?,
            _ => self.update(inst, op, strength, acquires)?,
        }
        match scope {
            _ if !acquires => {}
            // No cache needs dropping, but later accesses must not overtake this one.
            ir::Scope::WorkGroup => self.release(Acquire, scope),
            _ => self.acquire(scope),
        }
        Some(())
    }

    /// An atomic that `acquires` keeps its result, by which the warp knows that it is done.
    fn update(
        &mut self,
        inst: &ir::Inst,
        op: ir::AtomicOp,
        order: MemoryOrder,
        acquires: bool,
    ) -> Option<()> {
        let (space, address) = self.address(inst.args[0])?;
        let result = *inst.results.first()?;
        let wide = self.word_count(result) == 2;
        let (words, dst) = self.fresh(self.word_count(result));
        let (data, order) = (self.reg(*inst.args.last()?), order_in(space, order));
        if space == Space::Local {
            return None;
        }
        if op == ir::AtomicOp::CompareExchange {
            let address = Address {
                descriptor: None,
                ..address
            };
            // ptxas always puts the two side by side, so until allocation `compare` names both.
            let both: Group = inst.args[1..]
                .iter()
                .flat_map(|&value| self.words(value))
                .collect();
            let compare = self.out.vars.reg(&both);
            let op = AtomicCas {
                space,
                dst,
                address,
                compare,
                wide,
                order,
                ..default()
            };
            self.push(Inst::access(op, true));
            return self.define(inst, &words);
        }

        let (op, ty) = atomic_operation(op, wide)?;
        let supported = match space {
            Space::Global => true,
            Space::Shared => !ty.is_float() && (!wide || op == AtomicOp::Exch),
            _ => !ty.is_float() && !wide,
        };
        let dst = if self.uses[result.index()] == 0 && !acquires {
            RZ
        } else {
            dst
        };
        let atomic = supported.then_some(Atomic {
            space,
            dst,
            done: PT,
            address,
            data,
            op,
            ty,
            order,
        })?;
        let counts = op == AtomicOp::Add && self.ir.as_const(inst.args[1]) == Some(1);
        if counts && space == Space::Shared && dst == RZ {
            let address = Address {
                uniform: Some(URZ),
                ..address
            };
            self.push(Inst::access(AtomicCount { address }, true));
        } else if !acquires && let Some(old) = self.aggregate(inst, atomic) {
            return self.define(inst, &[old]);
        } else {
            self.push(Inst::access(without_unused_result(atomic), true));
        }
        self.define(inst, &words)
    }

    /// Waits until earlier accesses are visible in `scope`.
    fn release(&mut self, order: Order, scope: ir::Scope) {
        let scope = match scope {
            ir::Scope::WorkGroup => Scope::Group,
            ir::Scope::Device => Scope::Device,
            ir::Scope::System => Scope::System,
        };
        self.emit(Membar {
            scope,
            sequential: order == Order::Sequential,
        });
        if scope != Scope::Group {
            self.emit(Errbar {});
            self.emit(Cgaerrbar {});
        }
    }

    /// Drops cached copies that are stale in `scope`. A work-group shares one cache.
    fn acquire(&mut self, scope: ir::Scope) {
        if scope != ir::Scope::WorkGroup {
            self.emit(Cctl {
                op: CacheOp::InvalidateAll,
                ..default()
            });
        }
    }
}

fn order_in(space: Space, order: MemoryOrder) -> MemoryOrder {
    if space.has_wide_addresses() {
        order
    } else {
        MemoryOrder::Weak
    }
}

fn atomic_operation(op: ir::AtomicOp, wide: bool) -> Option<(AtomicOp, AtomicType)> {
    use ir::AtomicOp::*;
    let ty = match (op, wide) {
        (FAdd, false) => AtomicType::F32,
        (FAdd, true) => AtomicType::F64,
        (Min(Sign::Signed) | Max(Sign::Signed), false) => AtomicType::S32,
        (Min(Sign::Signed) | Max(Sign::Signed), true) => AtomicType::S64,
        (_, false) => AtomicType::U32,
        (_, true) => AtomicType::U64,
    };
    let op = match op {
        Add | FAdd => AtomicOp::Add,
        Min(_) => AtomicOp::Min,
        Max(_) => AtomicOp::Max,
        And => AtomicOp::And,
        Or => AtomicOp::Or,
        Xor => AtomicOp::Xor,
        Exchange => AtomicOp::Exch,
        Load | Store | CompareExchange => return None,
    };
    Some((op, ty))
}
