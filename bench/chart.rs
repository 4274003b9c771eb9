//! The chart of added costs.

use std::fmt::Write;

const LEFT: f64 = 190.0;
const WIDTH: f64 = 430.0;

/// Groups of bars, each with a label and the interval of its value.
#[derive(Default)]
pub struct Bars(pub Vec<(String, Vec<Bar>)>);

type Bar = (String, [f64; 3]);

impl Bars {
    /// Each group has a scale of its own.
    pub fn svg(&self) -> String {
        let (mut body, mut y) = (String::new(), 10.0);
        let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
        for (title, bars) in &self.0 {
            let scale = WIDTH / bars.iter().map(|bar| bar.1[2]).fold(1.0, f64::max);
            y += 22.0;
            let _ = writeln!(
                body,
                r#"<text x="10" y="{y}" font-weight="bold">{}</text>"#,
                escaped(title)
            );
            for (label, values) in bars {
                y += 20.0;
                let [low, median, high] = values.map(|value| value.max(0.0) * scale);
                let color = if label.starts_with("hsatap") {
                    "#1f6fd0"
                } else {
                    "#9aa3ad"
                };
                let _ = writeln!(
                    body,
                    r##"<text x="{}" y="{y}" text-anchor="end">{}</text><rect x="{LEFT}" y="{}" width="{median:.1}" height="14" fill="{color}"/><path d="M{:.1} {}H{:.1}" stroke="#222"/><text x="{:.1}" y="{y}">{:.0} ns</text>"##,
                    LEFT - 8.0,
                    escaped(label),
                    y - 11.0,
                    LEFT + low,
                    y - 4.0,
                    LEFT + high,
                    LEFT + high + 6.0,
                    values[1],
                );
            }
            y += 8.0;
        }
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"700\" height=\"{}\" font-family=\"sans-serif\" font-size=\"13\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n",
            y + 10.0,
        )
    }
}
