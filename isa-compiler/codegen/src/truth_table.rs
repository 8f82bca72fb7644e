//! Functions of three bits, as `LOP3` and `PLOP3` spell them: by their value at A, B and C.

pub const A: u8 = 0xf0;
pub const B: u8 = 0xcc;
pub const C: u8 = 0xaa;
pub const INPUTS: [u8; 3] = [A, B, C];

/// The function `table` of three other functions.
pub fn apply(table: u8, [a, b, c]: [u8; 3]) -> u8 {
    (0..8).fold(0, |result, bit| {
        let row = (a >> bit & 1) << 2 | (b >> bit & 1) << 1 | c >> bit & 1;
        result | (table >> row & 1) << bit
    })
}

/// The same function with two of its inputs exchanged.
pub fn exchange(table: u8, first: usize, second: usize) -> u8 {
    let mut inputs = INPUTS;
    inputs.swap(first, second);
    apply(table, inputs)
}
