//! Against nvdisasm.

use std::collections::{BTreeMap, BTreeSet};

use isa_sm90::{INSTRUCTION_BYTES, Instruction, Op, forms};

use crate::corpus;

/// The decoder accepts exactly what the encoder makes, so changing a few bits at a time, and
/// keeping what still decodes, reaches the encoder's whole range.
fn wander(start: u128, rng: &mut fastrand::Rng, found: &mut Vec<Instruction>) {
    const CHANGES: usize = 60;
    let mut word = start;
    let mut changes = 0;
    while changes < CHANGES {
        let mut next = word ^ rng.u128(1..16) << rng.u32(9..124);
        if rng.u8(..4) == 0 {
            next ^= 1 << rng.u32(9..92);
        }
        if rng.u8(..8) == 0 {
            // All ones in a register's place is the constant register, which prints its own way.
            next |= 0xff << [16, 24, 32, 64][rng.usize(..4)];
        }
        if let Ok(instruction) = Instruction::decode(next) {
            found.push(instruction);
            word = next;
            changes += 1;
        }
    }
}

#[test]
fn every_form_prints_as_nvdisasm_prints_it() {
    let defaults = Op::defaults().filter_map(|op| Instruction::new(op).encode().ok());
    let distinct: BTreeSet<_> = corpus::words().chain(defaults).collect();
    let by_form: BTreeMap<_, _> = distinct
        .into_iter()
        .map(|word| (forms::traits(&Instruction::decode(word).unwrap()), word))
        .collect();
    let mut instructions: Vec<_> = by_form
        .values()
        .map(|&word| Instruction::decode(word).unwrap())
        .collect();
    let mut rng = fastrand::Rng::with_seed(90);
    for &word in by_form.values() {
        wander(word, &mut rng, &mut instructions);
    }
    let kinds: std::collections::HashSet<_> = instructions
        .iter()
        .map(|one| std::mem::discriminant(&one.op))
        .collect();
    assert_eq!(
        kinds.len(),
        Op::defaults().count(),
        "an operation is untested"
    );

    let code: Vec<u8> = instructions
        .iter()
        .flat_map(|one| one.encode().unwrap().to_le_bytes())
        .collect();

    let mut differences = BTreeMap::new();
    for (index, (instruction, theirs)) in instructions
        .iter()
        .zip(isa_oracle::nvdisasm(&code))
        .enumerate()
    {
        let ours = instruction.text_at((index * INSTRUCTION_BYTES) as u64);
        if ours != theirs || theirs.contains("INVALID") || theirs.contains("???") {
            differences
                .entry(instruction.encode().unwrap() & 0x1ff)
                .or_insert([ours, theirs]);
        }
    }
    assert!(
        differences.is_empty(),
        "ours, then theirs: {:#?}",
        differences.values()
    );
}
