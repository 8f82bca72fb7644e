//! SPIR-V, as `clCreateProgramWithIL` and `clBuildProgram` take it.

use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use isa_compiler::{Error, Module, Options};
use katydid::compiler::Toolchain;

use crate::module_edits::Instructions;
use crate::{Reach, assert_blames_the_input, damage};

/// One verified module in this many goes on to machine code, which costs far more than reading.
const COMPILED_SHARE: u32 = 8;

pub fn check(bytes: &[u8]) -> Reach {
    let mut reach = Reach::Refused;
    if let Err(error) = build(bytes, &mut reach) {
        assert_blames_the_input(&error.to_string());
    }
    reach
}

fn build(bytes: &[u8], reach: &mut Reach) -> Result<(), Error> {
    let mut module = Module::parse(bytes)?;
    *reach = Reach::Parsed;
    let mut rng = Rng::with_seed(crc32fast::hash(bytes).into());
    for id in 0..4 {
        if let Some(size) = module.specialization_size(id).filter(|_| rng.bool()) {
            let value = (rng.i64(..) >> rng.u32(..64)).to_le_bytes();
            assert!(size <= value.len(), "a constant of {size} bytes");
            module
                .specialize(id, &value[..size])
                .expect("the size is right");
        }
    }
    let mut options = Options {
        library: Some(&|| Ok(MATH_LIBRARY.clone())),
        uniform_groups: rng.bool(),
        ..Options::default()
    };
    options.debug.no_optimization = rng.u32(..4) == 0;
    isa_compiler::translate(&[&module], &options)?;
    *reach = Reach::Verified;
    if rng.u32(..COMPILED_SHARE) == 0 {
        isa_compiler::compile(&[&module], &options)?;
        *reach = Reach::Compiled;
    }
    Ok(())
}

static MATH_LIBRARY: LazyLock<Module> = LazyLock::new(|| {
    let file = Toolchain::find_math_library(Path::new("")).expect("libclc is installed");
    Module::parse(&std::fs::read(file).expect("libclc is readable")).expect("libclc is valid")
});

pub fn mutate(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    match Instructions::split(bytes).filter(|_| rng.u32(..24) != 0) {
        Some(mut instructions) => {
            for _ in 0..[1, 1, 1, 2, 3][rng.usize(..5)] {
                instructions.edit(rng);
            }
            instructions.join()
        }
        None => {
            let mut bytes = bytes.to_vec();
            let at = rng.usize(..=bytes.len());
            damage(&mut bytes, at, rng);
            bytes
        }
    }
}
