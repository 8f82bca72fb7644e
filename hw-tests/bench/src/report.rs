//! Medians, spreads and ratios, as a table or as JSON.

use serde_json::{Value, json};

use crate::driver::Driver;
use crate::kernels;
use crate::measurement::{Missing, Row, Samples};

pub struct Report<'a> {
    drivers: &'a [Driver],
    lines: Vec<Line>,
}

struct Line {
    row: Row,
    /// One for each driver, pooled over the rounds. One failure spoils it.
    cells: Vec<Samples>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Summary {
    median: f64,
    /// Half the distance between the quartiles, as a share of the median.
    spread: f64,
}

fn summarise(samples: &Samples) -> Option<Summary> {
    let mut sorted = samples.clone().ok().filter(|samples| !samples.is_empty())?;
    sorted.sort_by(f64::total_cmp);
    let quantile = |share: f64| {
        let place = share * (sorted.len() - 1) as f64;
        let (below, above) = (
            sorted[place.floor() as usize],
            sorted[place.ceil() as usize],
        );
        below + (above - below) * place.fract()
    };
    let (median, width) = (quantile(0.5), quantile(0.75) - quantile(0.25));
    Some(Summary {
        median,
        spread: if width == 0.0 {
            0.0
        } else {
            width / 2.0 / median.abs()
        },
    })
}

pub fn brief(samples: &Samples) -> String {
    let missing = samples.as_ref().err().map_or("failed", Missing::label);
    summarise(samples).map_or(missing.into(), |summary| format!("{:.2}", summary.median))
}

impl Line {
    fn ratio(&self) -> Option<Summary> {
        let (ours, theirs) = (summarise(&self.cells[0])?, summarise(self.cells.get(1)?)?);
        Some(Summary {
            median: ours.median / theirs.median,
            spread: ours.spread.hypot(theirs.spread),
        })
    }
}

impl<'a> Report<'a> {
    pub fn new(drivers: &'a [Driver], rows: impl Iterator<Item = Row>) -> Self {
        let lines = rows
            .map(|row| Line {
                row,
                cells: vec![Ok(Vec::new()); drivers.len()],
            })
            .collect();
        Self { drivers, lines }
    }

    pub fn add(&mut self, row: &str, driver: usize, result: Samples) {
        let line = self
            .lines
            .iter_mut()
            .find(|line| line.row.name == row)
            .expect("a row of the report");
        match (&mut line.cells[driver], result) {
            (Ok(samples), Ok(more)) => samples.extend(more),
            (cell @ Ok(_), failure) => *cell = failure,
            (Err(_), _) => {}
        }
    }

    pub fn has_failures(&self) -> bool {
        self.lines
            .iter()
            .flat_map(|line| &line.cells)
            .any(|cell| matches!(cell, Err(Missing::Failed(_))))
    }

    /// The geometric mean of the kernels' ratios, and how many have one.
    fn kernel_mean(&self) -> Option<(f64, usize)> {
        let kernels = self
            .lines
            .iter()
            .filter(|line| line.row.name.starts_with(kernels::PREFIX));
        let logs: Vec<f64> = kernels
            .filter_map(Line::ratio)
            .map(|ratio| ratio.median.ln())
            .collect();
        (!logs.is_empty()).then(|| {
            (
                (logs.iter().sum::<f64>() / logs.len() as f64).exp(),
                logs.len(),
            )
        })
    }

