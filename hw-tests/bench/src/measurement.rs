//! What is measured, and how a measuring process hands its samples over.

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
pub type Samples = std::result::Result<Vec<f64>, String>;

impl Size {
    pub fn pick<T>(self, small: T, full: T) -> T {
        if self == Self::Small { small } else { full }
    }
}

pub fn publish(row: &str, samples: Result<Vec<f64>>) {
    let line = match samples {
        Ok(samples) => json!({ "row": row, "samples": samples }),
        Err(error) => json!({ "row": row, "error": format!("{error:#}") }),
    };
    println!("{line}");
}

/// Reads what [`publish`] printed.
pub fn parse(line: &str) -> Option<(String, Samples)> {
    let line: Value = serde_json::from_str(line).ok()?;
    let samples = match line["samples"].as_array() {
        Some(samples) => Ok(samples.iter().map(Value::as_f64).collect::<Option<_>>()?),
        None => Err(line["error"].as_str()?.into()),
    };
    Some((line["row"].as_str()?.into(), samples))
}
