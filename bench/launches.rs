//! What tracing adds to a launch and to a graph node, beside other tracers.
//!
//! With short kernels the GPU keeps up, so every kernel's times are collected inside the burst, but
//! its polling slows the untraced launch too. With long kernels neither holds. Both are measured.

use crate::Options;
use crate::arm::arms;
use crate::chart::Bars;
use crate::measure::{Sample, row, table};
use crate::steps::{Steps, round};

const TOGGLED_BURSTS: u32 = 150;

pub fn launches(options: &Options, bars: &mut Bars) {
    let ours = [
        ("hsatap", ""),
        ("hsatap, kernels only", "--domains kernels"),
        ("hsatap, paused", "--paused"),
    ];
    let cases = [("launch", 3000), ("launch", 200), ("graph", 3000), ("graph", 200)];
    for (stack, (kind, kernel_ns)) in options.stacks().flat_map(|stack| cases.map(|c| (stack, c))) {
        let mut arms = arms(options, &ours);
        arms.iter_mut().for_each(|arm| arm.kernel_ns = kernel_ns);
        let rounds =
            Vec::from_iter((0..options.rounds).map(|_| round(stack, &arms, |_| kind.into())));
        let each_round = |figure: &dyn Fn(&[Steps]) -> f64| {
            Sample(rounds.iter().map(|times| figure(times)).collect())
        };
        let untraced = each_round(&|times| times[0]["wall"].median());
        let what = if kind == "graph" { "graph node" } else { kind };
        let title = format!("{what} of {kernel_ns} ns on ROCm {}", stack.0);
        table(
            &format!("A {title}: {} ns untraced", untraced.show(0)),
            "Arm|Added ns|Added %|Over paused, in one process, ns",
        );
        let mut drawn = Vec::new();
        for (place, arm) in arms.iter().enumerate().skip(1) {
            let added = each_round(&|times| times[place]["wall"].minus(&times[0]["wall"]).median());
            let within = arm.flags.as_ref().filter(|flags| *flags != "--paused").map(|_| {
                let toggled = format!("toggle {kind} {TOGGLED_BURSTS}");
                let runs = (0..options.rounds).map(|_| arm.run(stack, &toggled)["wall"]);
                Sample(runs.collect()).show(0)
            });
            row(&[
                arm.name.clone(),
                added.show(0),
                added.with(&untraced, |added, base| 100.0 * added / base).show(1),
                within.unwrap_or_default(),
            ]);
            drawn.extend(
                (!arm.name.contains("again") && !arm.name.contains("paused"))
                    .then(|| (arm.name.clone(), added.interval())),
            );
        }
        bars.0.extend((kind == "launch").then(|| (format!("Added to a {title}"), drawn)));
    }
}
