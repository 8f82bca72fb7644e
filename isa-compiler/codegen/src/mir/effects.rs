//! What operations do besides writing their results.

use isa_sm90::{MemoryOrder, Op, RZ};

use super::Inst;

/// Whether it must run even if its results are unused.
pub fn has_effect(inst: &Inst) -> bool {
    inst.volatile
        || matches!(
            inst.op,
            Op::Store(_)
                | Op::Membar(_)
                | Op::Cctl(_)
                | Op::Errbar(_)
                | Op::Cgaerrbar(_)
                | Op::Bar(_)
                | Op::Warpsync(_)
                | Op::Bra(_)
                | Op::Yield(_)
        )
}

/// Whether it matters which lanes execute it together.
pub fn is_warp_wide(op: &Op) -> bool {
    matches!(
        op,
        Op::Bar(_) | Op::Warpsync(_) | Op::Shfl(_) | Op::Vote(_) | Op::Redux(_)
    )
}

/// Whether a loop could use it to wait for another work-item.
pub fn polls(inst: &Inst) -> bool {
    match inst.op {
        Op::Load(load) => inst.volatile && load.order != MemoryOrder::Constant,
        Op::Atomic(atomic) => atomic.dst != RZ,
        Op::AtomicCas(_) => true,
        _ => false,
    }
}
