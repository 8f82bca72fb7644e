//! The compiler's debug switches, from `KATYDID_COMPILER`.

use isa_compiler::DebugOptions;

use super::{Binary, Rules};

const VARIABLE: &str = "KATYDID_COMPILER";

#[derive(Default)]
pub struct Switches {
    no_optimization: bool,
    serial_issue: bool,
    force_spilling: bool,
    dump: bool,
    specialise_at_once: bool,
    skipped_passes: Vec<String>,
    dumped_passes: Vec<String>,
}

impl Switches {
    pub fn from_environment() -> Result<Self, String> {
        let mut switches = Self::default();
        let list = std::env::var(VARIABLE).unwrap_or_default();
        for switch in list.split(',').map(str::trim).filter(|s| !s.is_empty()) {
            match (switch, switch.split_once('=')) {
                (_, Some(("skip", pass))) => switches.skipped_passes.push(pass.into()),
                (_, Some(("dump", pass))) => switches.dumped_passes.push(pass.into()),
                ("no-opt", _) => switches.no_optimization = true,
                ("serial", _) => switches.serial_issue = true,
                ("spill", _) => switches.force_spilling = true,
                ("specialise", _) => switches.specialise_at_once = true,
                ("dump", _) => switches.dump = true,
                _ => {
                    return Err(format!(
                        "{VARIABLE} has no switch {switch:?}; it takes no-opt, skip=PASS, \
                         serial, spill, specialise, dump and dump=PASS"
                    ));
                }
            }
        }
        Ok(switches)
    }

    pub fn are_none() -> bool {
        std::env::var_os(VARIABLE).is_none_or(|list| list.is_empty())
    }

    pub fn debug_options(&self) -> DebugOptions<'_> {
        DebugOptions {
            no_optimization: self.no_optimization,
            skipped_passes: &self.skipped_passes,
            serial_issue: self.serial_issue,
            force_spilling: self.force_spilling,
            dump: self.dump.then_some(&print_stage),
            dumped_passes: &self.dumped_passes,
        }
    }
}

/// When a program's kernels get variants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Specialising {
    Never,
    WhenHot,
    AtOnce,
}

impl Specialising {
    pub fn of(binary: &Binary) -> Self {
        let (switches, rules) = (
            Switches::from_environment().unwrap_or_default(),
            binary.rules(),
        );
        let is_off = switches.no_optimization
            || switches.skipped_passes.iter().any(|pass| pass == "specialise" || pass == "all")
            || rules.contains(Rules::OPT_DISABLE)
            // A variant could keep a denormal that the general code flushes.
            || rules.math().denorms_are_zero;
        match (is_off, switches.specialise_at_once) {
            (true, _) => Self::Never,
            (false, true) => Self::AtOnce,
            (false, false) => Self::WhenHot,
        }
    }
}

fn print_stage(stage: &str, code: &str) {
    eprintln!("; after {stage}\n{code}");
}
