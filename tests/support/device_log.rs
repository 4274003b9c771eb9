//! The virtual GPU's own account of what it was given, which the tracer has no part in.

use std::collections::BTreeMap;

use super::{Case, Value, int};

pub type Line = BTreeMap<String, String>;

impl Case {
    /// The logged dispatches, without the runtime's nameless uploads, which no tool can see.
    pub fn dispatches(&self, file: &str) -> Vec<Line> {
        let text = std::fs::read_to_string(self.path(file)).unwrap();
        let fields = |line: &str| {
            line.split(' ')
                .filter_map(|word| word.split_once('='))
                .map(|(k, v)| (k.into(), v.into()))
                .collect::<Line>()
        };
        text.lines()
            .filter(|line| line.starts_with("dispatch "))
            .map(fields)
            .filter(|line| line["name"] != "?")
            .collect()
    }

    /// Asserts that the trace's launches are the log's, and returns them.
    #[track_caller]
    pub fn launches_as_logged(&self) -> Vec<Value> {
        let (launches, mut logged) = (self.rows("launches"), self.dispatches("log"));
        assert_eq!(launches.len(), logged.len(), "on {:?}", self.stack);
        assert!(!launches.is_empty());
        let mut sorted: Vec<&Value> = launches.iter().collect();
        let number = |line: &Line, key: &str| line[key].parse::<i64>().unwrap();
        // Queues overlap in time, so each queue is compared in its own order.
        let mut firsts = BTreeMap::new();
        logged.iter().for_each(|line| {
            _ = firsts
                .entry((
                    line["pid"].clone(),
                    line["queue"].clone(),
                    line["gpu"].clone(),
                ))
                .or_insert(number(line, "start_ns"))
        });
        logged.sort_by_key(|line| {
            (
                firsts[&(
                    line["pid"].clone(),
                    line["queue"].clone(),
                    line["gpu"].clone(),
                )],
                number(line, "start_ns"),
            )
        });
        let mut firsts = BTreeMap::new();
        sorted.iter().for_each(|row| {
            _ = firsts
                .entry((int(&row["process"]), int(&row["queue"])))
                .or_insert(int(&row["start_ns"]))
        });
        sorted.sort_by_key(|row| {
            (
                firsts[&(int(&row["process"]), int(&row["queue"]))],
                int(&row["start_ns"]),
            )
        });
        for (launch, line) in sorted.into_iter().zip(&logged) {
            let flat = |key: &str| launch[key].to_string().trim_matches(['[', ']']).to_string();
            let keys = ["pid", "gpu", "grid", "workgroup", "lds", "scratch"];
            assert_eq!(
                keys.map(flat),
                keys.map(|key| line[key].clone()),
                "on {:?}",
                self.stack
            );
            assert_eq!(
                format!("{}.kd", launch["symbol"].as_str().unwrap()),
                line["name"]
            );
            for key in ["start_ns", "end_ns"] {
                assert!(
                    (int(&launch[key]) - number(line, key)).abs() <= 1000,
                    "on {:?}, {key}: {} against {}",
                    self.stack,
                    launch[key],
                    line[key]
                );
            }
        }
        launches
    }

    /// Asserts that the device got from the untraced run what it got from the traced one.
    #[track_caller]
    pub fn assert_same_dispatches(&self) {
        let seen = |file| {
            let all = self.dispatches(file).into_iter();
            all.map(|line| {
                [
                    "gpu",
                    "header",
                    "setup",
                    "grid",
                    "workgroup",
                    "lds",
                    "scratch",
                    "name",
                ]
                .map(|key| line[key].clone())
            })
            .collect::<Vec<_>>()
        };
        assert!(seen("log") == seen("untraced-log"), "on {:?}", self.stack);
    }
}
