//! The kernel around a probe: it loads the inputs, runs the probe, and stores what that left.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use isa_sm90::*;
use kmd_ioctl::Domain;

use super::inputs::{Input, Kind};
use crate::rig::{Block, Lane, RawLaunch, Rig};

pub const THREADS: usize = 2048;
/// Uniform inputs take a whole warp each.
const UNIFORM_THREADS: usize = 256;

/// Where a probe finds its inputs and leaves its results. Registers are pairs.
#[derive(Clone, Copy)]
pub struct Operands {
    pub a: Src,
    pub b: Src,
    pub c: Src,
    pub p: PredSrc,
    pub q: PredSrc,
    pub dst: Reg,
    pub flags: [Pred; 2],
}

const fn operands(reg: [Reg; 4], pred: [Pred; 4]) -> Operands {
    const fn src(reg: Reg) -> Src {
        Src {
            value: Value::Reg(reg),
            neg: false,
            abs: false,
        }
    }
    let (p, q) = (
        PredSrc {
            pred: pred[0],
            not: false,
        },
        PredSrc {
            pred: pred[1],
            not: false,
        },
    );
    Operands {
        a: src(reg[0]),
        b: src(reg[1]),
        c: src(reg[2]),
        p,
        q,
        dst: reg[3],
        flags: [pred[2], pred[3]],
    }
}

pub const VECTOR: Operands = operands(
    [Reg::R(4), Reg::R(6), Reg::R(8), Reg::R(12)],
    [Pred::P(0), Pred::P(1), Pred::P(2), Pred::P(3)],
);
/// The same numbers, in the uniform files.
pub const UNIFORM: Operands = operands(
    [Reg::UR(4), Reg::UR(6), Reg::UR(8), Reg::UR(12)],
    [Pred::UP(0), Pred::UP(1), Pred::UP(2), Pred::UP(3)],
);

/// The thread's own answer, which a probe may use as scratch memory.
pub const OWN_MEMORY: Address = Address {
    base: Reg::R(16),
    offset: 0,
    uniform: None,
    descriptor: Some(Reg::UR(16)),
};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Answer {
    pub value: u64,
    pub flags: [u32; 2],
}

fn uses_uniform(body: &[Instruction], wanted: impl Fn(&Access) -> bool) -> bool {
    let mut accesses = body.iter().flat_map(Instruction::accesses);
    accesses.any(|access| {
        matches!(access.file, RegFile::UR | RegFile::UP) && access.index < 16 && wanted(&access)
    })
}

/// Such a probe runs in groups of one thread, whose inputs are then uniform.
fn reads_uniform(body: &[Instruction]) -> bool {
    uses_uniform(body, |access| !access.is_write())
}

