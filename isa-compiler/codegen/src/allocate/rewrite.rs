//! Spells out an allocated function in real instructions.

use isa_sm90::*;

use super::moves::Move;
use super::{Allocation, Place};
use crate::error::{Error, Result};
use crate::limits::UNIFORM_SCRATCH;
use crate::mir::{Block, Kind};
use crate::truth_table::{A, B, C};

/// Slots start at the private address `spill_start`.
pub fn rewrite(allocation: &Allocation, spill_start: u32) -> Result<Vec<Block<Instruction>>> {
    let function = &allocation.function;
    let mut blocks = Vec::with_capacity(function.blocks.len());
    for (index, block) in function.blocks.iter().enumerate() {
        let mut code = Vec::with_capacity(block.insts.len());
        for inst in &block.insts {
            if let Some(copy) = inst.as_copy() {
                spell_moves(&allocation.moves([copy]), spill_start, &mut code)?;
                continue;
            }
            let mut inst = *inst;
            function
                .vars
                .assign(&mut inst, |var| allocation.place(var).index);
            match inst.op {
                Op::Redux(redux) => {
                    code.push(Instruction::new(Redux {
                        dst: UNIFORM_SCRATCH,
                        ..redux
                    }));
                    code.push(Instruction::new(Mov {
                        dst: redux.dst,
                        src: UNIFORM_SCRATCH.into(),
                    }));
                }
                Op::AtomicCas(cas) => {
                    let data = cas.compare.part(if cas.wide { 2 } else { 1 });
                    code.push(Instruction::new(AtomicCas { data, ..cas }).when(inst.guard));
                }
                _ => code.push(inst.instruction()),
            }
        }
        spell_moves(
            &allocation.moves(function.copies_out_of(index)),
            spill_start,
            &mut code,
        )?;
        blocks.push(Block {
            phis: Vec::new(),
            insts: code,
            preds: block.preds.clone(),
            succs: block.succs.clone(),
            divergent: block.divergent,
        });
    }
    Ok(blocks)
}

fn spell_moves(moves: &[Move], spill_start: u32, code: &mut Vec<Instruction>) -> Result<()> {
    for &step in moves {
        match step {
            Move::Copy { dst, src } => {
                let op = copy(dst, src, spill_start);
                let op =
                    op.ok_or_else(|| Error::Bug(format!("no copy to {dst:?} from {src:?}")))?;
                code.push(Instruction::new(op));
            }
            Move::Swap(a, b) => {
                code.extend([a, b, a].map(|dst| Instruction::new(exclusive_or(dst, a, b))))
            }
        }
    }
    Ok(())
}

fn exclusive_or(dst: Place, a: Place, b: Place) -> Op {
    if dst.kind == Kind::PREDICATE {
        let [dst, a, b] = [dst, a, b].map(|place| Pred::P(place.index));
        return predicate_logic(dst, [a, b, PT], A ^ B);
    }
    let [dst, a, b] = [dst, a, b].map(|place| Reg::R(place.index));
    Lop3 {
        dst,
        a: a.into(),
        b: b.into(),
        table: A ^ B,
        ..Lop3::default()
    }
    .into()
}

fn predicate_logic(dst: Pred, srcs: [Pred; 3], table: u8) -> Op {
    Plop3 {
        dst: [dst, PT],
        srcs: srcs.map(PredSrc::from),
        tables: [table, 0],
    }
    .into()
}

fn register(place: Place) -> Option<Reg> {
    match place.kind {
        Kind::VECTOR => Some(Reg::R(place.index)),
        Kind::UNIFORM => Some(Reg::UR(place.index)),
        Kind::Constant(0) => Some(RZ),
        _ => None,
    }
}

/// A predicate that is not in a predicate register is 0 or 1.
fn copy(dst: Place, src: Place, spill_start: u32) -> Option<Op> {
    let address = |slot: Place| Address {
        offset: (spill_start + 4 * slot.index) as i32,
        ..Address::default()
    };
    let (space, predicate) = (Space::Local, Pred::P(dst.index));
    Some(match (dst.kind, src.kind) {
        (Kind::Slot, _) => Store {
            space,
            address: address(dst),
            data: register(src)?,
            ..Store::default()
        }
        .into(),
        (_, Kind::Slot) => Load {
            space,
            dst: register(dst)?,
            address: address(src),
            ..Load::default()
        }
        .into(),
        (Kind::PREDICATE, Kind::PREDICATE) => {
            predicate_logic(predicate, [Pred::P(src.index), PT, PT], A)
        }
        (Kind::PREDICATE, Kind::UNIFORM_PREDICATE) => {
            predicate_logic(predicate, [PT, PT, Pred::UP(src.index)], C)
        }
        (Kind::PREDICATE, Kind::Constant(bits)) => {
            predicate_logic(predicate, [PT; 3], if bits == 0 { 0 } else { A & B & C })
        }
        (Kind::PREDICATE, Kind::VECTOR) => Isetp {
            dst: predicate,
            a: register(src)?.into(),
            compare: IntCompare::Ne,
            ..Isetp::default()
        }
        .into(),
        (Kind::VECTOR, Kind::PREDICATE) => {
            let cond = !PredSrc::from(Pred::P(src.index));
            Sel {
                dst: register(dst)?,
                a: RZ.into(),
                b: Src::imm(1),
                cond,
            }
            .into()
        }
        (_, Kind::Bank(offset)) => Ldc {
            dst: register(dst)?,
            offset: offset as i32,
            ..Ldc::default()
        }
        .into(),
        (_, Kind::Constant(bits @ 1..)) => Mov {
            dst: register(dst)?,
            src: Src::imm(bits),
        }
        .into(),
        _ => Mov {
            dst: register(dst)?,
            src: register(src)?.into(),
        }
        .into(),
    })
}
