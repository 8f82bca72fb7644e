//! What does not fit is refused, in both directions.

use isa_sm90::*;

fn refusal(op: impl Into<Op>) -> &'static str {
    Instruction::new(op).encode().unwrap_err().reason
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let mov = |dst| Mov {
        dst,
        ..Default::default()
    };
    assert_eq!(
        refusal(mov(Reg::R(FIRST_VIRTUAL))),
        "a register does not exist"
    );
    assert_eq!(refusal(mov(Reg::UR(64))), "a register does not exist");
    assert_eq!(
        refusal(Dadd {
            dst: Reg::R(3),
            ..Default::default()
        }),
        "a register group is not aligned"
    );
    assert_eq!(
        refusal(Dadd {
            dst: Reg::R(254),
            ..Default::default()
        }),
        "a register does not exist"
    );
    assert_eq!(
        refusal(Mov {
            src: Reg::R(0).into(),
            ..mov(Reg::UR(0))
        }),
        "a register is of the wrong file"
    );
    assert_eq!(
        refusal(Fadd {
            a: Src::imm(1),
            ..Default::default()
        }),
        "this source cannot be an immediate"
    );
    assert_eq!(
        refusal(Ffma {
            b: Src::imm(1),
            c: Src::imm(2),
            ..Default::default()
        }),
        "this source cannot be an immediate"
    );
    assert_eq!(
        refusal(Fadd {
            b: -Src::imm(1),
            ..Default::default()
        }),
        "an immediate takes no modifier"
    );
    assert_eq!(
        refusal(Lop3 {
            a: -Src::from(Reg::R(0)),
            ..Default::default()
        }),
        "this source cannot be negated"
    );
    assert_eq!(
        refusal(Lea {
            shift: 32,
            ..Default::default()
        }),
        "a value does not fit its field"
    );
    assert_eq!(
        refusal(Bra {
            offset: 8,
            ..Default::default()
        }),
        "the target is not an instruction"
    );
    assert_eq!(refusal(Load::default()), "the access needs a descriptor");
    let far = Address {
        offset: 1 << 23,
        ..Default::default()
    };
    assert_eq!(
        refusal(Load {
            space: Space::Shared,
            address: far,
            ..Default::default()
        }),
        "an offset does not fit its field"
    );
}

#[test]
fn illegal_control_bits_are_refused() {
    let store = Instruction::new(Store {
        space: Space::Shared,
        ..Default::default()
    });
    let refusal = |control| {
        Instruction { control, ..store }
            .encode()
            .unwrap_err()
            .reason
    };
    assert_eq!(
        refusal(Control {
            yields: false,
            ..Control::stall(12)
        }),
        "this stall must yield"
    );
    assert_eq!(
        refusal(Control {
            write_scoreboard: Some(0),
            ..Control::DRAIN
        }),
        "it takes no write scoreboard"
    );
    assert_eq!(
        refusal(Control {
            read_scoreboard: Some(6),
            ..Control::DRAIN
        }),
        "a scoreboard does not exist"
    );
}

#[test]
fn stray_bits_are_refused() {
    let word = Instruction::new(Nop {}).encode().unwrap();
    for bit in (16..105).chain(125..128) {
        let (word, bits) = (word | 1 << bit, 1 << bit);
        assert_eq!(
            Instruction::decode(word),
            Err(DecodeError::UnknownBits { word, bits })
        );
    }
    assert_eq!(
        Instruction::decode(0),
        Err(DecodeError::UnknownOpcode { word: 0 })
    );
    assert_eq!(
        decode_all(&[0; 17]),
        Err(DecodeError::Truncated { bytes: 17 })
    );
}

#[test]
fn a_form_that_ptxas_never_emits_is_reported() {
    let scaled = Instruction::new(Fmul {
        scale: Scale::Div8,
        ..Default::default()
    });
    assert_eq!(forms::check(&scaled).unwrap_err().unseen, ".D8");
    assert_eq!(forms::check(&Instruction::new(Fmul::default())), Ok(()));
}
