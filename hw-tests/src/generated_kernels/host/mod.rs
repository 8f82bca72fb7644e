//! The reference: the same source, compiled by clang for the host's processor without any
//! optimisation. It shares clang's parser with the driver, and nothing else.

mod library;

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use opencl_client::process::katydid_library;
use tempfile::TempDir;

use super::generator::{Kernel, MAX_GROUP_SIZE, source_of};
use crate::ladder::skip;

const SUB_GROUP_SIZE: usize = 32;
const CLANG_ARGUMENTS: &str = "-cc1 -triple x86_64-linux-gnu -emit-obj -mrelax-all \
    -mrelocation-model pic -pic-level 2 -disable-free -disable-llvm-verifier -discard-value-names \
    -O0 -w -fwrapv -ffp-contract=off -x cl -cl-std=CL2.0 -finclude-default-header \
    -fdeclare-opencl-builtins -Dcl_khr_subgroup_shuffle";

pub struct Host {
    /// Has clang's `bin` and `lib`.
    root: PathBuf,
    folder: TempDir,
}

impl Host {
    /// Builds a runner that has the built-in functions for these seeds.
    pub fn new(seeds: Range<u64>) -> Result<Self> {
        let roots = [
            katydid_library()?.with_file_name("katydid"),
            "/usr/lib/llvm-15".into(),
        ];
        let root = roots
            .into_iter()
            .find(|root| root.join("bin/clang-15").exists());
        let (Some(root), Ok(_)) = (root, Command::new("cc").arg("--version").output()) else {
            skip("its reference needs clang-15 and cc");
        };
        let host = Self {
            root,
            folder: tempfile::tempdir()?,
        };
        let folder = host.folder.path();
        host.compile(&library::source(seeds), folder)?;
        fs::write(folder.join("runner.c"), include_str!("runner.c"))?;
        let arguments = ["runner.c", "source.o", "-rdynamic", "-lm", "-o", "runner"];
        run(Command::new("cc").args(sizes()).args(arguments), folder)?;
        Ok(host)
    }

    /// What each kernel leaves in its output.
    pub fn run(&self, kernels: &[Kernel]) -> Result<Vec<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        self.compile(&source_of(kernels), folder)?;
        run(
            Command::new("cc").args(["-shared", "source.o", "-o", "kernels.so"]),
            folder,
        )?;

        let mut launches = Vec::new();
        for kernel in kernels {
            let (output, input) = (&kernel.output.bytes, &kernel.input);
            let header = [
                kernel.seed,
                output.len() as u64,
                input.len() as u64,
                kernel.count.into(),
                kernel.wide,
                kernel.shape[0] as u64,
                kernel.shape.iter().product::<usize>() as u64,
            ];
            launches.extend([bytemuck::bytes_of(&header), output, input].concat());
        }
        fs::write(folder.join("launches"), launches)?;
        let mut runner = Command::new(self.folder.path().join("runner"));
        runner
            .arg("./kernels.so")
            .stdin(File::open(folder.join("launches"))?);
        let outputs = run(&mut runner, folder)?;
        let mut rest = &outputs[..];
        let next = |kernel: &Kernel| Some(rest.split_off(..kernel.output.bytes.len())?.to_vec());
        (kernels.iter().map(next).collect::<Option<_>>()).context("the host gave too little")
    }

    /// Leaves `source.o` in `folder`.
    fn compile(&self, source: &str, folder: &Path) -> Result<()> {
        fs::write(folder.join("source.cl"), source)?;
        let release =
            (self.root.join("lib/clang").read_dir()?.next()).context("clang has no headers")?;
        let mut clang = Command::new(self.root.join("bin/clang-15"));
        clang
            .env("LD_LIBRARY_PATH", self.root.join("lib"))
            .stdin(Stdio::null());
        clang.args(CLANG_ARGUMENTS.split_whitespace()).args(sizes());
        clang
            .arg("-internal-isystem")
            .arg(release?.path().join("include"));
        run(clang.args(["source.cl", "-o", "source.o"]), folder).map(drop)
    }
}

fn sizes() -> [String; 2] {
    [
        format!("-DMAX_GROUP_SIZE={MAX_GROUP_SIZE}"),
        format!("-DSUB_GROUP_SIZE={SUB_GROUP_SIZE}"),
    ]
}

fn run(command: &mut Command, folder: &Path) -> Result<Vec<u8>> {
    let output = command.current_dir(folder).output()?;
    let (program, messages) = (
        command.get_program().display(),
        String::from_utf8_lossy(&output.stderr),
    );
    ensure!(
        output.status.success(),
        "on the host, {program} failed ({}): {messages}",
        output.status
    );
    Ok(output.stdout)
}
