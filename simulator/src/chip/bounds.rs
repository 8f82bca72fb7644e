//! Global memory as a kernel sees it, with its accesses between buffers noticed.

use std::cell::OnceCell;

use simulator_sm::{Fault, GlobalMemory, Span};

use super::{AddressSpace, Annotations};

pub struct CheckedMemory<'a> {
    pub memory: &'a AddressSpace,
    pub annotations: &'a Annotations,
    pub first_stray: OnceCell<Fault>,
}

// SAFETY: each span is part of one of `memory`'s, with both its addresses moved alike.
unsafe impl GlobalMemory for CheckedMemory<'_> {
    fn span(&self, address: u64) -> Option<Span> {
        let whole = self.memory.span(address)?;
        let part = (self.annotations).allowed(whole.start..whole.start + whole.len, address)?;
        Some(Span {
            start: part.start,
            len: part.end - part.start,
            // SAFETY: the part lies in the whole.
            host: unsafe { whole.host.add((part.start - whole.start) as usize) },
            ..whole
        })
    }

    fn stray_span(&self, address: u64) -> Option<Span> {
        self.memory.span(address)
    }

    fn note_stray(&self, fault: Fault) {
        self.first_stray.get_or_init(|| fault);
    }
}
