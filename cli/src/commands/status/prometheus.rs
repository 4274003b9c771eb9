//! The processes' status in Prometheus's text format.

use std::io::{self, Write};
use std::time::Duration;

use hsatap_analysis::answers::status::{Condition, Status};
use hsatap_format::pulse::Totals;
use hsatap_format::state::Counter;

use crate::print::output::clean;

const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// Further labels, and a value. What is unknown has no sample.
type Sample = (Vec<(&'static str, String)>, f64);

struct Metric {
    /// Those that end in `_total` are counters, and the others gauges.
    name: &'static str,
    help: &'static str,
    samples: fn(&Status, Duration) -> Vec<Sample>,
}

fn one(value: Option<u64>) -> Vec<Sample> {
    Vec::from_iter(value.map(|value| (Vec::new(), value as f64)))
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / NANOSECONDS_PER_SECOND
}

fn one_time(nanoseconds: Option<u64>) -> Vec<Sample> {
    Vec::from_iter(nanoseconds.map(|time| (Vec::new(), seconds(time))))
}

fn total(status: &Status, of: fn(&Totals) -> u64) -> Vec<Sample> {
    one(status.pulse().map(|pulse| of(&pulse.totals)))
}

const METRICS: &[Metric] = &[
    Metric {
        name: "state",
        help: "1 for the state that the process is in.",
        samples: |status, _| {
            let sample = |condition: Condition| {
                let labels = vec![("state", condition.name().into())];
                (labels, u8::from(condition == status.condition()).into())
            };
            Condition::ALL.map(sample).into()
        },
    },
    Metric {
        name: "stuck",
        help: "1 if work has been outstanding with no progress for --stuck-after.",
        samples: |status, limit| one(status.is_stuck(limit).map(u64::from)),
    },
    Metric {
        name: "stalled_seconds",
        help: "The longest that any work has gone with no progress.",
        samples: |status, _| {
            let length = status.longest_stall().map_or(0, |stall| stall.length);
            one_time(status.pulse().map(|_| length))
        },
    },
    Metric {
        name: "oldest_seconds",
        help: "The age of the oldest unfinished kernel, copy or call.",
        samples: |status, _| one_time(status.pulse().map(|_| status.oldest().unwrap_or(0))),
    },
    Metric {
        name: "open_calls",
        help: "The threads that are in a call.",
        samples: |status, _| one(status.open_calls()),
    },
    Metric {
        name: "unfinished_kernels",
        help: "The kernels that have not finished.",
        samples: |status, _| one(status.unfinished_kernels()),
    },
    Metric {
        name: "unfinished_copies",
        help: "The DMA copies that have not finished.",
        samples: |status, _| one(status.unfinished_copies()),
    },
    Metric {
        name: "gpu_memory_bytes",
        help: "The memory that the runtime holds on a GPU.",
        samples: |status, _| {
            let all = status.pulse().into_iter().flat_map(|pulse| &pulse.memory);
            Vec::from_iter(all.map(|held| (vec![("gpu", held.gpu.to_string())], held.bytes as f64)))
        },
    },
    Metric {
        name: "calls_total",
        help: "The calls that have been recorded.",
        samples: |status, _| total(status, |totals| totals.calls),
    },
    Metric {
        name: "launches_total",
        help: "The kernel launches that have been recorded.",
        samples: |status, _| total(status, |totals| totals.launches),
    },
    Metric {
        name: "copies_total",
        help: "The DMA copies that have been recorded.",
        samples: |status, _| total(status, |totals| totals.copies),
    },
    Metric {
        name: "lost_total",
        help: "The records and names that could not be written.",
        samples: |status, _| one(Some(status.lost())),
    },
    Metric {
        name: "written_bytes_total",
        help: "The bytes of events that have been written.",
        samples: |status, _| one(Some(status.vitals.counter(Counter::EventsLen))),
    },
    Metric {
        name: "dropped_bytes_total",
        help: "The bytes of events that --keep-last has dropped.",
        samples: |status, _| one(Some(status.vitals.counter(Counter::DroppedLen))),
    },
    Metric {
        name: "pulse_age_seconds",
        help: "How long ago the process last said what it was doing.",
        samples: |status, _| one_time(status.pulse_age()),
    },
];

/// The folder's name tells apart processes with one host and ID, which a series must not share.
fn labels_of(status: &Status) -> Vec<(&'static str, String)> {
    let vitals = &status.vitals;
    let folder = vitals.folder.file_name().unwrap_or_default();
    let mut labels = vec![
        ("host", vitals.about.host.clone()),
        ("pid", vitals.about.pid.to_string()),
    ];
    labels.extend(status.rank().map(|rank| ("rank", rank.to_string())));
    labels.push(("process", folder.to_string_lossy().into()));
    labels
}

fn label_text((name, value): &(&str, String)) -> String {
    let escaped = clean(value).replace('\\', "\\\\").replace('"', "\\\"");
    format!("{name}=\"{escaped}\"")
}

pub fn print(out: &mut impl Write, all: &[Status], limit: Duration) -> io::Result<()> {
    for Metric {
        name,
        help,
        samples,
    } in METRICS
    {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        writeln!(out, "# HELP hsatap_{name} {help}")?;
        writeln!(out, "# TYPE hsatap_{name} {kind}")?;
        for status in all {
            let own_labels = labels_of(status);
            for (more_labels, value) in samples(status, limit) {
                let labels = Vec::from_iter(own_labels.iter().chain(&more_labels).map(label_text));
                writeln!(out, "hsatap_{name}{{{}}} {value}", labels.join(","))?;
            }
        }
    }
    out.flush()
}
