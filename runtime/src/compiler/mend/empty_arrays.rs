//! Arrays of no or unknown length, which LLVM gives the length 0 and llvm-spirv then refuses.

use isa_compiler::EMPTY_ARRAY_LENGTH;

/// How llvm-spirv's message starts.
pub const REFUSAL: &str = "InvalidArraySize";

/// Gives them, in LLVM's assembly, the length that the compiler reads as 0.
pub fn disguise(assembly: &str) -> String {
    let disguised = format!("[{EMPTY_ARRAY_LENGTH} x ");
    // A quote within a string is written as a number, so every other piece is a string.
    let pieces = (assembly.split('"').enumerate()).map(|(place, piece)| match place % 2 {
        0 => piece.replace("[0 x ", &disguised),
        _ => piece.to_owned(),
    });
    Vec::from_iter(pieces).join("\"")
}
