//! The addresses of a kernel's local variables and private slots.

use crate::{Function, LocalId, Module, Op, SlotId, Variable};

/// Private memory starts with these unused bytes, so that no slot has the null address.
pub(crate) const PRIVATE_RESERVED_BYTES: u32 = 16;

/// Sizes saturate, so a variable that is too large shows as a size over the limit.
#[derive(Clone, Debug)]
pub struct Layout {
    locals: Vec<u32>,
    slots: Vec<u32>,
    /// The end of the local variables, at least [`isa_abi::LOCAL_RESERVED_BYTES`].
    pub local_bytes: u32,
    /// The end of the slots; 0 if there are none.
    pub private_bytes: u32,
}

impl Layout {
    /// Places the function's slots, and the local variables that it or its callees name.
    pub fn new(module: &Module, f: &Function) -> Layout {
        let mut used = vec![false; module.locals.len()];
        let mut called = vec![false; module.functions.len()];
        let mut pending = vec![f];
        while let Some(f) = pending.pop() {
            for inst in f.block_ids().flat_map(|block| f.insts(block)) {
                match inst.op {
                    Op::Local(local) => used[local.index()] = true,
                    Op::Call(callee) if !called[callee.index()] => {
                        called[callee.index()] = true;
                        pending.push(&module[callee]);
                    }
                    _ => {}
                }
            }
        }
        let mut local_bytes = isa_abi::LOCAL_RESERVED_BYTES;
        let locals = module.locals.iter().zip(used);
        let locals = locals
            .map(|(local, used)| {
                if used {
                    place(&mut local_bytes, local)
                } else {
                    0
                }
            })
            .collect();
        let mut private_bytes = if f.slots.is_empty() {
            0
        } else {
            PRIVATE_RESERVED_BYTES
        };
        let slots = f
            .slots
            .iter()
            .map(|slot| place(&mut private_bytes, slot))
            .collect();
        Layout {
            locals,
            slots,
            local_bytes,
            private_bytes,
        }
    }

    pub fn local(&self, local: LocalId) -> u32 {
        self.locals[local.index()]
    }

    pub fn slot(&self, slot: SlotId) -> u32 {
        self.slots[slot.index()]
    }
}

pub(crate) fn place(end: &mut u32, variable: &Variable) -> u32 {
    let start = end
        .checked_next_multiple_of(variable.align)
        .unwrap_or(u32::MAX);
    *end = start.saturating_add(variable.size);
    start
}
