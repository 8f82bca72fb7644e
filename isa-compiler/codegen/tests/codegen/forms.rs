//! What we emit, against NVIDIA's tools.

use std::collections::{BTreeMap, BTreeSet};

use isa_sm90::{Instruction, forms};

use crate::generator::generate;
use crate::harness::{compile, configurations};

/// One instruction of each form in the code of many random programs.
fn emitted() -> Vec<Instruction> {
    let mut samples = BTreeMap::new();
    for seed in 1000..1018 {
        let options = &configurations()[seed as usize % 3];
        let code = compile(&generate(seed, 60, seed % 2 == 0), options);
        for inst in isa_sm90::decode_all(&code.bytes).expect("our code decodes") {
            samples.entry(forms::traits(&inst)).or_insert(inst);
        }
    }
    samples.into_values().collect()
}

#[test]
fn every_form_is_one_of_ptxas_and_reads_the_same_to_nvdisasm() {
    let mut samples = emitted();
    assert!(
        samples.len() > 200,
        "only {} forms were emitted",
        samples.len()
    );
    let unseen: BTreeSet<_> = samples
        .iter()
        .filter_map(|inst| Some(forms::check(inst).err()?.to_string()))
        .collect();
    assert!(unseen.is_empty(), "{unseen:#?}");

    // A target must lie within the code.
    samples
        .iter_mut()
        .filter_map(|inst| inst.op.offset_mut())
        .for_each(|offset| *offset = 0);
    let bytes = isa_sm90::assemble(&samples).expect("what decoded encodes");
    let theirs = isa_oracle::nvdisasm(&bytes);
    assert!(theirs.len() >= samples.len());
    for ((inst, theirs), address) in samples
        .iter()
        .zip(theirs)
        .zip((0..).step_by(isa_sm90::INSTRUCTION_BYTES))
    {
        assert_eq!(inst.text_at(address), theirs);
    }
}
