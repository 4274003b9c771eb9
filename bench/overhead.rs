//! What tracing adds to a call, and to the program's memory, beside other tracers.

use crate::Options;
use crate::arm::{Arm, arms};
use crate::chart::Bars;
use crate::measure::{Sample, row, table};
use crate::steps::{STEPS, round};
use crate::support::{Case, Stack};

const CALLS: u64 = 10_000_000;
/// Some peers hold every call in memory, and cannot take ten million.
const PEER_CALLS: u64 = 300_000;

/// The function that a mode of the program calls.
fn function_of(mode: &str) -> &'static str {
    match mode {
        "hsa" => "hsa_signal_load_relaxed",
        "hip" => "hipGetDevice",
        _ => "hipFree",
    }
}

fn call_rows(
    options: &Options,
    stack: Stack,
    api: &str,
    threads: u32,
    arms: &[Arm],
) -> Vec<(String, [f64; 3])> {
    let arguments = |arm: &Arm| {
        let calls = if arm.is_peer() { PEER_CALLS } else { CALLS };
        format!("{api} {threads} {}", calls.div_ceil(STEPS as u64))
    };
    let rounds = Vec::from_iter((0..options.rounds).map(|_| round(stack, arms, arguments)));
    // A mean counts the rare slow calls too.
    let means = |place: usize, name: &str| {
        Sample(
            rounds
                .iter()
                .map(|steps| steps[place][name].mean())
                .collect(),
        )
    };
    let floor = means(0, "floor");
    let mut bars = vec![("floor".to_string(), floor.interval())];
    for (place, arm) in arms.iter().enumerate().skip(1) {
        let added = means(place, "cpu").minus(&means(0, "cpu"));
        let others = means(place, "other_cpu")
            .minus(&means(0, "other_cpu"))
            .median();
        let floors = added.with(&floor, |added, floor| added / floor);
        // A median leaves out the first steps, in which each thread touches its ring's pages.
        let settled = rounds.iter().map(|steps| {
            steps[place]["cpu"]
                .minus(&steps[0]["cpu"])
                .with(&steps[0]["floor"], |ns, floor| ns / floor)
                .median()
        });
        row(&[
            function_of(api).into(),
            threads.to_string(),
            arm.name.clone(),
            added.show(1),
            floors.show(2),
            Sample(settled.collect()).show(2),
            format!("{:.1}", floor.median()),
            format!("{others:.1}"),
        ]);
        bars.extend(
            (arm.name == "hsatap" || arm.is_peer() && floors.median() > 0.5)
                .then(|| (arm.name.clone(), added.interval())),
        );
    }
    bars
}

const CALL_HEADINGS: &str =
    "Function|Threads|Arm|Added CPU ns|In floors|In the median step|Floor ns|Other threads' CPU ns";

pub fn calls(options: &Options, bars: &mut Bars) {
    for stack in options.stacks() {
        table(&format!("A call on ROCm {}", stack.0), CALL_HEADINGS);
        // Some peers leave `hipGetDevice` out, and all of them record `hipFree`.
        for api in ["hsa", "hip", "hipfree"] {
            let drawn = call_rows(
                options,
                stack,
                api,
                1,
                &arms(options, &[("hsatap", ""), ("hsatap, paused", "--paused")]),
            );
            let title = format!("Added to {} on ROCm {}", function_of(api), stack.0);
            bars.0.extend((api != "hip").then_some((title, drawn)));
            for threads in [2, 64].into_iter().filter(|_| api != "hipfree") {
                call_rows(
                    options,
                    stack,
                    api,
                    threads,
                    &[Arm::untraced("untraced"), Arm::ours("hsatap", "")],
                );
            }
        }
    }
}

pub fn plugins(options: &Options, _: &mut Bars) {
    for stack in options.stacks() {
        table(
            &format!("An empty enter-and-exit callback on ROCm {}", stack.0),
            CALL_HEADINGS,
        );
        let plugin = format!("--plugin {}", Case::new(stack).built("empty_plugin.c"));
        for (api, threads) in [("hsa", 1), ("hsa", 2), ("hip", 1), ("hip", 2)] {
            let arms = [
                Arm::untraced("untraced"),
                Arm::ours("plugin alone", &format!("--no-trace {plugin}")),
                Arm::ours("trace alone", ""),
                Arm::ours("both", &plugin),
            ];
            call_rows(options, stack, api, threads, &arms);
        }
    }
}

pub fn memory(options: &Options, _: &mut Bars) {
    table(
        "Resident memory, with four threads",
        "ROCm|Calls|Untraced MB|Added MB",
    );
    for (stack, calls) in options
        .stacks()
        .flat_map(|stack| [(stack, 1_000_000), (stack, 100_000_000)])
    {
        let [untraced, traced] = [Arm::untraced(""), Arm::ours("", "")]
            .map(|arm| arm.run(stack, &format!("hsa 4 {calls}"))["memory"]);
        row(&[
            stack.0.into(),
            calls.to_string(),
            format!("{untraced:.1}"),
            format!("{:.1}", traced - untraced),
        ]);
    }
}
