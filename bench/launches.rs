//! What tracing adds to a launch and to a graph node, beside other tracers.
//!
//! With short kernels the GPU keeps up, so every kernel's times are collected inside the burst, but
//! its polling slows the untraced launch too. With long kernels neither holds. Both are measured.
//!
//! A virtual GPU that runs also competes for the cores, which can hide what a tracer adds. So
//! launches are measured behind a held stream too.

use crate::Options;
use crate::arm::{Arm, with_controls_and_peers};
use crate::chart::{Bar, Chart};
use crate::measure::{Sample, row, table};
use crate::steps::{Rounds, UNTRACED};
use crate::support::device_log::lines_of;
use crate::support::{Stack, run};

const TOGGLED_BURSTS: u32 = 150;
/// The program's words for the two ways to submit kernels.
const KINDS: [&str; 2] = ["launch", "graph"];
const SLOW_BUS: [(&str, &str); 2] = [
    ("HIP_FORCE_DEV_KERNARG", "1"),
    ("HSATAP_VGPU_SLOW_BUS", "1"),
];
const KERNEL_TIMES_NS: [u32; 2] = [3000, 200];

fn kinds(options: &Options) -> impl Iterator<Item = &'static str> {
    KINDS.into_iter().filter(|kind| options.wants(kind))
}

fn arms(options: &Options) -> Vec<Arm> {
    let ours = [
        Arm::ours("hsatap", ""),
        Arm::ours("hsatap, kernels only", "--domains kernels"),
        Arm::ours("hsatap, paused", "--paused"),
    ];
    with_controls_and_peers(options, ours)
}

/// For each round, the median time to submit with no tracer.
fn untraced_time(rounds: &Rounds) -> Sample {
    rounds.each(|steps| steps[UNTRACED]["wall"].median())
}

/// For each round, the median of what an arm adds in a step to the untraced one.
fn added(rounds: &Rounds, arm: usize, name: &str) -> Sample {
    rounds.each(|steps| steps[arm][name].minus(&steps[UNTRACED][name]).median())
}

fn percent(added: &Sample, untraced: &Sample) -> String {
    added
        .with(untraced, |added, base| 100.0 * added / base)
        .show(1)
}

fn noun(kind: &str) -> &str {
    if kind == "graph" { "graph node" } else { kind }
}

pub fn held(options: &Options, chart: &mut Chart) {
    for stack in options.stacks() {
        for kind in kinds(options) {
            held_table(options, stack, kind, chart);
        }
    }
}

fn held_table(options: &Options, stack: Stack, kind: &str, chart: &mut Chart) {
    let arms = arms(options);
    let rounds = Rounds::run(options.rounds, stack, &arms, |_| format!("held {kind}"));
    let untraced = untraced_time(&rounds);
    let subject = format!("{} on a held stream of ROCm {}", noun(kind), stack.name());
    table(
        &format!("A {subject}: {} ns untraced", untraced.show(0)),
        "Arm|Added ns|Added %|Added CPU ns in the median burst|Drain thread, ns",
    );

    let mut bars = Vec::new();
    for (index, arm) in arms.iter().enumerate().skip(1) {
        let wall = added(&rounds, index, "wall");
        let cpu = added(&rounds, index, "cpu");
        let drain = rounds.means(index, "drain");
        row(&[
            &arm.name,
            &wall.show(0),
            &percent(&wall, &untraced),
            &cpu.show(0),
            &drain.show(0),
        ]);
        if arm.name == "hsatap" || arm.is_peer() {
            bars.push(Bar::new(&arm.name, &wall));
        }
    }
    if kind == "launch" {
        chart.add(format!("Added to a {subject}"), bars);
    }
}

/// How often the host reads device memory for each kernel, in a run of its own with a log.
fn reads_for_each_kernel(arm: &Arm, stack: Stack, kind: &str) -> f64 {
    let mut arm = arm.clone();
    arm.settings.push(("HSATAP_VGPU_LOG", "log"));
    let (case, _) = arm.start(stack, &format!("{kind} 1"), |command| Ok(run(command).ok()));
    let log = std::fs::read_to_string(case.path("log")).expect("the virtual GPU wrote its log");
    lines_of("read", &log).len() as f64 / lines_of("dispatch", &log).len() as f64
}

/// GEMMs whose arguments are in device memory, which the host reaches only slowly.
pub fn slow_bus(options: &Options, _: &mut Chart) {
    let ours = [
        Arm::ours("hsatap", ""),
        Arm::ours("hsatap, no arguments", "--kernel-args none"),
    ];
    let mut arms = with_controls_and_peers(options, ours);
    arms.retain(|arm| !arm.is_peer());
    for arm in &mut arms {
        arm.settings = SLOW_BUS.into();
    }
    for stack in options.stacks() {
        table(
            &format!(
                "GEMMs on a held stream of ROCm {}, with a slow bus",
                stack.name()
            ),
            "Kind|Untraced ns|Arm|Added ns|Added %|Added reads",
        );
        for (kind, noun) in [("gemm", "launch"), ("gemmgraph", "graph node")] {
            let rounds = Rounds::run(options.rounds, stack, &arms, |_| format!("held {kind}"));
            let untraced = untraced_time(&rounds);
            let untraced_reads = reads_for_each_kernel(&arms[UNTRACED], stack, kind);
            for (index, arm) in arms.iter().enumerate().skip(1) {
                let wall = added(&rounds, index, "wall");
                let reads = reads_for_each_kernel(arm, stack, kind) - untraced_reads;
                row(&[
                    &noun,
                    &untraced.show(0),
                    &arm.name,
                    &wall.show(0),
                    &percent(&wall, &untraced),
                    &format!("{reads:.2}"),
                ]);
            }
        }
    }
}

pub fn launches(options: &Options, _: &mut Chart) {
    for stack in options.stacks() {
        for kind in kinds(options) {
            for kernel_ns in KERNEL_TIMES_NS {
                running_table(options, stack, kind, kernel_ns);
            }
        }
    }
}

fn running_table(options: &Options, stack: Stack, kind: &str, kernel_ns: u32) {
    let mut arms = arms(options);
    for arm in &mut arms {
        arm.kernel_ns = kernel_ns;
    }
    let rounds = Rounds::run(options.rounds, stack, &arms, |_| kind.into());
    let untraced = untraced_time(&rounds);
    let subject = format!("{} of {kernel_ns} ns on ROCm {}", noun(kind), stack.name());
    table(
        &format!("A {subject}: {} ns untraced", untraced.show(0)),
        "Arm|Added ns|Added %|Other threads' CPU ns|Over paused, in one process, ns",
    );

    for (index, arm) in arms.iter().enumerate().skip(1) {
        let wall = added(&rounds, index, "wall");
        let elsewhere = rounds.added_means(index, "other_cpu");
        let records = arm.flags.as_ref().is_some_and(|flags| flags != "--paused");
        let over_paused = if records {
            let arguments = format!("toggle {kind} {TOGGLED_BURSTS}");
            let runs = (0..options.rounds).map(|_| arm.measure(stack, &arguments, "wall"));
            Sample::from_iter(runs).show(0)
        } else {
            String::new()
        };
        row(&[
            &arm.name,
            &wall.show(0),
            &percent(&wall, &untraced),
            &elsewhere.show(0),
            &over_paused,
        ]);
    }
}
