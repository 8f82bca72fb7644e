//! Programs that break a rule, each beside its nearest right one.

use std::collections::HashSet;
use std::sync::Arc;

use isa_sm90::*;
use simulator_sm::{Cause, Code, Execution, Fault, FlatMemory, Launch, Progress, Space as Where};

use Pred::P;
use Reg::{R, UR};

/// Set by the prologue: the thread's id, the address of its word, and whether its id is odd.
const ID: Reg = R(0);
const WORD: Reg = R(2);
const ODD: Pred = P(0);
const DESCRIPTOR: Reg = UR(4);
const B0: ConvergenceBarrier = ConvergenceBarrier(0);

macro_rules! op {
    ($name:ident $({ $($field:ident $(: $value:expr)?),* })?) => {{
        #[allow(clippy::needless_update)]
        Instruction::new($name { $($($field $(: $value)?,)*)? ..Default::default() })
    }};
}

fn mov(dst: Reg, value: u32) -> Instruction {
    op!(Mov {
        dst,
        src: Src::imm(value)
    })
}

fn skip(instructions: i64) -> Instruction {
    op!(Bra {
        offset: 16 * instructions
    })
}

fn own_word(offset: i32) -> Address {
    Address {
        base: WORD,
        offset,
        uniform: None,
        descriptor: Some(DESCRIPTOR),
    }
}

fn output(data: Reg) -> Instruction {
    op!(Store {
        address: own_word(0),
        data
    })
}

fn load(space: Space, offset: i32) -> Instruction {
    op!(Load {
        space,
        dst: R(4),
        address: Address {
            offset,
            ..Address::default()
        }
    })
}

fn assembled(body: &[Instruction]) -> Vec<u8> {
    let prologue = [
        op!(S2r {
            dst: ID,
            src: SpecialReg::TidX
        }),
        op!(Ldc {
            dst: WORD,
            size: AccessSize::B64
        }),
        op!(Imad {
            dst: WORD,
            a: ID.into(),
            b: Src::imm(4),
            c: WORD.into(),
            mode: ImadMode::Wide
        }),
        op!(Lop3 {
            nonzero: ODD,
            a: ID.into(),
            b: Src::imm(1),
            table: 0xc0
        }),
        mov(DESCRIPTOR, 0),
        mov(DESCRIPTOR.part(1), 0),
    ];
    assemble(&[&prologue, body, &[op!(Exit)]].concat()).unwrap()
}

/// Runs 64 threads, and gives their words.
fn run_bytes(bytes: &[u8], adjust: impl FnOnce(&mut Launch)) -> Result<Vec<u32>, Fault> {
    let mut memory = FlatMemory::new();
    let (words, code) = (memory.add(&[0; 4 * 64]), memory.add(bytes));
    let mut launch = Launch {
        grid: [1; 3],
        block: [64, 1, 1],
        banks: vec![words.to_le_bytes().into()],
        registers: 8,
        barriers: 2,
        shared_bytes: 32,
        local_bytes: 32,
        shared_window: 0xfe << 32,
        local_window: 0xff << 32,
        seed: 1,
    };
    adjust(&mut launch);
    let mut execution = Execution::new(Arc::new(Code::load(&memory, code)?), launch)?;
    assert_eq!(execution.step(&memory, 10_000)?, Progress::Finished);
    Ok(crate::ptx::elements(&memory.read(words)))
}

fn run(body: &[Instruction]) -> Result<Vec<u32>, Fault> {
    run_bytes(&assembled(body), |_| {})
}

fn with_seeds(body: &[Instruction]) -> HashSet<Result<Vec<u32>, String>> {
    let run = |seed| run_bytes(&assembled(body), |launch| launch.seed = seed);
    (0..16)
        .map(|seed| run(seed).map_err(|fault| fault.cause.to_string()))
        .collect()
}

fn cause(body: &[Instruction]) -> Cause {
    run(body).unwrap_err().cause
}