    pub fn table(&self) -> String {
        let show =
            |summary: Summary| format!("{:.2} ±{:>3.0}%", summary.median, 100.0 * summary.spread);
        let mut text: Vec<String> = self
            .drivers
            .iter()
            .map(|driver| format!("{}: {}, {}", driver.platform, driver.device, driver.version))
            .collect();
        let compares = self.drivers.len() > 1;
        let heads: String = self
            .drivers
            .iter()
            .map(|driver| format!("{:>18.16}", driver.platform))
            .collect();
        text.push(format!(
            "\n{:<44}{:<6}{heads}{}",
            "",
            "",
            if compares {
                "         ratio  target"
            } else {
                ""
            }
        ));
        let mut failures = Vec::new();
        for line in &self.lines {
            let mut out = format!("{:<44}{:<6}", line.row.name, line.row.unit);
            for (driver, cell) in self.drivers.iter().zip(&line.cells) {
                let note = cell.as_ref().err().map(|missing| match missing {
                    Missing::Failed(error) => {
                        format!("{} failed on {}: {error}", line.row.name, driver.platform)
                    }
                    Missing::NotRun(reason) => format!("Not run on {}: {reason}", driver.platform),
                });
                failures.extend(note.filter(|note| !failures.contains(note)));
                let missing = cell.as_ref().err().map_or("", Missing::label);
                out += &format!("{:>18}", summarise(cell).map_or(missing.into(), show));
            }
            if let Some(ratio) = line.ratio() {
                out += &format!("{:>14}", show(ratio));
                if let Some(target) = line.row.target {
                    out += &format!(
                        "{target:>8.2}{}",
                        if ratio.median > target {
                            "  missed"
                        } else {
                            ""
                        }
                    );
                }
            }
            text.push(out.trim_end().into());
        }
        if let Some((mean, count)) = self.kernel_mean() {
            text.push(format!(
                "\nGeometric mean of the ratios of {count} kernels: {mean:.3}"
            ));
        }
        [text, failures].concat().join("\n")
    }

    pub fn json(&self) -> Value {
        let summary =
            |summary: Summary| json!({ "median": summary.median, "spread": summary.spread });
        let cell = |cell: &Samples| match cell {
            Ok(samples) => json!({ "summary": summarise(cell).map(summary), "samples": samples }),
            Err(Missing::Failed(error)) => json!({ "error": error }),
            Err(Missing::NotRun(reason)) => json!({ "not_run": reason }),
        };
        let driver = |driver: &Driver| json!({ "platform": driver.platform, "device": driver.device, "version": driver.version });
        let line = |line: &Line| {
            json!({
                "name": line.row.name,
                "unit": line.row.unit,
                "target": line.row.target,
                "ratio": line.ratio().map(summary),
                "results": Vec::from_iter(line.cells.iter().map(cell)),
            })
        };
        json!({
            "drivers": Vec::from_iter(self.drivers.iter().map(driver)),
            "rows": Vec::from_iter(self.lines.iter().map(line)),
            "kernel_geometric_mean": self.kernel_mean().map(|(mean, _)| mean),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_median_nor_spread() {
        let expected = Some(Summary {
            median: 10.0,
            spread: 0.1,
        });
        assert_eq!(summarise(&Ok(vec![11.0, 9.0, 1000.0, 10.0, 8.0])), expected);
        assert_eq!(
            summarise(&Ok(vec![1.0, 3.0])).map(|summary| summary.median),
            Some(2.0)
        );
        assert_eq!(summarise(&Ok(Vec::new())), None);
    }

    #[test]
    fn the_mean_is_geometric_and_only_of_kernels_that_both_drivers_ran() {
        let line = |name: &str, ours: Samples| Line {
            row: Row {
                name: name.into(),
                unit: "us",
                target: None,
            },
            cells: vec![ours, Ok(vec![2.0])],
        };
        let lines = vec![
            line("kernels/slow", Ok(vec![16.0])),
            line("kernels/quick", Ok(vec![1.0])),
            line("kernels/wrong", Err(Missing::Failed("wrong".into()))),
            line("runtime/other", Ok(vec![100.0])),
        ];
        let report = Report {
            drivers: &[],
            lines,
        };
        let (mean, count) = report.kernel_mean().unwrap();
        assert!((mean - 2.0).abs() < 1e-12 && count == 2 && report.has_failures());
    }
}
