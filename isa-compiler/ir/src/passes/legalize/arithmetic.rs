//! Operations on i1, i64, f16 and f64 that the chip lacks.

use crate::*;

const WIDEN: Op = Op::FloatConvert(Round::NearestEven);

pub fn lower(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let (op, args) = (inst.op, &inst.args[..]);
    let (from, to) = (b.ty(*args.first()?), b.ty(*inst.results.first()?));
    Some(match (op, from, to) {
        (Op::Shuffle(_), ..) if from != Type::I32 => shuffle(b, op, args[0], args[1]),
        (Op::Extend(sign), Type::I1, _) => {
            let [set, clear] =
                [1, 0].map(|bit| b.constant(to, eval::number(from, bit, sign) as u64));
            b.select(args[0], set, clear)
        }
        (Op::Trunc, _, Type::I1) => {
            let bit = b.op_imm(Op::And, args[0], 1);
            b.op_imm(Op::ICmp(Cond::NE, Sign::Unsigned), bit, 0)
        }
        (Op::ICmp(cond, _), Type::I1, _) => {
            let differ = b.xor(args[0], args[1]);
            b.op_imm(Op::Xor, differ, (cond == Cond::EQ).into())
        }
        (Op::FMin | Op::FMax | Op::FRound(_) | Op::FCmp(_) | Op::FloatToInt(..), Type::F16, _)
        | (Op::FloatConvert(_), Type::F16, Type::F64) => {
            let args: Values = args
                .iter()
                .map(|&arg| b.typed(WIDEN, Type::F32, &[arg]))
                .collect();
            let result = b.typed(op, if to == Type::F16 { Type::F32 } else { to }, &args);
            if to == Type::F16 {
                b.typed(WIDEN, to, &[result])
            } else {
                result
            }
        }
        // Integers that f32 rounds are far beyond the range of f16.
        (Op::IntToFloat(_, round), _, Type::F16) => {
            let single = b.typed(op, Type::F32, args);
            b.typed(Op::FloatConvert(round), to, &[single])
        }
        (Op::FMin | Op::FMax, Type::F64, _) => double_extreme(b, op, args[0], args[1]),
        (_, Type::I64, Type::I64) => return long(b, op, args),
        _ => return None,
    })
}

fn shuffle(b: &mut Builder, op: Op, value: Value, lane: Value) -> Value {
    let ty = b.ty(value);
    let bits = match ty.bits() {
        64 => {
            let halves = b.halves(value).map(|half| b.op(op, &[half, lane]));
            b.op(Op::Pack, &halves)
        }
        1 => {
            let [set, clear] = [b.i32(1), b.i32(0)];
            let word = b.select(value, set, clear);
            let moved = b.op(op, &[word, lane]);
            b.icmp(Cond::NE, Sign::Unsigned, moved, clear)
        }
        _ => {
            let bits = b.bitcast(value, ty.as_int());
            let word = b.resize(bits, Type::I32, Sign::Unsigned);
            let moved = b.op(op, &[word, lane]);
            b.resize(moved, ty.as_int(), Sign::Unsigned)
        }
    };
    b.bitcast(bits, ty)
}

fn double_extreme(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    let (wins, sign_wins) = if op == Op::FMin {
        (Cond::LT, Cond::LT)
    } else {
        (Cond::GT, Cond::GE)
    };
    let [_, high] = b.halves(x);
    let has_winning_sign = b.op_imm(Op::ICmp(sign_wins, Sign::Signed), high, 0);
    let is_equal = b.fcmp(Cond::EQ, x, y);
    let wins_tie = b.and(is_equal, has_winning_sign);
    let wins = b.fcmp(wins, x, y);
    let other_is_nan = b.fcmp(Cond::UNORDERED, y, y);
    let chosen = b.or(wins, other_is_nan);
    let chosen = b.or(chosen, wins_tie);
    b.select(chosen, x, y)
}

fn long(b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
    let x = args[0];
    Some(match op {
        Op::Min(sign) | Op::Max(sign) => {
            let wins = b.icmp(
                if op == Op::Min(sign) {
                    Cond::LT
                } else {
                    Cond::GT
                },
                sign,
                x,
                args[1],
            );
            b.select(wins, x, args[1])
        }
        Op::Abs => {
            let [_, high] = b.halves(x);
            let is_negative = b.op_imm(Op::ICmp(Cond::LT, Sign::Signed), high, 0);
            let negated = b.neg(x);
            b.select(is_negative, negated, x)
        }
        Op::MulHigh(Sign::Signed) => multiply_high_signed(b, x, args[1]),
        Op::PopCount | Op::LeadingZeros => {
            let [low, high] = b.halves(x).map(|half| b.op(op, &[half]));
            let mut count = b.add(low, high);
            if op == Op::LeadingZeros {
                let is_empty = b.op_imm(Op::ICmp(Cond::EQ, Sign::Unsigned), high, 32);
                count = b.select(is_empty, count, high);
            }
            b.resize(count, Type::I64, Sign::Unsigned)
        }
        Op::BitReverse => {
            let [high, low] = b.halves(x).map(|half| b.op(op, &[half]));
            b.op(Op::Pack, &[low, high])
        }
        Op::FunnelLeft | Op::FunnelRight => {
            let words = [b.halves(args[1]), b.halves(x)].concat();
            let word_shift = b.op_imm(Op::And, args[2], 32);
            let cond = if op == Op::FunnelLeft {
                Cond::EQ
            } else {
                Cond::NE
            };
            let takes_upper = b.op_imm(Op::ICmp(cond, Sign::Unsigned), word_shift, 0);
            let window = [0, 1, 2].map(|i| b.select(takes_upper, words[i + 1], words[i]));
            let halves = [0, 1].map(|i| b.op(op, &[window[i + 1], window[i], args[2]]));
            b.op(Op::Pack, &halves)
        }
        _ => return None,
    })
}

fn multiply_high_signed(b: &mut Builder, x: Value, y: Value) -> Value {
    let mut high = b.op(Op::MulHigh(Sign::Unsigned), &[x, y]);
    for (factor, other) in [(x, y), (y, x)] {
        let all_sign = b.op_imm(Op::Shr(Sign::Signed), factor, 63);
        let excess = b.and(all_sign, other);
        high = b.sub(high, excess);
    }
    high
}
