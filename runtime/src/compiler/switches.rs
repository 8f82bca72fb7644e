//! The compiler's debug switches, from `KATYDID_COMPILER`.

use isa_compiler::DebugOptions;

const VARIABLE: &str = "KATYDID_COMPILER";

#[derive(Default)]
pub struct Switches {
    no_optimization: bool,
    serial_issue: bool,
    force_spilling: bool,
    dump: bool,
    skipped_passes: Vec<String>,
}

impl Switches {
    pub fn from_environment() -> Result<Self, String> {
        let mut switches = Self::default();
        let list = std::env::var(VARIABLE).unwrap_or_default();
        for switch in list.split(',').map(str::trim).filter(|s| !s.is_empty()) {
            match (switch, switch.strip_prefix("skip=")) {
                (_, Some(pass)) => switches.skipped_passes.push(pass.into()),
                ("no-opt", _) => switches.no_optimization = true,
                ("serial", _) => switches.serial_issue = true,
                ("spill", _) => switches.force_spilling = true,
                ("dump", _) => switches.dump = true,
                _ => {
                    return Err(format!(
                        "{VARIABLE} has no switch {switch:?}; it takes no-opt, skip=PASS, \
                         serial, spill and dump"
                    ));
                }
            }
        }
        Ok(switches)
    }

    pub fn debug_options(&self) -> DebugOptions<'_> {
        DebugOptions {
            no_optimization: self.no_optimization,
            skipped_passes: &self.skipped_passes,
            serial_issue: self.serial_issue,
            force_spilling: self.force_spilling,
            dump: self.dump.then_some(&print_stage),
        }
    }
}

fn print_stage(stage: &str, code: &str) {
    eprintln!("; after {stage}\n{code}");
}
