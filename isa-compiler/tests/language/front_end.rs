//! Makes SPIR-V with Debian's clang-15, llvm-spirv-15 and spirv-as.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use isa_compiler::{Module, Options, PRELUDE};

const CLANG_ARGUMENTS: &str = "-cc1 -triple spir64 -no-opaque-pointers -O1 -disable-llvm-passes \
    -funroll-loops -cl-kernel-arg-info -finclude-default-header \
    -fdeclare-opencl-builtins -internal-isystem /usr/lib/llvm-15/lib/clang/15.0.6/include \
    -emit-llvm-bc -x cl - -o -";
const TRANSLATOR_ARGUMENTS: &str = "--spirv-mem2reg \
    --preserve-ocl-kernel-arg-type-metadata-through-string \
    --spirv-ext=+SPV_KHR_bit_instructions,+SPV_KHR_integer_dot_product,+SPV_KHR_subgroup_rotate \
    - -o -";
const LIBRARY_PATH: &str = "/usr/lib/clc/spirv64-mesa3d-.spv";

fn filter(program: &str, arguments: &str, input: &[u8]) -> Vec<u8> {
    let mut child = Command::new(program)
        .args(arguments.split_whitespace())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("this test needs {program}: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{program}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

pub fn spirv_of(source: &str) -> Vec<u8> {
    spirv_in_version("3.0", source)
}

pub fn spirv_in_version(version: &str, source: &str) -> Vec<u8> {
    let arguments = format!("{CLANG_ARGUMENTS} -cl-std=CL{version}");
    let source = format!("{PRELUDE}#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{source}");
    let bitcode = filter("clang-15", &arguments, source.as_bytes());
    filter("llvm-spirv-15", TRANSLATOR_ARGUMENTS, &bitcode)
}

pub fn module_of(source: &str) -> Module {
    Module::parse(&spirv_of(source)).unwrap()
}

/// Assembles SPIR-V text that starts after the memory model.
pub fn assemble(text: &str) -> Module {
    let text = format!(
        "OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n{text}"
    );
    Module::parse(&filter(
        "spirv-as",
        "--target-env spv1.4 - -o -",
        text.as_bytes(),
    ))
    .unwrap()
}

fn library() -> Result<Module, String> {
    static LIBRARY: LazyLock<Module> = LazyLock::new(|| {
        let bytes = std::fs::read(LIBRARY_PATH).expect("this test needs libclc-15");
        Module::parse(&bytes).unwrap()
    });
    Ok(LIBRARY.clone())
}

pub fn options() -> Options<'static> {
    Options {
        library: Some(&library),
        ..Options::default()
    }
}
