//! Random accesses, and each work-item's inputs and results.

use isa_abi::{ARGUMENTS_OFFSET, LOCAL_WINDOW, PRIVATE_WINDOW};
use isa_ir::Type::*;
use isa_ir::*;

use super::Generator;
use crate::harness::{BUFFER_BYTES, GROUP_SIZE};

/// A work-item's own memory in each space.
pub const SCRATCH_BYTES: u32 = 64;
/// Its part of the buffer: scratch memory, then eight bytes for each variable.
const ITEM_BYTES: u64 = 512;
const COUNTER_OFFSET: i64 = BUFFER_BYTES as i64 - 8;

pub struct Pointers {
    buffer: Value,
    global: Value,
    local: Value,
    private: Value,
}

impl Pointers {
    pub fn new(b: &mut Builder, buffer: Value, local: LocalId) -> Self {
        let [item, group] =
            [HardwareId::Local(0), HardwareId::Group(0)].map(|id| b.typed(Op::Id(id), I32, &[]));
        let first = b.op_imm(Op::Mul, group, GROUP_SIZE.into());
        let (id, stride) = (b.op(Op::Add, &[first, item]), b.i32(ITEM_BYTES as u32));
        let offset = b.typed(Op::MulWide(Sign::Unsigned), I64, &[id, stride]);
        let global = b.ptr_add(buffer, offset);
        let base = b.typed(Op::Local(local), Ptr(Space::Local), &[]);
        let offset = b.op_imm(Op::Mul, item, SCRATCH_BYTES.into());
        Self {
            buffer,
            global,
            local: b.ptr_add(base, offset),
            private: b.slot(SCRATCH_BYTES, 16),
        }
    }
}

