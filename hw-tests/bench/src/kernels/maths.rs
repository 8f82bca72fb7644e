//! Single-precision arithmetic and the built-in functions, at full accuracy.

use super::plan::{Element, Input, Noise, Plan, groups};
use crate::measurement::Size;

const X: Noise = Noise(1);

pub fn option_price(size: Size) -> Plan {
    let (count, inputs) = (size.pick(512, 1 << 24), [Noise(1), Noise(2), Noise(3)]);
    let call = move |i| {
        let normal = |x: f64| 1.0 / (1.0 + (-x * (1.5976 + 0.070566 * x * x)).exp());
        let (spot, strike, time) = (
            1.0 + inputs[0].real(i),
            1.0 + inputs[1].real(i),
            0.25 + inputs[2].real(i),
        );
        let (rate, volatility) = (0.03125, 0.25);
        let wobble = volatility * time.sqrt();
        let d = ((spot / strike).ln() + (rate + volatility * volatility / 2.0) * time) / wobble;
        spot * normal(d) - strike * (-rate * time).exp() * normal(d - wobble)
    };
    Plan {
        output: (Element::Float(1e-5), count),
        inputs: inputs.map(|noise| Input::Floats(noise, count)).into(),
        range: groups(count, 256),
        expected: Box::new(call),
    }
}

pub fn waves(size: Size) -> Plan {
    let (count, harmonics) = size.pick((256, 4), (1 << 22, 16));
    let height = move |i| {
        let x = X.real(i);
        let sum: f64 = (1..=harmonics)
            .map(|n| n as f64)
            .map(|n| ((n * x).sin() + (2.0 * n * x).cos()) / n)
            .sum();
        sum.tanh() + (1.0 + x).powf(1.5) + x.atan2(0.5)
    };
    Plan {
        output: (Element::Float(1e-5), count),
        inputs: vec![Input::Floats(X, count), Input::Count(harmonics)],
        range: groups(count, 256),
        expected: Box::new(height),
    }
}

pub fn softmax(size: Size) -> Plan {
    let (rows, width) = size.pick((4, 300), (16_384, 2000));
    let weight = |i| (4.0 * X.real(i)).exp();
    Plan {
        output: (Element::Float(1e-5), rows * width),
        inputs: vec![Input::Floats(X, rows * width), Input::Count(width)],
        range: groups(rows * 128, 128),
        expected: Box::new(move |i| {
            weight(i) * width as f64 / (i - i % width..).take(width).map(weight).sum::<f64>()
        }),
    }
}

pub fn polynomial(size: Size) -> Plan {
    let (count, degree) = size.pick((1024, 21), (1 << 23, 2001));
    Plan {
        output: (Element::Float(1e-5), count),
        inputs: vec![Input::Floats(X, count), Input::Count(degree)],
        range: groups(count / 4, 256),
        expected: Box::new(move |i| {
            (0..degree).fold(0.0, |value, _| value * 0.75 * X.real(i) + 1.0)
        }),
    }
}
