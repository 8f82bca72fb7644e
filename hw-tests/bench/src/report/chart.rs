//! The ratios as bars on a logarithmic scale, in SVG: to the left of 1 the first driver wins.

use super::page::NOTABLY_SLOWER;
use super::{Line, Report};
use crate::measurement::SHARE;

const ROW: f64 = 15.0;
const NAME_WIDTH: f64 = 205.0;
const AXIS_WIDTH: f64 = 200.0;
const COLUMN_WIDTH: f64 = 460.0;
/// A longer bar is cut at this many doublings. Its figure still tells.
const MOST_DOUBLINGS: f64 = 6.0;
const AHEAD: &str = "#2a78b5";
const BEHIND: &str = "#d9600f";
const LEVEL: &str = "#999";

impl Report {
    pub(super) fn chart(&self) -> String {
        let (mut body, mut heights) = (String::new(), [2.0 * ROW; 2]);
        for (group, lines) in self.groups() {
            let Some((panel, height)) = panel(group, lines) else {
                continue;
            };
            let column = usize::from(heights[1] < heights[0]);
            let (x, y) = (column as f64 * COLUMN_WIDTH, heights[column]);
            body += &format!("<g transform=\"translate({x} {y})\">\n{panel}</g>\n");
            heights[column] += height;
        }
        let names = Vec::from_iter(self.drivers.iter().take(2).map(|it| &*it.platform));
        let title = format!(
            "{}: less is better, and a tick marks the target",
            names.join(" over ")
        );
        let (width, height) = (2.0 * COLUMN_WIDTH, heights[0].max(heights[1]));
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"sans-serif\" font-size=\"11\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}{body}</svg>\n",
            text(COLUMN_WIDTH, 1.2 * ROW, "middle", &title)
        )
    }
}

/// One group's bars, and their height. `None` if it has no ratio.
fn panel(group: &str, lines: &[Line]) -> Option<(String, f64)> {
    let compared = lines.iter().filter(|line| line.unit != SHARE);
    let bars = Vec::from_iter(compared.filter_map(|line| Some((line, line.ratio()?))));
    let doublings = |ratio: f64| ratio.max(0.0).log2().clamp(-MOST_DOUBLINGS, MOST_DOUBLINGS);
    let ends = bars.iter().map(|(_, ratio)| doublings(ratio.median));
    let low = ends.clone().reduce(f64::min)?.floor().min(-1.0);
    let high = ends.reduce(f64::max)?.ceil().max(1.0);
    let x = |ratio| {
        let place = doublings(ratio).clamp(low, high);
        NAME_WIDTH + (place - low) / (high - low) * AXIS_WIDTH
    };
    let bottom = (bars.len() + 1) as f64 * ROW + 4.0;

    let mut svg = text(NAME_WIDTH - 14.0, ROW, "end", &group.to_uppercase());
    for power in low as i32..=high as i32 {
        let at = x(2f64.powi(power));
        let colour = if power == 0 { "black" } else { "#ddd" };
        svg += &rectangle(at - 0.5, ROW + 3.0, 1.0, bottom - ROW, colour);
        let label = match power {
            0.. => format!("{}", 1 << power),
            _ => format!("1/{}", 1 << -power),
        };
        if high - low < 6.0 || power % 2 == 0 {
            svg += &text(at, ROW, "middle", &label);
        }
    }
    for (index, (line, ratio)) in bars.iter().enumerate() {
        let (y, end, one) = ((index + 2) as f64 * ROW, x(ratio.median), x(1.0));
        let colour = match ratio.median {
            ratio if ratio > NOTABLY_SLOWER => BEHIND,
            ratio if ratio * NOTABLY_SLOWER < 1.0 => AHEAD,
            _ => LEVEL,
        };
        svg += &text(NAME_WIDTH - 6.0, y, "end", line.group_and_name().1);
        svg += &rectangle(end.min(one), y - 9.0, (end - one).abs(), 10.0, colour);
        if let Some(target) = line.target {
            svg += &rectangle(x(target) - 0.75, y - 10.5, 1.5, 13.0, "black");
        }
        svg += &text(NAME_WIDTH + AXIS_WIDTH + 6.0, y, "start", &ratio.figure());
    }
    Some((svg, bottom + ROW))
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(
        "<rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{height}\" fill=\"{colour}\"/>\n"
    )
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.1}\" y=\"{y}\" text-anchor=\"{anchor}\">{words}</text>\n")
}

#[cfg(test)]
mod tests {
    use super::super::tests::example;
    use super::*;

    #[test]
    fn bars_start_at_one_and_each_doubling_is_as_long() {
        // The ratios are 8 and 1/2, so the axis has four doublings.
        let (chart, step) = (example().chart(), AXIS_WIDTH / 4.0);
        let loss = rectangle(NAME_WIDTH + step, 2.0 * ROW - 9.0, 3.0 * step, 10.0, BEHIND);
        let win = rectangle(NAME_WIDTH, 3.0 * ROW - 9.0, step, 10.0, AHEAD);
        assert!(chart.contains(&loss) && chart.contains(&win), "{chart}");
    }
}
