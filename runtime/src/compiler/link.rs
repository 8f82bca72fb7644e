//! SPIR-V units to machine code.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use isa_abi::Program;
use isa_compiler::{Assumptions, Error, Module};

use super::cache::Entry;
use super::switches::Switches;
use super::{Binary, Failed, Log, Rules, Toolchain, Unit};

/// `home` is the folder of `libkatydid.so`.
pub fn link(home: &Path, binary: &Binary, log: &mut Log) -> Result<Program, Failed> {
    // Whoever sets a switch wants to see the compiler run.
    let entry = Switches::are_none().then(|| Entry::of(("code", &binary.units)));
    let entry = entry.flatten();
    if let Some(program) = entry.as_ref().and_then(Entry::read) {
        log::info!("took machine code from the cache");
        return Ok(program);
    }
    let program = link_on_a_thread(home, binary, None, log)?;
    entry.inspect(|entry| entry.write(&program));
    Ok(program)
}

/// Only the kernel at `index`, for launches that meet `assumptions`.
pub fn link_variant(
    home: &Path,
    binary: &Binary,
    index: usize,
    assumptions: &Assumptions,
) -> Result<Program, Log> {
    let mut log = Log::default();
    link_on_a_thread(home, binary, Some((index, assumptions)), &mut log).or(Err(log))
}

type Variant<'a> = Option<(usize, &'a Assumptions)>;

fn link_on_a_thread(
    home: &Path,
    binary: &Binary,
    variant: Variant,
    log: &mut Log,
) -> Result<Program, Failed> {
    let switches = Switches::from_environment().map_err(|advice| log.error(advice))?;
    isa_compiler::isolated(|| compile(home, binary, variant, &switches)).map_err(|error| {
        log.add(&error.to_string());
        Failed
    })
}

fn compile(
    home: &Path,
    binary: &Binary,
    variant: Variant,
    switches: &Switches,
) -> Result<Program, Error> {
    let modules: Vec<Module> = binary.units.iter().map(read).collect::<Result<_, _>>()?;
    let rules = binary.rules();
    let mut debug = switches.debug_options();
    debug.no_optimization |= rules.contains(Rules::OPT_DISABLE);
    let options = isa_compiler::Options {
        library: Some(&|| math_library(home)),
        math: rules.math(),
        uniform_groups: rules.contains(Rules::UNIFORM_GROUPS),
        debug,
    };
    let modules = Vec::from_iter(&modules);
    match variant {
        None => isa_compiler::compile(&modules, &options),
        Some((index, assumed)) => isa_compiler::compile_variant(&modules, &options, index, assumed),
    }
}

fn read(unit: &Unit) -> Result<Module, Error> {
    let mut module = Module::parse(&unit.spirv)?;
    for (id, value) in &unit.constants {
        module.specialize(*id, value)?;
    }
    Ok(module)
}

fn math_library(home: &Path) -> Result<Module, String> {
    static LIBRARY: OnceLock<Module> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library.clone());
    }
    let file = Toolchain::find_math_library(home)?;
    let blame = |error: &dyn std::fmt::Display| format!("{}: {error}", file.display());
    let bytes = fs::read(&file).map_err(|error| blame(&error))?;
    let library = Module::parse(&bytes).map_err(|error| blame(&error))?;
    Ok(LIBRARY.get_or_init(|| library).clone())
}
