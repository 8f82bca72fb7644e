//! Valid inputs to start from.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use katydid::compiler::{self, Binary, BinaryKind, Log, Options, Rules, Stage, Unit};

/// Small programs, apart by empty lines, that between them use every part of the reader.
const PROGRAMS: &str = include_str!("../seeds/programs.cl");
const ASSEMBLY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/rare.spvasm");
const LINKED: [&str; 2] = [
    "extern constant int table[2]; int twice(int);
     kernel void k(global int *o) { *o = twice(table[*o]); }",
    "constant int table[] = {5, 20}; int twice(int x) { return x * 2; }",
];

/// Their units are the seeds for SPIR-V.
pub fn binaries() -> Result<Vec<Binary>> {
    let sources = PROGRAMS
        .split("\n\n")
        .map(|source| Ok(vec![unit_of(source)?]));
    let others = [
        LINKED.into_iter().map(unit_of).collect(),
        assembled().map(|unit| vec![unit]),
    ];
    let kind = BinaryKind::Executable;
    (sources.chain(others))
        .map(|units| {
            Ok(Binary {
                kind,
                units: units?,
            })
        })
        .collect()
}

pub fn unit_of(source: &str) -> Result<Unit> {
    let options = Options::parse(b"-cl-std=CL3.0", Stage::Compile).map_err(|e| anyhow!("{e}"))?;
    let mut log = Log::default();
    compiler::translate(Path::new(""), source.as_bytes(), &[], &options, &mut log)
        .map_err(|_| anyhow!("{source}\n{}", log.0))
}

fn assembled() -> Result<Unit> {
    let output = Command::new("spirv-as")
        .args(["--target-env", "spv1.4", ASSEMBLY, "-o", "-"])
        .output()
        .context("cannot run spirv-as")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(Unit {
        rules: Rules::empty(),
        constants: vec![(0, 3u32.to_le_bytes().into())],
        spirv: output.stdout,
    })
}
