//! Single instructions against the answers that a real chip gave.
//!
//! With `KATYDID_RECORD=FOLDER` the cases write this back end's answers there instead of
//! comparing them: `GROUP.txt` for `answers/`, and `GROUP.all.txt` with every input and answer,
//! which `diff` can compare between two back ends.

mod answers;
mod distances;
mod forms;
mod inputs;
mod kernel;

use std::path::Path;

use anyhow::ensure;
use kmd_ioctl::ChannelKind;

use crate::ladder::{Case, Outcome, Rung};
use crate::rig::Rig;
use forms::Group;
use kernel::Bench;

pub fn rung() -> Rung {
    let groups = forms::GROUPS
        .iter()
        .map(|group| Case::new(group.name, || answers_are_the_chip_s(group)));
    Rung::new(
        "instructions",
        "each instruction computes what it does on a real chip, and in the time that we allow it",
        groups.chain([crate::case!(results_are_ready_after_their_latency)]),
    )
}

fn answers_are_the_chip_s(group: &Group) -> Outcome {
    let rig = Rig::open()?;
    let mut bench = Bench::new(&rig, rig.lane(ChannelKind::Compute)?)?;
    let probes = group.probes();
    let mut runs = Vec::new();
    for probe in &probes {
        runs.push(answers::Run {
            probe,
            answers: bench.run(&probe.body, probe.kind)?,
        });
    }
    if let Some(folder) = std::env::var_os("KATYDID_RECORD") {
        answers::record(Path::new(&folder), group.name, &runs)?;
        crate::ladder::skip("recorded, not compared");
    }
    let differences = Vec::from_iter(
        runs.iter()
            .filter_map(|run| run.compare(group.answers).err()),
    );
    ensure!(
        differences.is_empty(),
        "{} of {} forms differ:\n{}",
        differences.len(),
        runs.len(),
        differences.join("\n")
    );
    println!("{} forms", runs.len());
    Ok(())
}

fn results_are_ready_after_their_latency() -> Outcome {
    let rig = Rig::open()?;
    distances::check(&mut Bench::new(&rig, rig.lane(ChannelKind::Compute)?)?)
}

#[cfg(test)]
mod tests {
    use isa_sm90::{INSTRUCTION_BYTES, assemble, decode_all, hazards};

    use super::*;

    #[test]
    fn every_kernel_is_fit_for_the_chip() {
        let probes = forms::GROUPS
            .iter()
            .flat_map(Group::probes)
            .map(|probe| probe.body);
        let mut code = Vec::new();
        for body in probes.chain(distances::pairs()) {
            let program = kernel::program(&body);
            hazards::check(&program).unwrap();
            program.iter().try_for_each(isa_sm90::forms::check).unwrap();
            code.extend(assemble(&program).unwrap());
        }
        let texts = isa_oracle::nvdisasm(&code);
        for (index, instruction) in decode_all(&code).unwrap().iter().enumerate() {
            assert_eq!(
                instruction.text_at((index * INSTRUCTION_BYTES) as u64),
                texts[index]
            );
        }
    }
}
