//! Random accesses that stay in bounds.

use isa_ir::*;

use crate::{Generator, REGION_BYTES, Region};

impl Generator<'_> {
    /// `base + index * stride`, as clang writes it.
    pub fn element(&mut self, base: Value, index: Value, stride: u32) -> Value {
        let sign = self.sign();
        let index = self.b.resize(index, Type::I64, sign);
        let offset = self.b.op_imm(Op::Mul, index, stride.into());
        self.b.ptr_add(base, offset)
    }

    pub fn copy_region(&mut self, to: Value, from: Value) {
        let (bytes, align) = (self.b.i64(REGION_BYTES.into()), self.pick(&[4, 16, 16]));
        self.b
            .effect(Op::MemCopy(Access::aligned(align)), &[to, from, bytes]);
    }

    pub fn declare_array(&mut self) {
        let (start, source) = (self.b.slot(REGION_BYTES, 16), self.region(false));
        self.copy_region(start, source.start);
        let region = Region {
            start,
            is_writable: !self.one_in(5),
            is_indexed: self.one_in(3),
        };
        self.regions.push(region);
    }

    fn region(&mut self, to_write: bool) -> Region {
        let regions: Vec<_> = self
            .regions
            .iter()
            .copied()
            .filter(|region| region.is_writable || !to_write)
            .collect();
        self.pick(&regions)
    }

    pub fn generic_region(&mut self) -> Value {
        let region = self.region(true);
        self.b.space_cast(region.start, Space::Generic)
    }

    /// Adds a region that is one of two others, as decided at run time.
    pub fn choose_region(&mut self) {
        let (condition, yes, no) = (
            self.value(Type::I1, 1),
            self.generic_region(),
            self.generic_region(),
        );
        let start = if self.rng.bool() {
            self.b.select(condition, yes, no)
        } else {
            self.b.if_else(condition, |_| yes, |_| no)
        };
        let space = self.pick(&[Space::Global, Space::Local, Space::Private]);
        let is_there = self.b.op(Op::InSpace(space), &[start]);
        let is_there = self.b.resize(is_there, Type::I32, Sign::Unsigned);
        self.recent.push(is_there);
        self.regions.push(Region {
            start,
            is_writable: true,
            is_indexed: true,
        });
    }

    /// A place for `bytes` within a region.
    fn address(&mut self, region: Region, bytes: u32, align: u32) -> Value {
        let places = (REGION_BYTES - bytes) / align + 1;
        if !region.is_indexed || self.rng.bool() {
            return self
                .b
                .ptr_offset(region.start, (self.rng.u32(..places.min(8)) * align).into());
        }
        let span = 1 << self.rng.u32(..=places.ilog2());
        let index = self
            .recent
            .iter()
            .rev()
            .chain(&self.counters)
            .copied()
            .filter(|&value| self.b.ty(value) == Type::I32)
            .nth(self.rng.usize(..3));
        let mut index = index.unwrap_or(self.b.i32(1));
        match self.counters.last() {
            Some(&counter) if span >= 16 => index = counter,
            _ => index = self.b.op_imm(Op::And, index, (span - 1).into()),
        }
        // Out and back again, so that parts of the address lie outside the region.
        let (detour, step) = (
            self.pick(&[0, 0, 3, -5]),
            self.rng.u32(..=(places - span).min(3)),
        );
        let addend = self.b.i32(step.wrapping_add_signed(detour));
        let index = self
            .b
            .flagged(Op::Add, Flags::NO_SIGNED_WRAP, &[index, addend]);
        let index = self.b.resize(index, Type::I64, Sign::Signed);
        let offset = self.b.op_imm(Op::Mul, index, align.into());
        let start = self
            .b
            .ptr_offset(region.start, -i64::from(detour) * i64::from(align));
        self.b.ptr_add(start, offset)
    }

    /// An address for several values, and their number.
    fn lanes(&mut self, ty: Type, to_write: bool) -> (Value, Access, usize) {
        let count = if self.one_in(4) {
            1 << self.rng.u32(..=(16 / ty.bytes()).ilog2())
        } else {
            1
        };
        let bytes = ty.bytes() * count;
        let align = if self.one_in(8) {
            1 << self.rng.u32(..=bytes.ilog2())
        } else {
            bytes
        };
        let region = self.region(to_write);
        let volatile = region.is_writable && region.is_indexed && self.one_in(30);
        (
            self.address(region, bytes, align),
            Access {
                volatile,
                ..Access::aligned(align)
            },
            count as usize,
        )
    }

    pub fn load_from_region(&mut self, ty: Type) -> Value {
        let (address, access, count) = self.lanes(ty, false);
        let values = self.b.load_many(ty, count, address, access);
        self.recent.extend(&values);
        self.pick(&values)
    }

    pub fn store_to_region(&mut self) {
        let ty = self.number_type();
        let (address, access, count) = self.lanes(ty, true);
        let value = |g: &mut Self| {
            let value = g.value(ty, if count == 1 { 2 } else { 0 });
            g.without_nan(value)
        };
        let values: Vec<_> = (0..count).map(|_| value(self)).collect();
        self.b.store(address, &values, access);
    }

    /// Copies neighbouring elements one at a time, in any order.
    pub fn move_elements(&mut self) {
        let ty = self.number_type().as_int();
        let (from, to) = (self.region(false), self.region(true));
        let align = self.pick(&[ty.bytes(), 16]);
        let [from, to] = [from, to].map(|region| self.address(region, 4 * ty.bytes(), align));
        let mut order = [0, 1, 2, 3];
        self.rng.shuffle(&mut order);
        for offset in order.map(|i| i * ty.bytes()) {
            let [from, to] = [from, to].map(|start| self.b.ptr_offset(start, offset.into()));
            let value = self.b.load(ty, from, Access::aligned(ty.bytes()));
            self.b.store(to, &[value], Access::aligned(ty.bytes()));
        }
    }

    /// Fills or copies part of a region. Copies go from its upper half to the lower.
    pub fn fill_or_copy(&mut self) {
        let (to, from) = (self.region(true), self.region(false));
        let mut bytes = self.b.i32(self.rng.u32(..=REGION_BYTES / 2));
        if to.is_indexed && from.is_indexed && self.one_in(3) {
            let any = self.value(Type::I32, 1);
            bytes = self.b.op_imm(Op::And, any, 7);
        }
        let access = Access::aligned(1 << self.rng.u32(..5));
        if self.rng.bool() {
            let byte = self.value(Type::I8, 0);
            self.b.effect(Op::MemSet(access), &[to.start, byte, bytes]);
        } else {
            let from = self.b.ptr_offset(from.start, (REGION_BYTES / 2).into());
            self.b.effect(Op::MemCopy(access), &[to.start, from, bytes]);
        }
    }

    pub fn atomic(&mut self) {
        use AtomicOp::*;
        let (ty, sign, region) = (
            self.pick(&[Type::I32, Type::I64]),
            self.sign(),
            self.region(true),
        );
        // The chip has no atomics for private memory, where a generic pointer may lead.
        if self.b.ty(region.start) == Type::Ptr(Space::Generic) {
            return;
        }
        let op = self.pick(&[
            Exchange,
            CompareExchange,
            Add,
            Min(sign),
            Max(sign),
            And,
            Or,
            Xor,
        ]);
        let mut args = vec![
            self.address(region, ty.bytes(), ty.bytes()),
            self.value(ty, 1),
        ];
        args.extend((op == CompareExchange).then(|| self.value(ty, 0)));
        let old = self
            .b
            .op(Op::Atomic(op, Order::Relaxed, Scope::Device), &args);
        self.assign(old);
    }

    /// Where all work-items are together: reads a neighbour's local memory, or works across lanes.
    pub fn cooperate(&mut self, locals: Value, local_id: Value, group_size: u32) {
        if self.rng.bool() {
            let next = self.b.op_imm(Op::Add, local_id, 1);
            let neighbour = self
                .b
                .op_imm(Op::Rem(Sign::Unsigned), next, group_size.into());
            let address = self.element(locals, neighbour, REGION_BYTES);
            self.b.effect(Op::Barrier, &[]);
            let value = self.b.load(Type::I32, address, Access::aligned(16));
            self.b.effect(Op::Barrier, &[]);
            self.assign(value);
        }
        if self.one_in(4) {
            let (ty, sign) = (self.number_type(), self.sign());
            let (op, args) = match self.rng.u32(..3) {
                0 => (
                    Op::Shuffle(Shuffle::Index),
                    vec![self.value(ty, 1), self.b.i32(0)],
                ),
                1 => (Op::Ballot, vec![self.value(Type::I1, 1)]),
                _ => (
                    Op::Reduce(self.pick(&[Reduce::Add, Reduce::Min(sign), Reduce::Xor])),
                    vec![self.value(Type::I32, 1)],
                ),
            };
            let value = self.b.op(op, &args);
            self.assign(value);
        }
    }
}
