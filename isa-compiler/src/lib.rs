//! SPIR-V to sm_90 machine code: a pure function, with no device and no OpenCL objects.

mod builtins;
mod environment;
mod error;
mod module;
mod options;
mod pipeline;
mod printf;
mod reader;

pub use environment::{
    EMPTY_ARRAY_LENGTH, SPIRV_CAPABILITIES, SPIRV_EXTENSIONS, SPIRV_INSTRUCTION_SETS,
    UNSIGNED_HINT_NOTE,
};
pub use error::Error;
pub use isa_ir::{Assumptions, Extent};
pub use module::Module;
pub use options::{DebugOptions, Dump, MathOptions, Options};
pub use pipeline::{Translation, compile, compile_variant, disassemble, isolated, translate};
pub use printf::format_printf;

/// OpenCL C to put before every source that clang and llvm-spirv are to turn into a [`Module`].
pub const PRELUDE: &str = include_str!("prelude.h");
