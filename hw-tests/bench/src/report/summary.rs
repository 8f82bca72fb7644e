//! Medians and spreads.

use crate::measurement::Samples;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    /// Half the distance between the quartiles, as a share of the median.
    pub spread: f64,
}

impl Summary {
    pub fn of(samples: &[f64]) -> Option<Self> {
        let last = samples.len().checked_sub(1)?;
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let quantile = |share: f64| {
            let place = share * last as f64;
            let [below, above] = [place.floor(), place.ceil()].map(|at| sorted[at as usize]);
            below + (above - below) * place.fract()
        };
        let (median, width) = (quantile(0.5), quantile(0.75) - quantile(0.25));
        let spread = if width == 0.0 {
            0.0
        } else {
            width / 2.0 / median.abs()
        };
        Some(Self { median, spread })
    }

    pub fn of_cell(cell: &Samples) -> Option<Self> {
        Self::of(cell.as_ref().ok()?)
    }

    /// The median, to three or four figures.
    pub fn figure(self) -> String {
        let decimals = match self.median.abs() {
            100.0.. => 0,
            10.0.. => 1,
            0.0 | 0.0095.. => 2,
            _ => 4,
        };
        format!("{:.decimals$}", self.median)
    }

    pub fn percent(self) -> String {
        format!("{:.0}%", 100.0 * self.spread)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_median_nor_spread() {
        let summary = Summary::of(&[11.0, 9.0, 1000.0, 10.0, 8.0]).unwrap();
        assert_eq!((summary.median, summary.spread), (10.0, 0.1));
        assert_eq!(Summary::of(&[1.0, 3.0]).unwrap().median, 2.0);
        assert_eq!(Summary::of(&[]), None);
    }
}
