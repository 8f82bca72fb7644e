//! Moves private variables out of memory.

mod cells;
mod rename;
mod usage;

use rustc_hash::FxHashMap;
use usage::Usage;

use super::{Context, copies};
use crate::analysis::Cfg;
use crate::*;

/// An access that may hit at most this many places in its slot becomes a chain of selects.
const MAX_CHOICES: u32 = 4;

/// Promotes each slot whose address does not escape and is only used with constant offsets.
pub fn promote(f: &mut Function, _: &Context) -> bool {
    promote_slots(f, 0)
}

/// Promotes the slots from index `first` on.
pub fn promote_slots(f: &mut Function, first: usize) -> bool {
    if f.slots.len() == first {
        return false;
    }
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let mut usage = Usage::new(f, &cfg, first);
    let mut changed = false;
    for prepare in [forward_sources, expand_copies] {
        if prepare(f, &usage) {
            usage = Usage::new(f, &cfg, first);
            changed = true;
        }
    }
    rename::rename(f, &cfg, &usage) | changed
}

/// Reads a slot that is only ever a copy of read-only memory from that memory, and drops the writes
/// to a slot that is never read.
fn forward_sources(f: &mut Function, usage: &Usage) -> bool {
    if !usage
        .slots
        .iter()
        .any(|slot| slot.source().is_some() || slot.is_write_only())
    {
        return false;
    }
    f.rewrite(|b, id, inst| {
        let slot_of = |value| {
            usage
                .place(value)
                .map(|place| &usage.slots[place.slot.index()])
        };
        let addressed = slot_of(
            b.f[id]
                .args
                .first()
                .copied()
                .or(inst.results.first().copied())?,
        );
        let one = |value| Some(smallvec::smallvec![value]);
        match inst.op {
            Op::Store(_) | Op::MemCopy(_) | Op::MemSet(_)
                if addressed
                    .is_some_and(|slot| slot.source().is_some() || slot.is_write_only()) =>
            {
                Some(Values::new())
            }
            Op::Slot(_) => {
                let source = addressed?.source()?;
                one(if source.space == Space::Bank {
                    b.bank_address(source.offset as u32)
                } else {
                    b.data_address(source.space, source.offset)
                })
            }
            Op::PtrAdd => addressed?
                .source()
                .and_then(|_| one(b.ptr_add(inst.args[0], inst.args[1]))),
            Op::Load(access) => {
                let access = access.at_offset(addressed?.source()?.align);
                Some(b.inst(
                    Op::Load(access),
                    inst.flags,
                    &inst.args,
                    &b.f.types(&inst.results),
                ))
            }
            Op::MemCopy(access) => {
                let access = access.at_offset(slot_of(b.f[id].args[1])?.source()?.align);
                Some(b.inst(Op::MemCopy(access), inst.flags, &inst.args, &[]))
            }
            _ => None,
        }
    })
}

fn expand_copies(f: &mut Function, usage: &Usage) -> bool {
    let expands = |inst: &Inst| {
        matches!(inst.op, Op::MemCopy(_) | Op::MemSet(_))
            && inst
                .args
                .iter()
                .any(|&arg| usage.promotable_place(arg).is_some())
    };
    f.all_insts().any(expands)
        && f.rewrite(|b, _, inst| {
            let bytes = b.f.as_const(*inst.args.get(2)?).filter(|_| expands(inst))?;
            copies::expand_range(b, inst, 0..bytes);
            Some(Values::new())
        })
}

