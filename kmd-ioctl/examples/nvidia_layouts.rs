//! Compares the NVIDIA back end's structures and numbers with a release's own headers.
//!
//!     cargo run -p kmd-ioctl --example nvidia_layouts -- PATH/TO/open-gpu-kernel-modules

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use kmd_ioctl::nvidia::Series;

const FOLDERS: [&str; 3] = [
    "src/common/sdk/nvidia/inc",
    "src/common/inc",
    "src/nvidia/arch/nvalloc/unix/include",
];
const HEADERS: &str = "stddef.h nvmisc.h nvos.h nvstatus.h nv-ioctl.h nv_escape.h nv-unix-nvos-params-wrappers.h \
    alloc/alloc_channel.h class/cl0000.h class/cl0005.h class/cl003e.h class/cl0040.h class/cl0070.h \
    class/cl0071.h class/cl0080.h class/cl2080.h class/cl9067.h class/cl90f1.h class/cla06c.h class/clb0b5sw.h \
    class/clc361.h class/clc661.h class/clc86f.h ctrl/ctrl0000/ctrl0000gpu.h ctrl/ctrl2080/ctrl2080ce.h \
    ctrl/ctrl2080/ctrl2080event.h ctrl/ctrl2080/ctrl2080fb.h ctrl/ctrl2080/ctrl2080gpu.h \
    ctrl/ctrl2080/ctrl2080gr.h ctrl/ctrla06c.h ctrl/ctrlc36f.h";

fn main() -> std::io::Result<ExitCode> {
    let Some(source) = std::env::args_os().nth(1).map(PathBuf::from) else {
        eprintln!("usage: nvidia_layouts PATH/TO/open-gpu-kernel-modules");
        return Ok(ExitCode::FAILURE);
    };
    let makefile = std::fs::read_to_string(source.join("version.mk"))?;
    let version = (makefile.lines())
        .find_map(|line| line.strip_prefix("NVIDIA_VERSION = "))
        .unwrap_or_default();
    let Some(series) = Series::of(version) else {
        eprintln!("first add the series of {version:?} to kmd-ioctl/src/nvidia/series.rs");
        return Ok(ExitCode::FAILURE);
    };
    let mut compiler = Command::new("cc");
    for folder in FOLDERS {
        compiler.arg("-I").arg(source.join(folder));
    }
    let mut compiler = compiler
        .args(["-fsyntax-only", "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()?;
    let assertions = series.c_assertions();
    if let Some(mut input) = compiler.stdin.take() {
        for header in HEADERS.split_whitespace() {
            writeln!(input, "#include <{header}>")?;
        }
        input.write_all(assertions.as_bytes())?;
    }
    if !compiler.wait()?.success() {
        return Ok(ExitCode::FAILURE);
    }
    println!(
        "{version}: {} sizes, offsets and numbers agree",
        assertions.lines().count()
    );
    Ok(ExitCode::SUCCESS)
}