#[test]
fn a_fault_names_its_place() {
    let fault = run(&[op!(Store {
        address: own_word(4),
        data: ID
    })])
    .unwrap_err();
    assert_eq!(
        fault.to_string(),
        "address 0x700000100 is outside global memory, at 0x0060 \
         `STG.E desc[UR4][R2.64+0x4], R0`, group [0, 0, 0], thread [63, 0, 0]"
    );
}

#[test]
fn every_space_has_bounds_and_alignment() {
    let shared: fn(i32) -> Instruction = |offset| load(Space::Shared, offset);
    for (space, size, load) in [
        (Where::Shared, 32, shared),
        (Where::Local, 32, |offset| load(Space::Local, offset)),
        (Where::Constant { bank: 0 }, 8, |offset| {
            op!(Ldc { dst: R(4), offset })
        }),
    ] {
        run(&[load(size - 4)]).unwrap();
        assert_eq!(
            cause(&[load(size)]),
            Cause::OutOfBounds {
                space,
                address: size as u64
            }
        );
        assert_eq!(
            cause(&[load(2)]),
            Cause::Misaligned {
                space,
                address: 2,
                bytes: 4
            }
        );
    }
    let wide = op!(Load {
        dst: R(4),
        address: own_word(0),
        size: AccessSize::B64
    });
    assert!(matches!(
        cause(&[wide]),
        Cause::Misaligned {
            space: Where::Global,
            bytes: 8,
            ..
        }
    ));
    assert!(matches!(
        cause(&[op!(Ldc { dst: R(4), bank: 3 })]),
        Cause::OutOfBounds { .. }
    ));
}

#[test]
fn the_descriptor_must_be_set() {
    let address = Address {
        descriptor: Some(UR(6)),
        ..own_word(0)
    };
    assert_eq!(cause(&[op!(Store { address })]), Cause::UnknownDescriptor);
}

#[test]
fn local_memory_has_no_atomics() {
    let add = op!(Atomic {
        space: Space::Generic,
        address: own_word(0),
        order: MemoryOrder::StrongDevice
    });
    run(&[mov(R(2), 0), mov(R(3), 0xfe), add]).unwrap();
    assert_eq!(
        cause(&[mov(R(2), 0), mov(R(3), 0xff), add]),
        Cause::AtomicRefused
    );
}

#[test]
fn unknown_bits_and_odd_pairs_are_illegal() {
    let bytes = assembled(&[]);
    let imad = 2 * INSTRUCTION_BYTES;
    for bit in [127, 100, 16] {
        let mut bytes = bytes.clone();
        bytes[imad + bit / 8] ^= 1 << (bit % 8);
        let fault = run_bytes(&bytes, |_| {}).unwrap_err();
        assert!(
            matches!(fault.cause, Cause::IllegalInstruction(_)),
            "{fault}"
        );
        assert_eq!(fault.pc, Some(imad as u32));
    }
}

#[test]
fn control_must_stay_in_the_code() {
    assert_eq!(
        cause(&[mov(R(4), 0x1000), mov(R(5), 0), op!(Ret { target: R(4) })]),
        Cause::OutsideCode
    );
    let unclosed = &assembled(&[])[..7 * INSTRUCTION_BYTES];
    assert_eq!(
        run_bytes(unclosed, |_| {}).unwrap_err().cause,
        Cause::OutsideCode
    );
    assert_eq!(cause(&[op!(Trap)]), Cause::Trap);
}

#[test]
fn registers_and_barriers_must_be_declared() {
    run(&[mov(R(5), 0), op!(Bar { id: 1 })]).unwrap();
    assert_eq!(
        cause(&[mov(R(6), 0)]),
        Cause::UndeclaredRegister {
            needed: 9,
            declared: 8
        }
    );
    assert_eq!(cause(&[op!(Bar { id: 2 })]), Cause::UndeclaredBarrier(2));
}

#[test]
fn launches_must_fit_the_chip() {
    let changes: [fn(&mut Launch); 5] = [
        |launch| launch.block = [u32::MAX; 3],
        |launch| launch.grid[1] = 0,
        |launch| (launch.block[0], launch.registers) = (1024, 65),
        |launch| launch.shared_bytes = 229 << 10,
        |launch| launch.local_bytes = u32::MAX,
    ];
    for change in changes {
        let fault = run_bytes(&assembled(&[]), change).unwrap_err();
        assert!(matches!(fault.cause, Cause::InvalidLaunch(_)), "{fault}");
    }
}