impl Generator<'_> {
    pub(super) fn initialise(&mut self, types: impl Iterator<Item = Type>) {
        let Pointers {
            global,
            local,
            private,
            ..
        } = self.pointers;
        for offset in (0..SCRATCH_BYTES.into()).step_by(16) {
            let [from, local, private] =
                [global, local, private].map(|base| self.b.ptr_offset(base, offset));
            let words = self.b.load_many(I32, 4, from, Access::aligned(16));
            self.b.store(local, &words, Access::aligned(16));
            self.b
                .store(from, &[words[1], words[0]], Access::aligned(16));
            self.b.store(private, &words, Access::aligned(16));
        }
        for (index, ty) in types.enumerate() {
            let home = self.home(index);
            let word = self.b.load(I32, home, Access::aligned(8));
            let value = match ty {
                I1 => {
                    let zero = self.b.i32(0);
                    self.b.icmp(Cond::LT, Sign::Signed, word, zero)
                }
                I32 => word,
                F16 => self.b.typed(Op::Bitcast, F16, &[word]),
                _ => self.b.load(ty, home, Access::aligned(8)),
            };
            self.vars.push(value);
        }
    }

    fn home(&mut self, variable: usize) -> Value {
        self.b.ptr_offset(
            self.pointers.global,
            i64::from(SCRATCH_BYTES) + 8 * variable as i64,
        )
    }

    /// Stores every variable, and returns.
    pub(super) fn finish(&mut self) {
        for index in 0..self.vars.len() {
            let value = self.without_nan(self.vars[index]);
            let value = match self.b.ty(value) {
                I1 => {
                    let (one, zero) = (self.b.i32(1), self.b.i32(0));
                    self.b.select(value, one, zero)
                }
                F16 => self.b.typed(Op::Bitcast, I32, &[value]),
                _ => value,
            };
            let home = self.home(index);
            self.b.store(home, &[value], Access::aligned(8));
        }
        self.b.ret(&[]);
    }

    /// In the work-item's own memory, a multiple of `bytes`.
    fn scratch_address(&mut self, base: Value, bytes: u32) -> Value {
        let half = SCRATCH_BYTES / 2;
        let index = self.expression(I32, 1);
        let mut offset = self.b.op_imm(Op::And, index, (half - bytes).into());
        if self.b.ty(base).bits() == 64 {
            offset = self.b.typed(Op::Extend(Sign::Unsigned), I64, &[offset]);
        }
        let pointer = if self.rng.bool() {
            self.b.ptr_add(base, offset)
        } else {
            base
        };
        self.b
            .ptr_offset(pointer, (self.rng.u32(..half) & !(bytes - 1)).into())
    }

    fn generic(&mut self, pointer: Value) -> Value {
        let window = match self.b.ty(pointer).space() {
            Some(Space::Local) => LOCAL_WINDOW,
            Some(Space::Private) => PRIVATE_WINDOW,
            _ => return self.b.typed(Op::Bitcast, Ptr(Space::Generic), &[pointer]),
        };
        let (low, high) = (
            self.b.bitcast(pointer, I32),
            self.b.i32((window >> 32) as u32),
        );
        let address = self.b.typed(Op::Pack, I64, &[low, high]);
        self.b.bitcast(address, Ptr(Space::Generic))
    }

    pub(super) fn access_memory(&mut self) {
        let Pointers {
            global,
            local,
            private,
            ..
        } = self.pointers;
        match self.rng.u32(..10) {
            0 => self.update_own(global),
            1 => self.update_own(local),
            2 => self.count(),
            3 => self.index_arguments(),
            kind => {
                let base = self.pick(&[global, local, private]);
                let base = if kind == 4 { self.generic(base) } else { base };
                self.transfer(base);
            }
        }
    }

    fn transfer(&mut self, base: Value) {
        let (ty, count, bytes) = self.pick(&[
            (I32, 1, 1),
            (I32, 1, 2),
            (I32, 1, 4),
            (I32, 2, 8),
            (I64, 1, 8),
            (I32, 4, 16),
            (I64, 2, 16),
        ]);
        let sign = self.pick(&[Sign::Signed, Sign::Unsigned]);
        let access = Access {
            narrow: (bytes < 4).then_some(Narrow {
                bytes: bytes as u8,
                sign,
            }),
            volatile: self.rng.u32(..8) == 0,
            ..Access::aligned(bytes)
        };
        let pointer = self.scratch_address(base, bytes);
        if self.rng.bool() {
            let values: Vec<_> = (0..count).map(|_| self.expression(ty, 1)).collect();
            return self.b.store(pointer, &values, access);
        }
        for value in self.b.load_many(ty, count, pointer, access) {
            self.assign(value);
        }
    }

    pub(super) fn assign(&mut self, value: Value) {
        let index = self.variable_index(self.b.ty(value));
        self.vars[index] = value;
    }

    fn index_arguments(&mut self) {
        let (base, index) = (
            self.b.bank_address(ARGUMENTS_OFFSET + 8),
            self.variable(I32),
        );
        let offset = self.b.op_imm(Op::And, index, 0x78);
        let (pointer, ty) = (self.b.ptr_add(base, offset), self.pick(&[I32, I64]));
        let value = self.b.load(ty, pointer, Access::aligned(8));
        self.assign(value);
    }

    fn atomic(&mut self, op: AtomicOp) -> Op {
        use isa_ir::Scope::*;
        let order = self.pick(&[
            Order::Relaxed,
            Order::Relaxed,
            Order::AcquireRelease,
            Order::Sequential,
        ]);
        Op::Atomic(op, order, self.pick(&[WorkGroup, Device, System]))
    }

    fn count(&mut self) {
        let (counter, amount) = (
            self.b.ptr_offset(self.pointers.buffer, COUNTER_OFFSET),
            self.variable(I64),
        );
        let op = self.atomic(AtomicOp::Add);
        self.b.typed(op, I64, &[counter, amount]);
    }

    fn update_own(&mut self, base: Value) {
        use AtomicOp::*;
        let sign = self.pick(&[Sign::Signed, Sign::Unsigned]);
        let op = self.pick(&[
            Load,
            Exchange,
            CompareExchange,
            Add,
            Min(sign),
            Max(sign),
            And,
            Or,
            Xor,
        ]);
        let may_be_wide =
            base == self.pointers.global || matches!(op, Load | Exchange | CompareExchange);
        let ty = if may_be_wide {
            self.pick(&[I32, I64])
        } else {
            I32
        };
        let mut args = vec![self.scratch_address(base, ty.bytes())];
        if op == CompareExchange {
            args.push(self.b.load(ty, args[0], Access::aligned(ty.bytes())));
        }
        if op != Load {
            args.push(self.expression(ty, 1));
        }
        let op = self.atomic(op);
        let old = self.b.typed(op, ty, &args);
        self.assign(old);
    }
}
