//! Products of square matrices, from plain to blocked in registers.

use super::plan::{Element, Input, Noise, Plan, groups, tiles};
use crate::measurement::Size;

/// Each work-item makes a square of `block` by `block` elements.
pub(super) fn product(
    side: usize,
    block: usize,
    element: Element,
    input: fn(Noise, usize) -> Input,
) -> Plan {
    let (a, b) = (Noise(1), Noise(2));
    Plan {
        output: (element, side * side),
        inputs: vec![
            input(a, side * side),
            input(b, side * side),
            Input::Count(side),
        ],
        range: tiles(side / block, side / block),
        expected: Box::new(move |i| {
            (0..side)
                .map(|k| a.real(i / side * side + k) * b.real(k * side + i % side))
                .sum()
        }),
    }
}

pub fn plain_product(size: Size) -> Plan {
    product(size.pick(32, 1024), 1, Element::Float(1e-5), Input::Floats)
}

pub fn tiled_product(size: Size) -> Plan {
    product(size.pick(32, 2048), 1, Element::Float(1e-5), Input::Floats)
}

pub fn blocked_product(size: Size) -> Plan {
    product(size.pick(64, 2048), 4, Element::Float(1e-5), Input::Floats)
}

pub fn times_vector(size: Size) -> Plan {
    let (side, matrix, vector) = (size.pick(160, 8192), Noise(1), Noise(2));
    Plan {
        output: (Element::Float(1e-5), side),
        inputs: vec![
            Input::Floats(matrix, side * side),
            Input::Floats(vector, side),
            Input::Count(side),
        ],
        range: groups(side * 128, 128),
        expected: Box::new(move |row| {
            (0..side)
                .map(|k| matrix.real(row * side + k) * vector.real(k))
                .sum()
        }),
    }
}
