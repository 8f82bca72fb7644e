//! Random programs give the same results before and after optimisation.

use isa_ir::{Options, PASS_NAMES, optimize, parse};
use isa_ir_random::Program;

const GROUP_SIZE: u32 = 3;

/// `KATYDID_SEEDS=FIRST..END` asks for others.
fn seeds() -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("KATYDID_SEEDS") else {
        return 0..60;
    };
    let (first, end) = range.split_once("..").expect("KATYDID_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn check(program: &Program, expected: &[Vec<u8>], disabled: &[&str]) -> Result<(), String> {
    let mut module = program.module.clone();
    let options = Options {
        disabled: disabled.iter().map(|&name| name.into()).collect(),
        verify: true,
        ..Options::default()
    };
    optimize(&mut module, &options).map_err(|error| error.to_string())?;
    let actual = program
        .interpret(&module)
        .map_err(|fault| fault.to_string())?;
    (actual == expected)
        .then_some(())
        .ok_or("the results differ".into())
}

#[test]
fn optimising_keeps_results() {
    let mut failures = Vec::new();
    for seed in seeds() {
        let mut program = Program::new(seed, GROUP_SIZE);
        let expected = program
            .interpret(&program.module)
            .unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        if seed % 3 == 0 {
            program.module = program.variant(seed);
        }
        assert_ne!(expected, program.buffers);
        let one_pass = [PASS_NAMES[seed as usize / 4 % PASS_NAMES.len()]];
        let disabled: &[&str] = match seed % 8 {
            0 => &["all"],
            1 | 5 => &one_pass,
            _ => &[],
        };
        if let Err(problem) = check(&program, &expected, disabled) {
            let cures: Vec<_> = PASS_NAMES
                .iter()
                .filter(|&pass| check(&program, &expected, &[disabled, &[pass]].concat()).is_ok())
                .collect();
            failures.push(format!(
                "seed {seed} without {disabled:?}: {problem}; right without any one of {cures:?}"
            ));
            assert!(failures.len() < 5, "{}", failures.join("\n"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn printed_programs_read_back() {
    for seed in 0..6 {
        let program = Program::new(seed, GROUP_SIZE);
        let mut optimised = program.module.clone();
        optimize(&mut optimised, &Options::default()).unwrap();
        for module in [&program.module, &optimised] {
            let read = parse(&module.to_string()).unwrap();
            assert_eq!(
                program.interpret(&read),
                program.interpret(module),
                "seed {seed}"
            );
            assert_eq!(
                parse(&read.to_string())
                    .unwrap()
                    .to_string()
                    .lines()
                    .count(),
                module.to_string().lines().count()
            );
        }
    }
}
