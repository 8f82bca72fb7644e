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

/// The unit of a row that compares a driver with itself. Its target limits the figure, not the ratio.
pub const SHARE: &str = "share";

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
    /// The driver's disk cache of built programs is on, and empty at the start.
    pub uses_cache: bool,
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

impl From<anyhow::Error> for Missing {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(NotRun(reason)) => Self::NotRun(reason),
            Err(error) => Self::Failed(format!("{error:#}")),
        }
    }
}

pub fn publish(row: &str, samples: Result<Vec<f64>>) {
    print(row, &samples.map_err(Missing::from));
}

/// For rows that are measured together, and fail together.
pub fn publish_all<const N: usize>(rows: [&str; N], samples: Result<[Vec<f64>; N]>) {
    let all = match samples.map_err(Missing::from) {
        Ok(samples) => samples.map(Ok),
        Err(missing) => rows.map(|_| Err(missing.clone())),
    };
    (rows.iter().zip(&all)).for_each(|(row, samples)| print(row, samples));
}

fn print(row: &str, samples: &Samples) {
    let mut line = to_json(samples);
    line["row"] = row.into();
    println!("{line}");
}

/// Reads what [`publish`] printed.
pub fn parse(line: &str) -> Option<(String, Samples)> {
    let line: Value = serde_json::from_str(line).ok()?;
    Some((line["row"].as_str()?.into(), from_json(&line)?))
}

pub fn to_json(samples: &Samples) -> Value {
    match samples {
        Ok(samples) => json!({ "samples": samples }),
        Err(Missing::Failed(error)) => json!({ "error": error }),
        Err(Missing::NotRun(reason)) => json!({ "not_run": reason }),
    }
}

pub fn from_json(value: &Value) -> Option<Samples> {
    Some(
        match (value["samples"].as_array(), value["not_run"].as_str()) {
            (Some(samples), _) => Ok(samples.iter().map(Value::as_f64).collect::<Option<_>>()?),
            (None, Some(reason)) => Err(Missing::NotRun(reason.into())),
            (None, None) => Err(Missing::Failed(value["error"].as_str()?.into())),
        },
    )
}
