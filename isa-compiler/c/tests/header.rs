//! C programs that know only the header.

use std::fs;
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use isa_abi::{ImageDescriptor, LaunchHeader, PrintfHeader};
use isa_compiler::{Module, Options};
use katydid_compiler::{Argument, Constant, Kernel, Program, Source};
use tempfile::TempDir;

const LINK: &str = r#"cc -std=c11 -Wall -Wextra -Wpedantic -Werror -I"$CRATE/include" -o program"#;

/// A folder with the library under its soname.
struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let library = std::env::current_exe()
            .unwrap()
            .with_file_name("libkatydid_compiler.so");
        std::os::unix::fs::symlink(library, folder.path().join("libkatydid_compiler.so.0"))
            .unwrap();
        Self(folder)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn run(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path());
        shell
            .env("CRATE", env!("CARGO_MANIFEST_DIR"))
            .env("LD_LIBRARY_PATH", ".");
        let output = shell.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn link(&self, source: &str) {
        self.run(&format!("{LINK} {source} libkatydid_compiler.so.0"));
    }
}

#[test]
fn the_example_gets_the_code_that_the_driver_would() {
    let workshop = Workshop::new();
    let source = "kernel void turn(global float *x, local float4 *spare, short by) {
        local float row[64];
        row[get_local_id(0)] = sin(x[get_global_id(0)]);
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = row[(get_local_id(0) + by) % 64];
    }";
    fs::write(workshop.path().join("turn.cl"), source).unwrap();
    workshop.link("$CRATE/../../examples/compile_spirv.c");
    let printed = workshop.run(
        "clang-15 -target spir64 -O0 -fno-discard-value-names -Xclang -no-opaque-pointers -emit-llvm -c turn.cl
         llvm-spirv-15 turn.bc && ./program turn.spv",
    );

    let read = |name| fs::read(workshop.path().join(name)).unwrap();
    let module = Module::parse(&read("turn.spv")).unwrap();
    let program = isa_compiler::compile(&[&module], &Options::default()).unwrap();
    let code = &program.kernels[0].code;
    assert_eq!(read("turn.bin"), code.bytes);
    let expected = format!(
        "turn: {} bytes of code, {} registers, 1 barriers, 272 shared and 0 private bytes\n  \
         global x: 8 bytes at c[0][176]\n  local spare: 4 bytes at c[0][184]\n  \
         value by: 2 bytes at c[0][188]\n",
        code.bytes.len(),
        code.registers
    );
    assert_eq!(printed, expected);
}

#[test]
fn constants_printf_images_and_errors_work() {
    let workshop = Workshop::new();
    workshop.link("$CRATE/tests/calls.c");
    workshop.run("spirv-as --target-env spv1.2 $CRATE/tests/calls.spvasm -o - | ./program");
}

#[test]
fn the_header_has_our_layouts() {
    let mut claims = vec![
        format!("KATYDID_SHARED_WINDOW == {}", isa_abi::LOCAL_WINDOW),
        format!("KATYDID_LOCAL_WINDOW == {}", isa_abi::PRIVATE_WINDOW),
    ];
    macro_rules! same {
        ($name:literal, $rust:ty, $relation:literal: $($field:ident)*) => {
            let c = concat!("struct katydid_", $name);
            claims.push(format!("sizeof({c}) {} {}", $relation, size_of::<$rust>()));
            $(claims.push(format!("offsetof({c}, {}) == {}", stringify!($field), offset_of!($rust, $field)));)*
        };
    }
    same!("constant", Constant, "==": id value);
    same!("module", Source, "==": spirv constants);
    same!("argument", Argument, "==": name kind offset size local_alignment);
    same!("kernel", Kernel, "<": name code arguments registers barriers shared_bytes private_bytes
        bank_bytes max_group_size required_group_size required_sub_groups prints);
    same!("program", Program, "<": error kernels data relocations);
    same!("launch_header", LaunchHeader, "==": local_size work_dim first_global_id first_group
        group_count global_size global_offset enqueued_local_size data_segment printf_buffer);
    same!("image", ImageDescriptor, "==": address slice_pitch extent row_pitch format);
    same!("printf_header", PrintfHeader, "==": used capacity);

    let assertion = |claim| format!("_Static_assert({claim}, \"{claim}\");\n");
    let assertions = String::from_iter(claims.iter().map(assertion));
    let source = format!("#include <katydid_compiler.h>\n{assertions}int main(void) {{}}\n");
    let workshop = Workshop::new();
    fs::write(workshop.path().join("layouts.c"), source).unwrap();
    workshop.link("layouts.c");
}
