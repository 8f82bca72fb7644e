//! The hazard checker shows that code is right. These show that it does not wait for nothing.

use isa_sm90::*;

use super::{Block, finish};
use crate::{Options, layout};

const ADDRESS: Address = Address {
    base: Reg::R(100),
    offset: 0,
    uniform: None,
    descriptor: Some(Reg::UR(4)),
};

fn load(dst: u32) -> Instruction {
    Instruction::new(Load {
        dst: Reg::R(dst),
        address: ADDRESS,
        ..Default::default()
    })
}

fn store(data: u32) -> Instruction {
    Instruction::new(Store {
        data: Reg::R(data),
        address: ADDRESS,
        ..Default::default()
    })
}

fn fma(dst: u32, a: u32, b: u32) -> Instruction {
    let [a, b, c] = [a, b, dst].map(|n| Reg::R(n).into());
    Instruction::new(Ffma {
        dst: Reg::R(dst),
        a,
        b,
        c,
        ..Default::default()
    })
}

/// `body` as a loop, then an exit.
fn timed(body: &[Instruction], reorder: bool) -> Vec<Instruction> {
    let again = Instruction::new(Bra::default()).when(Pred::P(6));
    let blocks = vec![
        Block {
            instructions: [body, &[again]].concat(),
            successors: vec![0, 1],
        },
        Block {
            instructions: vec![Instruction::new(Exit::default())],
            successors: vec![],
        },
    ];
    let disabled = Vec::from_iter((!reorder).then(|| "reorder".to_owned()));
    let code = layout::link(finish(
        blocks,
        &Options {
            disabled,
            ..Options::default()
        },
    ));
    hazards::check(&code).unwrap_or_else(|hazard| panic!("{hazard}\n{}", listing(&code)));
    code
}

fn waits_for(waiter: &Instruction, producer: &Instruction) -> bool {
    waiter.control.wait_mask >> producer.control.write_scoreboard.unwrap() & 1 == 1
}

#[test]
fn a_load_for_the_next_round_stays_in_flight() {
    let code = timed(&[load(1), fma(2, 0, 0), load(0), fma(3, 1, 1)], false);
    assert!(
        waits_for(&code[1], &code[2]) && !waits_for(&code[1], &code[0]),
        "{}",
        listing(&code)
    );
    assert!(
        waits_for(&code[3], &code[0]) && !waits_for(&code[3], &code[2]),
        "{}",
        listing(&code)
    );
    assert_eq!(code[4].control.wait_mask, 0);
}

#[test]
fn bounds_checked_loads_overlap() {
    let inside = PredSrc::from(Pred::P(0));
    let zero = |dst| {
        Instruction::new(Mov {
            dst: Reg::R(dst),
            src: RZ.into(),
        })
        .when(!inside)
    };
    let code = timed(
        &[
            load(0).when(inside),
            zero(0),
            load(1).when(inside),
            zero(1),
            fma(2, 0, 1),
        ],
        false,
    );
    assert!(
        code[..4].iter().all(|inst| inst.control.wait_mask == 0),
        "{}",
        listing(&code)
    );
}

#[test]
fn sources_are_counted_only_if_they_are_overwritten() {
    assert_eq!(timed(&[store(0)], false)[0].control.read_scoreboard, None);
    assert!(
        timed(&[store(0), fma(0, 1, 1)], false)[0]
            .control
            .read_scoreboard
            .is_some()
    );
}

#[test]
fn independent_chains_are_interleaved() {
    let chains = Vec::from_iter((0..4).flat_map(|chain| [fma(chain, 8, 9); 3]));
    let code = timed(&chains, true);
    assert!(
        code[..12].iter().all(|inst| inst.control.stall == 1),
        "{}",
        listing(&code)
    );
    assert!(
        code[..11].iter().all(|inst| inst.control.reuse == 0b11),
        "{}",
        listing(&code)
    );
}

#[test]
fn stores_and_loads_keep_their_order() {
    let code = timed(&[fma(0, 1, 1), store(0), load(2), fma(3, 2, 2)], true);
    assert!(
        matches!([code[1].op, code[2].op], [Op::Store(_), Op::Load(_)]),
        "{}",
        listing(&code)
    );
}