pub fn program(body: &[Instruction]) -> Vec<Instruction> {
    let [thread, group, input] = [0, 1, 2].map(Reg::R);
    let constant = |dst, offset| {
        Op::from(Ldc {
            dst,
            offset,
            size: AccessSize::B64,
            ..Default::default()
        })
    };
    let scaled = |mode, dst, a: Reg, factor: usize, c: Reg| {
        Op::from(Imad {
            dst,
            a: a.into(),
            b: Src::imm(factor as u32),
            c: c.into(),
            mode,
            ..Default::default()
        })
    };
    let load = |dst, offset| {
        let address = Address {
            base: input,
            offset,
            ..OWN_MEMORY
        };
        Op::from(Load {
            dst,
            address,
            size: AccessSize::B128,
            ..Default::default()
        })
    };
    let nonzero = |dst, a: Reg| {
        Op::from(Isetp {
            dst,
            a: a.into(),
            compare: IntCompare::Ne,
            ..Default::default()
        })
    };
    let mov = |dst, src: Src| Op::from(Mov { dst, src });
    let set_up = |reg: fn(u32) -> Reg, pred: fn(u32) -> Pred| {
        let cleared = [
            mov(reg(12), Src::imm(0)),
            mov(reg(13), Src::imm(0)),
            nonzero(pred(2), RZ),
            nonzero(pred(3), RZ),
        ];
        cleared
            .into_iter()
            .chain([nonzero(pred(0), reg(10)), nonzero(pred(1), reg(11))])
    };
    let flag = |dst, pred: Pred| {
        Op::from(Sel {
            dst,
            a: RZ.into(),
            b: Src::imm(1),
            cond: !PredSrc::from(pred),
        })
    };

    let mut before = vec![
        S2r {
            dst: thread,
            src: SpecialReg::TidX,
        }
        .into(),
        S2r {
            dst: group,
            src: SpecialReg::CtaIdX,
        }
        .into(),
        constant(input, 0),
        constant(OWN_MEMORY.base, 8),
        constant(Reg::UR(16), 16),
        scaled(
            ImadMode::Low,
            thread,
            group,
            if reads_uniform(body) { 1 } else { 32 },
            thread,
        ),
        scaled(ImadMode::Wide, input, thread, size_of::<Input>(), input),
        scaled(
            ImadMode::Wide,
            OWN_MEMORY.base,
            thread,
            size_of::<Answer>(),
            OWN_MEMORY.base,
        ),
        load(Reg::R(4), 0),
        load(Reg::R(8), 16),
    ];
    before.extend(set_up(Reg::R, Pred::P));
    if reads_uniform(body) {
        before.extend((4..12).map(|n| {
            Op::from(R2ur {
                dst: Reg::UR(n),
                src: Reg::R(n),
                ..Default::default()
            })
        }));
    } else {
        before.extend((10..12).map(|n| mov(Reg::UR(n), Src::imm(0))));
    }
    before.extend(set_up(Reg::UR, Pred::UP));

    let mut after = Vec::new();
    if uses_uniform(&body[body.len() - 1..], Access::is_write) {
        after.extend([
            flag(Reg::UR(14), UNIFORM.flags[0]),
            flag(Reg::UR(15), UNIFORM.flags[1]),
        ]);
        after.extend((12..16).map(|n| mov(Reg::R(n), Reg::UR(n).into())));
    } else {
        after.extend([
            flag(Reg::R(14), VECTOR.flags[0]),
            flag(Reg::R(15), VECTOR.flags[1]),
        ]);
    }
    after.push(
        Store {
            address: OWN_MEMORY,
            data: VECTOR.dst,
            size: AccessSize::B128,
            ..Default::default()
        }
        .into(),
    );
    after.push(Exit::default().into());

    let drained = |ops: Vec<Op>| ops.into_iter().map(Instruction::new);
    drained(before)
        .chain(body.iter().copied())
        .chain(drained(after))
        .collect()
}

/// A channel, with the inputs of every kind in memory.
pub struct Bench<'a> {
    lane: Lane<'a>,
    inputs: Vec<Block>,
    answers: Block,
}

impl<'a> Bench<'a> {
    pub fn new(rig: &Rig, lane: Lane<'a>) -> Result<Self> {
        let inputs = Kind::ALL
            .iter()
            .map(|kind| rig.host(&kind.inputs(THREADS)))
            .collect::<Result<_>>()?;
        // The bus to host memory does not carry every atomic.
        let answers = rig.allocate(Domain::VideoMapped, size_of::<[Answer; THREADS]>() as u64)?;
        Ok(Self {
            lane,
            inputs,
            answers,
        })
    }

    pub fn run(&mut self, body: &[Instruction], kind: Kind) -> Result<Vec<Answer>> {
        let (threads, group) = if reads_uniform(body) {
            (UNIFORM_THREADS, 1)
        } else {
            (THREADS, 32)
        };
        self.answers.write(
            0,
            &[Answer {
                value: 0,
                flags: [u32::MAX; 2],
            }; THREADS],
        );
        self.lane.launch(&RawLaunch {
            code: &assemble(&program(body))?,
            bank: bytemuck::bytes_of(&[
                self.inputs[kind as usize].address,
                self.answers.address,
                0,
                0,
            ]),
            grid: [threads as u32 / group, 1, 1],
            block: [group, 1, 1],
            ..Default::default()
        })?;
        Ok(self.answers.read(0, threads))
    }
}
