//! libFuzzer's target for the program binary loader.

#![no_main]

use katydid_fuzz::{binary, mutate_in_place};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    binary::check(bytes);
});

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, limit: usize, seed: u32| {
    mutate_in_place(binary::mutate, bytes, size, limit, seed)
});
