//! The recorded answers, and how a run is compared with them.
//!
//! A file has a line for each form: its text, a tab, a CRC-32 of all its answers, then the first
//! answers in hexadecimal. Predicate results, where one is set, follow a slash.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use isa_sm90::{Mufu, MufuFunction, Op};

use super::forms::Probe;
use super::inputs::Input;
use super::kernel::Answer;

const LISTED: usize = 40;
/// A checksum says nothing about an approximation, so more of its answers are listed.
const LISTED_APPROXIMATIONS: usize = 256;

pub struct Run<'a> {
    pub probe: &'a Probe,
    pub answers: Vec<Answer>,
}

impl Run<'_> {
    fn approximation(&self) -> Option<Mufu> {
        self.probe
            .body
            .iter()
            .find_map(|instruction| match instruction.op {
                Op::Mufu(mufu) => Some(mufu),
                _ => None,
            })
    }

    fn checksum(&self) -> String {
        format!(
            "{:08x}",
            crc32fast::hash(bytemuck::cast_slice(&self.answers))
        )
    }

    fn line(&self) -> String {
        let count = if self.approximation().is_some() {
            LISTED_APPROXIMATIONS
        } else {
            LISTED
        };
        let listed = Vec::from_iter(self.answers.iter().take(count).map(show));
        format!(
            "{}\t{} {}\n",
            self.probe.name,
            self.checksum(),
            listed.join(" ")
        )
    }

    pub fn compare(&self, recorded: &str) -> Result<(), String> {
        let name = &self.probe.name;
        let line = recorded
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('\t'));
        let (checksum, listed) = line
            .and_then(|line| line.split_once(' '))
            .ok_or(format!("{name}: never recorded"))?;
        let inputs = self.probe.kind.inputs(LISTED_APPROXIMATIONS);
        for ((theirs, ours), input) in listed.split(' ').zip(&self.answers).zip(&inputs) {
            let close = |mufu| {
                u32::from_str_radix(theirs, 16)
                    .is_ok_and(|theirs| is_close(mufu, theirs, ours.value as u32))
            };
            if theirs != show(ours) && !self.approximation().is_some_and(close) {
                return Err(format!(
                    "{name}: {} gives {}, but {theirs} on the chip",
                    show_input(input),
                    show(ours)
                ));
            }
        }
        if self.approximation().is_none() && checksum != self.checksum() {
            return Err(format!(
                "{name}: an answer after the first {LISTED} differs"
            ));
        }
        Ok(())
    }
}

/// Both may be off by the documented error, in opposite directions. Special values must be equal.
fn is_close(mufu: Mufu, theirs: u32, ours: u32) -> bool {
    use MufuFunction::*;
    let value = |bits: u32| match mufu.function {
        _ if mufu.half => half::f16::from_bits(bits as u16).to_f64(),
        Rcp64h | Rsq64h => f64::from_bits(u64::from(bits) << 32),
        _ => f32::from_bits(bits).into(),
    };
    let (theirs, ours) = (value(theirs), value(ours));
    let (scale, good_bits) = match mufu.function {
        _ if mufu.half => (theirs.abs().max(half::f16::MIN_POSITIVE.to_f64()), 9),
        Tanh => (theirs.abs(), 10),
        Rcp64h | Rsq64h => (theirs.abs(), 18),
        Sin | Cos => (1.0, 19),
        Lg2 => (theirs.abs().max(1.0), 21),
        Ex2 | Rcp | Rsq | Sqrt => (theirs.abs(), 21),
    };
    theirs.is_finite() && (theirs - ours).abs() <= scale * 0.5f64.powi(good_bits)
}

fn show(answer: &Answer) -> String {
    match answer.flags {
        [0, 0] => format!("{:x}", answer.value),
        [first, second] => format!("{:x}/{first}{second}", answer.value),
    }
}

fn show_input(
    Input {
        values: [a, b, c],
        predicates: [p, q],
    }: &Input,
) -> String {
    format!("a={a:x} b={b:x} c={c:x} p={p} q={q}")
}

pub fn record(folder: &Path, group: &str, runs: &[Run]) -> Result<()> {
    std::fs::write(
        folder.join(format!("{group}.txt")),
        String::from_iter(runs.iter().map(Run::line)),
    )?;
    let mut all = String::new();
    for run in runs {
        for (input, answer) in run
            .probe
            .kind
            .inputs(run.answers.len())
            .iter()
            .zip(&run.answers)
        {
            writeln!(
                all,
                "{}\t{}\t{}",
                run.probe.name,
                show_input(input),
                show(answer)
            )?;
        }
    }
    Ok(std::fs::write(
        folder.join(format!("{group}.all.txt")),
        all,
    )?)
}
