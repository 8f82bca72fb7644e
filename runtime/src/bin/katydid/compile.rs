//! `katydid compile`: the offline compiler.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use katydid::compiler::{self, Binary, BinaryKind, Failed, Log, Options, Stage, Unit};
use kmd_ioctl::hopper;

use crate::installation::Installation;

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();

/// The group for which occupancy is shown, unless the kernel requires another or allows less.
const USUAL_GROUP_SIZE: u32 = 256;
const WARP_ITEMS: u32 = 32;
const SM_WARPS: u32 = 64;

#[derive(clap::Args)]
pub struct Arguments {
    /// OpenCL C, SPIR-V or a program binary; - for standard input
    file: PathBuf,
    /// Write a binary for clCreateProgramWithBinary instead of the assembly
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Options as for clBuildProgram
    #[arg(last = true, value_name = "BUILD OPTIONS")]
    options: Vec<OsString>,
}

pub fn file(arguments: Arguments) -> Result<ExitCode> {
    let path = &arguments.file;
    let mut input = Vec::new();
    match path == Path::new("-") {
        true => io::copy(&mut io::stdin(), &mut input),
        false => fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut input)),
    }
    .with_context(|| format!("cannot read {}", path.display()))?;

    let mut words = arguments.options;
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    words.extend(folder.into_iter().flat_map(|f| ["-I".into(), f.into()]));
    let options = Options::from_words(words, Stage::Compile).map_err(|cause| anyhow!(cause))?;
    let installation = Installation::find()?;
    let home = installation.home();

    let mut log = Log::default();
    let built = read(home, path, input, &options, &mut log)
        .and_then(|binary| Ok((compiler::link(home, &binary, &mut log)?, binary)));
    eprint!("{}", log.0);
    let Ok((program, binary)) = built else {
        return Ok(ExitCode::FAILURE);
    };
    if program.kernels.is_empty() {
        eprintln!("katydid: {} has no kernel", path.display());
    }
    let listing = listing(&program, arguments.output.is_none())?;
    if let Some(output) = arguments.output {
        fs::write(&output, binary.to_bytes())
            .with_context(|| format!("cannot write {}", output.display()))?;
    }
    match io::stdout().write_all(listing.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn read(
    home: &Path,
    path: &Path,
    input: Vec<u8>,
    options: &Options,
    log: &mut Log,
) -> Result<Binary, Failed> {
    if Binary::is_binary(&input) {
        let binary = Binary::from_bytes(&input).map_err(|cause| log.error(cause))?;
        return Ok(Binary::gather([&binary], options));
    }
    let unit = if input.starts_with(&SPIRV_MAGIC) {
        Unit {
            rules: options.rules,
            constants: Vec::new(),
            spirv: input,
        }
    } else {
        // So that messages name the file.
        let line = format!(
            "#line 1 \"{}\"\n",
            path.as_os_str().as_bytes().escape_ascii()
        );
        let source = compiler::join_sources([line.as_bytes(), &input]);
        compiler::translate(home, &source, &[], options, log)?
    };
    Ok(Binary::of(BinaryKind::Executable, unit))
}

fn listing(program: &isa_abi::Program, with_assembly: bool) -> Result<String> {
    let mut text = String::new();
    for kernel in &program.kernels {
        let code = &kernel.code;
        let local = code
            .local_bytes
            .saturating_sub(isa_abi::LOCAL_RESERVED_BYTES);
        writeln!(
            text,
            "// kernel {}: {} registers, {} bytes spilled, {} private, {local} local, {}",
            kernel.name,
            code.registers,
            code.spill_bytes,
            code.private_bytes,
            occupancy(kernel)
        )?;
        if with_assembly {
            writeln!(text, "{}", isa_compiler::disassemble(code)?)?;
        }
    }
    Ok(text)
}

/// How many warps of the kernel an SM holds at once. Local arguments are not known here.
fn occupancy(kernel: &isa_abi::Kernel) -> String {
    let code = &kernel.code;
    let items = match kernel.required_group_size {
        Some(size) => size.into_iter().fold(1, u32::saturating_mul),
        None => USUAL_GROUP_SIZE.min(code.max_group_size()),
    };
    let launch = hopper::Launch {
        block: [items, 1, 1],
        registers: code.registers,
        shared_bytes: code.local_bytes,
        ..hopper::Launch::default()
    };
    let warps = match items <= code.max_group_size() {
        true => launch.groups_per_sm() * items.div_ceil(WARP_ITEMS),
        false => 0,
    };
    format!("occupancy {warps} of {SM_WARPS} warps in groups of {items}")
}
