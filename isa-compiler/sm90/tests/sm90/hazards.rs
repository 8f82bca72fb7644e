//! The checker must refuse what is wrong, and say why.

use isa_sm90::hazards::{Problem, check};
use isa_sm90::latency::Dependency::{ReadAfterWrite, WriteAfterRead, WriteAfterWrite};
use isa_sm90::*;

use crate::corpus;

fn stalled(op: impl Into<Op>, stall: u8) -> Instruction {
    Instruction {
        control: Control::stall(stall),
        ..Instruction::new(op)
    }
}

fn add(dst: u32, src: u32, stall: u8) -> Instruction {
    stalled(
        Iadd3 {
            dst: Reg::R(dst),
            a: Reg::R(src).into(),
            ..Default::default()
        },
        stall,
    )
}

fn address(space: Space) -> Address {
    Address {
        base: Reg::R(8),
        descriptor: space.has_wide_addresses().then_some(Reg::UR(4)),
        ..Default::default()
    }
}

fn load(space: Space, dst: u32, write_scoreboard: Option<u8>) -> Instruction {
    let load = Load {
        space,
        dst: Reg::R(dst),
        address: address(space),
        ..Default::default()
    };
    Instruction {
        control: Control {
            write_scoreboard,
            ..Control::stall(2)
        },
        ..Instruction::new(load)
    }
}

fn waiting(mut instruction: Instruction, scoreboard: u8) -> Instruction {
    instruction.control.wait_mask |= 1 << scoreboard;
    instruction
}

fn branch(instructions: i64) -> Instruction {
    stalled(
        Bra {
            offset: instructions * 16,
            ..Default::default()
        },
        5,
    )
    .when(Pred::P(6))
}

fn problem(body: &[Instruction]) -> Option<Problem> {
    check(&[body, &[stalled(Exit::default(), 5)]].concat())
        .err()
        .map(|hazard| hazard.problem)
}

fn too_close(needed: u32, found: u32) -> Option<Problem> {
    Some(Problem::TooClose {
        dependency: ReadAfterWrite,
        needed,
        found,
    })
}

#[test]
fn stalls_add_up_to_a_fixed_latency() {
    assert_eq!(problem(&[add(0, 1, 2), add(2, 3, 2), add(4, 0, 1)]), None);
    assert_eq!(
        problem(&[add(0, 1, 2), add(2, 3, 1), add(4, 0, 1)]),
        too_close(4, 3)
    );
}

#[test]
fn only_a_vector_addend_has_its_high_word_read_late() {
    let pair = |reg: fn(u32) -> Reg, stall| {
        let high_word = Iadd3 {
            dst: reg(9),
            a: reg(1).into(),
            b: Src::imm(1),
            c: reg(1).into(),
            ..Default::default()
        };
        let product = Imad {
            dst: Reg::R(2),
            c: reg(8).into(),
            mode: ImadMode::Wide,
            ..Default::default()
        };
        problem(&[stalled(high_word, stall), stalled(product, 1)])
    };
    assert_eq!(pair(Reg::R, 3), None);
    assert_eq!(pair(Reg::UR, 4), too_close(6, 4));
}

#[test]
fn a_guard_is_read_early_also_round_a_loop() {
    let compare = |stall| {
        stalled(
            Isetp {
                dst: Pred::P(0),
                ..Default::default()
            },
            stall,
        )
    };
    let guarded = add(0, 1, 1).when(Pred::P(0));
    assert_eq!(problem(&[guarded, compare(8), branch(-3)]), None);
    assert_eq!(
        problem(&[guarded, compare(7), branch(-3)]),
        too_close(13, 12)
    );
}

