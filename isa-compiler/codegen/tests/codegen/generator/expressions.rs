//! Random expressions with one right answer.

use isa_abi::ARGUMENTS_OFFSET;
use isa_ir::Type::*;
use isa_ir::*;

use super::Generator;
use crate::harness::SCALAR_WORDS;

const ROUNDS: [Round; 4] = [Round::NearestEven, Round::Down, Round::Up, Round::Zero];

impl Generator<'_> {
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 || self.rng.u32(..6) == 0 {
            return self.leaf(ty);
        }
        let (op, operands) = match ty {
            _ if self.rng.u32(..12) == 0 => (Op::Select, vec![I1, ty, ty]),
            I1 => self.truth_operation(),
            I32 => self.word_operation(),
            I64 => self.pair_operation(),
            _ => self.float_operation(ty),
        };
        let mut args: Vec<_> = operands
            .iter()
            .map(|&ty| self.expression(ty, depth - 1))
            .collect();
        match op {
            Op::Bitcast | Op::FloatToInt(..) => args[0] = self.without_nan(args[0]),
            Op::Permute => args[2] = self.b.op_imm(Op::And, args[2], 0xffff),
            Op::Shl | Op::Shr(_) if self.rng.bool() => args[1] = self.b.i32(self.rng.u32(..70)),
            Op::FunnelLeft | Op::FunnelRight if self.rng.bool() => {
                args[2] = self.b.i32(self.rng.u32(..40))
            }
            _ => {}
        }
        self.b.typed(op, ty, &args)
    }

    /// Changes a variable only if several conditions hold. Each chooses the operand or the result.
    pub(super) fn conditional_update(&mut self) {
        let (op, neutral) = match self.rng.bool() {
            true => (Op::FMul, self.b.float(F32, 1.0)),
            false => (self.pick(&[Op::Add, Op::Xor]), self.b.i32(0)),
        };
        let ty = self.b.ty(neutral);
        let (old, operand) = (self.variable(ty), self.leaf(ty));
        let operand = self.under_conditions(operand, neutral);
        let new = self.b.op(op, &[old, operand]);
        let new = self.under_conditions(new, old);
        self.assign(new);
    }

    fn under_conditions(&mut self, value: Value, otherwise: Value) -> Value {
        (0..self.rng.u32(..4)).fold(value, |value, _| {
            let condition = self.condition();
            match self.rng.bool() {
                true => self.b.select(condition, value, otherwise),
                false => self.b.select(condition, otherwise, value),
            }
        })
    }

    /// Does the same to two halves, as vector code does, and packs or adds the results.
    pub(super) fn two_halves(&mut self) {
        let mut pair = self.half_pair();
        for _ in 0..self.rng.u32(1..4) {
            let (op, count) =
                self.pick(&[(Op::FAdd, 2), (Op::FMul, 2), (Op::Fma, 3), (Op::FNeg, 1)]);
            let operands = [pair, self.half_pair(), self.half_pair()];
            pair = [0, 1].map(|lane| self.b.op(op, &operands.map(|pair| pair[lane])[..count]));
        }
        if self.rng.bool() {
            let sum = self.b.op(Op::FAdd, &pair);
            return self.assign(sum);
        }
        let [low, high] = pair.map(|half| self.b.typed(Op::Bitcast, I32, &[half]));
        let selector = self.b.i32(0x5410);
        let word = self.b.op(Op::Permute, &[low, high, selector]);
        pair = self.unpack(word);
        pair.into_iter().for_each(|half| self.assign(half));
    }

    fn half_pair(&mut self) -> [Value; 2] {
        match self.rng.u32(..4) {
            0 => [self.leaf(F16); 2],
            1 => [self.leaf(F16), self.leaf(F16)],
            2 => [(); 2].map(|()| {
                let float = self.leaf(F32);
                self.b
                    .typed(Op::FloatConvert(Round::NearestEven), F16, &[float])
            }),
            _ => {
                let word = self.leaf(I32);
                self.unpack(word)
            }
        }
    }

    fn unpack(&mut self, word: Value) -> [Value; 2] {
        let count = self.b.i32(16);
        let high = self.b.op(Op::Shr(Sign::Unsigned), &[word, count]);
        [word, high].map(|word| self.b.typed(Op::Bitcast, F16, &[word]))
    }

    /// A NaN's bits are unspecified.
    pub(super) fn without_nan(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        let tested = match ty {
            F16 => self
                .b
                .typed(Op::FloatConvert(Round::NearestEven), F32, &[value]),
            F32 | F64 => value,
            _ => return value,
        };
        let (is_number, stand_in) = (
            self.b.fcmp(Cond::ORDERED, tested, tested),
            self.b.float(ty, 3.0),
        );
        self.b.select(is_number, value, stand_in)
    }

    pub(super) fn argument(&mut self, ty: Type) -> Value {
        let word = self.rng.u32(..SCALAR_WORDS) & !(ty.bytes() / 4 - 1);
        self.b.load_bank(ty, ARGUMENTS_OFFSET + 8 + 4 * word)
    }

    fn leaf(&mut self, ty: Type) -> Value {
        match (self.rng.u32(..8), ty) {
            (0, I1) => self.b.bool(self.rng.bool()),
            (0 | 1, I32 | I64) => {
                let random = self.rng.u64(..);
                let bits = self.pick(&[
                    0,
                    1,
                    u64::MAX,
                    4,
                    0xff,
                    1 << 31,
                    random << 32,
                    random >> 32,
                    random,
                ]);
                self.b.constant(ty, bits)
            }
            (0 | 1, F16 | F32 | F64) => {
                let number = self.pick(&[0.0, -0.0, 1.0, -2.5, 0.1, 1000.0]);
                self.b.float(ty, number)
            }
            (2, I32 | I64 | F32 | F64) => self.argument(ty),
            (3, I32) => self.shared_word(),
            _ => self.variable(ty),
        }
    }

    fn sign(&mut self) -> Sign {
        self.pick(&[Sign::Signed, Sign::Unsigned])
    }

    fn truth_operation(&mut self) -> (Op, Vec<Type>) {
        match self.rng.u32(..8) {
            0..3 => (self.pick(&[Op::And, Op::Or, Op::Xor]), vec![I1; 2]),
            3 => (
                Op::FCmp(Cond(self.rng.u8(1..15))),
                vec![self.pick(&[F32, F64]); 2],
            ),
            4 if self.warp_wide => (Op::Vote(self.pick(&[Vote::All, Vote::Any])), vec![I1]),
            _ => (
                Op::ICmp(Cond(self.rng.u8(1..7)), self.sign()),
                vec![self.pick(&[I32, I64]); 2],
            ),
        }
    }

    fn word_operation(&mut self) -> (Op, Vec<Type>) {
        use Op::*;
        let (sign, round) = (self.sign(), self.pick(&ROUNDS));
        match self.rng.u32(..20) {
            0..5 => (self.pick(&[Add, Add, Sub]), vec![I32; 2]),
            5..9 => (self.pick(&[And, Or, Xor, Xor]), vec![I32; 2]),
            9..12 => (self.pick(&[Mul, Shl, Shr(sign)]), vec![I32; 2]),
            12 => (
                self.pick(&[MulHigh(sign), Min(sign), Max(sign)]),
                vec![I32; 2],
            ),
            13 => (self.pick(&[FunnelLeft, FunnelRight, Permute]), vec![I32; 3]),
            14 => (
                self.pick(&[Abs, PopCount, LeadingZeros, BitReverse]),
                vec![I32],
            ),
            15 => (FloatToInt(sign, round), vec![self.pick(&[F32, F64])]),
            16 => (Bitcast, vec![self.pick(&[F16, F32])]),
            17 if self.warp_wide => (Ballot, vec![I1]),
            18 if self.warp_wide => {
                use isa_ir::Reduce::*;
                (
                    Reduce(self.pick(&[Add, And, Or, Xor, Min(sign), Max(sign)])),
                    vec![I32],
                )
            }
            _ => (self.pick(&[Trunc, High]), vec![I64]),
        }
    }

    fn pair_operation(&mut self) -> (Op, Vec<Type>) {
        use Op::*;
        let (sign, round) = (self.sign(), self.pick(&ROUNDS));
        match self.rng.u32(..14) {
            0..5 => (
                self.pick(&[Add, Add, Add, Sub, Mul, MulHigh(Sign::Unsigned)]),
                vec![I64; 2],
            ),
            5..7 => (self.pick(&[And, Or, Xor]), vec![I64; 2]),
            7..10 => (self.pick(&[Shl, Shl, Shr(sign)]), vec![I64, I32]),
            10 => (self.pick(&[MulWide(sign), Pack]), vec![I32; 2]),
            11 => (self.pick(&[FloatToInt(sign, round), Bitcast]), vec![F64]),
            _ => (Extend(sign), vec![I32]),
        }
    }

    fn float_operation(&mut self, ty: Type) -> (Op, Vec<Type>) {
        use Op::*;
        let (sign, round) = (self.sign(), self.pick(&ROUNDS));
        match (self.rng.u32(..12), ty) {
            (0..3, _) => (Fma, vec![ty; 3]),
            (3..5, _) => (self.pick(&[FNeg, FAbs]), vec![ty]),
            (5, F32) => (self.pick(&[FMin, FMax]), vec![ty; 2]),
            (6, F32 | F64) => (FRound(round), vec![ty]),
            (7, F32 | F64) => (IntToFloat(sign, round), vec![self.pick(&[I32, I64])]),
            (8, F16) => (FloatConvert(round), vec![self.pick(&[F32, F64])]),
            (8, F32) => (FloatConvert(round), vec![self.pick(&[F16, F64])]),
            (8, F64) => (FloatConvert(round), vec![F32]),
            _ => (self.pick(&[FAdd, FMul]), vec![ty; 2]),
        }
    }
}
