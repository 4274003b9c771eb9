//! What tracing adds to a launch and to a graph node, beside other tracers.
//!
//! With short kernels the GPU keeps up, so every kernel's times are collected inside the burst, but
//! its polling slows the untraced launch too. With long kernels neither holds. Both are measured.
//!
//! A virtual GPU that runs also competes for the cores, which can hide what a tracer adds. So
//! launches are measured behind a held stream too.

use crate::Options;
use crate::arm::arms;
use crate::chart::Bars;
use crate::measure::{Sample, row, table};
use crate::steps::{Steps, round};

const TOGGLED_BURSTS: u32 = 150;

const OURS: [(&str, &str); 3] = [
    ("hsatap", ""),
    ("hsatap, kernels only", "--domains kernels"),
    ("hsatap, paused", "--paused"),
];

/// For each round, an arm's median figure.
fn level(rounds: &[Vec<Steps>], place: usize, name: &str) -> Sample {
    Sample(
        rounds
            .iter()
            .map(|steps| steps[place][name].median())
            .collect(),
    )
}

/// For each round, the median of what an arm adds in a step to the untraced one.
fn added(rounds: &[Vec<Steps>], place: usize, name: &str) -> Sample {
    Sample(
        rounds
            .iter()
            .map(|steps| steps[place][name].minus(&steps[0][name]).median())
            .collect(),
    )
}

fn percent(added: &Sample, untraced: &Sample) -> String {
    added
        .with(untraced, |added, base| 100.0 * added / base)
        .show(1)
}

fn noun(kind: &str) -> &str {
    if kind == "graph" { "graph node" } else { kind }
}

pub fn held(options: &Options, bars: &mut Bars) {
    for (stack, kind) in options
        .stacks()
        .flat_map(|stack| [(stack, "launch"), (stack, "graph")])
    {
        let arms = arms(options, &OURS);
        let one = |_| round(stack, &arms, |_| format!("held {kind}"));
        let rounds = Vec::from_iter((0..options.rounds).map(one));
        let (untraced, title) = (
            level(&rounds, 0, "wall"),
            format!("{} on a held stream of ROCm {}", noun(kind), stack.0),
        );
        table(
            &format!("A {title}: {} ns untraced", untraced.show(0)),
            "Arm|Added ns|Added %|Added CPU ns on all threads",
        );
        let mut drawn = Vec::new();
        for (place, arm) in arms.iter().enumerate().skip(1) {
            let [wall, cpu] = ["wall", "cpu"].map(|name| added(&rounds, place, name));
            row(&[
                arm.name.clone(),
                wall.show(0),
                percent(&wall, &untraced),
                cpu.show(0),
            ]);
            let is_drawn = arm.name == "hsatap" || arm.is_peer();
            drawn.extend(is_drawn.then(|| (arm.name.clone(), wall.interval())));
        }
        bars.0
            .extend((kind == "launch").then(|| (format!("Added to a {title}"), drawn)));
    }
}

pub fn launches(options: &Options, _: &mut Bars) {
    let cases = [
        ("launch", 3000),
        ("launch", 200),
        ("graph", 3000),
        ("graph", 200),
    ];
    for (stack, (kind, kernel_ns)) in options.stacks().flat_map(|stack| cases.map(|c| (stack, c))) {
        let mut arms = arms(options, &OURS);
        arms.iter_mut().for_each(|arm| arm.kernel_ns = kernel_ns);
        let rounds =
            Vec::from_iter((0..options.rounds).map(|_| round(stack, &arms, |_| kind.into())));
        let untraced = level(&rounds, 0, "wall");
        table(
            &format!(
                "A {} of {kernel_ns} ns on ROCm {}: {} ns untraced",
                noun(kind),
                stack.0,
                untraced.show(0)
            ),
            "Arm|Added ns|Added %|Over paused, in one process, ns",
        );
        for (place, arm) in arms.iter().enumerate().skip(1) {
            let wall = added(&rounds, place, "wall");
            let within = arm
                .flags
                .as_ref()
                .filter(|flags| *flags != "--paused")
                .map(|_| {
                    let toggled = format!("toggle {kind} {TOGGLED_BURSTS}");
                    let runs = (0..options.rounds).map(|_| arm.run(stack, &toggled)["wall"]);
                    Sample(runs.collect()).show(0)
                });
            row(&[
                arm.name.clone(),
                wall.show(0),
                percent(&wall, &untraced),
                within.unwrap_or_default(),
            ]);
        }
    }
}
