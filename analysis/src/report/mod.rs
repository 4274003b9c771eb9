//! The report: one HTML page that works offline. Its sources are in the top-level folder `report`.
//!
//! The page is given JSON with the tables and an index of the timeline, and compressed parts with
//! the events. `report/src/types.d.ts` describes the JSON. A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `page` | Puts the HTML together |
//! | `comparison` | The data of a comparison of two runs |
//! | `run` | Reads one run, and makes its tables |
//! | `run_writer` | Turns its events into slices |
//! | `timeline` | What the runs of a page share |
//! | `lanes` | Sorts the slices of a process into lanes |
//! | `kinds` | What many events have in common |
//! | `facts`, `details` | What is shown of a selected event, and how that is stored |
//! | `stacks`, `subjects` | Number the stacks, and the kernels and GEMMs |
//! | `block` | Codes and outlines some events of a lane |
//! | `budget` | Chooses what fits in a file |
//! | `parts` | Compresses and keeps the bulk of the data |
//! | `histogram` | The spread of some durations |

mod block;
mod budget;
mod comparison;
mod details;
mod facts;
mod histogram;
mod kinds;
mod lanes;
mod page;
mod parts;
mod run;
mod run_writer;
mod stacks;
mod subjects;
mod timeline;

use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hsatap_trace::units::count;
use hsatap_trace::{Result, Trace};
use serde::Serialize;

use self::budget::Omission;
use self::page::{Origin, write_page};
use self::parts::{Content, Parts};
use self::run::Run;
use self::timeline::{Index, Timeline};
use crate::answers::diff::Difference;
use crate::exchange::new_output::write_new;
use crate::filter::Filter;

/// The most bytes in a file, unless the caller says otherwise.
pub const USUAL_SIZE_LIMIT: usize = 30_000_000;
/// More than the notes of what is left out take of a file.
const OMISSIONS_LEN: usize = 1000;

/// Writes the report on the processes that pass a filter, to a path that must not exist yet.
pub fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    write_new(path, |out| {
        Report::new(trace, filter)?.write_file(out, USUAL_SIZE_LIMIT)?;
        Ok(())
    })
}

/// The data of a page, which can be written as one file or served piece by piece.
pub struct Report {
    runs: Vec<serde_json::Value>,
    comparison: Option<serde_json::Value>,
    index: Index,
    parts: Parts,
}

#[derive(Serialize)]
struct PageData<'a> {
    runs: &'a [serde_json::Value],
    comparison: Option<&'a serde_json::Value>,
    timeline: &'a Index,
    is_served: bool,
    left_out: &'a [Omission],
}

impl Report {
    /// Reads the processes of a trace that pass a filter.
    pub fn new(trace: &Trace, filter: &Filter) -> Result<Self> {
        let run = Run {
            trace,
            filter,
            zero: trace.origin(),
        };
        Self::of_runs(&[run])
    }

    /// Reads two traces that have been compared. `remarks` are sentences that sum the difference up.
    pub fn comparing(
        traces: [&Trace; 2],
        filters: [&Filter; 2],
        difference: &Difference,
        remarks: &[String],
    ) -> Result<Self> {
        let runs = [0, 1].map(|side| Run {
            trace: traces[side],
            filter: filters[side],
            zero: comparison::first_kernel_start(difference, side, traces[side]),
        });
        let data = comparison::comparison_data(difference, remarks);
        Ok(Self {
            comparison: Some(serde_json::to_value(data).map_err(io::Error::from)?),
            ..Self::of_runs(&runs)?
        })
    }

    fn of_runs(runs: &[Run]) -> Result<Self> {
        let mut timeline = Timeline::new()?;
        let mut data = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            data.push(run.read(index, &mut timeline)?);
        }
        let (index, parts) = timeline.finish()?;
        Ok(Self {
            runs: data,
            comparison: None,
            index,
            parts,
        })
    }

    fn data<'a>(&'a self, origin: Origin, left_out: &'a [Omission]) -> PageData<'a> {
        PageData {
            runs: &self.runs,
            comparison: self.comparison.as_ref(),
            timeline: &self.index,
            is_served: matches!(origin, Origin::Served),
            left_out,
        }
    }

    /// Writes a page that needs nothing else, and returns a phrase for each thing that it leaves out
    /// to stay within so many bytes. The tables and the timeline's outline are never left out.
    pub fn write_file(&self, out: &mut impl Write, size_limit: usize) -> Result<Vec<String>> {
        let line_breaks = self.parts.all.len();
        let fixed_len = self.served_page()?.len() + line_breaks + OMISSIONS_LEN;
        let choice = budget::choose(&self.parts.all, size_limit.saturating_sub(fixed_len));

        let data = self.data(Origin::Embedded, &choice.omissions);
        write_page(out, Origin::Embedded, &data, |out| {
            for (part, is_kept) in self.parts.all.iter().zip(&choice.is_kept) {
                if *is_kept {
                    let text = BASE64_STANDARD.encode(self.parts.read(part)?);
                    out.write_all(text.as_bytes())?;
                }
                out.write_all(b"\n")?;
            }
            Ok(())
        })?;
        Ok(choice.omissions.iter().map(describe_omission).collect())
    }

    /// A page that asks for each [part](Self::part) when it needs it, at the relative URL `parts/NUMBER`.
    pub fn served_page(&self) -> Result<Vec<u8>> {
        let mut page = Vec::new();
        let data = self.data(Origin::Served, &[]);
        write_page(&mut page, Origin::Served, &data, |_| Ok(()))?;
        Ok(page)
    }

    /// The part with this number, if there is one.
    pub fn part(&self, number: usize) -> Result<Option<Vec<u8>>> {
        let part = self.parts.all.get(number);
        part.map(|part| self.parts.read(part)).transpose()
    }
}

fn describe_omission(omission: &Omission) -> String {
    let what = match omission.content {
        Content::Events => count(omission.event_count, "event"),
        Content::WorkDetails => "the arguments of kernels and copies".into(),
        Content::HostDetails => "the arguments of calls".into(),
    };
    format!("{what} from {:.6} s on", omission.from as f64 / 1e9)
}
