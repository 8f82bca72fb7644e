//! Which kernels are built together, and with which of the compiler's switches.

use std::collections::BTreeMap;
use std::ops::Range;

/// Starting the compilers costs as much as several kernels, so neighbouring seeds share programs.
const NEIGHBOURS: u64 = 100;
const RARE_SWITCHES: [&str; 4] = ["spill", "specialise,spill", "serial", "no-opt"];

/// The switches and the seeds of each program.
pub fn of(seeds: Range<u64>, switches: Option<String>) -> impl Iterator<Item = (String, Vec<u64>)> {
    let mut programs = BTreeMap::<_, Vec<_>>::new();
    for seed in seeds {
        let switches = switches.clone().unwrap_or_else(|| switches_for(seed));
        programs
            .entry((seed / NEIGHBOURS, switches))
            .or_default()
            .push(seed);
    }
    programs
        .into_iter()
        .map(|((_, switches), seeds)| (switches, seeds))
}

/// A pass that is left out gives the others code that they would never see.
fn switches_for(seed: u64) -> String {
    let passes = isa_ir::PASS_NAMES
        .iter()
        .chain(&isa_codegen::OPTIONAL_PASSES);
    let mut rare = Vec::from_iter(RARE_SWITCHES.map(String::from));
    rare.extend(passes.map(|pass| format!("skip={pass}")));
    match seed % 4 {
        1 => "specialise".into(),
        3 => rare.swap_remove((seed / NEIGHBOURS) as usize % rare.len()),
        _ => String::new(),
    }
}
