//! Simulations, with structures, vectors and constant tables.

use std::array::from_fn;
use std::f64::consts::TAU;

use super::plan::{Element, Input, Noise, Plan, groups, tiles};
use crate::measurement::Size;

const IN: Noise = Noise(1);

fn dot<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn fluid(size: Size) -> Plan {
    const DIRECTIONS: [[f64; 9]; 2] = [
        [0.0, 1.0, 0.0, -1.0, 0.0, 1.0, -1.0, -1.0, 1.0],
        [0.0, 0.0, 1.0, 0.0, -1.0, 1.0, 1.0, -1.0, -1.0],
    ];
    let (side, relaxation) = (size.pick(16, 3008), 0.75);
    let flow = move |i: usize| {
        let from = |at: usize, step: f64| ((at + side) as f64 - step) as usize % side;
        let flows: [f64; 9] = from_fn(|k| {
            let y = from(i / side, DIRECTIONS[1][k]);
            IN.real((k * side + y) * side + from(i, DIRECTIONS[0][k]))
        });
        let (k, density) = (i / side / side, flows.iter().sum::<f64>());
        let velocity = DIRECTIONS.map(|axis| dot(axis, flows) / density);
        let along = dot(velocity, DIRECTIONS.map(|axis| axis[k]));
        let weight = [16.0, 4.0, 1.0][k.div_ceil(4)] / 36.0;
        let shape = 1.0 + 3.0 * along + 4.5 * along * along - 1.5 * dot(velocity, velocity);
        flows[k] + f64::from(relaxation) * (weight * density * shape - flows[k])
    };
    Plan {
        output: (Element::Float(1e-5), 9 * side * side),
        inputs: vec![
            Input::Floats(IN, 9 * side * side),
            Input::Count(side),
            Input::Float(relaxation),
        ],
        range: tiles(side, side),
        expected: Box::new(flow),
    }
}

pub fn fog(size: Size) -> Plan {
    let (side, spheres) = size.pick((16, 20), (2048, 200));
    let light = move |i: usize| {
        let [x, y] = [i % side, i / side].map(|at| at as f64 / side as f64 - 0.5);
        let ray = [x, y, 1.5];
        let crossing = |sphere: usize| {
            let centre = from_fn(|axis| IN.real(4 * sphere + axis) - [0.5, 0.5, -1.0][axis]);
            let miss = dot(centre, centre) - dot(centre, ray).powi(2) / dot(ray, ray);
            let reach = (IN.real(4 * sphere + 3) / 8.0).powi(2) - miss;
            4.0 * reach.max(0.0) / dot(centre, centre).sqrt()
        };
        (-(0..spheres).map(crossing).sum::<f64>()).exp()
    };
    Plan {
        output: (Element::Float(1e-5), side * side),
        inputs: vec![Input::Floats(IN, 4 * spheres), Input::Count(spheres)],
        range: tiles(side, side),
        expected: Box::new(light),
    }
}

pub fn random_walk(size: Size) -> Plan {
    let (walks, steps) = size.pick((256, 6), (1 << 20, 100));
    let mean = move |walk: usize| {
        let mut state = u64::from(IN.word(walk));
        let mut draw = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005);
            state = state.wrapping_add(1_442_695_040_888_963_407);
            ((state >> 40) + 1) as f64 / f64::from(1 << 24)
        };
        let prices = (0..steps).scan(1.0, |price, _| {
            *price *= ((-2.0 * draw().ln()).sqrt() * (TAU * draw()).cos() / 64.0).exp();
            Some(*price)
        });
        prices.sum::<f64>() / steps as f64
    };
    Plan {
        output: (Element::Float(1e-4), walks),
        inputs: vec![Input::Words(IN, walks), Input::Count(steps)],
        range: groups(walks, 256),
        expected: Box::new(mean),
    }
}
