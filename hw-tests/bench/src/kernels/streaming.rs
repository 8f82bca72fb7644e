//! Kernels that memory bandwidth limits.

use super::plan::{Element, Input, Noise, Plan, groups, tiles};
use crate::measurement::Size;

pub fn add(size: Size) -> Plan {
    let (count, a, b) = (size.pick(4096, 1 << 26), Noise(1), Noise(2));
    Plan {
        output: (Element::Float(1e-7), count),
        inputs: vec![
            Input::Floats(a, count),
            Input::Floats(b, count),
            Input::Count(count),
        ],
        range: groups(count, 256),
        expected: Box::new(move |i| a.real(i) + b.real(i)),
    }
}

pub fn triad(size: Size) -> Plan {
    let (count, a, b) = (size.pick(8192, 1 << 26), Noise(1), Noise(2));
    Plan {
        output: (Element::Float(2e-7), count),
        inputs: vec![
            Input::Floats(a, count),
            Input::Floats(b, count),
            Input::Float(3.0),
            Input::Count(count / 4),
        ],
        range: groups(count / 32, 256),
        expected: Box::new(move |i| a.real(i) + 3.0 * b.real(i)),
    }
}

/// The driver chooses the local size.
pub fn luminance(size: Size) -> Plan {
    let (count, pixels) = (size.pick(4096, 1 << 26), Noise(1));
    let grey = move |i| {
        let [red, green, blue, _] = pixels.word(i).to_le_bytes().map(u32::from);
        f64::from((77 * red + 150 * green + 29 * blue) >> 8)
    };
    Plan {
        output: (Element::Byte, count),
        inputs: vec![Input::Words(pixels, count)],
        range: count.into(),
        expected: Box::new(grey),
    }
}

pub fn transpose(size: Size) -> Plan {
    let (side, matrix) = (size.pick(64, 8192), Noise(1));
    Plan {
        output: (Element::Float(0.0), side * side),
        inputs: vec![Input::Floats(matrix, side * side), Input::Count(side)],
        range: tiles(side, side),
        expected: Box::new(move |i| matrix.real(i % side * side + i / side)),
    }
}
