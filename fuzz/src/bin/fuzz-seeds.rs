//! `fuzz-seeds FOLDER [SOURCE.cl]...` writes a corpus for each target, from the built-in seeds and
//! the sources.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use katydid::compiler::{Binary, BinaryKind};
use katydid_fuzz::seeds;

fn main() -> Result<()> {
    let mut paths = env::args_os().skip(1).map(PathBuf::from);
    let folder = paths
        .next()
        .context("usage: fuzz-seeds FOLDER [SOURCE.cl]...")?;
    let mut binaries = seeds::binaries()?;
    for source in paths {
        let unit = seeds::unit_of(&fs::read_to_string(source)?)?;
        binaries.push(Binary::of(BinaryKind::Executable, unit));
    }
    let write = |target: &str, bytes: &[u8]| {
        let name = format!("seed-{:08x}", crc32fast::hash(&bytes[..bytes.len() - 4]));
        fs::create_dir_all(folder.join(target))?;
        fs::write(folder.join(target).join(name), bytes)
    };
    for binary in &binaries {
        write("binary", &binary.to_bytes())?;
        binary
            .units
            .iter()
            .try_for_each(|unit| write("spirv", &unit.spirv))?;
    }
    Ok(())
}
