//! The virtual GPU's own account of what it was given, which the tracer has no part in.

use std::collections::BTreeMap;

use super::{Case, Value, int};

/// How far a time in the trace may be from the logged one.
const TOLERANCE_NS: i64 = 1000;

/// The `key=value` words of one line.
pub type Line = BTreeMap<String, String>;

fn parse(line: &str) -> Line {
    let pairs = line.split(' ').filter_map(|word| word.split_once('='));
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// The lines of one kind in some of a log's text.
pub fn lines_of(kind: &str, text: &str) -> Vec<Line> {
    let is_of_kind = |line: &&str| line.split(' ').next() == Some(kind);
    text.lines().filter(is_of_kind).map(parse).collect()
}

/// A value of a line that is a decimal number.
pub fn number(line: &Line, key: &str) -> i64 {
    line[key].parse().unwrap()
}

/// Orders launches queue by queue, the earliest queue first. The trace and the log number their
/// queues differently, and queues overlap in time, so this is the order that both agree on.
fn sort_by_queue<Launch, Queue: Ord>(
    launches: &mut [Launch],
    queue_of: impl Fn(&Launch) -> Queue,
    start_of: impl Fn(&Launch) -> i64,
) {
    let mut first_starts = BTreeMap::new();
    for launch in launches.iter() {
        first_starts
            .entry(queue_of(launch))
            .or_insert(start_of(launch));
    }
    launches.sort_by_key(|launch| (first_starts[&queue_of(launch)], start_of(launch)));
}

impl Case {
    /// The logged dispatches, without the runtime's nameless uploads, which no tool can see.
    pub fn dispatches(&self, file: &str) -> Vec<Line> {
        let text = std::fs::read_to_string(self.path(file)).unwrap();
        let mut lines = lines_of("dispatch", &text);
        lines.retain(|line| line["name"] != "?");
        lines
    }

    /// Asserts that the trace's launches are the log's, and returns them.
    #[track_caller]
    pub fn launches_as_logged(&self) -> Vec<Value> {
        let launches = self.rows("launches");
        let mut logged = self.dispatches("log");
        assert_eq!(launches.len(), logged.len(), "on {:?}", self.stack);
        assert!(!launches.is_empty());

        sort_by_queue(
            &mut logged,
            |line| ["pid", "gpu", "queue"].map(|key| number(line, key)),
            |line| number(line, "start_ns"),
        );
        let mut sorted: Vec<&Value> = launches.iter().collect();
        sort_by_queue(
            &mut sorted,
            |row| ["process", "queue"].map(|key| int(&row[key])),
            |row| int(&row["start_ns"]),
        );
        for (launch, line) in sorted.into_iter().zip(&logged) {
            self.assert_is_logged_as(launch, line);
        }
        launches
    }

    #[track_caller]
    fn assert_is_logged_as(&self, launch: &Value, line: &Line) {
        let stack = self.stack;
        for key in ["pid", "gpu", "grid", "workgroup", "lds", "scratch"] {
            let listed = launch[key].to_string();
            let listed = listed.trim_matches(['[', ']']);
            assert_eq!(listed, line[key], "{key} on {stack:?}");
        }
        let symbol = launch["symbol"].as_str().unwrap();
        assert_eq!(format!("{symbol}.kd"), line["name"]);
        for key in ["start_ns", "end_ns"] {
            let error = int(&launch[key]) - number(line, key);
            assert!(
                error.abs() <= TOLERANCE_NS,
                "{key} is off by {error} on {stack:?}"
            );
        }
    }

    /// Asserts that the device got from the untraced run what it got from the traced one.
    #[track_caller]
    pub fn assert_same_dispatches(&self) {
        // These differ from run to run.
        const IGNORED: [&str; 8] = [
            "pid",
            "queue",
            "index",
            "kernel_object",
            "kernarg",
            "start_ns",
            "end_ns",
            "metadata_event",
        ];
        let [traced, untraced] = ["log", "untraced-log"].map(|file| {
            let mut lines = self.dispatches(file);
            for line in &mut lines {
                line.retain(|key, _| !IGNORED.contains(&key.as_str()));
            }
            lines
        });
        assert_eq!(traced.len(), untraced.len(), "on {:?}", self.stack);
        for (traced, untraced) in traced.iter().zip(&untraced) {
            assert_eq!(traced, untraced, "on {:?}", self.stack);
        }
    }
}
