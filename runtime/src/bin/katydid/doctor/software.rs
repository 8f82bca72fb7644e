//! What lies between a program and the driver, and what the driver needs to build kernels.

use std::fs;
use std::path::Path;

use katydid::compiler::{self, Binary, BinaryKind, Log, Options, Toolchain};
use kmd_ioctl::discovery::Machine;

use super::Findings;
use super::Grade::{Fine, Note, Problem};
use crate::installation::Installation;
use crate::loader::{self, LOADER, SYSTEM_VENDORS};
use crate::variable;

pub fn examine(machine: &Machine, installation: &Installation, findings: &mut Findings) {
    let home = installation.home();
    registration(machine, &installation.library, findings);
    findings.require("loader", icd_loader(home));
    findings.require("clang", front_end(home));
    let libclc = Toolchain::find_math_library(home).map(|file| file.display().to_string());
    findings.require("libclc", libclc);
}

fn registration(machine: &Machine, library: &Path, findings: &mut Findings) {
    let command = format!(
        "echo {} | sudo tee {SYSTEM_VENDORS}/katydid.icd",
        library.display()
    );
    let mut is_registered = false;
    for file in loader::icd_files_in(&machine.path(SYSTEM_VENDORS.trim_start_matches('/'))) {
        let shown = file.display();
        let (grade, text) = match fs::read_to_string(&file) {
            Ok(text) if !loader::is_katydid(text.trim().as_ref()) => continue,
            Err(_) if !file.ends_with("katydid.icd") => continue,
            Err(error) => (Problem, format!("cannot read {shown}: {error}")),
            Ok(text) => match (text.trim(), loader::locate(text.trim().as_ref())) {
                (name, Err(error)) => (
                    Problem,
                    format!("{shown} names {name}, which does not load ({error}): {command}"),
                ),
                (name, Ok(found)) if found == library => (Fine, format!("{shown} names {name}")),
                (_, Ok(found)) => {
                    let other = found.display();
                    (Note, format!("{shown} names another Katydid, {other}"))
                }
            },
        };
        findings.add(grade, "ICD", text);
        is_registered = true;
    }
    if !is_registered {
        let text = "programs see Katydid only under `katydid run`. To offer it to all of them";
        findings.add(Note, "ICD", format!("{text}: {command}"));
    }
    if let Some(vendors) = variable("OCL_ICD_VENDORS") {
        let vendors = vendors.display();
        let text = format!("OCL_ICD_VENDORS is {vendors}, so loaders ignore {SYSTEM_VENDORS}");
        findings.add(Note, "ICD", text);
    }
}

fn icd_loader(home: &Path) -> Result<String, String> {
    let bundled = home.join(LOADER);
    match loader::locate(LOADER.as_ref()) {
        Ok(file) => Ok(file.display().to_string()),
        Err(_) if bundled.exists() => Ok(format!("{}, under `katydid run`", bundled.display())),
        Err(error) => Err(format!(
            "{error}; on Debian and Ubuntu: apt-get install ocl-icd-libopencl1"
        )),
    }
}

fn front_end(home: &Path) -> Result<String, String> {
    let toolchain = Toolchain::find(home)?;
    let source = b"kernel void probe(global int *out) { out[get_global_id(0)] = 1; }";
    let mut log = Log::default();
    compiler::translate(home, source, &[], &Options::default(), &mut log)
        .and_then(|unit| compiler::link(home, &Binary::of(BinaryKind::Executable, unit), &mut log))
        .map_err(|_| format!("a test kernel does not build:\n{}", log.0.trim_end()))?;
    let (clang, translator) = (toolchain.clang.display(), toolchain.translator.display());
    Ok(format!("{clang} and {translator} build a test kernel"))
}
