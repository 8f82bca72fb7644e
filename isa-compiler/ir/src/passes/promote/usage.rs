//! How each slot is used.

use crate::analysis::Cfg;
use crate::*;

/// Copies and fills of more bytes than this keep their slots in memory.
const MAX_EXPANDED_BYTES: u64 = 2048;

#[derive(Clone, Copy)]
pub struct Place {
    pub slot: SlotId,
    pub offset: Option<i64>,
}

/// A fixed place in the bank or among the program's constants.
#[derive(Clone, Copy)]
pub struct Source {
    pub space: Space,
    pub offset: u64,
    pub align: u32,
}

#[derive(Clone, Default)]
pub struct SlotUsage {
    /// Its address is used other than to read and write it plainly.
    pub escapes: bool,
    /// The least distance between the places that an access with a variable offset may hit.
    pub stride: Option<u32>,
    is_read: bool,
    writes: u32,
    copied_from: Option<Source>,
}

impl SlotUsage {
    /// Where all its contents come from.
    pub fn source(&self) -> Option<Source> {
        self.copied_from
            .filter(|_| self.writes == 1 && !self.escapes)
    }

    pub fn is_write_only(&self) -> bool {
        !self.escapes && !self.is_read && self.writes > 0
    }
}

pub struct Usage {
    pub slots: Vec<SlotUsage>,
    places: Vec<Option<Place>>,
}

impl Usage {
    /// Slots before `first` count as escaping.
    pub fn new(f: &Function, cfg: &Cfg, first: usize) -> Usage {
        let slots = (0..f.slots.len())
            .map(|i| SlotUsage {
                escapes: i < first,
                ..SlotUsage::default()
            })
            .collect();
        let mut usage = Usage {
            slots,
            places: vec![None; f.value_count()],
        };
        for &block in &cfg.rpo {
            f.insts(block).for_each(|inst| usage.record(f, inst));
            for value in f[block].terminator.uses() {
                if let Some(place) = usage.place(value) {
                    usage.slots[place.slot.index()].escapes = true;
                }
            }
        }
        usage
    }

    pub fn place(&self, pointer: Value) -> Option<Place> {
        self.places.get(pointer.index()).copied().flatten()
    }

    /// The slot and offset of a pointer into a slot that can leave memory.
    pub fn promotable_place(&self, pointer: Value) -> Option<(SlotId, i64)> {
        let Place { slot, offset } = self.place(pointer)?;
        let usage = &self.slots[slot.index()];
        (!usage.escapes && usage.stride.is_none()).then_some((slot, offset.unwrap_or(0)))
    }

    fn record(&mut self, f: &Function, inst: &Inst) {
        if let Op::Slot(slot) = inst.op {
            self.places[inst.results[0].index()] = Some(Place {
                slot,
                offset: Some(0),
            });
        }
        for (i, &arg) in inst.args.iter().enumerate() {
            let Some(Place { slot, offset }) = self.place(arg) else {
                continue;
            };
            let (variable, usage) = (f.slots[slot.index()], &mut self.slots[slot.index()]);
            let stride = match (inst.op, i) {
                (Op::PtrAdd, _) => {
                    let step = f.as_const(inst.args[1]);
                    let offset = offset
                        .zip(step)
                        .map(|(offset, step)| Type::I32.signed(step.wrapping_add_signed(offset)));
                    self.places[inst.results[0].index()] = Some(Place { slot, offset });
                    continue;
                }
                (Op::Load(access) | Op::Store(access), 0) if is_plain(f, inst, access) => {
                    let bytes = f.access_bytes(inst);
                    offset
                        .is_none()
                        .then_some(if bytes <= access.align.min(variable.align) {
                            bytes
                        } else {
                            0
                        })
                }
                (Op::MemCopy(access) | Op::MemSet(access), _) if !access.volatile => {
                    let bytes = f.as_const(inst.args[2]);
                    if i == 0 && offset == Some(0) && bytes == Some(variable.size.into()) {
                        usage.copied_from = source(f, inst, access);
                    }
                    (offset.is_none() || bytes.is_none_or(|bytes| bytes > MAX_EXPANDED_BYTES))
                        .then_some(0)
                }
                _ => {
                    usage.escapes = true;
                    continue;
                }
            };
            usage.stride = stride.into_iter().chain(usage.stride).min();
            if i == 0 && !matches!(inst.op, Op::Load(_)) {
                usage.writes += 1;
            } else {
                usage.is_read = true;
            }
        }
    }
}

/// Nothing can watch a private variable, volatile or not. But a volatile float is how programs ask
/// that a result be rounded, and not contracted.
fn is_plain(f: &Function, inst: &Inst, access: Access) -> bool {
    let has_floats = || {
        f.accessed_values(inst)
            .iter()
            .any(|&value| f.ty(value).is_float())
    };
    access.narrow.is_none() && !(access.volatile && has_floats())
}

fn source(f: &Function, copy: &Inst, access: Access) -> Option<Source> {
    let space = f.ty(copy.args[1]).space()?;
    let (base, offset) = f.base_and_offset(copy.args[1]);
    let offset = match space {
        Space::Bank => f.as_const(copy.args[1])?,
        Space::Constant if f.bank_offset(base) == Some(builder::DATA_SEGMENT_OFFSET) => {
            offset as u64
        }
        _ => return None,
    };
    Some(Source {
        space,
        offset,
        align: access.align,
    })
}
