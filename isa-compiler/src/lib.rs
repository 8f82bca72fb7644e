//! SPIR-V to sm_90 machine code: a pure function, with no device and no OpenCL objects.

mod error;
mod options;

pub use error::Error;
pub use options::{DebugOptions, MathOptions, Options};

use error::Result;
use isa_abi::{MachineCode, Program};

/// A SPIR-V module, split into instructions and indexed.
#[derive(Clone, Debug)]
pub struct Module {}

fn unfinished<T>() -> Result<T> {
    Err(Error::Unsupported("reading SPIR-V".into()))
}

impl Module {
    pub fn parse(_bytes: &[u8]) -> Result<Self> {
        unfinished()
    }

    /// The size of the value that a specialisation constant takes, if the module has it.
    pub fn specialization_size(&self, _spec_id: u32) -> Option<usize> {
        None
    }

    pub fn specialize(&mut self, _spec_id: u32, _value: &[u8]) {}
}

/// Links `modules` by their imported and exported names, and compiles every kernel.
pub fn compile(_modules: &[&Module], _options: &Options) -> Result<Program> {
    unfinished()
}

pub fn disassemble(_code: &MachineCode) -> Result<String> {
    unfinished()
}

/// The text of the `records` that follow a launch's [`isa_abi::PrintfHeader`].
pub fn format_printf(_program: &Program, _data_address: u64, _records: &[u8]) -> Vec<u8> {
    Vec::new()
}
