//! Appends instructions to a block.

use std::mem::offset_of;

use isa_abi::LaunchHeader;

use crate::*;

/// Where the bank holds the address of the data segment.
pub(crate) const DATA_SEGMENT_OFFSET: u32 = offset_of!(LaunchHeader, data_segment) as u32;

pub struct Builder<'f> {
    pub f: &'f mut Function,
    /// Where instructions go. Set it to go on elsewhere.
    pub block: BlockId,
}

macro_rules! binary_ops {
    ($($name:ident => $op:expr),* $(,)?) => {$(
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.op($op, &[a, b])
        }
    )*};
}

impl<'f> Builder<'f> {
    pub fn new(f: &'f mut Function, block: BlockId) -> Self {
        Builder { f, block }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.f.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.f.constant(ty, bits)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::I1, value.into())
    }

    pub fn i32(&mut self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn i64(&mut self, value: u64) -> Value {
        self.constant(Type::I64, value)
    }

    /// The constant of a float type nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, eval::float_bits(ty, value))
    }

    /// Appends any instruction.
    pub fn inst(&mut self, op: Op, flags: Flags, args: &[Value], results: &[Type]) -> Values {
        let id = self.f.add_inst(op, flags, args, results);
        self.f[self.block].insts.push(id);
        self.f[id].results.clone()
    }

    /// An operation with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, Flags::empty(), args, &[]);
    }

    /// An operation with one result of the given type, such as a conversion.
    pub fn typed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.inst(op, Flags::empty(), args, &[ty])[0]
    }

    /// An operation with one result, whose type follows from the operands.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.flagged(op, Flags::empty(), args)
    }

    pub fn flagged(&mut self, op: Op, flags: Flags, args: &[Value]) -> Value {
        let ty = self.f.result_type(op, args);
        self.inst(op, flags, args, &[ty])[0]
    }

    /// `a op constant`, the constant having the type that the operation asks for.
    pub fn op_imm(&mut self, op: Op, a: Value, constant: u64) -> Value {
        let constant = self.f.second_operand(op, a, constant);
        self.op(op, &[a, constant])
    }

    binary_ops! {
        add => Op::Add, sub => Op::Sub, mul => Op::Mul, and => Op::And, or => Op::Or,
        xor => Op::Xor, fadd => Op::FAdd, fmul => Op::FMul,
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.op_imm(Op::Xor, a, u64::MAX)
    }

    pub fn neg(&mut self, a: Value) -> Value {
        let zero = self.constant(self.ty(a), 0);
        self.sub(zero, a)
    }

    pub fn fneg(&mut self, a: Value) -> Value {
        self.op(Op::FNeg, &[a])
    }

    pub fn fsub(&mut self, a: Value, b: Value) -> Value {
        let negated = self.fneg(b);
        self.fadd(a, negated)
    }

    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.op(Op::Fma, &[a, b, c])
    }

    pub fn icmp(&mut self, cond: Cond, sign: Sign, a: Value, b: Value) -> Value {
        self.op(Op::ICmp(cond, sign), &[a, b])
    }

    pub fn fcmp(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.op(Op::FCmp(cond), &[a, b])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, &[condition, if_true, if_false])
    }

    /// Truncates or extends an integer, if its type is not `ty` already.
    pub fn resize(&mut self, value: Value, ty: Type, sign: Sign) -> Value {
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.typed(Op::Extend(sign), ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.typed(Op::Trunc, ty, &[value]),
        }
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty {
            value
        } else {
            self.typed(Op::Bitcast, ty, &[value])
        }
    }

    /// The two i32 halves of a 64-bit value, low first.
    pub fn halves(&mut self, value: Value) -> [Value; 2] {
        let bits = self.bitcast(value, Type::I64);
        [
            self.typed(Op::Trunc, Type::I32, &[bits]),
            self.op(Op::High, &[bits]),
        ]
    }

    /// The same bytes, little-endian, as integers of `bytes` each.
    pub fn regroup(&mut self, values: &[Value], bytes: u32) -> Vec<Value> {
        let (from, to) = (self.ty(values[0]).as_int(), Type::int(bytes * 8));
        let values: Vec<_> = values
            .iter()
            .map(|&value| self.bitcast(value, from))
            .collect();
        if from == to {
            return values;
        }
        let mut parts = Vec::new();
        if from == Type::I64 {
            values
                .iter()
                .for_each(|&value| parts.extend(self.halves(value)));
            return self.regroup(&parts, bytes);
        }
        if to == Type::I64 {
            let words = self.regroup(&values, 4);
            return words
                .chunks(2)
                .map(|pair| self.op(Op::Pack, pair))
                .collect();
        }
        if from.bits() > to.bits() {
            for value in values {
                for shift in (0..from.bits()).step_by(to.bits() as usize) {
                    let shifted = self.op_imm(Op::Shr(Sign::Unsigned), value, shift.into());
                    parts.push(self.typed(Op::Trunc, to, &[shifted]));
                }
            }
            return parts;
        }
        for group in values.chunks((to.bits() / from.bits()) as usize) {
            let mut whole = self.constant(to, 0);
            for (&value, i) in group.iter().zip(0..) {
                let wide = self.resize(value, to, Sign::Unsigned);
                let shifted = self.op_imm(Op::Shl, wide, i * u64::from(from.bits()));
                whole = self.or(whole, shifted);
            }
            parts.push(whole);
        }
        parts
    }

    pub fn space_cast(&mut self, pointer: Value, space: Space) -> Value {
        let ty = Type::Ptr(space);
        if self.ty(pointer) == ty {
            pointer
        } else {
            self.typed(Op::SpaceCast, ty, &[pointer])
        }
    }

    /// Adds a signed byte offset of any integer type.
    pub fn ptr_add(&mut self, pointer: Value, offset: Value) -> Value {
        let offset = self.resize(offset, self.ty(pointer).as_int(), Sign::Signed);
        self.op(Op::PtrAdd, &[pointer, offset])
    }

    pub fn ptr_offset(&mut self, pointer: Value, offset: i64) -> Value {
        if offset == 0 {
            pointer
        } else {
            self.op_imm(Op::PtrAdd, pointer, offset as u64)
        }
    }

    /// The address of a new slot.
    pub fn slot(&mut self, size: u32, align: u32) -> Value {
        let slot = self.f.add_slot(size, align);
        self.op(Op::Slot(slot), &[])
    }

    pub fn load(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        self.typed(Op::Load(access), ty, &[pointer])
    }

    pub fn load_many(&mut self, ty: Type, count: usize, pointer: Value, access: Access) -> Values {
        self.inst(
            Op::Load(access),
            Flags::empty(),
            &[pointer],
            &[ty; 16][..count],
        )
    }

    pub fn store(&mut self, pointer: Value, values: &[Value], access: Access) {
        let args: Values = [pointer].iter().chain(values).copied().collect();
        self.effect(Op::Store(access), &args);
    }

    pub fn bank_address(&mut self, offset: u32) -> Value {
        self.constant(Type::Ptr(Space::Bank), offset.into())
    }

    /// Reads a field of the launch header, or an argument.
    pub fn load_bank(&mut self, ty: Type, offset: u32) -> Value {
        let pointer = self.bank_address(offset);
        self.load(ty, pointer, Access::aligned(16).at_offset(offset))
    }

    /// A global or constant pointer into the data segment.
    pub fn data_address(&mut self, space: Space, offset: u64) -> Value {
        let base = self.load_bank(Type::Ptr(space), DATA_SEGMENT_OFFSET);
        self.ptr_offset(base, offset as i64)
    }

    pub fn call(&mut self, callee: FunctionId, args: &[Value], results: &[Type]) -> Values {
        self.inst(Op::Call(callee), Flags::empty(), args, results)
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.f[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, target: BlockId, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge::new(target, args)));
    }

    pub fn branch(
        &mut self,
        condition: Value,
        if_true: impl Into<Edge>,
        if_false: impl Into<Edge>,
    ) {
        self.terminate(Terminator::Branch(
            condition,
            [if_true.into(), if_false.into()],
        ));
    }

    pub fn ret(&mut self, values: &[Value]) {
        self.terminate(Terminator::Return(values.to_vec()));
    }

    /// Builds both arms of a conditional, and goes on after it with the value of the arm taken.
    pub fn if_else(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> Value,
        if_false: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let [then, otherwise, join] = [(); 3].map(|()| self.f.add_block());
        self.branch(condition, then, otherwise);
        self.block = then;
        let value = if_true(self);
        self.jump(join, &[value]);
        self.block = otherwise;
        let value = if_false(self);
        self.jump(join, &[value]);
        self.block = join;
        self.f.add_param(join, self.ty(value))
    }
}

impl Function {
    /// The result's type, where the operands decide it.
    pub(crate) fn result_type(&self, op: Op, args: &[Value]) -> Type {
        match op {
            Op::ICmp(..) | Op::FCmp(_) | Op::InSpace(_) => Type::I1,
            Op::High | Op::Id(_) | Op::Ballot => Type::I32,
            Op::Pack | Op::MulWide(_) => Type::I64,
            Op::Slot(_) => Type::Ptr(Space::Private),
            Op::Local(_) => Type::Ptr(Space::Local),
            Op::Select | Op::Atomic(..) => self.ty(args[1]),
            _ => self.ty(args[0]),
        }
    }

    pub(crate) fn second_operand(&mut self, op: Op, a: Value, constant: u64) -> Value {
        let ty = match op {
            Op::Shl | Op::Shr(_) | Op::Shuffle(_) => Type::I32,
            Op::PtrAdd => self.ty(a).as_int(),
            _ => self.ty(a),
        };
        self.constant(ty, constant)
    }
}
