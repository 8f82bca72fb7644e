//! A short, seeded run of each target, without coverage to guide it.

use std::collections::BTreeSet;
use std::panic;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use katydid::compiler::{self, Binary, Log};
use katydid_fuzz::{Reach, binary, module, seeds};

const MUTANTS_OF_EACH: u64 = 120;

static SEEDS: LazyLock<Vec<Binary>> = LazyLock::new(|| seeds::binaries().unwrap());

/// How far the mutants got.
fn run(
    inputs: impl Iterator<Item = Vec<u8>>,
    mutate: fn(&[u8], &mut Rng) -> Vec<u8>,
    check: fn(&[u8]) -> Reach,
) -> Vec<Reach> {
    let mut reached = BTreeSet::new();
    for (index, input) in inputs.enumerate() {
        for seed in 0..MUTANTS_OF_EACH {
            let mutant = mutate(&input, &mut Rng::with_seed(seed << 8 | index as u64));
            let outcome = panic::catch_unwind(|| check(&mutant));
            reached.insert(outcome.unwrap_or_else(|_| panic!("mutant {seed} of input {index}")));
        }
    }
    Vec::from_iter(reached)
}

#[test]
fn every_seed_builds() {
    for (index, seed) in SEEDS.iter().enumerate() {
        let mut log = Log::default();
        let outcome = compiler::link(Path::new(""), seed, &mut log);
        assert!(outcome.is_ok(), "seed {index}: {}", log.0);
    }
}

#[test]
fn damaged_modules_are_built_or_refused() {
    let units = SEEDS.iter().flat_map(|seed| &seed.units);
    let reached = run(
        units.map(|unit| unit.spirv.clone()),
        module::mutate,
        module::check,
    );
    assert_eq!(
        reached,
        [
            Reach::Refused,
            Reach::Parsed,
            Reach::Verified,
            Reach::Compiled
        ]
    );
}

#[test]
fn damaged_binaries_are_built_or_refused() {
    let reached = run(
        SEEDS.iter().map(Binary::to_bytes),
        binary::mutate,
        binary::check,
    );
    assert_eq!(reached, [Reach::Refused, Reach::Parsed, Reach::Compiled]);
}
