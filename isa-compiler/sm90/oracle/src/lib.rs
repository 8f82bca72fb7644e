//! Runs ptxas and nvdisasm for tests. Everything here panics with the tool's own message.

use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfBytes;
use elf::endian::LittleEndian;

pub struct Function {
    pub name: String,
    pub code: Vec<u8>,
    /// Constant bank 2, which holds jump tables.
    pub constants: Vec<u8>,
}

/// The sm_90 code that ptxas makes of `ptx` at an optimisation level from 0 to 3.
pub fn ptxas(ptx: &str, level: u8) -> Vec<Function> {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (
        folder.path().join("in.ptx"),
        folder.path().join("out.cubin"),
    );
    std::fs::write(&input, ptx).unwrap();
    run(tool("ptxas")
        .args(["-arch=sm_90", &format!("-O{level}"), "-o"])
        .args([&output, &input]));
    let cubin = std::fs::read(output).unwrap();
    let cubin = ElfBytes::<LittleEndian>::minimal_parse(&cubin).unwrap();
    let (Some(sections), Some(names)) = cubin.section_headers_with_strtab().unwrap() else {
        panic!("the cubin has no named sections");
    };
    let function = |section: elf::section::SectionHeader| {
        let name = names
            .get(section.sh_name as usize)
            .unwrap()
            .strip_prefix(".text.")?
            .to_owned();
        let constants = cubin
            .section_header_by_name(&format!(".nv.constant2.{name}"))
            .unwrap();
        Some(Function {
            name,
            constants: constants.map_or(Vec::new(), |bank| {
                cubin.section_data(&bank).unwrap().0.to_vec()
            }),
            code: cubin.section_data(&section).unwrap().0.to_vec(),
        })
    };
    sections.iter().filter_map(function).collect()
}

/// The text of each instruction, without reuse marks. A start is slow, so pass many at once.
pub fn nvdisasm(code: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, code).unwrap();
    let listing = run(tool("nvdisasm")
        .args(["-b", "SM90", "--no-dataflow"])
        .arg(file.path()));
    let text = |line: &str| {
        let (_address, text) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
        let words: Vec<_> = text
            .trim_end()
            .trim_end_matches(';')
            .split_whitespace()
            .collect();
        Some(words.join(" ").replace(" ,", ",").replace(".reuse", ""))
    };
    let texts: Vec<_> = listing.lines().filter_map(text).collect();
    assert_eq!(
        texts.len(),
        code.len() / 16,
        "nvdisasm skipped instructions"
    );
    texts
}

fn tool(name: &str) -> Command {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../target/oracles/bin");
    let path = std::env::var_os("KATYDID_ORACLES")
        .map_or(installed, PathBuf::from)
        .join(name);
    assert!(
        path.exists(),
        "{} is missing: run `make test`, or set KATYDID_ORACLES",
        path.display()
    );
    Command::new(path)
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
