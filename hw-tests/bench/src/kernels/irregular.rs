//! Loads whose addresses come from data.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

pub fn gather(size: Size) -> Plan {
    let (count, table, indices) = (size.pick(2048, 1 << 24), Noise(1), Noise(2));
    Plan {
        output: (Element::Float(0.0), count),
        inputs: vec![
            Input::Floats(table, count),
            Input::Words(indices, count),
            Input::Count(count - 1),
        ],
        range: groups(count, 256),
        expected: Box::new(move |i| table.real(indices.word(i) as usize % count)),
    }
}

pub fn sparse_product(size: Size) -> Plan {
    let (rows, [lengths, columns, entries, vector]) =
        (size.pick(256, 1 << 20), [1, 2, 3, 4].map(Noise));
    let product = move |row: usize| {
        let term = |at: usize| {
            entries.real(at) * vector.real((row + columns.word(at) as usize % 4096) % rows)
        };
        (0..=lengths.word(row) as usize % 32)
            .map(|k| term(k * rows + row))
            .sum()
    };
    Plan {
        output: (Element::Float(1e-5), rows),
        inputs: vec![
            Input::Words(lengths, rows),
            Input::Words(columns, 32 * rows),
            Input::Floats(entries, 32 * rows),
            Input::Floats(vector, rows),
        ],
        range: groups(rows, 256),
        expected: Box::new(product),
    }
}

pub fn binary_search(size: Size) -> Plan {
    let (count, table, keys) = (size.pick(1000, 4_000_000), Noise(1), Noise(2));
    let place = move |i| {
        let key = keys.word(i) as usize % (count << 8);
        ((key >> 8) + usize::from((table.word(key >> 8) as u8) < key as u8)) as f64
    };
    Plan {
        output: (Element::Word, count),
        inputs: vec![
            Input::Words(table, count),
            Input::Words(keys, count),
            Input::Count(count),
        ],
        range: count.into(),
        expected: Box::new(place),
    }
}
