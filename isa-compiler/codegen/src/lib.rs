//! From the IR to scheduled sm_90 instructions.

mod error;
mod options;

pub use error::Error;
pub use options::{MIN_REGISTER_LIMIT, OPTIONAL_PASSES, Options};

/// Compiles a kernel that [`isa_ir::optimize`] has put in legal form.
pub fn compile(
    _module: &isa_ir::Module,
    kernel: &isa_ir::Function,
    _options: &Options,
) -> error::Result<isa_abi::MachineCode> {
    Err(Error::Unsupported(kernel.name.clone()))
}
