//! Cuts slots into cells, each of which becomes one variable.
//!
//! A cell is the widest naturally aligned lane that any access has at its place. Narrower lanes are
//! bit fields of it, and a lane that is not naturally aligned counts as its bytes.

use std::cmp::Reverse;

use super::usage::Usage;
use crate::analysis::Cfg;
use crate::*;

/// One value's worth of a load or a store.
#[derive(Clone, Copy)]
pub struct Lane {
    pub slot: SlotId,
    pub offset: i64,
    pub ty: Type,
}

impl Lane {
    /// The lanes of an access to a promotable slot.
    pub fn all_of(
        f: &Function,
        usage: &Usage,
        inst: &Inst,
    ) -> Option<smallvec::SmallVec<[Lane; 4]>> {
        let (Op::Load(_) | Op::Store(_)) = inst.op else {
            return None;
        };
        let (slot, start) = usage.promotable_place(inst.args[0])?;
        let types = f.types(f.accessed_values(inst));
        Some(
            types
                .into_iter()
                .zip(0..)
                .map(|(ty, i)| Lane {
                    slot,
                    offset: start + i * i64::from(ty.bytes()),
                    ty,
                })
                .collect(),
        )
    }

    /// Itself if it is naturally aligned, or else its bytes.
    pub fn pieces(self) -> impl Iterator<Item = Lane> {
        let bytes = i64::from(self.ty.bytes());
        let (count, ty) = if self.offset % bytes == 0 {
            (1, self.ty)
        } else {
            (bytes, Type::I8)
        };
        (0..count).map(move |i| Lane {
            offset: self.offset + i,
            ty,
            ..self
        })
    }
}

/// In order of slot and offset.
pub struct Cells(pub Vec<Lane>);

impl Cells {
    pub fn new(f: &Function, cfg: &Cfg, usage: &Usage) -> Cells {
        let insts = cfg.rpo.iter().flat_map(|&block| f.insts(block));
        let mut lanes: Vec<Lane> = insts
            .filter_map(|inst| Lane::all_of(f, usage, inst))
            .flatten()
            .flat_map(Lane::pieces)
            .collect();
        // Pointers are preferred, as they would lose their provenance in an integer.
        lanes.sort_unstable_by_key(|lane| {
            (lane.slot, lane.offset, Reverse((lane.ty.bits(), lane.ty)))
        });
        lanes.dedup_by(|lane, cell| {
            lane.slot == cell.slot && lane.offset < cell.offset + i64::from(cell.ty.bytes())
        });
        Cells(lanes)
    }

    /// The index of the cell that holds a piece.
    pub fn find(&self, piece: Lane) -> usize {
        self.0
            .partition_point(|cell| (cell.slot, cell.offset) <= (piece.slot, piece.offset))
            - 1
    }
}

pub fn extract(b: &mut Builder, whole: Value, offset: u64, ty: Type) -> Value {
    let from = b.ty(whole);
    if from.bits() == ty.bits() {
        return b.bitcast(whole, ty);
    }
    if from.bits() == 64 {
        let half = b.halves(whole)[offset as usize / 4];
        return extract(b, half, offset % 4, ty);
    }
    let bits = b.bitcast(whole, from.as_int());
    let shifted = b.op_imm(Op::Shr(Sign::Unsigned), bits, offset * 8);
    let field = b.resize(shifted, ty.as_int(), Sign::Unsigned);
    b.bitcast(field, ty)
}

pub fn insert(b: &mut Builder, whole: Value, offset: u64, part: Value) -> Value {
    let (ty, part_ty) = (b.ty(whole), b.ty(part));
    let bits = if ty.bits() == part_ty.bits() {
        part
    } else if ty.bits() == 64 {
        let mut halves = b.halves(whole);
        let half = &mut halves[offset as usize / 4];
        *half = insert(b, *half, offset % 4, part);
        b.op(Op::Pack, &halves)
    } else {
        let (old, field) = (
            b.bitcast(whole, ty.as_int()),
            b.bitcast(part, part_ty.as_int()),
        );
        let kept = b.op_imm(Op::And, old, !(part_ty.mask() << (offset * 8)));
        let field = b.resize(field, ty.as_int(), Sign::Unsigned);
        let shifted = b.op_imm(Op::Shl, field, offset * 8);
        b.or(kept, shifted)
    };
    b.bitcast(bits, ty)
}
