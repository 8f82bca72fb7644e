//! Small sequences that many built-ins need.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Builder, Cond, Op, Type, Unroll, Value, Values};

pub trait Shorthand<'f> {
    fn builder(&mut self) -> &mut Builder<'f>;

    /// A constant of the same type as `model`, from its bits.
    fn like(&mut self, model: Value, bits: u64) -> Value {
        let b = self.builder();
        b.constant(b.ty(model), bits)
    }

    /// A float constant of the same type as `model`.
    fn float_like(&mut self, model: Value, number: f64) -> Value {
        let b = self.builder();
        b.float(b.ty(model), number)
    }

    /// The integer with the bits of `value`.
    fn bits(&mut self, value: Value) -> Value {
        let b = self.builder();
        b.bitcast(value, b.ty(value).as_int())
    }

    fn equals(&mut self, x: Value, constant: u64) -> Value {
        self.builder()
            .op_imm(Op::ICmp(Cond::EQ, Unsigned), x, constant)
    }

    fn differs(&mut self, x: Value, constant: u64) -> Value {
        self.builder()
            .op_imm(Op::ICmp(Cond::NE, Unsigned), x, constant)
    }

    /// `x < y`, unsigned.
    fn below(&mut self, x: Value, y: Value) -> Value {
        self.builder().icmp(Cond::LT, Unsigned, x, y)
    }

    /// Whether the sign bit of an integer or float is set.
    fn top_bit(&mut self, x: Value) -> Value {
        let bits = self.bits(x);
        self.builder().op_imm(Op::ICmp(Cond::LT, Signed), bits, 0)
    }

    /// A float operation whose second operand is a constant.
    fn float_op(&mut self, op: Op, x: Value, constant: f64) -> Value {
        let constant = self.float_like(x, constant);
        self.builder().op(op, &[x, constant])
    }

    fn compare_float(&mut self, cond: Cond, x: Value, constant: f64) -> Value {
        self.float_op(Op::FCmp(cond), x, constant)
    }

    /// `otherwise`, or the constant with these bits if `condition` holds.
    fn replace_if(&mut self, condition: Value, bits: u64, otherwise: Value) -> Value {
        let constant = self.like(otherwise, bits);
        self.builder().select(condition, constant, otherwise)
    }

    fn select_bits(&mut self, mask: Value, if_set: Value, if_clear: Value) -> Value {
        let b = self.builder();
        let difference = b.xor(if_set, if_clear);
        let changed = b.and(difference, mask);
        b.xor(changed, if_clear)
    }

    /// Limits a signed integer.
    fn clamp_int(&mut self, x: Value, least: i64, greatest: i64) -> Value {
        let b = self.builder();
        let raised = b.op_imm(Op::Max(Signed), x, least as u64);
        b.op_imm(Op::Min(Signed), raised, greatest as u64)
    }

    fn trailing_zeros(&mut self, x: Value) -> Value {
        let b = self.builder();
        let reversed = b.op(Op::BitReverse, &[x]);
        b.op(Op::LeadingZeros, &[reversed])
    }

    /// Combines one or more values from the left.
    fn fold(&mut self, op: Op, values: &[Value]) -> Value {
        let b = self.builder();
        values[1..]
            .iter()
            .fold(values[0], |total, &value| b.op(op, &[total, value]))
    }

    /// The one of `choices` that the low bits of `index` name.
    fn pick(&mut self, choices: &[Value], index: Value) -> Value {
        let (mut choices, mut bit) = (Values::from_slice(choices), 1);
        while choices.len() > 1 {
            let masked = self.builder().op_imm(Op::And, index, bit);
            let is_odd = self.differs(masked, 0);
            let choose =
                |pair: &[Value]| self.builder().select(is_odd, pair[pair.len() - 1], pair[0]);
            choices = choices.chunks(2).map(choose).collect();
            bit <<= 1;
        }
        choices[0]
    }

    /// Builds `body` so that it runs only if `condition` holds.
    fn only_if(&mut self, condition: Value, body: impl FnOnce(&mut Builder<'f>)) {
        let b = self.builder();
        let [then, after] = [(); 2].map(|()| b.f.add_block());
        b.branch(condition, then, after);
        b.block = then;
        body(b);
        b.jump(after, &[]);
        b.block = after;
    }

    /// Runs `body` for each unsigned index of `[start, end, step]`. It takes the index and the
    /// state, and returns the next state. Returns the last.
    fn counted_loop(
        &mut self,
        [start, end, step]: [Value; 3],
        unroll: Unroll,
        state: &[Value],
        body: impl FnOnce(&mut Builder<'f>, Value, &[Value]) -> Values,
    ) -> Values {
        let b = self.builder();
        let [header, round, after] = [(); 3].map(|()| b.f.add_block());
        let initial = [&[start], state].concat();
        let types: Vec<Type> = initial.iter().map(|&value| b.ty(value)).collect();
        let current: Values = types.iter().map(|&ty| b.f.add_param(header, ty)).collect();
        b.jump(header, &initial);
        b.block = header;
        b.f[header].unroll = unroll;
        let goes_on = b.icmp(Cond::LT, Unsigned, current[0], end);
        b.branch(goes_on, round, after);
        b.block = round;
        let mut next = body(b, current[0], &current[1..]);
        next.insert(0, b.add(current[0], step));
        b.jump(header, &next);
        b.block = after;
        Values::from_slice(&current[1..])
    }
}

impl<'f> Shorthand<'f> for Builder<'f> {
    fn builder(&mut self) -> &mut Builder<'f> {
        self
    }
}
