//! Pairs of dependent instructions, exactly as close as the latency table allows. They must give
//! what they give when the first drains.

use std::collections::HashSet;

use anyhow::ensure;
use isa_sm90::*;

use super::forms::{GROUPS, Group};
use super::inputs::Kind;
use super::kernel::{Bench, OWN_MEMORY, Operands, UNIFORM, VECTOR};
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
            Instruction::new(Iadd3 {
                dst,
                a,
                b,
                c,
                carry_in: Some([p, PredSrc::FALSE]),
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
    let others: [Op; 18] = [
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
        Vote {
            result: UNIFORM.flags[0],
            src: p,
            mode: VoteMode::Any,
            ..Default::default()
        }
        .into(),
        Imad {
            dst,
            a: RZ.into(),
            b: RZ.into(),
            c,
            mode: ImadMode::Wide,
            ..Default::default()
        }
        .into(),
        Ffma {
            dst,
            a,
            b,
            c,
            ..Default::default()
        }
        .into(),
        Fchk {
            dst: flags[0],
            a,
            b,
        }
        .into(),
        I2f {
            dst,
            src: b,
            to: FloatType::F64,
            from: IntType::S64,
            ..Default::default()
        }
        .into(),
        Shfl {
            dst,
            src: a.reg().unwrap_or_default(),
            lane: Src::imm(0),
            clamp: Src::imm(31),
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
            size: AccessSize::B64,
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

/// Each pipe's ways of taking a uniform register, which it may read sooner than a vector one.
fn uniform_readers() -> Vec<Instruction> {
    let mut seen = HashSet::new();
    let mut readers = lone_probes();
    readers.retain(|instruction| {
        let (accesses, pipe) = (instruction.accesses(), latency::pipe(&instruction.op));
        let uniform = (accesses.iter()).find(|access| access.file == RegFile::UR);
        pipe != latency::Pipe::Uniform
            && uniform.is_some_and(|access| {
                !access.is_write() && seen.insert((pipe, access.index, access.count))
            })
    });
    readers
}

/// Memory instructions, each followed by what makes its data the answer. Their addresses are never
/// made to depend on anything: one that came too early would fault.
fn memory_samples() -> Vec<Vec<Instruction>> {
    let (dst, data, address) = (VECTOR.dst, VECTOR.b.reg().unwrap_or_default(), OWN_MEMORY);
    let order = MemoryOrder::StrongDevice;
    let writers = [
        (AccessSize::B32, AtomicType::U32),
        (AccessSize::B64, AtomicType::U64),
    ]
    .map(|(size, ty)| {
        let fetch = Instruction::new(Load {
            dst,
            address,
            size,
            order,
            ..Default::default()
        });
        let store = Store {
            address,
            data,
            size,
            order,
            ..Default::default()
        };
        let swap = Atomic {
            address,
            data,
            op: AtomicOp::Exch,
            ty,
            order,
            ..Default::default()
        };
        [
            vec![Instruction::new(store), fetch],
            vec![Instruction::new(swap), fetch],
        ]
    });
    writers.concat()
}

/// `first`, then `rest` as soon as the table allows.
fn closely(mut first: Instruction, rest: &[Instruction]) -> Option<Vec<Instruction>> {
    let (earlier, later) = (first.accesses(), rest[0].accesses());
    let distances = earlier.iter().flat_map(|a| {
        later
            .iter()
            .map(|b| latency::distance(&first.op, a, &rest[0].op, b))
    });
    first.control = Control::stall(distances.max().filter(|&cycles| cycles > 0)? as u8);
    let mut pair = [&[first], rest].concat();
    // An instruction that drains can hide a source that was late.
    if !latency::is_variable(&rest[0].op) && !latency::reads_late(&rest[0].op) {
        pair[1].control = Control::stall(latency::LONGEST as u8);
    }
    Some(pair)
}

/// `rest` with each input in turn taken from each word of `write`.
fn readers(write: Access, rest: &[Instruction]) -> Vec<Vec<Instruction>> {
    let mut readers = Vec::new();
    for (position, read) in rest[0].accesses().into_iter().enumerate() {
        if read.is_write() || read.file != write.file || read.index >= OWN_MEMORY.base.index() {
            continue;
        }
        for word in write.indices().step_by(read.count as usize) {
            let (mut reader, mut positions) = (rest.to_vec(), 0..);
            reader[0].visit_registers(|_, index, _, _| {
                if positions.next() == Some(position) {
                    *index = word - word % read.count;
                }
            });
            readers.push(reader);
        }
    }
    readers
}

fn lone_probes() -> Vec<Instruction> {
    let probes = GROUPS.iter().flat_map(Group::probes);
    let alone = probes.filter_map(|probe| <[Instruction; 1]>::try_from(probe.body).ok());
    alone.map(|[instruction]| instruction).collect()
}

/// The same instruction, with its one word of result as the high half of the pair.
fn into_high_word(&producer: &Instruction) -> Option<Instruction> {
    let (accesses, mut moved, mut positions) = (producer.accesses(), producer, 0..);
    let is_word = |access: &Access| {
        access.is_write() && access.count == 1 && matches!(access.file, RegFile::R | RegFile::UR)
    };
    let result = accesses.iter().position(is_word)?;
    moved.visit_registers(|_, index, _, _| {
        if positions.next() == Some(result) {
            *index += 1;
        }
    });
    Some(moved)
}

/// A form of each fixed-latency operation on vector registers. One pipe's need not all be alike.
fn operations() -> Vec<Instruction> {
    let mut seen = HashSet::new();
    lone_probes()
        .into_iter()
        .filter(|instruction| {
            let accesses = instruction.accesses();
            let is_vector = accesses
                .iter()
                .all(|access| matches!(access.file, RegFile::R | RegFile::P));
            let text = instruction.to_string();
            let mut words = text.split([' ', '.']);
            let name = words.next().map(String::from);
            let width = words
                .find(|word| ["WIDE", "HI", "F32", "MMA"].contains(word))
                .map(String::from);
            is_vector
                && !latency::is_variable(&instruction.op)
                && accesses.iter().any(Access::is_write)
                && seen.insert((name, width))
        })
        .collect()
}

/// Every producer before every way of reading its result, and of overwriting it.
fn cross(producers: &[Instruction], consumers: &[Vec<Instruction>]) -> Vec<Vec<Instruction>> {
    let mut pairs = Vec::new();
    for &first in producers.iter().filter(|first| first.guard.is_true()) {
        let write = first
            .accesses()
            .into_iter()
            .find(Access::is_write)
            .expect("every sample has a result");
        for rest in consumers {
            let seconds = readers(write, rest).into_iter().chain([rest.clone()]);
            pairs.extend(seconds.filter_map(|rest| closely(first, &rest)));
        }
    }
    pairs
}

/// The samples with each other, and each operation with a sample of each pipe.
pub fn pairs() -> Vec<Vec<Instruction>> {
    let each_alone = |all: &[Instruction]| Vec::from_iter(all.iter().map(|&one| vec![one]));
    let (samples, operations) = (samples(), operations());
    let mut pipes = HashSet::from([latency::Pipe::Uniform]);
    let mut of_each_pipe = samples.clone();
    of_each_pipe.retain(|sample| pipes.insert(latency::pipe(&sample.op)));
    let high_words = Vec::from_iter(samples.iter().filter_map(into_high_word));
    let mut pair_readers = [samples.clone(), uniform_readers()].concat();
    pair_readers.retain(|reader| {
        (reader.accesses().iter()).any(|access| !access.is_write() && access.count == 2)
    });
    [
        cross(&samples, &each_alone(&uniform_readers())),
        cross(&high_words, &each_alone(&pair_readers)),
        cross(&samples, &[each_alone(&samples), memory_samples()].concat()),
        cross(
            &operations,
            &[each_alone(&of_each_pipe), memory_samples()[..1].to_vec()].concat(),
        ),
        cross(&of_each_pipe, &each_alone(&operations)),
    ]
    .concat()
}

pub fn check(bench: &mut Bench) -> Outcome {
    let pairs = pairs();
    let mut late = Vec::new();
    for pair in &pairs {
        let mut drained = pair.clone();
        drained[0].control = Control::DRAIN;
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
