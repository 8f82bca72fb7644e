//! `KATYDID_SEEDS=FIRST..END` runs other seeds than the usual ones.

use std::ops::Range;

use crate::generator::generate;
use crate::harness::{assert_agrees, configurations};

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("KATYDID_SEEDS") else {
        return 0..40;
    };
    let (first, end) = text.split_once("..").expect("seeds are FIRST..END");
    first.parse().expect("a number")..end.parse().expect("a number")
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let mut spilled = 0;
    for seed in seeds() {
        let module = generate(seed, 4 + seed as u32 % 40);
        let codes = assert_agrees(&format!("seed {seed}"), &module, &configurations());
        spilled += codes.iter().filter(|code| code.spill_bytes > 0).count();
    }
    assert!(
        spilled >= seeds().count() / 2,
        "only {spilled} compilations spilled"
    );
}
