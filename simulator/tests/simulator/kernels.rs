//! Machine code that works on the words at the address in its bank.

use isa_sm90::{
    AccessSize, Address, Exit, Imad, Instruction, Ldc, Load, RZ, Reg, Src, Store, assemble,
};

/// Does `word = word * factor + 1` so many times, loading and storing each time.
pub fn multiply(factor: u32, times: usize) -> Vec<u8> {
    let (word, one, pointer, policy) = (Reg::R(0), Reg::R(1), Reg::R(2), Reg::UR(4));
    let address = Address {
        base: pointer,
        descriptor: Some(policy),
        ..Default::default()
    };
    let constant = |dst, offset| {
        Instruction::new(Ldc {
            dst,
            offset,
            size: AccessSize::B64,
            ..Default::default()
        })
    };
    let multiply_add = |dst, a: Reg, b, c| {
        Instruction::new(Imad {
            dst,
            a: a.into(),
            b,
            c,
            signed: true,
            ..Default::default()
        })
    };
    let mut code = vec![
        constant(pointer, 0),
        constant(policy, 8),
        multiply_add(one, RZ, RZ.into(), Src::imm(1)),
    ];
    for _ in 0..times {
        code.push(Instruction::new(Load {
            dst: word,
            address,
            ..Default::default()
        }));
        code.push(multiply_add(word, word, Src::imm(factor), one.into()));
        code.push(Instruction::new(Store {
            address,
            data: word,
            ..Default::default()
        }));
    }
    code.push(Instruction::new(Exit::default()));
    assemble(&code).unwrap()
}
