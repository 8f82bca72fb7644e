//! `katydid doctor`: what a program needs in order to run, and what to do about each lack.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use katydid::compiler::{self, Binary, BinaryKind, Log, Options, Toolchain};

use crate::installation::Installation;
use crate::loader::{self, LOADER, SYSTEM_VENDORS};

/// What was found, or what to do.
type Finding = Result<String, String>;

pub fn examine() -> Result<ExitCode> {
    let installation = Installation::find()?;
    let home = installation.home();
    let library = installation.library.display();
    let mut findings = vec![("driver", Ok(library.to_string()))];
    findings.extend(gpus().into_iter().map(|finding| ("GPU", finding)));
    findings.push(("loader", icd_loader(home)));
    findings.push(("clang", front_end(home)));
    let libclc = Toolchain::find_math_library(home).map(|file| file.display().to_string());
    findings.push(("libclc", libclc));

    for (subject, finding) in &findings {
        match finding {
            Ok(found) => println!("ok       {subject:7}{found}"),
            Err(advice) => println!("PROBLEM  {subject:7}{advice}"),
        }
    }
    if !loader::visible_drivers()
        .iter()
        .any(|d| loader::is_katydid(d))
    {
        println!(
            "\nPrograms see Katydid only under `katydid run`. To offer it to all of them:\n  \
             echo {library} | sudo tee {SYSTEM_VENDORS}/katydid.icd"
        );
    }
    let is_healthy = findings.iter().all(|(_, finding)| finding.is_ok());
    Ok(if is_healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn gpus() -> Vec<Finding> {
    let found = katydid_engine::discover();
    let usable = found.devices.iter().map(|device| {
        let info = device.info();
        let (name, driver) = (&info.name, &info.kernel_driver);
        let (sms, mebibytes) = (info.sm_count, info.video_memory >> 20);
        Ok(format!(
            "{name}, {sms} SMs, {mebibytes} MiB, through {driver}"
        ))
    });
    let mut findings: Vec<_> = usable.chain(found.problems.into_iter().map(Err)).collect();
    if findings.is_empty() {
        findings.push(Err(
            "no Hopper (H100, H200) is under nouveau or NVIDIA's open kernel module; \
             `katydid run` will use the simulator"
                .into(),
        ));
    }
    findings
}

fn icd_loader(home: &Path) -> Finding {
    if loader::is_installed() {
        Ok(LOADER.into())
    } else if home.join(LOADER).exists() {
        Ok(format!(
            "{}, under `katydid run`",
            home.join(LOADER).display()
        ))
    } else {
        Err(format!(
            "{LOADER} is missing; on Debian and Ubuntu: apt-get install ocl-icd-libopencl1"
        ))
    }
}

fn front_end(home: &Path) -> Finding {
    let toolchain = Toolchain::find(home)?;
    let source = b"kernel void probe(global int *out) { out[get_global_id(0)] = 1; }";
    let mut log = Log::default();
    compiler::translate(home, source, &[], &Options::default(), &mut log)
        .and_then(|unit| compiler::link(home, &Binary::of(BinaryKind::Executable, unit), &mut log))
        .map_err(|_| format!("a test kernel does not build:\n{}", log.0.trim_end()))?;
    let (clang, translator) = (toolchain.clang.display(), toolchain.translator.display());
    Ok(format!("{clang} and {translator} build a test kernel"))
}
