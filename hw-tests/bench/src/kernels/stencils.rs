//! Each cell of a grid from its neighbours.

use super::plan::{Element, Input, Noise, Plan, tiles};
use crate::measurement::Size;

const GRID: Noise = Noise(1);

pub fn jacobi(size: Size) -> Plan {
    let side = size.pick(48, 8192);
    let next = move |i: usize| {
        if [i % side, i / side]
            .iter()
            .any(|&at| at == 0 || at == side - 1)
        {
            return GRID.real(i);
        }
        [i - 1, i + 1, i - side, i + side]
            .map(|j| GRID.real(j))
            .iter()
            .sum::<f64>()
            / 4.0
    };
    Plan {
        output: (Element::Float(1e-6), side * side),
        inputs: vec![Input::Floats(GRID, side * side), Input::Count(side)],
        range: tiles(side, side),
        expected: Box::new(next),
    }
}

pub fn diffusion(size: Size) -> Plan {
    let side: usize = size.pick(16, 512);
    let next = move |i: usize| {
        let along = |stride: usize, step: usize| {
            let at = i / stride % side;
            GRID.real(i - at * stride + (at + step) % side * stride)
        };
        let around: f64 = [1, side, side * side]
            .map(|stride| along(stride, 1) + along(stride, side - 1))
            .iter()
            .sum();
        0.4 * GRID.real(i) + 0.1 * around
    };
    Plan {
        output: (Element::Float(1e-6), side.pow(3)),
        inputs: vec![Input::Floats(GRID, side.pow(3)), Input::Count(side)],
        range: tiles(side, side),
        expected: Box::new(next),
    }
}

pub fn convolution(size: Size) -> Plan {
    let (side, weights) = (size.pick(32, 4096), Noise(2));
    let clamped = move |at: usize, tap: usize| (at + tap).saturating_sub(3).min(side - 1);
    let term = move |i: usize, tap: usize| {
        weights.real(tap)
            * GRID.real(clamped(i / side, tap / 7) * side + clamped(i % side, tap % 7))
    };
    Plan {
        output: (Element::Float(1e-5), side * side),
        inputs: vec![
            Input::Floats(GRID, side * side),
            Input::Floats(weights, 49),
            Input::Count(side),
        ],
        range: tiles(side, side),
        expected: Box::new(move |i| (0..49).map(|tap| term(i, tap)).sum()),
    }
}

pub fn life(size: Size) -> Plan {
    let side = size.pick(48, 6000);
    let next = move |i: usize| {
        let wrapped = |at: usize, step: usize| (at + step + side - 1) % side;
        let alive: u8 = (0..9)
            .map(|n| GRID.byte(wrapped(i / side, n / 3) * side + wrapped(i % side, n % 3)) & 1)
            .sum();
        f64::from(alive == 3 || (alive == 4 && GRID.byte(i) & 1 == 1))
    };
    Plan {
        output: (Element::Byte, side * side),
        inputs: vec![Input::Words(GRID, side * side / 4), Input::Count(side)],
        range: tiles(side, side),
        expected: Box::new(next),
    }
}
