//! Double precision.

use super::plan::{Element, Input, Noise, Plan, groups};
use super::{all_pairs, matrices};
use crate::measurement::Size;

pub fn double_product(size: Size) -> Plan {
    matrices::product(
        size.pick(32, 2048),
        2,
        Element::Double(1e-13),
        Input::Doubles,
    )
}

pub fn double_gravity(size: Size) -> Plan {
    all_pairs::pulls(
        size.pick(256, 132 * 128),
        Element::Double(1e-12),
        Input::Doubles,
    )
}

pub fn double_functions(size: Size) -> Plan {
    let (count, input) = (size.pick(256, 1 << 24), Noise(1));
    let function = |x: f64| (-x * x).exp() * (10.0 * x).sin() + (1.0 + x).ln() * x.cos();
    Plan {
        output: (Element::Double(1e-14), count),
        inputs: vec![Input::Doubles(input, count)],
        range: groups(count, 256),
        expected: Box::new(move |i| function(input.real(i))),
    }
}
