//! Long runs of integer arithmetic.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

const KEY: Noise = Noise(1);

fn word_each(count: usize, input: Input, word: impl Fn(usize) -> u32 + 'static) -> Plan {
    Plan {
        output: (Element::Word, count),
        inputs: vec![input],
        range: groups(count, 128),
        expected: Box::new(move |i| word(i).into()),
    }
}

pub fn sha256(size: Size) -> Plan {
    word_each(size.pick(128, 1 << 23), Input::Words(KEY, 72), |i| {
        let turns = |x: u32, a, b| x.rotate_right(a) ^ x.rotate_right(b);
        let sum = |terms: &[u32]| terms.iter().copied().fold(0, u32::wrapping_add);
        let mut w: Vec<u32> = (i as u32..).take(16).collect();
        for t in 16..64 {
            let (early, late) = (w[t - 15], w[t - 2]);
            w.push(sum(&[
                w[t - 16],
                turns(early, 7, 18) ^ early >> 3,
                w[t - 7],
                turns(late, 17, 19) ^ late >> 10,
            ]));
        }
        let round = |[a, b, c, d, e, f, g, h]: [u32; 8], t: usize| {
            let first = sum(&[
                h,
                turns(e, 6, 11) ^ e.rotate_right(25),
                e & f | !e & g,
                KEY.word(t),
                w[t],
            ]);
            let next = sum(&[
                first,
                turns(a, 2, 13) ^ a.rotate_right(22),
                a & b | c & (a | b),
            ]);
            [next, a, b, c, sum(&[d, first]), e, f, g]
        };
        (0..64)
            .fold(std::array::from_fn(|i| KEY.word(64 + i)), round)
            .iter()
            .fold(0, |all, word| all ^ word)
    })
}

pub fn chacha(size: Size) -> Plan {
    word_each(size.pick(128, 1 << 23), Input::Words(KEY, 16), |block| {
        let mut x: [u32; 16] =
            std::array::from_fn(|i| if i == 12 { block as u32 } else { KEY.word(i) });
        for (round, column) in (0..20).flat_map(|round| (0..4).map(move |column| (round, column))) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|row| 4 * row + (column + row * (round % 2)) % 4);
            for (sum, addend, turned, bits) in
                [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)]
            {
                x[sum] = x[sum].wrapping_add(x[addend]);
                x[turned] = (x[turned] ^ x[sum]).rotate_left(bits);
            }
        }
        x.iter().fold(0, |all, word| all ^ word)
    })
}

pub fn mix64(size: Size) -> Plan {
    let (count, rounds) = size.pick((128, 10), (1 << 22, 100));
    let round = |x: u64, round| {
        let x = (x ^ x >> 30)
            .wrapping_mul(0xbf58_476d_1ce4_e5b9)
            .wrapping_add(round as u64);
        (x ^ x >> 27)
            .rotate_left(23)
            .wrapping_mul(0x94d0_49bb_1331_11eb)
    };
    word_each(count, Input::Count(rounds), move |i| {
        ((0..rounds).fold(i as u64, round) >> 32) as u32
    })
}

pub fn modular_power(size: Size) -> Plan {
    const PRIME: u64 = 1_000_000_007;
    let count = size.pick(128, 1 << 22);
    word_each(count, Input::Words(KEY, count), |i| {
        let step = |power: u64, bit: u32| {
            power * power % PRIME * (i as u64 + 2).pow(KEY.word(i) >> bit & 1) % PRIME
        };
        (0..32).rev().fold(1, step) as u32
    })
}
