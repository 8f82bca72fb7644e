//! Instructions to and from their 128 bits.

use std::sync::OnceLock;

use crate::layout::{Layout, Pass};
use crate::{Bra, INSTRUCTION_BYTES, Instruction, Nop, Op, latency, listing};

/// Code starts at a multiple of this, and is padded to one.
pub const CODE_ALIGNMENT: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode `{instruction}`: {reason}")]
pub struct EncodeError {
    pub instruction: String,
    pub reason: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{word:#034x} has an unknown opcode")]
    UnknownOpcode { word: u128 },
    #[error("{word:#034x} is not a known form: bits {bits:#x} are unexpected")]
    UnknownBits { word: u128, bits: u128 },
    #[error("{word:#034x} is illegal: {reason}")]
    Illegal { word: u128, reason: &'static str },
    #[error("{bytes} bytes are not a whole number of instructions")]
    Truncated { bytes: usize },
}

impl Instruction {
    pub fn encode(&self) -> Result<u128, EncodeError> {
        self.bits().map_err(|reason| EncodeError {
            instruction: self.to_string(),
            reason,
        })
    }

    fn bits(mut self) -> Result<u128, &'static str> {
        if self.control.write_scoreboard.is_some() && !latency::takes_write_scoreboard(&self.op) {
            return Err("it takes no write scoreboard");
        }
        if self.control.read_scoreboard.is_some() && !latency::takes_read_scoreboard(&self.op) {
            return Err("it takes no read scoreboard");
        }
        let layout = Layout::walk(Pass::Encode, 0, &mut self);
        layout.refusal.map_or(Ok(layout.word), Err)
    }

    /// Accepts exactly the words that [`Self::encode`] makes.
    pub fn decode(word: u128) -> Result<Self, DecodeError> {
        let mut error = DecodeError::UnknownOpcode { word };
        for &op in operations_with_opcode(word as usize & 0x1ff) {
            let mut instruction = Self::new(op);
            Layout::walk(Pass::Decode, word, &mut instruction);
            error = match instruction.bits() {
                Ok(again) if again == word => return Ok(instruction),
                Ok(again) => DecodeError::UnknownBits {
                    word,
                    bits: again ^ word,
                },
                Err(reason) => DecodeError::Illegal { word, reason },
            };
        }
        Err(error)
    }
}

fn operations_with_opcode(opcode: usize) -> &'static [Op] {
    static OPERATIONS: [OnceLock<Vec<Op>>; 512] = [const { OnceLock::new() }; 512];
    OPERATIONS[opcode].get_or_init(|| {
        let recognises = |op: &Op| {
            Layout::walk(Pass::Decode, opcode as u128, &mut Instruction::new(*op)).recognised
        };
        Op::defaults().filter(recognises).collect()
    })
}

/// Encodes a whole program, and closes it as ptxas does: a branch to itself, then at least one
/// line of padding, because instruction fetch runs ahead.
pub fn assemble(program: &[Instruction]) -> Result<Vec<u8>, EncodeError> {
    let stop = Instruction::new(Bra {
        offset: -(INSTRUCTION_BYTES as i64),
        ..Bra::default()
    });
    let line = CODE_ALIGNMENT / INSTRUCTION_BYTES;
    let length = (program.len() + 1 + line).next_multiple_of(line);
    let padding = std::iter::repeat(Instruction::new(Nop {}));
    let mut bytes = Vec::with_capacity(length * INSTRUCTION_BYTES);
    for instruction in program
        .iter()
        .copied()
        .chain([stop])
        .chain(padding)
        .take(length)
    {
        bytes.extend(instruction.encode()?.to_le_bytes());
    }
    Ok(bytes)
}

pub fn decode_all(bytes: &[u8]) -> Result<Vec<Instruction>, DecodeError> {
    let (words, []) = bytes.as_chunks::<INSTRUCTION_BYTES>() else {
        return Err(DecodeError::Truncated { bytes: bytes.len() });
    };
    words
        .iter()
        .map(|word| Instruction::decode(u128::from_le_bytes(*word)))
        .collect()
}

pub fn disassemble(bytes: &[u8]) -> Result<String, DecodeError> {
    Ok(listing(&decode_all(bytes)?))
}
