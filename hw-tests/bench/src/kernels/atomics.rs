//! Counting with atomics.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

const WORDS: Noise = Noise(1);

pub fn local_histogram(size: Size) -> Plan {
    let count = size.pick(1 << 14, 1 << 24);
    let mut counts = [0u32; 256];
    (0..count)
        .flat_map(|i| WORDS.word(i).to_le_bytes())
        .for_each(|byte| counts[usize::from(byte)] += 1);
    Plan {
        output: (Element::Word, counts.len()),
        inputs: vec![Input::Words(WORDS, count), Input::Count(count)],
        range: groups(count / 32, 256),
        expected: Box::new(move |bin| counts[bin].into()),
    }
}

pub fn global_histogram(size: Size) -> Plan {
    let (count, bins) = size.pick((2048, 100), (1 << 23, 10_000));
    let mut counts = vec![0u32; bins + 1];
    for word in (0..count).map(|i| WORDS.word(i)) {
        counts[(word >> 8) as usize % bins] += 1;
        counts[bins] += word & 1;
    }
    Plan {
        output: (Element::Word, counts.len()),
        inputs: vec![Input::Words(WORDS, count), Input::Count(bins)],
        range: groups(count, 256),
        expected: Box::new(move |bin| counts[bin].into()),
    }
}
