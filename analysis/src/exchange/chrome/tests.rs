use serde_json::Value;

use super::EXPORTER;
use crate::exchange::sample;
use crate::filter::Filter;

fn exported(filter: &Filter) -> Value {
    serde_json::from_slice(&sample::exported(&EXPORTER, &sample::trace(), filter)).unwrap()
}

fn events_of<'a>(file: &'a Value, key: &str, value: &str) -> Vec<&'a Value> {
    let events = file["traceEvents"].as_array().unwrap();
    events.iter().filter(|event| event[key] == value).collect()
}

fn nanoseconds(microseconds: &Value) -> u64 {
    (microseconds.as_f64().unwrap() * 1000.0).round() as u64
}

#[test]
fn each_kernel_has_the_times_and_the_call_of_its_launch() {
    let file = exported(&Filter::default());
    let origin = file["baseTimeNanoseconds"].as_u64().unwrap();
    let kernels = events_of(&file, "cat", "kernel");
    let mut launches = sample::rows(&sample::trace(), "launches");
    launches.retain(|launch| !launch["name"].as_str().unwrap().starts_with("__amd_rocclr"));
    launches.retain(|launch| launch["state"] == "done");

    assert!(!launches.is_empty());
    assert_eq!(kernels.len(), launches.len());
    for (kernel, launch) in kernels.iter().zip(&launches) {
        let start = origin + nanoseconds(&kernel["ts"]);
        assert_eq!(kernel["name"], launch["name"]);
        assert_eq!(kernel["args"]["correlation"], launch["call"]);
        assert_eq!(start, launch["start_ns"]);
        assert_eq!(start + nanoseconds(&kernel["dur"]), launch["end_ns"]);
    }
}

#[test]
fn a_filter_that_nothing_passes_leaves_valid_json() {
    let no_process = Filter {
        pids: vec![1],
        ..Filter::default()
    };
    assert_eq!(exported(&no_process)["traceEvents"], serde_json::json!([]));
}
