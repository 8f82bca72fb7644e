//! Loops whose length differs from one work-item to the next.

use std::iter::successors;

use super::plan::{Element, Input, Noise, Plan, groups, tiles};
use crate::measurement::Size;

pub fn mandelbrot(size: Size) -> Plan {
    let (side, most) = size.pick((32, 50), (4096, 500));
    let step = 2.5 / side as f32;
    let count = move |i: usize| {
        let (real, imaginary) = (
            ((i % side) as f32).mul_add(step, -2.0),
            ((i / side) as f32).mul_add(step, -1.0),
        );
        let next = |&(x, y): &(f32, f32)| {
            Some((
                x.mul_add(x, (-y).mul_add(y, real)),
                (x + x).mul_add(y, imaginary),
            ))
        };
        successors(Some((0.0, 0.0)), next)
            .take(most)
            .take_while(|(x, y)| x.mul_add(*x, y * y) <= 4.0)
            .count() as f64
    };
    Plan {
        output: (Element::Word, side * side),
        inputs: vec![Input::Float(step), Input::Count(most)],
        range: tiles(side, side),
        expected: Box::new(count),
    }
}

pub fn collatz(size: Size) -> Plan {
    let count = size.pick(256, 1 << 22);
    let next = |&n: &usize| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    Plan {
        output: (Element::Word, count),
        inputs: Vec::new(),
        range: groups(count, 256),
        expected: Box::new(move |i| successors(Some(i + 1), next).skip(1).count() as f64),
    }
}

pub fn common_divisor(size: Size) -> Plan {
    let (count, left, right) = (size.pick(512, 1 << 24), Noise(1), Noise(2));
    let divisor = move |i| {
        let (mut a, mut b) = (left.word(i), right.word(i));
        while b != 0 {
            (a, b) = (b, a % b);
        }
        f64::from(a)
    };
    Plan {
        output: (Element::Word, count),
        inputs: vec![Input::Words(left, count), Input::Words(right, count)],
        range: groups(count, 256),
        expected: Box::new(divisor),
    }
}
