//! Against what ptxas makes of the corpus.

use std::collections::{BTreeMap, BTreeSet};

use isa_sm90::{Instruction, decode_all, forms, hazards, latency};

use crate::corpus;

#[test]
fn every_word_decodes_and_encodes_to_itself() {
    let mut failures = BTreeMap::new();
    for word in corpus::words() {
        match Instruction::decode(word) {
            Ok(instruction) => assert_eq!(instruction.encode(), Ok(word)),
            Err(error) => drop(failures.insert(word & 0xfff, error.to_string())),
        }
    }
    assert!(failures.is_empty(), "{:#?}", failures.values());
    assert!(corpus::words().count() > 50_000);
}

#[test]
fn no_kernel_has_a_hazard() {
    let hazard = |function: &isa_oracle::Function| {
        let hazard = hazards::check(&decode_all(&function.code).unwrap()).err()?;
        Some(format!("{}: {hazard}", function.name))
    };
    let hazards = Vec::from_iter(corpus::FUNCTIONS.iter().filter_map(hazard));
    assert!(hazards.is_empty(), "{hazards:#?}");
}

#[test]
fn the_list_of_forms_is_what_ptxas_emits() {
    let mut seen = BTreeMap::<String, BTreeSet<String>>::new();
    for word in corpus::words().collect::<BTreeSet<_>>() {
        let (name, traits) = forms::traits(&Instruction::decode(word).unwrap());
        seen.entry(name).or_default().extend(traits);
    }
    let lines = seen
        .into_iter()
        .map(|(name, traits)| format!("{name} {}\n", Vec::from_iter(traits).join(" ")));
    let list: String = lines.collect();
    let fresh = concat!(env!("CARGO_TARGET_TMPDIR"), "/forms.txt");
    std::fs::write(fresh, &list).unwrap();
    assert!(
        list == include_str!("../../src/forms.txt"),
        "src/forms.txt differs from {fresh}"
    );
}

/// This is what shows which reuse bit belongs to which source, in every form.
#[test]
fn a_source_kept_for_reuse_is_soon_read_in_the_same_place() {
    let mut kept = 0;
    for function in corpus::FUNCTIONS.iter() {
        let program = decode_all(&function.code).unwrap();
        for (at, instruction) in program.iter().enumerate() {
            for source in (0..3).filter(|source| instruction.control.reuse >> source & 1 == 1) {
                let register = instruction.cached_sources()[source];
                let mut later = program[at + 1..].iter().take(16);
                assert!(
                    later.any(|next| next.cached_sources()[source] == register),
                    "{}",
                    isa_sm90::listing(&program[at..at + 8])
                );
                kept += 1;
            }
        }
    }
    assert!(kept > 300);
}

/// The checker accepting ptxas shows that no distance in the table is too long. This shows that
/// none is too short: where ptxas often stops just above ours, and never reaches it, it knows of a
/// rule that we do not. Cases are told apart by each end's mnemonic, and by the operand.
#[test]
fn ptxas_comes_as_close_as_the_table_allows() {
    let mut slacks = BTreeMap::<String, BTreeMap<u32, u32>>::new();
    for function in corpus::FUNCTIONS.iter() {
        let program = decode_all(&function.code).unwrap();
        for at in 0..program.len() {
            for (case, slack) in reads_of_result(&program[at..]) {
                *slacks.entry(case).or_default().entry(slack).or_default() += 1;
            }
        }
    }
    assert!(
        slacks
            .values()
            .filter(|counts| counts.contains_key(&0))
            .count()
            > 300
    );
    slacks.retain(|_, counts| matches!(counts.first_key_value(), Some((1..=2, 25..))));
    assert!(
        slacks.is_empty(),
        "cycles to spare, and how often: {slacks:#?}"
    );
}

/// The reads of the first instruction's results, each with the cycles that it has to spare.
fn reads_of_result(program: &[Instruction]) -> Vec<(String, u32)> {
    let (first, mut elapsed, mut cases) = (&program[0], 0, Vec::new());
    let writes = first.accesses();
    for [before, second] in program.array_windows() {
        elapsed += u32::from(before.control.stall);
        if before.control.stall == 0
            || elapsed > 18
            || latency::pipe(&before.op) == latency::Pipe::Control
        {
            break;
        }
        for (operand, read) in second
            .accesses()
            .iter()
            .filter(|read| !read.is_write())
            .enumerate()
        {
            let needed = writes
                .iter()
                .map(|write| latency::distance(&first.op, write, &second.op, read))
                .max()
                .unwrap_or(0);
            if let (1.., Some(slack)) = (needed, elapsed.checked_sub(needed)) {
                let [producer, consumer] = [first, second].map(|one| forms::traits(one).0);
                let [from, to] = [first, second].map(|one| latency::pipe(&one.op));
                cases.push((
                    format!(
                        "{from:?} to {:?} {operand} of {consumer}, {needed}",
                        read.file
                    ),
                    slack,
                ));
                cases.push((
                    format!("{:?} of {producer} to {to:?}, {needed}", read.file),
                    slack,
                ));
            }
        }
    }
    cases
}
