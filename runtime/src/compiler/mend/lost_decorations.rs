//! The saturation and rounding of a conversion whose result goes round a loop. llvm-spirv 15
//! renumbers a value that was used before its definition, and leaves the decorations behind.

use std::collections::HashSet;

use regex_lite::Regex;
use spirv::{Decoration, Op};

use super::{instructions, outline, word};

pub fn any_in(spirv: &[u8]) -> bool {
    let kinds = [Decoration::SaturatedConversion, Decoration::FPRoundingMode];
    let kinds = kinds.map(|kind| Some(kind as u32));
    let mut decorated: HashSet<_> = outline(spirv)
        .filter(|&(op, at)| op == Op::Decorate && kinds.contains(&word(spirv, at + 2)))
        .map(|(_, at)| word(spirv, at + 1))
        .collect();
    if decorated.is_empty() {
        return false;
    }
    let conversions = Op::ConvertFToU as u32..=Op::Bitcast as u32;
    for (_, at) in instructions(spirv).filter(|&(op, _)| conversions.contains(&(op as u32))) {
        decorated.remove(&word(spirv, at + 2));
    }
    !decorated.is_empty()
}

/// Passes each conversion's result through a copy, which is renumbered in its place.
pub fn shield(assembly: &str) -> String {
    let call = r"(?m)^  %([\w.]+) = (call [\w ]*(<\d+ x \w+>|\b\w+) @_Z\d+convert_.*)$";
    let shielded = "  %shielded.$1 = $2\n  %$1 = select i1 true, $3 %shielded.$1, $3 %shielded.$1";
    let call = Regex::new(call).expect("the pattern is valid");
    call.replace_all(assembly, shielded).into()
}
