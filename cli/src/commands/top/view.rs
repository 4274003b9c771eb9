//! Draws the screen of `top`.

use std::path::Path;
use std::time::Duration;

use hsatap_analysis::answers::recent::{GpuLoad, Picture, Spender};
use hsatap_analysis::tables::{Align, Heading, or_dash};
use hsatap_analysis::units::{count, number, size, time};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders, Row, Table};

use crate::commands::status;
use crate::print::output::clean;
use crate::print::table::{cells, left, right};

const BAR_WIDTH: usize = 20;
/// The lines of a panel besides its rows: its title, and its headings.
const PANEL_LINES: usize = 2;

const GPU_HEADINGS: &[Heading] = &[
    left("GPU"),
    right("PID"),
    right("MEMORY"),
    right("BUSY"),
    left(""),
];
const TIME: Heading = right("TIME");
const RATE: Heading = right("PER s");
const MEAN: Heading = right("MEAN");

pub struct Screen<'a> {
    pub trace: &'a Path,
    pub window: Duration,
    pub picture: &'a Picture,
    pub is_held: bool,
}

struct Panel<'a> {
    title: &'static str,
    headings: &'a [Heading<'a>],
    rows: Vec<Vec<String>>,
}

impl Screen<'_> {
    pub fn draw(&self, frame: &mut Frame) {
        let picture = self.picture;
        let limit = status::USUAL_LIMIT;
        let running = Vec::from_iter(picture.statuses.iter().filter(|status| status.is_running()));
        let shown = if running.is_empty() {
            Vec::from_iter(&picture.statuses)
        } else {
            running
        };
        let in_flight = shown.iter().flat_map(|process| {
            let lines = status::details(process, limit).into_iter();
            lines.map(|line| cells![process.vitals.about.pid, line])
        });

        let spenders = |all: &[Spender]| Vec::from_iter(all.iter().map(spender_row));
        let gemms = picture.gemms.iter().map(|gemm| {
            let mut row = spender_row(gemm);
            row.insert(3, or_dash(gemm.tflops.map(|speed| format!("{speed:.1}"))));
            row
        });
        let panel = |title, headings, rows| Panel {
            title,
            headings,
            rows,
        };
        let kernel_headings = [TIME, RATE, MEAN, left("KERNEL")];
        let gemm_headings = [TIME, RATE, MEAN, right("TFLOP/s"), left("PROBLEM")];
        let call_headings = [TIME, RATE, MEAN, left("FUNCTION")];
        let flight_headings = [right("PID"), left("WHAT")];
        let processes = shown
            .iter()
            .map(|process| status::table_row(process, limit));
        let mut panels = vec![
            panel("Processes", status::headings(), processes.collect()),
            panel(
                "GPUs",
                GPU_HEADINGS,
                picture.gpus.iter().map(gpu_row).collect(),
            ),
            panel("Kernels", &kernel_headings, spenders(&picture.kernels)),
            panel("GEMMs", &gemm_headings, gemms.collect()),
            panel("Calls", &call_headings, spenders(&picture.calls)),
            panel("In flight", &flight_headings, in_flight.collect()),
        ];
        panels.retain(|panel| !panel.rows.is_empty());

        let [top, rest] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(frame.area());
        frame.render_widget(Line::from(clean(&self.heading()).into_owned()).bold(), top);
        let heights = share_out(&panels, rest.height.into());
        let areas = Layout::vertical(heights.into_iter().map(Constraint::Length)).split(rest);
        for (panel, area) in panels.iter().zip(areas.iter()) {
            panel.draw(frame, *area);
        }
    }

    fn heading(&self) -> String {
        let picture = self.picture;
        let running = picture.statuses.iter().filter(|status| status.is_running());
        let mut parts = vec![match running.count() {
            0 => "no process is running".into(),
            running => format!(
                "the last {} of {}",
                time(self.window.as_nanos() as u64),
                count(running as u64, "process")
            ),
        }];
        for (is_so, words) in [
            (self.is_held, "HELD"),
            (picture.is_sampled, "sampled"),
            (picture.is_virtual, "GPU times are virtual"),
            (true, "q leaves"),
        ] {
            parts.extend(is_so.then(|| words.to_string()));
        }
        let name = self.trace.file_name().unwrap_or(self.trace.as_os_str());
        format!("{}: {}", name.display(), parts.join("; "))
    }
}

/// The height of each panel. Rows are dealt out in turn, so a long table does not crowd the others out.
fn share_out(panels: &[Panel], height: usize) -> Vec<u16> {
    let mut heights = vec![PANEL_LINES; panels.len()];
    let mut left = height.saturating_sub(PANEL_LINES * panels.len());
    for row in 0..height {
        for (panel, height) in panels.iter().zip(&mut heights) {
            if left > 0 && row < panel.rows.len() {
                *height += 1;
                left -= 1;
            }
        }
    }
    heights.into_iter().map(|height| height as u16).collect()
}

impl Panel<'_> {
    fn draw(&self, frame: &mut Frame, area: Rect) {
        let room = usize::from(area.height).saturating_sub(PANEL_LINES);
        let rows = &self.rows[..room.min(self.rows.len())];
        let title = match self.rows.len() - rows.len() {
            0 => format!("{} ", self.title),
            more => format!("{} ({more} more) ", self.title),
        };

        let width_of = |(place, heading): (usize, &Heading)| {
            let cells = rows
                .iter()
                .map(|row| console::measure_text_width(&clean(&row[place])));
            let width = cells.max().unwrap_or(0).max(heading.text.len());
            match heading.align {
                Align::Left if place + 1 == self.headings.len() => Constraint::Fill(1),
                _ => Constraint::Length(width.min(u8::MAX.into()) as u16),
            }
        };
        let row_of = |texts: Vec<&str>| {
            Row::new(texts.into_iter().zip(self.headings).map(|(text, heading)| {
                let text = Text::from(clean(text).into_owned());
                match heading.align {
                    Align::Left => text,
                    Align::Right => text.right_aligned(),
                }
            }))
        };
        let header = row_of(self.headings.iter().map(|heading| heading.text).collect());
        let body = rows
            .iter()
            .map(|row| row_of(row.iter().map(String::as_str).collect()));
        let table = Table::new(body, self.headings.iter().enumerate().map(width_of))
            .header(header.style(Style::new().bold()))
            .block(Block::new().borders(Borders::TOP).title(title.cyan()));
        frame.render_widget(table, area);
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn gpu_row(gpu: &GpuLoad) -> Vec<String> {
    let bar = "█".repeat((gpu.busy * BAR_WIDTH as f64).round() as usize);
    cells![
        gpu.label,
        gpu.pid,
        or_dash(gpu.bytes.map(size)),
        percent(gpu.busy),
        bar
    ]
}

fn spender_row(spender: &Spender) -> Vec<String> {
    let rate = match spender.rate {
        ..10.0 => format!("{:.1}", spender.rate),
        rate => number(rate.round() as u64),
    };
    cells![
        percent(spender.share),
        rate,
        time(spender.mean),
        spender.name
    ]
}
