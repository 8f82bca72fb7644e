//! Bytes, tables and private arrays.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

const IN: Noise = Noise(1);

pub fn edit_distance(size: Size) -> Plan {
    const LENGTH: usize = 24;
    let (pairs, words) = (size.pick(64, 1 << 21), [IN, Noise(2)]);
    let distance = move |pair: usize| {
        let letter = |word: usize, at: usize| words[word].byte(pair * LENGTH + at) % 4;
        let mut above = Vec::from_iter(0..=LENGTH);
        for i in 0..LENGTH {
            let mut row = vec![i + 1];
            for j in 0..LENGTH {
                let replaced = above[j] + usize::from(letter(0, i) != letter(1, j));
                row.push(replaced.min(row[j].min(above[j + 1]) + 1));
            }
            above = row;
        }
        above[LENGTH] as f64
    };
    Plan {
        output: (Element::Word, pairs),
        inputs: (words.map(|word| Input::Words(word, pairs * LENGTH / 4))).into(),
        range: groups(pairs, 64),
        expected: Box::new(distance),
    }
}

pub fn checksum(size: Size) -> Plan {
    let (columns, rows) = size.pick((256, 5), (1 << 20, 100));
    let shifted = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0xedb8_8320);
    let sum = move |column: usize| {
        let words = (0..rows).map(|row| IN.word(row * columns + column));
        f64::from(!words.fold(!0, |sum, word| (0..32).fold(sum ^ word, shifted)))
    };
    Plan {
        output: (Element::Word, columns),
        inputs: vec![Input::Words(IN, rows * columns), Input::Count(rows)],
        range: groups(columns, 256),
        expected: Box::new(sum),
    }
}

pub fn insertion_sort(size: Size) -> Plan {
    let (lists, count) = (size.pick(128, 1 << 20), 30);
    let sum = move |list: usize| {
        let mut keys = Vec::from_iter((0..count).map(|i| IN.word(i * lists + list)));
        keys.sort_unstable();
        let step = |sum: u32, key| sum.wrapping_mul(31).wrapping_add(key);
        f64::from(keys.into_iter().fold(0, step))
    };
    Plan {
        output: (Element::Word, lists),
        inputs: vec![Input::Words(IN, count * lists), Input::Count(count)],
        range: groups(lists, 128),
        expected: Box::new(sum),
    }
}