#[test]
fn a_result_is_not_read_before_it_is_due() {
    let hurried = |instruction, stall| Instruction {
        control: Control::stall(stall),
        ..instruction
    };
    assert_eq!(
        run(&[hurried(mov(R(4), 9), 6), output(R(4))]).unwrap(),
        [9; 64]
    );
    assert!(matches!(
        cause(&[hurried(mov(R(4), 9), 1), output(R(4))]),
        Cause::Hazard(_)
    ));
    assert!(matches!(
        cause(&[hurried(load(Space::Shared, 0), 15), output(R(4))]),
        Cause::Hazard(_)
    ));
}

#[test]
fn fresh_state_is_garbage() {
    let from_uniform = op!(Mov {
        dst: R(4),
        src: UR(9).into()
    });
    for read in [
        op!(Nop),
        from_uniform,
        load(Space::Shared, 4),
        load(Space::Local, 4),
    ] {
        let outcomes = with_seeds(&[read, output(R(4))]);
        assert_eq!(outcomes.len(), 16);
        assert!(
            outcomes
                .into_iter()
                .all(|words| !words.unwrap().contains(&0))
        );
    }
}

#[test]
fn lanes_rejoin_only_where_the_code_makes_them() {
    let active = |before, after| {
        let vote = op!(Vote {
            ballot: R(4),
            mode: VoteMode::Any
        });
        run(&[
            before,
            skip(1).when(ODD),
            op!(Nop),
            after,
            vote,
            output(R(4)),
        ])
        .unwrap()[..2]
            .to_vec()
    };
    let bssy = op!(Bssy {
        barrier: B0,
        offset: 48
    });
    assert_eq!(active(op!(Nop), op!(Nop)), [0x5555_5555, 0xaaaa_aaaa]);
    assert_eq!(active(bssy, op!(Bsync { barrier: B0 })), [!0, !0]);
    assert_eq!(active(op!(Nop), op!(Warpsync)), [!0, !0]);
}

#[test]
fn either_path_may_run_first() {
    let store = op!(Store {
        space: Space::Shared,
        data: ID
    });
    let body = [
        skip(0).when(ODD),
        skip(1).when(ODD),
        op!(Nop),
        store,
        op!(Warpsync),
        load(Space::Shared, 0),
        output(R(4)),
    ];
    let last_writer =
        |seed| run_bytes(&assembled(&body), |l| (l.seed, l.block[0]) = (seed, 2)).unwrap()[0];
    assert_eq!(
        (0..16).map(last_writer).collect::<HashSet<_>>(),
        [0, 1].into()
    );
}

#[test]
fn a_shuffle_from_an_absent_lane_gives_garbage() {
    let shuffle = op!(Shfl {
        dst: R(4),
        src: ID,
        lane: Src::imm(1),
        clamp: Src::imm(31),
        mode: ShuffleMode::Butterfly
    });
    assert_eq!(run(&[shuffle, output(R(4))]).unwrap()[0], 1);
    assert!(run(&[op!(Exit).when(ODD), shuffle, output(R(4))]).unwrap()[0] > 63);
}

#[test]
fn a_path_may_not_change_a_uniform_register_under_another() {
    let body = |value| {
        let read = op!(Mov {
            dst: R(4),
            src: UR(6).into()
        });
        [
            mov(UR(6), 1),
            skip(1).when(ODD),
            mov(UR(6), value),
            op!(Warpsync),
            read,
        ]
    };
    run(&body(1)).unwrap();
    assert!(matches!(cause(&body(2)), Cause::Diverged(_)));
    assert!(matches!(
        cause(&[op!(R2ur {
            dst: UR(6),
            src: ID
        })]),
        Cause::Diverged(_)
    ));
}

#[test]
fn a_warp_comes_to_a_barrier_whole() {
    run(&[op!(Exit).when(ODD), op!(Bar)]).unwrap();
    assert!(matches!(
        cause(&[skip(1).when(ODD), op!(Nop), op!(Bar)]),
        Cause::Diverged(_)
    ));
}

