//! The chart of added costs.

use crate::measure::{Interval, Sample};

/// Where the bars start, and how long the longest of each group is.
const LEFT: f64 = 190.0;
const WIDTH: f64 = 430.0;
const OUR_COLOR: &str = "#1f6fd0";
const OTHER_COLOR: &str = "#9aa3ad";

/// A cost in nanoseconds.
pub struct Bar {
    label: String,
    cost: Interval,
}

impl Bar {
    pub fn new(label: &str, cost: &Sample) -> Self {
        Self {
            label: label.into(),
            cost: cost.interval(),
        }
    }

    /// Its label, the bar, a line for the interval, and its figure. `y` is the text's baseline.
    fn svg(&self, y: f64, scale: f64) -> String {
        let length = |cost: f64| cost.max(0.0) * scale;
        let width = length(self.cost.median);
        let low = LEFT + length(self.cost.low);
        let high = LEFT + length(self.cost.high);
        let label = escape(&self.label);
        let color = if label.starts_with("hsatap") {
            OUR_COLOR
        } else {
            OTHER_COLOR
        };
        let elements = [
            format!(
                r#"<text x="{}" y="{y}" text-anchor="end">{label}</text>"#,
                LEFT - 8.0
            ),
            format!(
                r#"<rect x="{LEFT}" y="{}" width="{width:.1}" height="14" fill="{color}"/>"#,
                y - 11.0
            ),
            format!(
                r##"<path d="M{low:.1} {}H{high:.1}" stroke="#222"/>"##,
                y - 4.0
            ),
            format!(
                r#"<text x="{:.1}" y="{y}">{:.0} ns</text>"#,
                high + 6.0,
                self.cost.median
            ),
        ];
        elements.concat()
    }
}

struct Group {
    title: String,
    bars: Vec<Bar>,
}

/// Groups of bars. Each group has a scale of its own.
#[derive(Default)]
pub struct Chart {
    groups: Vec<Group>,
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

impl Chart {
    pub fn add(&mut self, title: String, bars: Vec<Bar>) {
        self.groups.push(Group { title, bars });
    }

    pub fn svg(&self) -> String {
        let mut lines = Vec::new();
        let mut y = 10.0;
        for group in &self.groups {
            y += 22.0;
            let title = escape(&group.title);
            lines.push(format!(
                r#"<text x="10" y="{y}" font-weight="bold">{title}</text>"#
            ));

            let highest = group
                .bars
                .iter()
                .map(|bar| bar.cost.high)
                .fold(1.0, f64::max);
            for bar in &group.bars {
                y += 20.0;
                lines.push(bar.svg(y, WIDTH / highest));
            }
            y += 8.0;
        }

        let height = y + 10.0;
        let body = lines.join("\n");
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{body}
</svg>
"#
        )
    }
}
