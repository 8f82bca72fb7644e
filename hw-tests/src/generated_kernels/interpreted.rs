//! Runs generated kernels in the IR's interpreter, which tells which half of the compiler is wrong.

use anyhow::{Context, Result};
use isa_compiler::{Module, Options, Translation};
use isa_ir::interpreter::{self, Launch, Memory};

use super::generator::Kernel;

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

/// Reads the SPIR-V in a program binary, which saves running the front end again.
pub fn read(binary: &[u8]) -> Result<Translation> {
    let start = (binary.windows(4).position(|word| word == SPIRV_MAGIC)).context("no SPIR-V")?;
    let length: u32 = bytemuck::pod_read_unaligned(&binary[start - 4..start]);
    let module = Module::parse(&binary[start..][..length as usize])?;
    let mut options = Options::default();
    options.math.fp32_correctly_rounded_divide_sqrt = true;
    Ok(isa_compiler::translate(&[&module], &options)?)
}

/// What the kernel leaves in its output.
pub fn run(module: &isa_ir::Module, kernel: &Kernel) -> Result<Vec<u8>> {
    let mut memory = Memory::default();
    let [output, input] =
        [&kernel.output.bytes, &kernel.input].map(|bytes| memory.add(bytes.clone()));
    let [width, height] = kernel.shape.map(|size| size as u32);
    let mut launch = Launch::new([1; 3], [width, height, 1]);
    launch.arguments =
        bytemuck::bytes_of(&[output, input, kernel.count.into(), kernel.wide, output]).into();
    launch.header.data_segment = memory.add_data(&module.data);
    let function = module.kernel(&kernel.name).context("no such kernel")?;
    interpreter::run(module, function, &launch, &mut memory)?;
    Ok(memory.buffer(output).to_vec())
}
