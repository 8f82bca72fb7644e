//! Coarse-grained shared virtual memory: buffers whose host view has their GPU address.

use std::collections::BTreeMap;

use parking_lot::RwLock;

use super::{HostAddress, Memory};
use crate::object::Ref;

/// A context's allocations, by their first address.
#[derive(Default)]
pub struct SharedMemory(RwLock<BTreeMap<HostAddress, Ref<Memory>>>);

impl SharedMemory {
    pub fn add(&self, address: HostAddress, allocation: Ref<Memory>) {
        self.0.write().insert(address, allocation);
    }

    /// Commands that use the allocation keep it until they end.
    pub fn free(&self, address: HostAddress) {
        let allocation = self.0.write().remove(&address);
        drop(allocation);
    }

    /// The allocation that holds `address`, and the offset in it.
    pub fn find(&self, address: HostAddress) -> Option<(Ref<Memory>, u64)> {
        let allocations = self.0.read();
        let (start, allocation) = allocations.range(..=address).next_back()?;
        let offset = (address.0 - start.0) as u64;
        (offset < allocation.size).then(|| (allocation.clone(), offset))
    }
}
