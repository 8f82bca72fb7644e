//! A constant scalar read as a vector, as in `as_uchar4(0x01020304)`. LLVM casts it from a vector
//! of one element, which SPIR-V lacks.

use regex_lite::{Captures, Regex};
use spirv::Op;

use super::{outline, word};

/// Part of the assertion that stops llvm-spirv, unless it was built without them.
const ASSERTION: &str = "CompCount == 2";

pub fn any_in(spirv: &[u8], messages: &str) -> bool {
    messages.contains(ASSERTION)
        || outline(spirv).any(|(op, at)| op == Op::TypeVector && word(spirv, at + 3) == Some(1))
}

pub fn avoid(assembly: &str) -> String {
    // Such a vector may have been read as a scalar again.
    let back = Regex::new(r"bitcast \(<1 x \w+> <([^<>]+)> to (\w+)\)");
    let back = back.expect("the pattern is valid");
    widen(&back.replace_all(assembly, "bitcast ($1 to $2)"))
}

/// Casts two copies of the scalar instead, and takes the first half of the result.
fn widen(assembly: &str) -> String {
    let cast = Regex::new(r"bitcast \(<1 x (\w+)> <([^<>]+)> to <([248]) x (\w+)>\)");
    let widened = |found: &Captures<'_>| {
        let (_, [from, scalar, count, to]) = found.extract();
        let count = usize::from(count.as_bytes()[0] - b'0');
        let both = format!("<{} x {to}>", 2 * count);
        let lanes = Vec::from_iter((0..count).map(|lane| format!("i32 {lane}"))).join(", ");
        format!(
            "shufflevector ({both} bitcast (<2 x {from}> <{scalar}, {scalar}> to {both}), \
             {both} undef, <{count} x i32> <{lanes}>)"
        )
    };
    let cast = cast.expect("the pattern is valid");
    cast.replace_all(assembly, widened).into()
}
