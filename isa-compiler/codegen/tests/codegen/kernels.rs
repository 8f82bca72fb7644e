//! Kernels written as text. Each starts from [`PROLOGUE`].

use isa_abi::MachineCode;
use isa_ir::Module;
use isa_sm90::Instruction;

use crate::harness::{assert_agrees, configurations};

/// `item` counts within the group, `id` within the launch, and `own` is a word for `id`.
const PROLOGUE: &str = "
    buffer:global = load.align8 176:bank
    item:i32 = id.local.0
    group:i32 = id.group.0
    first:i32 = mul group, 40:i32
    id:i32 = add first, item
    own_offset:i64 = mulwide.unsigned id, 4:i32
    own:global = ptradd buffer, own_offset
    input:i32 = load.align4 own";

/// The kernel has `declarations` and may use `local.0`, of 256 bytes.
pub fn kernel_with(declarations: &str, body: &str) -> Module {
    let text =
        format!("local 256 align 16\nkernel test {{\n{declarations}\nb0:{PROLOGUE}\n{body}\n}}");
    isa_ir::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn kernel(body: &str) -> Module {
    kernel_with("", body)
}

/// Checks the results of every configuration, and gives the usual one's code.
pub fn run(body: &str) -> MachineCode {
    assert_agrees("text case", &kernel(body), &configurations()).swap_remove(0)
}

pub fn instructions(code: &MachineCode) -> Vec<Instruction> {
    isa_sm90::decode_all(&code.bytes).expect("our code decodes")
}

/// The places of the instructions whose text has `mnemonic`.
pub fn find(code: &MachineCode, mnemonic: &str) -> Vec<usize> {
    let texts = instructions(code).into_iter().map(|inst| inst.to_string());
    texts
        .enumerate()
        .filter(|(_, text)| text.contains(mnemonic))
        .map(|(at, _)| at)
        .collect()
}

#[track_caller]
pub fn assert_counts(code: &MachineCode, expected: &[(&str, usize)]) {
    let actual: Vec<_> = expected
        .iter()
        .map(|&(mnemonic, _)| (mnemonic, find(code, mnemonic).len()))
        .collect();
    assert_eq!(
        actual,
        expected,
        "\n{}",
        isa_sm90::listing(&instructions(code))
    );
}

/// The lines that `line` makes of each number below `count`.
pub fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}
