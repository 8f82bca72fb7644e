//! Fuzzing of the two parsers that take a program's bytes. Each has a `check`, which panics on a
//! finding, and a `mutate`, which knows the format.

pub mod binary;
pub mod module;
mod module_edits;
pub mod seeds;

/// How far an input got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Refused,
    Parsed,
    Verified,
    Compiled,
}

/// Applies `mutate` as libFuzzer asks: to the first `size` bytes, which may grow to `limit`.
pub fn mutate_in_place(
    mutate: fn(&[u8], &mut fastrand::Rng) -> Vec<u8>,
    bytes: &mut [u8],
    size: usize,
    limit: usize,
    seed: u32,
) -> usize {
    let mutant = mutate(&bytes[..size], &mut fastrand::Rng::with_seed(seed.into()));
    let size = mutant.len().min(limit);
    bytes[..size].copy_from_slice(&mutant[..size]);
    size
}

/// Damage that knows no format.
fn damage(bytes: &mut Vec<u8>, at: usize, rng: &mut fastrand::Rng) {
    let at = at.min(bytes.len());
    match (rng.u32(..6), bytes.get_mut(at)) {
        (0 | 1, Some(byte)) => *byte ^= 1 << rng.u32(..8),
        (2, Some(byte)) => *byte = [0, 1, 0x7f, 0x80, 0xff, rng.u8(..)][rng.usize(..6)],
        (3, Some(_)) => _ = bytes.remove(at),
        (4, Some(_)) => bytes.truncate(at),
        _ => bytes.insert(at, rng.u8(..)),
    }
}

/// A build may fail, but only through the input's fault.
fn assert_blames_the_input(log: &str) {
    assert!(log.starts_with("error: "), "the log is `{log}`");
    assert!(!log.contains("error: internal compiler error"), "{log}");
}
