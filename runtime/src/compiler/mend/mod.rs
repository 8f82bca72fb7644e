//! What llvm-spirv refuses, gets wrong or loses. Each fault shows in its first output, so only the
//! rare source that has one pays for the second way, through LLVM's assembly.

mod constant_casts;
mod empty_arrays;
mod lost_decorations;
pub mod type_hints;

use std::iter;

use spirv::Op;

const HEADER_WORDS: usize = 5;

/// Whether the translator must run again, on [`rewrite`]'s text.
pub fn needs_rewriting(spirv: &[u8], messages: &str) -> bool {
    messages.contains(empty_arrays::REFUSAL)
        || constant_casts::any_in(spirv, messages)
        || lost_decorations::any_in(spirv)
}

/// Avoids every fault, since one may hide another.
pub fn rewrite(assembly: &str) -> String {
    lost_decorations::shield(&constant_casts::avoid(&empty_arrays::disguise(assembly)))
}

fn word(spirv: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*spirv.get(4 * index..)?.first_chunk()?))
}

/// The operation and word index of each instruction.
fn instructions(spirv: &[u8]) -> impl Iterator<Item = (Op, usize)> {
    let mut next = HEADER_WORDS;
    iter::from_fn(move || {
        let (start, first) = (next, word(spirv, next)?);
        next += (first >> 16).max(1) as usize;
        Some((Op::from_u32(first & 0xffff).unwrap_or(Op::Nop), start))
    })
}

/// The instructions before the first function.
fn outline(spirv: &[u8]) -> impl Iterator<Item = (Op, usize)> {
    instructions(spirv).take_while(|&(op, _)| op != Op::Function)
}
