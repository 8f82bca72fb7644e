//! The samples of a run, and the forms in which they are shown.

mod chart;
mod json;
mod page;
mod summary;
mod table;

use crate::driver::Identity;
use crate::kernels;
use crate::measurement::{Missing, Row, SHARE, Samples};
pub use summary::Summary;

pub struct Report {
    drivers: Vec<Identity>,
    lines: Vec<Line>,
}

struct Line {
    name: String,
    unit: String,
    target: Option<f64>,
    /// One for each driver, pooled over the rounds. One failure spoils it.
    cells: Vec<Samples>,
}

pub fn brief(samples: &Samples) -> String {
    match samples {
        Err(missing @ (Missing::Failed(reason) | Missing::NotRun(reason))) => {
            format!("{}: {reason}", missing.label())
        }
        Ok(_) => Summary::of_cell(samples).map_or("failed".into(), Summary::figure),
    }
}

impl Line {
    fn summary(&self, driver: usize) -> Option<Summary> {
        Summary::of_cell(self.cells.get(driver)?)
    }

    fn ratio(&self) -> Option<Summary> {
        let (ours, theirs) = (self.summary(0)?, self.summary(1)?);
        Some(Summary {
            median: ours.median / theirs.median,
            spread: ours.spread.hypot(theirs.spread),
        })
    }

    /// The target, and whether it is missed, if the figure that it limits was measured.
    fn verdict(&self) -> Option<(f64, bool)> {
        let judged = match &*self.unit {
            SHARE => self.summary(0),
            _ => self.ratio(),
        };
        let target = self.target?;
        Some((target, judged?.median > target))
    }

    /// Such as `kernels`, and the rest of the name.
    fn group_and_name(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or(("", &self.name))
    }
}

impl Report {
    pub fn new(drivers: Vec<Identity>, rows: impl Iterator<Item = Row>) -> Self {
        let line = |row: Row| Line {
            name: row.name,
            unit: row.unit.into(),
            target: row.target,
            cells: vec![Ok(Vec::new()); drivers.len()],
        };
        let lines = rows.map(line).collect();
        Self { drivers, lines }
    }

    pub fn add(&mut self, row: &str, driver: usize, result: Samples) {
        let line = self.lines.iter_mut().find(|line| line.name == row);
        match (
            &mut line.expect("a row of the report").cells[driver],
            result,
        ) {
            (Ok(samples), Ok(more)) => samples.extend(more),
            (cell @ Ok(_), failure) => *cell = failure,
            (Err(_), _) => {}
        }
    }

    pub fn has_failures(&self) -> bool {
        let mut cells = self.lines.iter().flat_map(|line| &line.cells);
        cells.any(|cell| matches!(cell, Err(Missing::Failed(_))))
    }

    /// The runs of rows whose names start alike.
    fn groups(&self) -> impl Iterator<Item = (&str, &[Line])> {
        (self.lines)
            .chunk_by(|a, b| a.group_and_name().0 == b.group_and_name().0)
            .map(|lines| (lines[0].group_and_name().0, lines))
    }

    /// The geometric mean of the kernels' ratios, and how many have one.
    fn kernel_mean(&self) -> Option<(f64, usize)> {
        let kernels = (self.lines.iter()).filter(|line| line.name.starts_with(kernels::PREFIX));
        let logs = Vec::from_iter(kernels.filter_map(|line| Some(line.ratio()?.median.ln())));
        let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        (!logs.is_empty()).then_some((mean, logs.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every figure of the second driver's is 2.
    pub fn example() -> Report {
        let driver = |platform: &str| Identity {
            platform: platform.into(),
            device: "A <card>".into(),
            version: "1".into(),
        };
        let line = |name: &str, unit: &str, ours: Samples| Line {
            name: name.into(),
            unit: unit.into(),
            target: Some(1.3),
            cells: vec![ours, Ok(vec![2.0])],
        };
        Report {
            drivers: vec![driver("Ours"), driver("Theirs")],
            lines: vec![
                line("kernels/slow", "us", Ok(vec![16.0])),
                line("kernels/quick", "us", Ok(vec![1.0])),
                line("kernels/wrong", "us", Err(Missing::Failed("wrong".into()))),
                line("runtime/absent", "us", Err(Missing::NotRun("no".into()))),
                line("runtime/own", SHARE, Ok(vec![1.5])),
            ],
        }
    }

    #[test]
    fn the_mean_is_geometric_and_only_of_kernels_that_both_drivers_ran() {
        let (mean, count) = example().kernel_mean().unwrap();
        assert!((mean - 2.0).abs() < 1e-12 && count == 2 && example().has_failures());
    }

    #[test]
    fn a_target_limits_the_ratio_or_else_a_share_itself() {
        let missed = |line: &Line| line.verdict().map(|(_, is_missed)| is_missed);
        let verdicts = Vec::from_iter(example().lines.iter().map(missed));
        assert_eq!(verdicts, [Some(true), Some(false), None, None, Some(true)]);
    }
}
