//! Decoded kernels, and what an instruction cache could still hold of older ones.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kmd_ioctl::GpuAddress;
use simulator_sm::Code;

use super::{AddressSpace, Fault};

/// More than any program runs in turn, and few enough to bound the memory.
const MAX_DECODED: usize = 1024;

/// Saves decoding a kernel at each launch. It always agrees with memory.
#[derive(Default)]
pub struct Decoded(HashMap<GpuAddress, Arc<Code>>);

impl Decoded {
    pub fn load(&mut self, memory: &AddressSpace, address: GpuAddress) -> Result<Arc<Code>, Fault> {
        if let Some(code) = self.0.get(&address)
            && memory.holds(address, code.bytes())
        {
            return Ok(code.clone());
        }
        if self.0.len() == MAX_DECODED {
            self.0.clear();
        }
        let code = Arc::new(Code::load(memory, address).map_err(|fault| fault.to_string())?);
        self.0.insert(address, code.clone());
        Ok(code)
    }
}

/// The code that a channel has run since it last invalidated. Before the first invalidation the
/// cache could hold anything.
#[derive(Default)]
pub struct InstructionCache(Option<BTreeMap<GpuAddress, Arc<Code>>>);

impl InstructionCache {
    pub fn invalidate(&mut self) {
        self.0 = Some(BTreeMap::new());
    }

    pub fn fetch(&mut self, address: GpuAddress, code: &Arc<Code>) -> Result<(), Fault> {
        let held = self
            .0
            .as_mut()
            .ok_or("the channel has never invalidated the instruction cache")?;
        if held.get(&address).is_some_and(|old| Arc::ptr_eq(old, code)) {
            return Ok(());
        }
        let end = address + code.bytes().len() as u64;
        for (&old_address, old) in held.range(..end) {
            let first_shared = address.max(old_address);
            let old_bytes = old
                .bytes()
                .get((first_shared - old_address) as usize..)
                .unwrap_or_default();
            let new_bytes = &code.bytes()[(first_shared - address) as usize..];
            if old_bytes.iter().zip(new_bytes).any(|(old, new)| old != new) {
                return Err(format!(
                    "the instruction cache still holds other code from {old_address:#x}"
                ));
            }
        }
        held.insert(address, code.clone());
        Ok(())
    }
}
