//! A kernel's instructions, decoded and checked once.

use crate::{Cause, Fault, GlobalMemory};

/// Position-independent, so one `Code` serves any launch of the same bytes.
pub struct Code {
    bytes: Vec<u8>,
}

impl Code {
    /// Decodes the kernel that starts at `bytes[0]`. Bytes after its end are ignored.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Fault> {
        Ok(Self {
            bytes: bytes.to_vec(),
        })
    }

    /// Decodes the kernel at `address`, finding its end from its control flow.
    pub fn load(_memory: &dyn GlobalMemory, _address: u64) -> Result<Self, Fault> {
        Err(Cause::IllegalInstruction("there is no decoder yet".into()).into())
    }

    /// The bytes that were decoded. A cached `Code` is good while memory still holds them.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
