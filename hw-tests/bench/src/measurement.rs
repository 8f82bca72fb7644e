//! What is measured, and how a measuring process hands its samples over.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Small,
    Full,
}

/// A line of the table. Less is always better.
#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub unit: &'static str,
    /// The most that we want the ratio to be.
    pub target: Option<f64>,
}

/// The work of one process.
pub struct Measurement {
    pub name: &'static str,
    pub rows: Vec<Row>,
    /// Calls [`publish`] for at least the rows that it is given, in their order.
    pub run: fn(Size, &[String]) -> Result<()>,
    pub limit: Duration,
    /// It compares a driver with itself, at length. So it runs only when named, once, and on the
    /// first driver.
    pub alone: bool,
}

/// Samples, or why there are none.
pub type Samples = std::result::Result<Vec<f64>, Missing>;

#[derive(Clone, Debug)]
pub enum Missing {
    Failed(String),
    NotRun(String),
}

/// The error of a row that cannot be measured here, which does not fail the run.
#[derive(Clone, Debug)]
pub struct NotRun(pub String);

impl fmt::Display for NotRun {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for NotRun {}

impl Missing {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Failed(_) => "failed",
            Self::NotRun(_) => "not run",
        }
    }
}

impl Size {
    pub fn pick<T>(self, small: T, full: T) -> T {
        if self == Self::Small { small } else { full }
    }
}

pub fn publish(row: &str, samples: Result<Vec<f64>>) {
    let line = match samples {
        Ok(samples) => json!({ "row": row, "samples": samples }),
        Err(error) if error.is::<NotRun>() => json!({ "row": row, "not_run": error.to_string() }),
        Err(error) => json!({ "row": row, "error": format!("{error:#}") }),
    };
    println!("{line}");
}

/// Reads what [`publish`] printed.
pub fn parse(line: &str) -> Option<(String, Samples)> {
    let line: Value = serde_json::from_str(line).ok()?;
    let samples = match line["samples"].as_array() {
        Some(samples) => Ok(samples.iter().map(Value::as_f64).collect::<Option<_>>()?),
        None => Err(match line["not_run"].as_str() {
            Some(reason) => Missing::NotRun(reason.into()),
            None => Missing::Failed(line["error"].as_str()?.into()),
        }),
    };
    Some((line["row"].as_str()?.into(), samples))
}