/// Replaces variable offsets into tiny slots with choices among constant ones.
pub fn select_elements(f: &mut Function, _: &Context) -> bool {
    if f.slots.is_empty() {
        return false;
    }
    let usage = Usage::new(f, &Cfg::new(f), 0);
    let is_tiny = |f: &Function, slot: SlotId| {
        let usage = &usage.slots[slot.index()];
        !usage.escapes
            && usage
                .stride
                .is_some_and(|stride| f.slots[slot.index()].size <= stride * MAX_CHOICES)
    };
    let mut offsets: FxHashMap<Value, Value> = FxHashMap::default();
    f.rewrite(|b, id, inst| {
        let pointer = *b.f[id].args.first()?;
        let place = usage
            .place(pointer)
            .filter(|place| is_tiny(b.f, place.slot))?;
        let offset = offsets.get(&pointer).copied().unwrap_or_else(|| b.i32(0));
        let access = match inst.op {
            Op::PtrAdd => {
                offsets.insert(inst.results[0], b.add(offset, inst.args[1]));
                return None;
            }
            Op::Load(access) | Op::Store(access) if place.offset.is_none() => access,
            _ => return None,
        };
        let (bytes, types) = (b.f.access_bytes(inst), b.f.types(b.f.accessed_values(inst)));
        let slot = b.op(Op::Slot(place.slot), &[]);
        let mut results: Values = inst
            .results
            .iter()
            .map(|&result| b.f.undef(b.ty(result)))
            .collect();
        for choice in (0..b.f.slots[place.slot.index()].size / bytes).map(|i| i * bytes) {
            let is_chosen = b.op_imm(Op::ICmp(Cond::EQ, Sign::Unsigned), offset, choice.into());
            let (address, access) = (b.ptr_offset(slot, choice.into()), access.at_offset(bytes));
            let held = b.inst(Op::Load(access), Flags::empty(), &[address], &types);
            if let Op::Store(_) = inst.op {
                let values: Values = inst.args[1..]
                    .iter()
                    .zip(held)
                    .map(|(&new, held)| b.select(is_chosen, new, held))
                    .collect();
                b.store(address, &values, access);
            } else {
                results
                    .iter_mut()
                    .zip(held)
                    .for_each(|(result, held)| *result = b.select(is_chosen, held, *result));
            }
        }
        Some(results)
    })
}

/// Sends values through new slots to the uses that `is_far` picks, given the blocks of definition
/// and use. Blocks can then be copied and rewired freely, until [`promote_slots`] with the returned
/// index repairs the SSA form.
pub fn demote(f: &mut Function, cfg: &Cfg, is_far: impl Fn(BlockId, BlockId) -> bool) -> usize {
    let first = f.slots.len();
    let homes = f.inst_blocks();
    let mut slots: FxHashMap<Value, SlotId> = FxHashMap::default();
    let access = Access::aligned(8);
    for &block in &cfg.rpo {
        let crosses = |&value: &Value| match f.def(value) {
            Def::Inst(id) => homes[id.index()] != block && is_far(homes[id.index()], block),
            Def::Param(home) => home != block && is_far(home, block),
            Def::Const(_) | Def::Undef => false,
        };
        let far: Vec<Value> = f.uses(block).filter(crosses).collect();
        if far.is_empty() {
            continue;
        }
        let body = std::mem::take(&mut f[block].insts);
        let mut b = Builder::new(f, block);
        let mut loaded = FxHashMap::default();
        for value in far {
            let slot = *slots.entry(value).or_insert_with(|| b.f.add_slot(8, 8));
            loaded.entry(value).or_insert_with(|| {
                let address = b.op(Op::Slot(slot), &[]);
                b.load(b.ty(value), address, access)
            });
        }
        f[block].insts.extend(body);
        f.map_uses(block, |value| loaded.get(&value).copied().unwrap_or(value));
    }
    for &block in cfg.rpo.iter().filter(|_| !slots.is_empty()) {
        let defined = f[block]
            .params
            .iter()
            .chain(f.insts(block).flat_map(|inst| &inst.results));
        let stored: Vec<_> = defined
            .filter_map(|value| Some((*value, *slots.get(value)?)))
            .collect();
        let mut b = Builder::new(f, block);
        for (value, slot) in stored {
            let address = b.op(Op::Slot(slot), &[]);
            b.store(address, &[value], access);
        }
    }
    first
}
