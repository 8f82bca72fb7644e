//! The report for a terminal.

use super::{Report, Summary};
use crate::measurement::Missing;

impl Report {
    pub fn table(&self) -> String {
        let show = |summary: Summary| format!("{} ±{:>4}", summary.figure(), summary.percent());
        let (mut text, mut heads) = (Vec::new(), String::new());
        for driver in &self.drivers {
            text.push(format!(
                "{}: {}, {}",
                driver.platform, driver.device, driver.version
            ));
            heads += &format!("{:>18.16}", driver.platform);
        }
        let compares = self.drivers.len() > 1;
        let ratio_head = if compares { "ratio" } else { "" };
        text.push(format!("\n{:<50}{heads}{ratio_head:>14}  target", ""));
        let mut notes = Vec::new();
        for line in &self.lines {
            let mut out = format!("{:<44}{:<6}", line.name, line.unit);
            for (driver, cell) in self.drivers.iter().zip(&line.cells) {
                let (platform, missing) = (&driver.platform, cell.as_ref().err());
                let note = missing.map(|missing| match missing {
                    Missing::Failed(error) => {
                        format!("{} failed on {platform}: {error}", line.name)
                    }
                    Missing::NotRun(reason) => format!("Not run on {platform}: {reason}"),
                });
                notes.extend(note.filter(|note| !notes.contains(note)));
                let label = missing.map_or("", Missing::label);
                out += &format!("{:>18}", Summary::of_cell(cell).map_or(label.into(), show));
            }
            out += &format!("{:>14}", line.ratio().map(show).unwrap_or_default());
            if let Some((target, is_missed)) = line.verdict() {
                out += &format!("{target:>8.2}{}", if is_missed { "  missed" } else { "" });
            }
            text.push(out.trim_end().into());
        }
        if let Some((mean, count)) = self.kernel_mean() {
            text.push(format!(
                "\nGeometric mean of the ratios of {count} kernels: {mean:.3}"
            ));
        }
        [text, notes].concat().join("\n")
    }
}
