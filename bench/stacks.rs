//! What a call stack adds to a call from Python.

use std::collections::BTreeMap;

use crate::Options;
use crate::arm::{Arm, Figure};
use crate::chart::Chart;
use crate::measure::{Sample, order, row, table};
use crate::support::{Case, Stack, python, run};

const VERSIONS: [&str; 3] = ["3.10", "3.12", "3.14"];
const HEADINGS: &str = "Python|Control|--stacks=python|--stacks|traceback.extract_stack|\
    extract_stack over --stacks=python|hsatap.range, untraced|hsatap.range, traced";

/// Each figure that the program printed in one arm.
type Figures = BTreeMap<String, Sample>;

fn measure<const N: usize>(
    options: &Options,
    stack: Stack,
    python: &str,
    arms: &[Arm; N],
) -> [Figures; N] {
    let mut all = [const { Figures::new() }; N];
    for round in 0..options.rounds {
        for index in order(N, round) {
            let case = Case::new(stack).with_our_package();
            let program = format!("{python} @deep_stack.py");
            let printed = run(&mut arms[index].command(&case, &program)).ok().out;
            arms[index].check(&case);
            for figure in printed.lines().filter_map(Figure::parse) {
                let sample = all[index].entry(figure.name.into()).or_default();
                sample.push(figure.value);
            }
        }
    }
    all
}

pub fn stacks(options: &Options, _: &mut Chart) {
    let arms = [
        Arm::untraced("untraced"),
        Arm::ours("no stacks", ""),
        Arm::ours("no stacks again", ""),
        Arm::ours("Python's frames", "--stacks=python"),
        Arm::ours("all frames", "--stacks"),
    ];
    for stack in options.stacks() {
        let title = format!("Added ns at 30 frames on ROCm {}", stack.name());
        table(&title, HEADINGS);
        for version in VERSIONS {
            let Some(python) = python(version) else {
                continue;
            };
            let [untraced, plain, control, python_only, all] =
                measure(options, stack, &python, &arms);
            let added = |arm: &Figures| arm["difference"].minus(&plain["difference"]);
            let extraction = &untraced["extract_stack"];
            row(&[
                &version,
                &added(&control).show(0),
                &added(&python_only).show(0),
                &added(&all).show(0),
                &extraction.show(0),
                &extraction.divided_by(&added(&python_only)).show(0),
                &untraced["empty_range"].show(0),
                &plain["empty_range"].show(0),
            ]);
        }
    }
}
