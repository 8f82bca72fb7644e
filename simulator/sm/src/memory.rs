//! The GPU's address space, as the caller provides it.

use std::ptr::NonNull;

use crate::Fault;

/// A run of GPU addresses that is contiguous on the host.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u64,
    pub len: u64,
    /// The host's address of `start`.
    pub host: NonNull<u8>,
    pub writable: bool,
}

/// Resolves GPU addresses.
///
/// # Safety
///
/// A span stays valid for reads, and for writes if it is writable, as long as the borrow of
/// `self` that gave it: the executor caches spans for the length of one step. Its `host` and its
/// `start` are equal modulo 16. No Rust reference to its bytes is alive meanwhile.
pub unsafe trait GlobalMemory {
    /// The span that holds `address`, as long as possible, or `None` if it is not mapped.
    fn span(&self, address: u64) -> Option<Span>;

    /// For an access that no [`Self::span`] holds, the span in which it is to go ahead even so.
    fn stray_span(&self, _address: u64) -> Option<Span> {
        None
    }

    /// Hears of such an access, at most once for each turn of a warp.
    fn note_stray(&self, _fault: Fault) {}
}