#[test]
fn a_load_is_awaited_on_every_path() {
    let (load, wait) = (load(Space::Global, 0, Some(3)), waiting(add(5, 6, 1), 3));
    assert_eq!(problem(&[load, wait, add(1, 0, 1)]), None);
    assert_eq!(
        problem(&[load, branch(1), wait, add(1, 0, 1)]),
        Some(Problem::Unwaited(ReadAfterWrite))
    );
    assert_eq!(
        problem(&[load, waiting(add(1, 0, 1), 2)]),
        Some(Problem::Unwaited(ReadAfterWrite))
    );
    assert_eq!(
        problem(&[load, add(0, 1, 1)]),
        Some(Problem::Unwaited(WriteAfterWrite))
    );
    assert_eq!(
        problem(&[load, add(9, 1, 1)]),
        Some(Problem::Unwaited(WriteAfterRead))
    );
}

#[test]
fn only_shared_memory_answers_in_order() {
    let two = |space| {
        [
            load(space, 0, None),
            load(space, 1, Some(0)),
            waiting(add(2, 0, 1), 0),
        ]
    };
    assert_eq!(problem(&two(Space::Shared)), None);
    assert_eq!(
        problem(&two(Space::Global)),
        Some(Problem::Unwaited(ReadAfterWrite))
    );
}

#[test]
fn opposite_guards_do_not_conflict_until_the_predicate_changes() {
    let p = PredSrc::from(Pred::P(0));
    let (first, second) = (
        load(Space::Global, 0, Some(0)).when(p),
        add(0, 1, 1).when(!p),
    );
    let change = stalled(
        Isetp {
            dst: Pred::P(0),
            ..Default::default()
        },
        13,
    );
    assert_eq!(problem(&[first, second]), None);
    assert_eq!(
        problem(&[first, change, second]),
        Some(Problem::Unwaited(WriteAfterWrite))
    );
}

#[test]
fn an_instruction_s_own_bits_are_checked() {
    let mut hasty = load(Space::Global, 0, Some(0));
    hasty.control.stall = 1;
    assert_eq!(
        problem(&[hasty, waiting(add(1, 0, 1), 0)]),
        Some(Problem::EarlyWait)
    );
    let mut stale = add(0, 0, 4);
    stale.control.reuse = 1;
    assert_eq!(problem(&[stale]), Some(Problem::BadReuse));
    assert_eq!(
        problem(&[stalled(Yield::default(), 2)]),
        Some(Problem::ShortStall(5))
    );
    assert_eq!(problem(&[branch(1)]), Some(Problem::Escapes));
    assert_eq!(
        problem(&[stalled(Bar::default(), 5), load(Space::Shared, 0, None)]),
        Some(Problem::Overtakes {
            needed: 6,
            found: 5
        })
    );
}

/// If the checker were lax, ptxas would seem to waste most of its waits and stalls.
#[test]
fn most_of_what_ptxas_waits_for_is_needed() {
    let mut rng = fastrand::Rng::with_seed(3);
    let (mut waits, mut stalls) = ([0; 2], [0; 2]);
    for function in corpus::FUNCTIONS
        .iter()
        .filter(|function| function.name.starts_with("chain"))
    {
        let program = decode_all(&function.code).unwrap();
        let mut plant =
            |tally: &mut [u32; 2], applies: fn(&Instruction) -> bool, weaken: fn(&mut Control)| {
                let places =
                    Vec::from_iter((0..program.len()).filter(|&index| applies(&program[index])));
                if let Some(index) = rng.choice(places) {
                    let mut program = program.clone();
                    weaken(&mut program[index].control);
                    tally[usize::from(check(&program).is_err())] += 1;
                }
            };
        plant(
            &mut waits,
            |one| one.control.wait_mask != 0,
            |control| control.wait_mask = 0,
        );
        let is_integer_work = |one: &Instruction| {
            latency::pipe(&one.op) == latency::Pipe::Alu && one.control.stall > 2
        };
        plant(&mut stalls, is_integer_work, |control| control.stall -= 1);
    }
    for [missed, caught] in [waits, stalls] {
        assert!(
            caught > 500 && caught > 4 * missed,
            "waits {waits:?}, stalls {stalls:?}"
        );
    }
}
