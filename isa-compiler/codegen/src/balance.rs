//! Moves simple integer work from the ALU pipe to the multiplier's.
//!
//! Each pipe takes a warp's instruction every other cycle, so code that keeps to one runs at
//! half speed. `IMAD` can also move, add and shift left.

use isa_sm90::latency::{Pipe, pipe};
use isa_sm90::*;
use rustc_hash::FxHashMap;

use crate::mir::{Function, Inst, Kind, Var};

/// The instructions of a block.
#[derive(Default)]
struct Load {
    all: usize,
    alu: usize,
    /// Weighted by the time that they take.
    multiplier: usize,
    /// Those on the ALU that could go on the multiplier.
    movable: usize,
}

impl Load {
    fn of(ops: impl Iterator<Item = Op>) -> Self {
        let (mut load, mut multiplier_cycles) = (Self::default(), 0);
        for op in ops {
            load.all += 1;
            load.alu += usize::from(pipe(&op) == Pipe::Alu);
            load.movable += usize::from(twin(op).is_some());
            multiplier_cycles += match op {
                _ if pipe(&op) != Pipe::Fma => 0,
                Op::Imad(imad) if imad.mode != ImadMode::Low => 4,
                Op::Imad(_) | Op::Viadd(_) => 2,
                // Half of the single-precision work goes to a pipe of its own.
                _ => 1,
            };
        }
        Self {
            multiplier: multiplier_cycles / 2,
            ..load
        }
    }
}

/// Says yes to `chosen` of `total` questions, evenly spread.
fn spread(chosen: usize, total: usize) -> impl FnMut() -> bool {
    let mut asked = 0;
    move || {
        asked += 1;
        asked * chosen / total > (asked - 1) * chosen / total
    }
}

/// Once registers are allocated, and all moves are known.
pub fn balance(insts: &mut [Instruction]) {
    let load = Load::of(insts.iter().map(|inst| inst.op));
    let mut moves = spread(load.alu.saturating_sub(load.multiplier) / 2, load.movable);
    for inst in insts {
        inst.op = twin(inst.op).filter(|_| moves()).unwrap_or(inst.op);
    }
}

/// Where the ALU would still be the limit, splits sums of three for [`balance`] to move. Each
/// takes one instruction off the ALU, and puts two on the multiplier.
pub fn split_sums(function: &mut Function) {
    for block in &mut function.blocks {
        let load = Load::of(block.insts.iter().map(|inst| inst.op));
        let (alu, multiplier) = (load.alu - load.movable, load.multiplier + load.movable);
        let wanted = alu
            .saturating_sub(multiplier)
            .min((2 * alu).saturating_sub(load.all))
            / 3;
        if wanted == 0 {
            continue;
        }
        let mut splits = spread(wanted, block.insts.iter().filter_map(sum_of_three).count());
        let mut written_at: FxHashMap<Var, usize> = FxHashMap::default();
        for (at, mut inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
            if let Some((dst, mut terms)) = sum_of_three(&inst).filter(|_| splits()) {
                // The term that comes last is added last.
                terms.sort_by_key(|&term| {
                    (
                        is_vector(term),
                        Var::in_src(term).and_then(|var| written_at.get(&var)),
                    )
                });
                let [b, a, last] = terms;
                let partial = function.vars.add(Kind::VECTOR);
                block.insts.push(Inst::new(Iadd3 {
                    dst: partial.into(),
                    a,
                    b,
                    ..Iadd3::default()
                }));
                inst.op = Iadd3 {
                    dst,
                    a: partial.into(),
                    b: last,
                    ..Iadd3::default()
                }
                .into();
            }
            written_at.extend(function.vars.writes(&inst).into_iter().map(|var| (var, at)));
            block.insts.push(inst);
        }
    }
}

fn sum_of_three(inst: &Inst) -> Option<(Reg, [Src; 3])> {
    let Op::Iadd3(Iadd3 {
        dst,
        carry_out: [PT, PT],
        a,
        b,
        c,
        carry_in: None,
    }) = inst.op
    else {
        return None;
    };
    let plain = |term: &Src| *term != Src::default() && !term.neg;
    (!dst.is_uniform() && [a, b, c].iter().all(plain)).then_some((dst, [a, b, c]))
}

fn is_vector(src: Src) -> bool {
    src.reg().is_some_and(|reg| !reg.is_uniform())
}

/// The same operation on the multiplier.
fn twin(op: Op) -> Option<Op> {
    let zero = Src::default();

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
