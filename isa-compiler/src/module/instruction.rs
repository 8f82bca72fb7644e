//! The binary form of one instruction.

use spirv::Op;

use crate::error::{Result, malformed, unsupported};

/// A name that a module gives to a type, value, block or function.
pub(crate) type Id = u32;

/// An instruction whose operands are checked as they are asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    pub op: Op,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// The instruction at the start of `words`.
    pub fn decode(words: &'a [u32]) -> Result<Self> {
        let first = words.first().copied().unwrap_or(0);
        let (length, opcode) = (first as usize >> 16, first & 0xffff);
        let operands = words
            .get(1..length)
            .ok_or_else(|| malformed!("an instruction of {length} words does not fit"))?;
        let op = Op::from_u32(opcode).ok_or_else(|| unsupported!("SPIR-V opcode {opcode}"))?;
        Ok(Self { op, operands })
    }

    pub fn word_count(&self) -> usize {
        self.operands.len() + 1
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        self.optional(index)
            .ok_or_else(|| malformed!("Op{:?} has too few operands", self.op))
    }

    pub fn optional(&self, index: usize) -> Option<u32> {
        self.operands.get(index).copied()
    }

    /// The operands from `index` on, which may be none.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// An enumerant, decoded by one of `spirv`'s `from_u32` functions.
    pub fn enumerant<T>(&self, index: usize, decode: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word(index)?;
        decode(word).ok_or_else(|| malformed!("Op{:?} has the unknown operand {word}", self.op))
    }

    /// The string that starts at operand `index`, and the index of the operand after it.
    pub fn string(&self, index: usize) -> Result<(String, usize)> {
        let bytes: Vec<u8> = (self.rest(index).iter())
            .flat_map(|word| word.to_le_bytes())
            .take_while(|&byte| byte != 0)
            .collect();
        let next = index + bytes.len() / 4 + 1;
        if next > self.operands.len() {
            return Err(malformed!("a string in Op{:?} has no end", self.op));
        }
        Ok((String::from_utf8_lossy(&bytes).into_owned(), next))
    }
}

/// Splits words into instructions, and stops after the first error.
pub(crate) fn instructions(mut words: &[u32]) -> impl Iterator<Item = Result<Instruction<'_>>> {
    std::iter::from_fn(move || {
        if words.is_empty() {
            return None;
        }
        let decoded = Instruction::decode(words);
        words = match &decoded {
            Ok(instruction) => &words[instruction.word_count()..],
            Err(_) => &[],
        };
        Some(decoded)
    })
}
