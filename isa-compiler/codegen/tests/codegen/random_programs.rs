//! `KATYDID_SEEDS=FIRST..END` runs other seeds than the usual ones.

use std::ops::Range;

use isa_ir_random::Program;
use simulator_sm::FlatMemory;

use crate::generator::generate;
use crate::harness::{
    GROUP_SIZE, assert_agrees, assert_agrees_once_legal, compile, configurations, execute,
};

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("KATYDID_SEEDS") else {
        return 0..usual;
    };
    let (first, end) = text.split_once("..").expect("seeds are FIRST..END");
    first.parse().expect("a number")..end.parse().expect("a number")
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let (mut spilled, seeds) = (0, seeds(16));
    for seed in seeds.clone() {
        let module = generate(seed, 4 + seed as u32 % 40, false);
        let codes = assert_agrees(&format!("seed {seed}"), &module, &configurations());
        spilled += codes.iter().filter(|code| code.spill_bytes > 0).count();
    }
    assert!(
        spilled >= seeds.count() / 2,
        "only {spilled} compilations spilled"
    );
}

#[test]
fn sub_group_operations_see_every_lane_that_comes_to_them() {
    for seed in seeds(16) {
        let module = generate(seed, 4 + seed as u32 % 40, true);
        let disabled = Vec::from_iter((seed % 2 == 0).then(|| "all".into()));
        assert_agrees_once_legal(&format!("seed {seed}"), &module, disabled);
    }
}

/// These have what only the optimiser can lower: calls, division, narrow types, irreducible flow.
#[test]
fn optimised_programs_agree_with_the_interpreter() {
    for seed in seeds(9) {
        let program = Program::new(seed, GROUP_SIZE);
        let expected = program
            .interpret(&program.module)
            .expect("the program runs");
        let mut module = program.module.clone();
        isa_ir::optimize(&mut module, &isa_ir::Options::default()).expect("the program is valid");
        let code = compile(&module, &configurations()[seed as usize % 3]);

        let mut memory = FlatMemory::new();
        let buffers = program.buffers.each_ref().map(|bytes| memory.add(bytes));
        assert!(module.data.relocations.is_empty());
        let launch = program.launch(buffers, memory.add(&module.data.bytes));
        execute(&code, launch, &memory, seed)
            .unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        assert!(
            buffers.map(|address| memory.read(address)) == expected,
            "seed {seed}:\n{module}"
        );
    }
}
