//! The report as a part of a Markdown page, with its chart beside the page.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Line, Report, Summary, brief};
use crate::measurement::SHARE;

/// What lies between two of these is replaced.
const MARKER: &str = "<!-- katydid bench --page -->";
/// A smaller difference is within the noise of the steadiest rows.
pub const NOTABLY_SLOWER: f64 = 1.02;

impl Report {
    pub fn write_page(&self, path: &Path) -> Result<()> {
        let old = fs::read_to_string(path);
        let old = old.with_context(|| format!("cannot read {}", path.display()))?;
        let [before, _, after] = old.split(MARKER).collect::<Vec<_>>()[..] else {
            bail!("{} needs two lines of {MARKER}", path.display());
        };
        let chart = path.with_extension("svg");
        let link = chart.file_name().unwrap_or_default().to_string_lossy();
        let part = self.markdown(&link)?;
        fs::write(&chart, self.chart())?;
        Ok(fs::write(
            path,
            format!("{before}{MARKER}\n\n{part}\n{MARKER}{after}"),
        )?)
    }

    fn markdown(&self, chart: &str) -> Result<String> {
        let [ours, theirs, ..] = &self.drivers[..] else {
            bail!("a page compares two drivers");
        };
        let (we, they) = (&ours.platform, &theirs.platform);
        let mut text = format!(
            "{we} {} beside {they} {}, on an {}. A ratio is {we}'s figure over {they}'s, so less is better.\n",
            ours.version, theirs.version, ours.device
        );
        if let Some((mean, count)) = self.kernel_mean() {
            text += &format!("The geometric mean of {count} kernels' ratios is **{mean:.2}**.\n");
        }
        text += &format!("\n![Each row's ratio]({chart})\n");
        for (group, lines) in self.groups() {
            text += &format!("\n| `{group}/` | Unit | {we} | {they} | Ratio | Target |\n");
            text += "|---|---|--:|--:|--:|---|\n";
            text.extend(lines.iter().map(row));
        }
        Ok(text)
    }
}

fn row(line: &Line) -> String {
    let show = |summary: Summary| format!("{} ± {}", summary.figure(), summary.percent());
    let [ours, theirs] = [0, 1].map(|driver| match line.cells.get(driver) {
        Some(cell @ Err(_)) => brief(cell),
        _ => line.summary(driver).map(show).unwrap_or_default(),
    });
    let ratio = line
        .ratio()
        .map_or(String::new(), |ratio| match ratio.figure() {
            figure if ratio.median > NOTABLY_SLOWER => format!("**{figure}, behind**"),
            figure => figure,
        });
    let limited = if line.unit == SHARE { " itself" } else { "" };
    let target = match line.verdict() {
        Some((target, true)) => format!("**{target:.2}{limited}, missed**"),
        Some((target, false)) => format!("{target:.2}{limited}"),
        None => String::new(),
    };
    let name = line.group_and_name().1;
    format!(
        "| `{name}` | {} | {ours} | {theirs} | {ratio} | {target} |\n",
        line.unit
    )
}

#[cfg(test)]
mod tests {
    use super::super::tests::example;
    use super::*;

    #[test]
    fn only_the_marked_part_is_replaced_and_losses_are_shown() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("speed.md");
        fs::write(&path, format!("Top\n{MARKER}\nstale\n{MARKER}\nEnd\n")).unwrap();
        (0..2).for_each(|_| example().write_page(&path).unwrap());
        let page = fs::read_to_string(&path).unwrap();
        assert!(page.starts_with("Top\n") && page.ends_with("\nEnd\n") && !page.contains("stale"));
        for part in [
            "(speed.svg)",
            "**8.00, behind** | **1.30, missed**",
            "| failed: wrong |",
        ] {
            assert_eq!(page.matches(part).count(), 1, "{part} in {page}");
        }
        assert!(path.with_extension("svg").exists());

        fs::write(&path, "No marks").unwrap();
        assert!(example().write_page(&path).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "No marks");
    }
}
