//! Runs a kernel both ways. Its arguments are a buffer of random bytes, then random words.

use std::sync::Arc;

use isa_abi::{LOCAL_WINDOW, MachineCode, PRIVATE_WINDOW};
use isa_codegen::{MIN_REGISTER_LIMIT, OPTIONAL_PASSES, Options};
use isa_ir::{Module, interpreter};
use simulator_sm::{Code, Execution, FlatMemory, Launch, Progress};

pub const GROUPS: u32 = 2;
/// The second warp is partly empty.
pub const GROUP_SIZE: u32 = 40;
pub const BUFFER_BYTES: usize = 1 << 16;
pub const SCALAR_WORDS: u32 = 64;
const STEP_LIMIT: u64 = 20_000_000;

pub fn checked() -> Options {
    Options {
        check: true,
        dump: std::env::var_os("KATYDID_DUMP").is_some(),
        ..Options::default()
    }
}

/// As shipped; with spills; and with every optimisation off.
pub fn configurations() -> [Options; 3] {
    let disabled = OPTIONAL_PASSES.map(String::from).to_vec();
    [
        checked(),
        Options {
            register_limit: Some(MIN_REGISTER_LIMIT),
            ..checked()
        },
        Options {
            serial_issue: true,
            disabled,
            ..checked()
        },
    ]
}

pub fn compile(module: &Module, options: &Options) -> MachineCode {
    let code = isa_codegen::compile(module, &module.functions[0], options);
    code.unwrap_or_else(|error| panic!("{error}\nwith {options:?}\n{module}"))
}

fn random_bytes(seed: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn launch(buffer: u64) -> interpreter::Launch {
    let scalars = random_bytes(1, 4 * SCALAR_WORDS as usize);
    interpreter::Launch {
        arguments: [&buffer.to_le_bytes()[..], &scalars].concat(),
        ..interpreter::Launch::new([GROUPS, 1, 1], [GROUP_SIZE, 1, 1])
    }
}

pub fn interpret(module: &Module) -> Vec<u8> {
    let mut memory = interpreter::Memory::default();
    let initial = random_bytes(2, BUFFER_BYTES);
    let buffer = memory.add(initial.clone());
    let outcome = interpreter::run(module, &module.functions[0], &launch(buffer), &mut memory);
    outcome.unwrap_or_else(|fault| panic!("{fault}\n{module}"));
    assert!(
        memory.buffer(buffer) != initial,
        "the kernel writes nothing"
    );
    memory.buffer(buffer).to_vec()
}

pub fn simulate(code: &MachineCode, seed: u64) -> Result<Vec<u8>, String> {
    let mut memory = FlatMemory::new();
    let buffer = memory.add(&random_bytes(2, BUFFER_BYTES));
    execute(code, launch(buffer), &memory, seed)?;
    Ok(memory.read(buffer))
}

pub fn execute(
    code: &MachineCode,
    launch: interpreter::Launch,
    memory: &FlatMemory,
    seed: u64,
) -> Result<(), String> {
    let interpreter::Launch {
        header,
        arguments,
        groups,
        ..
    } = launch;
    let launch = Launch {
        grid: groups,
        block: header.local_size,
        banks: vec![[bytemuck::bytes_of(&header), &arguments].concat()],
        registers: code.registers,
        barriers: code.barriers,
        shared_bytes: code.local_bytes,
        local_bytes: code.private_bytes,
        shared_window: LOCAL_WINDOW,
        local_window: PRIVATE_WINDOW,
        seed,
    };
    let run = || {
        Execution::new(Arc::new(Code::from_bytes(&code.bytes)?), launch)?.step(memory, STEP_LIMIT)
    };
    match run().map_err(|fault| fault.to_string())? {
        Progress::Finished => Ok(()),
        Progress::Running => Err("the kernel does not end".into()),
    }
}

/// Gives the code of each configuration. `name` says which case failed.
pub fn assert_agrees(name: &str, module: &Module, configurations: &[Options]) -> Vec<MachineCode> {
    assert_gives(name, module, &interpret(module), configurations)
}

fn assert_gives(
    name: &str,
    module: &Module,
    expected: &[u8],
    configurations: &[Options],
) -> Vec<MachineCode> {
    let valid = isa_ir::verify(module).and_then(|()| isa_ir::verify_legal(&module.functions[0]));
    valid.unwrap_or_else(|error| panic!("{name}: {error}\n{module}"));
    let check = |(seed, options)| {
        let code = compile(module, options);
        let outcome = simulate(&code, seed).and_then(|actual| {
            match actual.iter().zip(expected).position(|(a, b)| a != b) {
                Some(at) => Err(format!(
                    "byte {at:#x} is {:#x}, not {:#x}",
                    actual[at], expected[at]
                )),
                None => Ok(()),
            }
        });
        if let Err(problem) = outcome {
            let listing = isa_sm90::disassemble(&code.bytes).unwrap_or_default();
            panic!("{name}: {problem}\nwith {options:?}\n{module}\n{listing}");
        }
        code
    };
    (0..).zip(configurations).map(check).collect()
}

/// Runs the IR's passes but those `disabled`, and compares the machine code with `module` as it was.
pub fn assert_agrees_once_legal(name: &str, module: &Module, disabled: Vec<String>) {
    let options = isa_ir::Options {
        disabled,
        verify: true,
        ..isa_ir::Options::default()
    };
    let mut legal = module.clone();
    isa_ir::optimize(&mut legal, &options).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_gives(name, &legal, &interpret(module), &configurations());
}
