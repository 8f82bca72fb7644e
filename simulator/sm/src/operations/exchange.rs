//! Instructions that move values between lanes. They see whichever lanes are executing.

use isa_sm90::{Match, R2ur, Redux, ReduxOp, Shfl, ShuffleMode, Vote, VoteMode};

use super::integer::order_bias;
use crate::fault::{Cause, LaneResult, blame};
use crate::lanes::{LANES, Row, classes, has, lanes_of, mask_where, row};
use crate::registers::Registers;

/// A lane that reads one which is not executing gets `garbage`.
pub fn shfl(r: &mut Registers, op: &Shfl, garbage: &Row) {
    let (values, operand, clamp) = (r.read(op.src), r.bits(op.lane), r.bits(op.clamp));
    let sources = row(|l| {
        let (own, operand) = (l as i32, operand[l] as i32 & 31);
        let segment = (clamp[l] >> 8) as i32 & 31;
        let bound = own & segment | clamp[l] as i32 & 31 & !segment;
        let source = match op.mode {
            ShuffleMode::Index => own & segment | operand & !segment,
            ShuffleMode::Up => own - operand,
            ShuffleMode::Down => own + operand,
            ShuffleMode::Butterfly => own ^ operand,
        };
        let in_range = if op.mode == ShuffleMode::Up {
            source >= bound
        } else {
            source <= bound
        };
        in_range.then_some(source as usize % LANES)
    });
    let executing = r.executing();
    let fetched = row(|l| match sources[l].unwrap_or(l) {
        source if has(executing, source) => values[source],
        _ => garbage[l],
    });
    r.write(op.dst, fetched);
    r.set(op.in_range, mask_where(|l| sources[l].is_some()));
}

pub fn vote(r: &mut Registers, op: &Vote) {
    let ballot = r.test(op.src) & r.executing();
    let holds = match op.mode {
        VoteMode::All => ballot == r.executing(),
        VoteMode::Any => ballot != 0,
        VoteMode::Equal => ballot == 0 || ballot == r.executing(),
    };
    r.write(op.ballot, [ballot; LANES]);
    r.set(op.result, if holds { !0 } else { 0 });
}

pub fn redux(r: &mut Registers, op: &Redux) {
    let (values, bias) = (r.read(op.src), order_bias(op.signed));
    let result = lanes_of(r.executing())
        .map(|l| values[l])
        .reduce(|a, b| match op.op {
            ReduxOp::And => a & b,
            ReduxOp::Or => a | b,
            ReduxOp::Xor => a ^ b,
            ReduxOp::Sum => a.wrapping_add(b),
            ReduxOp::Min => (a ^ bias).min(b ^ bias) ^ bias,
            ReduxOp::Max => (a ^ bias).max(b ^ bias) ^ bias,
        });
    r.write(op.dst, [result.unwrap_or_default(); LANES]);
}

pub fn match_values(r: &mut Registers, op: &Match) {
    let mut peers = [0; LANES];
    let mut agree = false;
    for (class, _) in classes(r.executing(), r.read_sized(op.src, op.wide)) {
        agree = class == r.executing();
        if agree || !op.all {
            lanes_of(class).for_each(|l| peers[l] = class);
        }
    }
    r.write(op.dst, peers);
    r.set(op.agree, if agree { !0 } else { 0 });
}

#[inline(always)]
pub fn r2ur(r: &mut Registers, op: &R2ur) -> LaneResult {
    let (values, first) = (r.read(op.src), r.scalar(op.src));
    let dissenters = mask_where(|l| values[l] != first) & r.executing();
    if dissenters != 0 && op.differs.is_true() {
        let cause = Cause::Diverged("its lanes copy different values to a uniform register");
        return Err(blame(dissenters, cause));
    }
    r.write(op.dst, [first; LANES]);
    r.set(op.differs, dissenters);
    Ok(())
}
