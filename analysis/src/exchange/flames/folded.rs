//! Folded stacks: on each line the frames from the outermost, with semicolons between, and then a
//! number of nanoseconds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use hsatap_trace::stacks::Frame;
use hsatap_trace::{Result, Trace};

use super::{advice, each_sample};
use crate::exchange::exporter::{Exporter, Output};
use crate::filter::Filter;

pub static EXPORTER: Exporter = Exporter {
    name: "folded",
    help: "GPU time by stack, as text for speedscope, inferno and flamegraph.pl",
    output: Output::Stream(write),
    advice: Some(advice),
};

fn write(trace: &Trace, filter: &Filter, out: &mut BufWriter<File>) -> Result {
    let mut times: BTreeMap<String, u64> = BTreeMap::new();
    each_sample(trace, filter, |sample| {
        let labels = sample.frames.iter().rev().map(|frame| label(frame));
        let time = times.entry(Vec::from_iter(labels).join(";")).or_default();
        *time = time.saturating_add(sample.used.time);
    })?;
    for (stack, time) in times {
        writeln!(out, "{stack} {time}")?;
    }
    Ok(())
}

/// A native function is one frame, from wherever in it the call came. The format has no escapes.
fn label(frame: &Frame) -> String {
    let text = match &frame.function {
        Some(function) if !frame.is_python => function,
        _ => &frame.text,
    };
    text.replace(';', ",").replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::flames::named;

    #[test]
    fn a_name_cannot_add_a_frame_or_a_line() {
        assert_eq!(label(&named("a;b 1\nc")), "a,b 1 c");
    }
}
