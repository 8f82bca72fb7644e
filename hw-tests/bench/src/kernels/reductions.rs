//! Work-items that combine their values through local memory.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

const GROUP: usize = 256;
const SPAN: usize = 8192;
const VALUES: Noise = Noise(1);

fn of_each_span(size: Size, element: Element, reduce: fn(Vec<f64>) -> f64) -> Plan {
    let spans = size.pick(4, 8192);
    Plan {
        output: (element, spans),
        inputs: vec![Input::Floats(VALUES, spans * SPAN), Input::Count(SPAN)],
        range: groups(spans * GROUP, GROUP),
        expected: Box::new(move |span| {
            reduce((0..SPAN).map(|i| VALUES.real(span * SPAN + i)).collect())
        }),
    }
}

pub fn sum(size: Size) -> Plan {
    of_each_span(size, Element::Float(1e-5), |values| values.iter().sum())
}

pub fn largest(size: Size) -> Plan {
    of_each_span(size, Element::Word, |values| {
        (0..SPAN).fold(0, |best, i| if values[i] > values[best] { i } else { best }) as f64
    })
}

pub fn scan(size: Size) -> Plan {
    let count = size.pick(2048, 1 << 25);
    Plan {
        output: (Element::Word, count),
        inputs: vec![Input::Words(VALUES, count)],
        range: groups(count, GROUP),
        expected: Box::new(|i| {
            (i - i % GROUP..=i)
                .map(|j| VALUES.word(j))
                .fold(0, u32::wrapping_add)
                .into()
        }),
    }
}

pub fn bitonic_sort(size: Size) -> Plan {
    let (count, run) = (size.pick(2048, 1 << 24), 2 * GROUP);
    let sorted = move |i: usize| {
        let mut keys: Vec<u32> = (i - i % run..).take(run).map(|j| VALUES.word(j)).collect();
        f64::from(*keys.select_nth_unstable(i % run).1)
    };
    Plan {
        output: (Element::Word, count),
        inputs: vec![Input::Words(VALUES, count)],
        range: groups(count / 2, GROUP),
        expected: Box::new(sorted),
    }
}
