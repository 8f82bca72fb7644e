//! Conversions with every rounding mode, with and without saturation.

use std::cmp::Ordering;

use crate::elementwise::{Case, DOUBLE, FLOAT, FLOATS, HALF, INTEGERS, Number, check};

const MODES: [&str; 4] = ["rte", "rtz", "rtp", "rtn"];

/// Rounds by searching the floats. `order` compares one with the exact number.
fn round_to(
    ty: Number,
    mode: &str,
    exact: f64,
    order: impl Fn(f64) -> Ordering,
    nearest: u64,
) -> u64 {
    let wanted = match mode {
        "rtp" => Ordering::Greater,
        "rtn" => Ordering::Less,
        "rtz" if exact < 0.0 => Ordering::Greater,
        "rtz" => Ordering::Less,
        _ => return nearest,
    };
    match order(ty.float(nearest)) {
        found if found == wanted || found.is_eq() => nearest,
        _ if (wanted == Ordering::Greater) == exact.is_sign_positive() => nearest + 1,
        _ => nearest - 1,
    }
}

#[test]
fn integers_saturate() {
    let pair = |from: Number, to: Number| {
        Case::exact(
            format!("convert_{}_sat(a)", to.name),
            &[from],
            to,
            move |x| Some(from.integer(x[0]).clamp(to.least(), to.greatest()) as u64),
        )
    };
    check(
        &INTEGERS
            .map(|from| INTEGERS.map(|to| pair(from, to)))
            .into_iter()
            .flatten()
            .collect::<Vec<_>>(),
    );
}

#[test]
fn floats_round_to_integers() {
    let mut cases = Vec::new();
    for (row, from) in FLOATS.into_iter().enumerate() {
        for (column, to) in INTEGERS.into_iter().enumerate() {
            for mode in [(row + column) % 4, (row + column + 2) % 4] {
                let round = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor][mode];
                let expression = format!("convert_{}_sat_{}(a)", to.name, MODES[mode]);
                cases.push(Case::exact(expression, &[from], to, move |x| {
                    Some((round(from.float(x[0])) as i128).clamp(to.least(), to.greatest()) as u64)
                }));
            }
        }
    }
    check(&cases);
}

#[test]
fn integers_round_to_floats() {
    let mut cases = Vec::new();
    for from in [
        INTEGERS[0],
        INTEGERS[3],
        INTEGERS[4],
        INTEGERS[5],
        INTEGERS[6],
        INTEGERS[7],
    ] {
        for (to, mode) in FLOATS
            .into_iter()
            .flat_map(|to| MODES.map(|mode| (to, mode)))
        {
            cases.push(Case::exact(
                format!("convert_{}_{mode}(a)", to.name),
                &[from],
                to,
                move |x| {
                    let exact = from.integer(x[0]);
                    let nearest = if to == FLOAT {
                        (exact as f32).to_bits().into()
                    } else {
                        to.nearest(exact as f64)
                    };
                    Some(round_to(
                        to,
                        mode,
                        exact as f64,
                        |float| (float as i128).cmp(&exact),
                        nearest,
                    ))
                },
            ));
        }
    }
    check(&cases);
}

#[test]
fn floats_narrow() {
    let mut cases = Vec::new();
    for (from, to) in [(DOUBLE, FLOAT), (DOUBLE, HALF), (FLOAT, HALF)] {
        for mode in MODES {
            let reference = move |x: &[u64]| {
                let exact = from.float(x[0]);
                let order = |float: f64| float.partial_cmp(&exact).unwrap_or(Ordering::Equal);
                Some(round_to(to, mode, exact, order, to.nearest(exact)))
            };
            cases.push(Case::exact(
                format!("convert_{}_{mode}(a)", to.name),
                &[from],
                to,
                reference,
            ));
            if to == HALF {
                let stored =
                    format!("vstore_half_{mode}(a, 0, (half *)&int_out), *(half *)&int_out");
                cases.push(Case::exact(stored, &[from], to, reference));
            }
        }
    }
    check(&cases);
}
