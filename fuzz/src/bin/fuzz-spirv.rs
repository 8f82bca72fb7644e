//! libFuzzer's target for the SPIR-V reader.

#![no_main]

use katydid_fuzz::{module, mutate_in_place};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    module::check(bytes);
});

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, limit: usize, seed: u32| {
    mutate_in_place(module::mutate, bytes, size, limit, seed)
});
