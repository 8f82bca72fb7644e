//! Pairs of dependent instructions, exactly as close as the latency table allows. They must give
//! what they give when the first drains.

use anyhow::ensure;
use isa_sm90::*;

use super::inputs::Kind;
use super::kernel::{Bench, Operands, UNIFORM, VECTOR};
use crate::ladder::Outcome;

/// An instruction for each pipe and each way of reading a register.
fn samples() -> Vec<Instruction> {
    let integer = |Operands {
                       a,
                       b,
                       c,
                       p,
                       dst,
                       flags,
                       ..
                   }| {
        [
            Instruction::new(Iadd3 {
                dst,
                a,
                b,
                c,
                ..Default::default()
            }),
            Instruction::new(Mov { dst, src: b }),
            Instruction::new(Mov { dst, src: b }).when(p),
            Instruction::new(Sel { dst, a, b, cond: p }),
            Instruction::new(Imad {
                dst,
                a,
                b,
                c,
                carry_in: Some(p),
                mode: ImadMode::Wide,
                ..Default::default()
            }),
            Instruction::new(Imad {
                dst,
                a,
                b,
                c,
                ..Default::default()
            }),
            Instruction::new(Isetp {
                dst: flags[0],
                a,
                b,
                compare: IntCompare::Lt,
                with: p,
                ..Default::default()
            }),
            Instruction::new(Popc { dst, src: b }),
        ]
    };
    let Operands {
        a,
        b,
        c,
        p,
        dst,
        flags,
        ..
    } = VECTOR;
    let (compare, with) = (FloatCompare::Lt, p);
    let others: [Op; 12] = [
        Hadd2 {
            dst,
            a: a.into(),
            b: b.into(),
            ..Default::default()
        }
        .into(),
        Hfma2 {
            dst,
            a: a.into(),
            b: b.into(),
            c: c.into(),
            mma: true,
            ..Default::default()
        }
        .into(),
        Hsetp2 {
            dst: flags,
            a: a.into(),
            b: b.into(),
            compare,
            with,
            ..Default::default()
        }
        .into(),
        Dadd {
            dst,
            a,
            b,
            ..Default::default()
        }
        .into(),
        Dsetp {
            dst: flags[0],
            a,
            b,
            compare,
            with,
            ..Default::default()
        }
        .into(),
        Vote {
            ballot: dst,
            src: p,
            mode: VoteMode::Any,
            ..Default::default()
        }
        .into(),
        Match {
            dst,
            src: a.reg().unwrap_or_default(),
            ..Default::default()
        }
        .into(),
        Mov {
            dst,
            src: UNIFORM.b,
        }
        .into(),
        Imad {
            dst,
            a,
            b: UNIFORM.b,
            ..Default::default()
        }
        .into(),
        Popc {
            dst,
            src: UNIFORM.b,
        }
        .into(),
        Plop3 {
            dst: flags,
            srcs: [PredSrc::TRUE, PredSrc::TRUE, UNIFORM.p],
            tables: [0x80, 0],
        }
        .into(),
        Ldc {
            dst: UNIFORM.dst,
            offset: 8,
            ..Default::default()
        }
        .into(),
    ];
    integer(VECTOR)
        .into_iter()
        .chain(integer(UNIFORM))
        .chain(others.map(Instruction::new))
        .collect()
}

/// Makes `second` read what `first` writes, if they share a register file.
fn pair(mut first: Instruction, mut second: Instruction) -> Option<Vec<Instruction>> {
    let write = first.accesses().into_iter().find(Access::is_write)?;
    if latency::is_variable(&first.op) || !first.guard.is_true() {
        return None;
    }
    let mut read = None;
    second.visit_registers(|file, index, count, role| {
        if read.is_none() && file == write.file && role != Role::Write {
            *index = write.index;
            read = Some(Access {
                file,
                index: *index,
                count,
                role,
            });
        }
    });
    read?;
    let (earlier, later) = (first.accesses(), second.accesses());
    let distances = earlier.iter().flat_map(|a| {
        later
            .iter()
            .map(|b| latency::distance(&first.op, a, &second.op, b))
    });
    first.control = Control::stall(distances.max()? as u8);
    Some(vec![first, second])
}

pub fn pairs() -> Vec<Vec<Instruction>> {
    let samples = samples();
    samples
        .iter()
        .flat_map(|&first| {
            samples
                .iter()
                .filter_map(move |&second| pair(first, second))
        })
        .collect()
}

pub fn check(bench: &mut Bench) -> Outcome {
    let pairs = pairs();
    let mut late = Vec::new();
    for pair in &pairs {
        let drained = [
            Instruction {
                control: Control::DRAIN,
                ..pair[0]
            },
            pair[1],
        ];
        if bench.run(pair, Kind::Integer)? != bench.run(&drained, Kind::Integer)? {
            late.push(listing(pair));
        }
    }
    ensure!(
        late.is_empty(),
        "a result was not ready in:\n{}",
        late.join("\n")
    );
    println!("{} pairs", pairs.len());
    Ok(())
}
