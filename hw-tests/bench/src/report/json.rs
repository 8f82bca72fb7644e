//! The report with every sample, to be kept and shown again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Line, Report, Summary};
use crate::driver::Identity;
use crate::measurement::{self, Samples};

impl Report {
    pub fn json(&self) -> Value {
        let summary = |it: Summary| json!({ "median": it.median, "spread": it.spread });
        let cell = |cell: &Samples| {
            let mut value = measurement::to_json(cell);
            if cell.is_ok() {
                value["summary"] = json!(Summary::of_cell(cell).map(summary));
            }
            value
        };
        let driver = |it: &Identity| json!({ "platform": it.platform, "device": it.device, "version": it.version });
        let line = |line: &Line| {
            json!({
                "name": line.name,
                "unit": line.unit,
                "target": line.target,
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

    /// Joins saved runs of the same drivers and card. A later file's row replaces an earlier one's.
    pub fn load(first: &Path, more: &[PathBuf]) -> Result<Self> {
        let read = |path: &Path| {
            let report = || {
                let value = serde_json::from_slice(&fs::read(path)?)?;
                Self::from_json(&value).context("it is not what --json prints")
            };
            report().with_context(|| format!("cannot read {}", path.display()))
        };
        let mut report = read(first)?;
        for path in more {
            let later = read(path)?;
            let is_alike = later.drivers == report.drivers;
            ensure!(
                is_alike,
                "{} is of other drivers or another card",
                path.display()
            );
            later.lines.into_iter().for_each(|line| report.put(line));
        }
        Ok(report)
    }

    fn put(&mut self, line: Line) {
        let is_kin = |old: &Line| old.group_and_name().0 == line.group_and_name().0;
        match self.lines.iter().position(|old| old.name == line.name) {
            Some(index) => self.lines[index] = line,
            None => {
                let last_kin = self.lines.iter().rposition(is_kin);
                (self.lines).insert(last_kin.map_or(self.lines.len(), |at| at + 1), line);
            }
        }
    }

    fn from_json(value: &Value) -> Option<Self> {
        fn each<T>(list: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
            list.as_array()?.iter().map(read).collect()
        }
        let text = |value: &Value| value.as_str().map(String::from);
        let drivers = each(&value["drivers"], |it| {
            Some(Identity {
                platform: text(&it["platform"])?,
                device: text(&it["device"])?,
                version: text(&it["version"])?,
            })
        })?;
        let lines = each(&value["rows"], |it| {
            Some(Line {
                name: text(&it["name"])?,
                unit: text(&it["unit"])?,
                target: it["target"].as_f64(),
                cells: each(&it["results"], measurement::from_json)?,
            })
        })?;
        Some(Self { drivers, lines })
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::example;
    use super::*;

    #[test]
    fn a_saved_report_is_read_back_whole() {
        let saved = example().json();
        assert_eq!(Report::from_json(&saved).unwrap().json(), saved);
        assert!(Report::from_json(&json!({ "rows": [] })).is_none());
    }

    #[test]
    fn later_runs_replace_rows_or_join_their_group_but_only_from_the_same_card() {
        let folder = tempfile::tempdir().unwrap();
        let save = |name: &str, report: &Report| {
            let path = folder.path().join(name);
            fs::write(&path, report.json().to_string()).unwrap();
            path
        };
        let mut later = example();
        later.lines[0].cells[0] = Ok(vec![3.0]);
        later.lines[1].name = "kernels/new".into();
        let first = save("first", &example());
        let joined = Report::load(&first, &[save("later", &later)]).unwrap();
        assert_eq!(joined.lines[0].summary(0).unwrap().median, 3.0);
        assert_eq!(
            (joined.lines.len(), &*joined.lines[3].name),
            (6, "kernels/new")
        );
        later.drivers[0].device = "Another".into();
        assert!(Report::load(&first, &[save("other", &later)]).is_err());
    }
}
