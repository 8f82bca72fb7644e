//! Every item against every other.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

pub(super) fn pulls(count: usize, element: Element, input: fn(Noise, usize) -> Input) -> Plan {
    let bodies = Noise(1);
    let pull = move |i: usize| {
        let (me, axis) = (i / 4, i % 4);
        let from = |other: usize| {
            let towards =
                [0, 1, 2].map(|axis| bodies.real(4 * other + axis) - bodies.real(4 * me + axis));
            let squared = towards.iter().map(|part| part * part).sum::<f64>() + 0.0625;
            towards.get(axis).map_or(0.0, |part| {
                part * bodies.real(4 * other + 3) / (squared * squared.sqrt())
            })
        };
        (0..count).map(from).sum::<f64>() / count as f64
    };
    Plan {
        output: (element, 4 * count),
        inputs: vec![input(bodies, 4 * count), Input::Count(count)],
        range: groups(count, 256),
        expected: Box::new(pull),
    }
}

pub fn gravity(size: Size) -> Plan {
    pulls(
        size.pick(256, 132 * 512),
        Element::Float(1e-4),
        Input::Floats,
    )
}

pub fn nearest_centre(size: Size) -> Plan {
    const FEATURES: usize = 16;
    let ((count, centre_count), points, centres) =
        (size.pick((256, 8), (1 << 20, 256)), Noise(1), Noise(2));
    let squared = move |i: usize, centre: usize| -> f64 {
        (0..FEATURES)
            .map(|f| (points.real(f * count + i) - centres.real(centre * FEATURES + f)).powi(2))
            .sum()
    };
    Plan {
        output: (Element::Float(1e-5), count),
        inputs: vec![
            Input::Floats(points, count * FEATURES),
            Input::Floats(centres, centre_count * FEATURES),
            Input::Count(centre_count),
        ],
        range: groups(count, 128),
        expected: Box::new(move |i| {
            (0..centre_count)
                .map(|centre| squared(i, centre))
                .fold(f64::INFINITY, f64::min)
                .sqrt()
        }),
    }
}
