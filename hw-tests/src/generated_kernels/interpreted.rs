//! Runs a generated kernel in the IR's interpreter, to tell which half of the compiler is wrong.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use isa_ir::interpreter::{self, Launch, Memory};

use super::generator::{GROUP_SIZE, Generated};

const FRONT_END: &str = "clang-15 -x cl -target spir64 -c -emit-llvm -w -O1 \
    -Xclang -no-opaque-pointers -Xclang -disable-llvm-passes - -o - | llvm-spirv-15 - -o -";

/// The results before and after optimisation.
pub fn run(kernel: &Generated) -> Result<[Vec<u64>; 2]> {
    let module = isa_compiler::Module::parse(&spirv(&kernel.source)?)?;
    let mut translation = isa_compiler::translate(&[&module], &Default::default())?;
    let plain = interpret(&translation.ir, kernel)?;
    isa_ir::optimize(
        &mut translation.ir,
        &isa_ir::Options {
            verify: true,
            ..Default::default()
        },
    )?;
    Ok([plain, interpret(&translation.ir, kernel)?])
}

fn spirv(source: &str) -> Result<Vec<u8>> {
    if Command::new("clang-15").arg("--version").output().is_err() {
        crate::ladder::skip("it runs clang-15 itself, which is not on PATH");
    }
    let mut child = Command::new("sh")
        .args(["-c", FRONT_END])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    write!(
        child.stdin.take().context("a pipe")?,
        "{}{source}",
        isa_compiler::PRELUDE
    )?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "`{FRONT_END}` failed");
    Ok(output.stdout)
}

fn interpret(module: &isa_ir::Module, kernel: &Generated) -> Result<Vec<u64>> {
    let mut memory = Memory::default();
    let buffers = [
        vec![0; 8 * kernel.expected.len()],
        bytemuck::cast_slice(&kernel.input).to_vec(),
    ]
    .map(|bytes| memory.add(bytes));
    let mut launch = Launch::new([1; 3], [GROUP_SIZE as u32, 1, 1]);
    launch.arguments = bytemuck::cast_slice(&buffers).to_vec();
    launch.header.data_segment = memory.add_data(&module.data);
    interpreter::run(
        module,
        module.kernel("generated").context("the kernel")?,
        &launch,
        &mut memory,
    )?;
    Ok(memory
        .buffer(buffers[0])
        .chunks(8)
        .map(bytemuck::pod_read_unaligned)
        .collect())
}
