//! What tracing adds to a call, and to the program's memory, beside other tracers.

use crate::Options;
use crate::arm::{Arm, with_controls_and_peers};
use crate::chart::{Bar, Chart};
use crate::measure::{row, table};
use crate::steps::{Rounds, STEPS, UNTRACED};
use crate::support::{Case, ROCM_7_2, Stack};

const CALLS: u64 = 10_000_000;
/// Some peers hold every call in memory, and cannot take ten million.
const PEER_CALLS: u64 = 300_000;
const CALL_HEADINGS: &str =
    "Function|Threads|Arm|Added CPU ns|In floors|In the median step|Floor ns|Other threads' CPU ns";

/// A function that the program can call in a loop.
#[derive(Clone, Copy, PartialEq)]
struct Callee {
    /// The program's word for it.
    mode: &'static str,
    function: &'static str,
}

const HSA_LOAD: Callee = Callee {
    mode: "hsa",
    function: "hsa_signal_load_relaxed",
};
const HIP_GET_DEVICE: Callee = Callee {
    mode: "hip",
    function: "hipGetDevice",
};
/// Some peers leave `hipGetDevice` out, and all of them record this.
const HIP_FREE: Callee = Callee {
    mode: "hipfree",
    function: "hipFree",
};

/// Most other functions of RCCL call this one, and so are two calls.
const RCCL_GET_ERROR: Callee = Callee {
    mode: "rccl",
    function: "ncclCommGetAsyncError",
};
/// With no elements it launches nothing, but it is numbered as any operation is.
const RCCL_ALL_REDUCE: Callee = Callee {
    mode: "allreduce",
    function: "ncclAllReduce",
};

/// Prints a row for each arm but the first, and returns the bars that are worth drawing.
///
/// The floor is the least that any tracer could add: two reads of the clock, and one record.
fn call_rows(
    options: &Options,
    stack: Stack,
    callee: Callee,
    threads: u32,
    arms: &[Arm],
) -> Vec<Bar> {
    let arguments = |arm: &Arm| {
        let calls = if arm.is_peer() { PEER_CALLS } else { CALLS };
        format!("{} {threads} {}", callee.mode, calls.div_ceil(STEPS as u64))
    };
    let rounds = Rounds::run(options.rounds, stack, arms, arguments);
    let floor = rounds.means(UNTRACED, "floor");

    let mut bars = vec![Bar::new("floor", &floor)];
    for (index, arm) in arms.iter().enumerate().skip(1) {
        let added = rounds.added_means(index, "cpu");
        let added_elsewhere = rounds.added_means(index, "other_cpu");
        let in_floors = added.divided_by(&floor);
        // A median leaves out the first steps, in which each thread touches its ring's pages.
        let in_median_step = rounds.each(|steps| {
            let added = steps[index]["cpu"].minus(&steps[UNTRACED]["cpu"]);
            added.divided_by(&steps[UNTRACED]["floor"]).median()
        });
        row(&[
            &callee.function,
            &threads,
            &arm.name,
            &added.show(1),
            &in_floors.show(2),
            &in_median_step.show(2),
            &format!("{:.1}", floor.median()),
            &format!("{:.1}", added_elsewhere.median()),
        ]);

        // A peer that adds much less than the floor does not record this function.
        let is_recording_peer = arm.is_peer() && in_floors.median() > 0.5;
        if arm.name == "hsatap" || is_recording_peer {
            bars.push(Bar::new(&arm.name, &added));
        }
    }
    bars
}

pub fn calls(options: &Options, chart: &mut Chart) {
    let ours = [
        Arm::ours("hsatap", ""),
        Arm::ours("hsatap, paused", "--paused"),
    ];
    let all_arms = with_controls_and_peers(options, ours);
    let threaded_arms = [Arm::untraced("untraced"), Arm::ours("hsatap", "")];
    for stack in options.stacks() {
        table(&format!("A call on ROCm {}", stack.name()), CALL_HEADINGS);
        for callee in [HSA_LOAD, HIP_GET_DEVICE, HIP_FREE] {
            if !options.wants(callee.function) {
                continue;
            }
            let bars = call_rows(options, stack, callee, 1, &all_arms);
            if callee != HIP_GET_DEVICE {
                let title = format!("Added to {} on ROCm {}", callee.function, stack.name());
                chart.add(title, bars);
            }
            if callee != HIP_FREE {
                for threads in [2, 64] {
                    call_rows(options, stack, callee, threads, &threaded_arms);
                }
            }
        }
    }
}

/// What a look at a signal costs while other work is in flight.
pub fn backlog(options: &Options, _: &mut Chart) {
    const LOOKS_IN_A_STEP: u32 = 50_000;

    let mut arms = [Arm::untraced("untraced"), Arm::ours("hsatap", "")];
    for arm in &mut arms {
        arm.settings = vec![("GPU_MAX_HW_QUEUES", "32")];
    }
    for stack in options.stacks() {
        table(
            &format!("A look at a signal on ROCm {}", stack.name()),
            "Signal|Busy queues|Copies in flight|Added CPU ns",
        );
        for (mode, signal) in [("poll", "unfinished"), ("hsa", "finished")] {
            for (queues, copies) in [(1, 0), (32, 0), (1, 20), (1, 500)] {
                let arguments = format!("behind {queues} {copies} {mode} 1 {LOOKS_IN_A_STEP}");
                let rounds = Rounds::run(options.rounds, stack, &arms, |_| arguments.clone());
                let added =
                    rounds.each(|steps| steps[1]["cpu"].minus(&steps[UNTRACED]["cpu"]).median());
                row(&[&signal, &queues, &copies, &added.show(0)]);
            }
        }
    }
}

pub fn rccl(options: &Options, _: &mut Chart) {
    let arms = [
        Arm::untraced("untraced"),
        Arm::untraced("untraced again"),
        Arm::ours("hsatap", ""),
        Arm::ours("hsatap, RCCL alone", "--domains rccl"),
    ];
    table("A call of RCCL on ROCm 7.2", CALL_HEADINGS);
    for callee in [RCCL_GET_ERROR, RCCL_ALL_REDUCE] {
        call_rows(options, ROCM_7_2, callee, 1, &arms);
    }
}

pub fn plugins(options: &Options, _: &mut Chart) {
    for stack in options.stacks() {
        let title = format!("An empty enter-and-exit callback on ROCm {}", stack.name());
        table(&title, CALL_HEADINGS);
        let plugin = format!("--plugin {}", Case::new(stack).built("empty_plugin.c"));
        let arms = [
            Arm::untraced("untraced"),
            Arm::ours("plugin alone", &format!("--no-trace {plugin}")),
            Arm::ours("trace alone", ""),
            Arm::ours("both", &plugin),
        ];
        for callee in [HSA_LOAD, HIP_GET_DEVICE] {
            for threads in [1, 2] {
                call_rows(options, stack, callee, threads, &arms);
            }
        }
    }
}

pub fn memory(options: &Options, _: &mut Chart) {
    table(
        "Resident memory, with four threads",
        "ROCm|Calls|Untraced MB|Added MB",
    );
    for stack in options.stacks() {
        for calls in [1_000_000, 100_000_000] {
            let arguments = format!("hsa 4 {calls}");
            let untraced = Arm::untraced("untraced").measure(stack, &arguments, "memory");
            let traced = Arm::ours("hsatap", "").measure(stack, &arguments, "memory");
            row(&[
                &stack.name(),
                &calls,
                &format!("{untraced:.1}"),
                &format!("{:.1}", traced - untraced),
            ]);
        }
    }
}
