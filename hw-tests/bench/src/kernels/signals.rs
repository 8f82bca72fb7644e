//! Transforms and filters of sound and pictures.

use std::f64::consts::TAU;

use super::plan::{Element, Input, Noise, Plan, groups, tiles};
use crate::measurement::Size;

const IN: Noise = Noise(1);

pub fn fourier(size: Size) -> Plan {
    let points = size.pick(512, 1 << 24);
    let coefficient = |i: usize| {
        let (first, k) = (i / 512 * 512, i / 2 % 256);
        let term = |n: usize| {
            let (sine, cosine) = (-TAU * (k * n) as f64 / 256.0).sin_cos();
            let (x, y) = (IN.real(first + 2 * n), IN.real(first + 2 * n + 1));
            [x * cosine - y * sine, x * sine + y * cosine][i % 2]
        };
        (0..256).map(term).sum()
    };
    Plan {
        output: (Element::Float(1e-4), 2 * points),
        inputs: vec![Input::Floats(IN, 2 * points)],
        range: groups(points / 2, 128),
        expected: Box::new(coefficient),
    }
}

pub fn median(size: Size) -> Plan {
    let side = size.pick(32, 8192);
    let middle = move |i: usize| {
        let around = |at: usize| [at.saturating_sub(1), at, (at + 1).min(side - 1)];
        let rows = around(i / side).map(|y| around(i % side).map(|x| IN.byte(y * side + x)));
        let mut near = rows.concat();
        near.sort_unstable();
        near[4].into()
    };
    Plan {
        output: (Element::Byte, side * side),
        inputs: vec![Input::Words(IN, side * side / 4), Input::Count(side)],
        range: tiles(side, side),
        expected: Box::new(middle),
    }
}

/// The weights are eighths, so every step is exact.
pub fn enlarge(size: Size) -> Plan {
    let side = size.pick(32, 8192);
    let channel = move |i: usize| {
        let between = |to: usize, value: &dyn Fn(usize) -> f64| {
            let (corner, part) = (to * 5 / 8, (to * 5 % 8) as f64 / 8.0);
            value(corner) * (1.0 - part) + value(corner + 1) * part
        };
        let row = |y| {
            between(i / 4 % side, &|x| {
                IN.byte(4 * (y * side + x) + i % 4).into()
            })
        };
        between(i / 4 / side, &row).round_ties_even()
    };
    Plan {
        output: (Element::Byte, 4 * side * side),
        inputs: vec![Input::Words(IN, side * side), Input::Count(side)],
        range: tiles(side, side),
        expected: Box::new(channel),
    }
}

pub fn back_projection(size: Size) -> Plan {
    let ((side, views), angles) = (size.pick((16, 5), (1024, 360)), Noise(2));
    let density = move |i: usize| {
        let [x, y] = [i % side, i / side].map(|at| at as f64 - (side / 2) as f64);
        let seen = |view: usize| {
            let t = angles.real(view);
            let place = (x * (1.0 - t * t) + y * 2.0 * t) / (1.0 + t * t) + side as f64;
            let near = |next: usize| IN.real(view * 2 * side + place as usize + next);
            near(0) + (near(1) - near(0)) * place.fract()
        };
        (0..views).map(seen).sum::<f64>() / views as f64
    };
    Plan {
        output: (Element::Float(1e-4), side * side),
        inputs: vec![
            Input::Floats(IN, views * 2 * side),
            Input::Floats(angles, views),
            Input::Count(views),
            Input::Count(side),
        ],
        range: tiles(side, side),
        expected: Box::new(density),
    }
}
