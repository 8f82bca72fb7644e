//! The sign of a `vec_type_hint`, which LLVM's assembly has and SPIR-V's execution mode lacks.

use std::collections::HashMap;

use isa_compiler::UNSIGNED_HINT_NOTE;
use spirv::{ExecutionMode, Op};

use super::{outline, word};

const BOUND_WORD: usize = 3;

pub fn any_in(spirv: &[u8]) -> bool {
    let hint = Some(ExecutionMode::VecTypeHint as u32);
    outline(spirv).any(|(op, start)| op == Op::ExecutionMode && word(spirv, start + 2) == hint)
}

/// Adds a note for each kernel whose hint in `assembly` is an unsigned integer.
pub fn note_signs(spirv: &mut Vec<u8>, assembly: &str) -> Option<()> {
    let mut bound = word(spirv, BOUND_WORD)?;
    let mut notes = Vec::new();
    for kernel in unsigned_kernels(assembly) {
        let mut text = format!("{UNSIGNED_HINT_NOTE}.{kernel}.").into_bytes();
        text.resize((text.len() + 1).next_multiple_of(4), 0);
        let words = u16::try_from(2 + text.len() / 4).ok()?;
        notes.extend((u32::from(words) << 16 | Op::String as u32).to_le_bytes());
        notes.extend(bound.to_le_bytes());
        notes.extend(text);
        bound += 1;
    }
    // Strings come right after the execution modes.
    let is_mode = |&(op, _): &(Op, usize)| matches!(op, Op::ExecutionMode | Op::ExecutionModeId);
    let mut from_modes = outline(spirv).skip_while(|instruction| !is_mode(instruction));
    let place = 4 * from_modes.find(|instruction| !is_mode(instruction))?.1;
    drop(from_modes);
    spirv.splice(place..place, notes);
    spirv[4 * BOUND_WORD..][..4].copy_from_slice(&bound.to_le_bytes());
    Some(())
}

/// A definition has `!vec_type_hint !7`, and then `!7 = !{<4 x i32> undef, i32 0}` is `uint4`.
fn unsigned_kernels(assembly: &str) -> impl Iterator<Item = &str> {
    let nodes: HashMap<_, _> = (assembly.lines())
        .filter(|line| line.starts_with('!'))
        .filter_map(|line| line.split_once(" = !{"))
        .collect();
    let definitions = assembly.lines().filter(|line| line.starts_with("define "));
    definitions.filter_map(move |line| {
        let node = line.split_once(" !vec_type_hint ")?.1.split(' ').next()?;
        let (hinted, signed) = nodes.get(node)?.split_once(", i32 ")?;
        let is_integer = hinted.starts_with('i') || hinted.contains(" x i");
        let name = line.split_once('@')?.1.split_once('(')?.0;
        (is_integer && signed == "0}").then_some(name)
    })
}
