//! Moves simple integer work from the ALU pipe to the multiplier's.
//!
//! Each pipe takes a warp's instruction every other cycle, so code that keeps to one runs at
//! half speed. `IMAD` can also move, add and shift left.

use isa_sm90::latency::{Pipe, pipe};
use isa_sm90::*;

pub fn balance(insts: &mut [Instruction]) {
    let on_alu = insts
        .iter()
        .filter(|inst| pipe(&inst.op) == Pipe::Alu)
        .count();
    // Half of the single-precision work goes to a pipe of its own.
    let multiplier_cycles = |inst: &Instruction| match inst.op {
        Op::Imad(imad) if imad.mode != ImadMode::Low => 4,
        Op::Imad(_) | Op::Viadd(_) => 2,
        op => usize::from(pipe(&op) == Pipe::Fma),
    };
    let on_multiplier = insts.iter().map(multiplier_cycles).sum::<usize>() / 2;
    let movable = insts.iter().filter(|inst| twin(inst.op).is_some()).count();
    let moved = (on_alu.saturating_sub(on_multiplier) / 2).min(movable);

    // Spreads them evenly.
    let mut owed = 0;
    for inst in insts {
        if let Some(op) = twin(inst.op) {
            owed += moved;
            if owed >= movable {
                owed -= movable;
                inst.op = op;
            }
        }
    }
}

fn twin(op: Op) -> Option<Op> {
    let zero = Src::default();
    let is_vector = |src: Src| src.reg().is_some_and(|reg| !reg.is_uniform());
    Some(match op {
        _ if op.is_uniform() => return None,
        Op::Mov(Mov { dst, src }) => Imad {
            dst,
            c: src,
            ..Imad::default()
        }
        .into(),
        Op::Shf(Shf {
            dst,
            lo,
            shift,
            right: false,
            high: false,
            ..
        }) => {
            let Value::Imm(count @ 1..31) = shift.value else {
                return None;
            };
            Imad {
                dst,
                a: lo,
                b: Src::imm(1 << count),
                ..Imad::default()
            }
            .into()
        }
        Op::Iadd3(Iadd3 {
            dst,
            carry_out: [PT, PT],
            a,
            b,
            c,
            carry_in,
        }) if c == zero => {
            let (a, c) = if a.neg { (b, a) } else { (a, b) };
            let carry_in = match carry_in {
                Some([carry, PredSrc::FALSE]) => Some(carry),
                Some(_) => return None,
                None => None,
            };
            if a.neg || !is_vector(a) {
                return None;
            } else if is_vector(c) {
                Imad {
                    dst,
                    a,
                    b: Src::imm(1),
                    c,
                    signed: true,
                    carry_in,
                    ..Imad::default()
                }
                .into()
            } else if carry_in.is_none() {
                Viadd { dst, a, b: c }.into()
            } else {
                return None;
            }
        }
        _ => return None,
    })
}