#[test]
fn deadlocks_are_reported() {
    let second_warp = op!(Isetp {
        dst: P(1),
        a: ID.into(),
        b: Src::imm(32),
        compare: IntCompare::Ge
    });
    let two_barriers = [second_warp, op!(Bar { id: 1 }).when(P(1)), op!(Bar)];
    assert!(matches!(cause(&two_barriers), Cause::Deadlock(_)));

    let half_at_barrier = |leave| {
        let bssy = op!(Bssy {
            barrier: B0,
            offset: 80
        });
        [
            bssy,
            skip(2).when(ODD),
            leave,
            op!(Bar),
            op!(Nop),
            op!(Bsync { barrier: B0 }),
        ]
    };
    run(&half_at_barrier(op!(Break { barrier: B0 }))).unwrap();
    assert!(matches!(
        cause(&half_at_barrier(op!(Nop))),
        Cause::Deadlock(_)
    ));
}

#[test]
fn an_endless_kernel_keeps_to_its_budget() {
    let code = Code::from_bytes(&assemble(&[op!(Nop), skip(-2)]).unwrap()).unwrap();
    let launch = Launch {
        grid: [9; 3],
        block: [8; 3],
        registers: 2,
        ..Launch::default()
    };
    let mut execution = Execution::new(Arc::new(code), launch).unwrap();
    assert_eq!(
        execution.step(&FlatMemory::new(), 12_345),
        Ok(Progress::Running)
    );
    assert_eq!(execution.executed(), 12_345);
}

#[test]
fn reciprocals_are_not_correctly_rounded() {
    let convert = op!(I2fp {
        dst: R(4),
        src: ID.into()
    });
    let reciprocal = op!(Mufu {
        dst: R(4),
        src: R(4).into(),
        function: MufuFunction::Rcp
    });
    let words = run(&[convert, reciprocal, output(R(4))]).unwrap();
    let errors: Vec<u32> = (0u8..)
        .zip(words)
        .map(|(id, word)| word.abs_diff(f32::from(id).recip().to_bits()))
        .collect();
    assert_eq!(errors.iter().max(), Some(&1));
    assert_eq!([1, 2, 4, 8, 16, 32].map(|id| errors[id]), [0; 6]);
}

/// Flips bits in a program with every kind of control flow: each outcome is fine but a panic.
#[test]
fn damaged_code_faults_or_runs() {
    let bytes = assembled(&[
        op!(Bssy {
            barrier: B0,
            offset: 64
        }),
        skip(2).when(ODD),
        op!(Yield),
        load(Space::Local, 4),
        op!(Bsync { barrier: B0 }),
        op!(Bar),
        op!(Ldc {
            dst: R(4),
            offset: 4
        }),
        op!(I2f {
            dst: R(4),
            src: R(4).into()
        }),
        op!(P2r { dst: R(4), mask: 3 }),
        output(R(4)),
    ]);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut outcomes = HashSet::new();
    for _ in 0..5000 {
        let mut bytes = bytes.clone();
        let word = rng.usize(..17) * INSTRUCTION_BYTES;
        (0..rng.u8(1..3)).for_each(|_| bytes[word + rng.usize(..12)] ^= 1 << rng.u8(..8));
        let mut memory = FlatMemory::new();
        let banks = vec![memory.add(&[0; 256]).to_le_bytes().into()];
        let launch = Launch {
            grid: [1; 3],
            block: [64, 1, 1],
            banks,
            registers: 255,
            barriers: 16,
            local_bytes: 8,
            ..Launch::default()
        };
        let outcome = Code::from_bytes(&bytes)
            .and_then(|code| Execution::new(Arc::new(code), launch)?.step(&memory, 500));
        outcomes.insert(
            outcome
                .err()
                .map(|fault| std::mem::discriminant(&fault.cause)),
        );
    }
    assert!(
        outcomes.len() >= 6 && outcomes.contains(&None),
        "{outcomes:?}"
    );
}
