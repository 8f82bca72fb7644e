//! A SPIR-V module, split into instructions and indexed.

mod index;
mod instruction;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::Op;

pub(crate) use index::{EntryPoint, Index, LinkageKind};
pub(crate) use instruction::{Id, Instruction, instructions};

use crate::error::{Result, malformed};

/// A parsed module and the values given to its specialisation constants. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) index: Arc<Index>,
    pub(crate) specialized: FxHashMap<u32, u64>,
}

impl Module {
    /// Checks the module's outline. Function bodies are checked when a kernel needs them.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(Self {
            index: Arc::new(Index::build(bytes)?),
            specialized: FxHashMap::default(),
        })
    }

    /// The size of the value that a specialisation constant takes, if the module has it.
    pub fn specialization_size(&self, spec_id: u32) -> Option<usize> {
        let constant = *self.index.specializations.get(&spec_id)?;
        let type_id = self.index.definition(constant).ok()?.optional(0)?;
        let definition = self.index.definition(type_id).ok()?;
        match (definition.op, definition.optional(1)) {
            (Op::TypeBool, _) => Some(1),
            (Op::TypeInt | Op::TypeFloat, Some(bits @ (8 | 16 | 32 | 64))) => {
                Some(bits as usize / 8)
            }
            _ => None,
        }
    }

    /// Sets a specialisation constant from a value of [`Self::specialization_size`] bytes.
    pub fn specialize(&mut self, spec_id: u32, value: &[u8]) -> Result<()> {
        let size = value.len();
        if self.specialization_size(spec_id) != Some(size) {
            return Err(malformed!(
                "no specialisation constant {spec_id} of {size} bytes"
            ));
        }
        let bits = (value.iter().rev()).fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.specialized.insert(spec_id, bits);
        Ok(())
    }
}
