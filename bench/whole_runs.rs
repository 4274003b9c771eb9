//! Real programs from start to end, an idle one, and one that never touches the GPU.

use std::fs;

use hsatap_trace::store::disk_use;

use crate::Options;
use crate::chart::Chart;
use crate::measure::{Sample, order, row, table, timed, timed_in_slices};
use crate::support::{Case, ROCM_6_4, ROCM_7_2, Stack, Value, int, llama};

/// How long the program watches its threads while it is idle.
const IDLE_NS: f64 = 5e9;
/// How many times `/bin/true` is started for one figure.
const STARTS: u32 = 500;

struct Program {
    stack: Stack,
    gpu: &'static str,
    command: &'static str,
}

const GEMM: Program = Program {
    stack: ROCM_6_4,
    gpu: "gfx90a",
    command: "rocblas-bench -f gemm -r f32_r -m 512 -n 384 -k 256",
};
const PROGRAMS: [Program; 3] = [
    Program {
        stack: ROCM_6_4,
        gpu: "gfx1030",
        command: "llama-bench -m tiny.gguf -ngl 99 -r 2",
    },
    GEMM,
    Program {
        stack: ROCM_7_2,
        ..GEMM
    },
];

pub fn programs(options: &Options, _: &mut Chart) {
    table(
        "Whole runs, with all the work of `record`",
        "Program|ROCm|Untraced s|Untraced again, % more|Traced, % more|Calls|Bytes a call, whole folder",
    );
    for program in PROGRAMS {
        let is_on_stack = options.stacks().any(|stack| stack == program.stack);
        if is_on_stack && options.wants(program.command) {
            program_row(program, options.rounds);
        }
    }
}

fn program_row(program: Program, rounds: usize) {
    let Program {
        stack,
        gpu,
        command,
    } = program;
    let case = Case::new(stack).on(gpu);
    fs::write(case.path("tiny.gguf"), llama::model()).expect("the model is written");
    // This fills the page cache.
    timed(&mut case.bare("", command));

    let record = format!("hsatap record -o t --virtual-gpu={gpu} -- {command}");
    let mut untraced = Sample::default();
    let mut control = Sample::default();
    let mut traced = Sample::default();
    for _ in 0..rounds {
        let _ = fs::remove_dir_all(case.path("t"));
        let seconds = timed_in_slices([
            case.bare("", command),
            case.bare("", command),
            case.command(&record),
        ]);
        untraced.push(seconds[0]);
        control.push(seconds[1]);
        traced.push(seconds[2]);
    }
    case.check().ok();

    let percent_more =
        |sample: &Sample| sample.with(&untraced, |own, base| 100.0 * (own / base - 1.0));
    let name = command.split(' ').next().unwrap_or_default();
    let calls = int(&case.summary()["calls"]);
    row(&[
        &name,
        &stack.name(),
        &untraced.show(2),
        &percent_more(&control).show(1),
        &percent_more(&traced).show(1),
        &calls,
        &format!("{:.2}", disk_use(&case.path("t")) as f64 / calls as f64),
    ]);
}

pub fn idle(options: &Options, _: &mut Chart) {
    table(
        "Doing nothing",
        "ROCm|Our threads' CPU in and beside an idle program, %|Added to starting /bin/true, ms|Files left",
    );
    for stack in options.stacks() {
        let percent = idle_cpu_percent(stack);
        let case = Case::new(stack);
        let added = added_to_a_start(&case, options.rounds);
        let files_left = fs::read_dir(case.path("")).map_or(0, Iterator::count);
        row(&[
            &stack.name(),
            &format!("{percent:.4}"),
            &added.show(2),
            &files_left,
        ]);
    }
}

/// The program writes each thread's name, and then each one's `schedstat`, to the file `before`. The
/// file `after` has only the second part.
fn idle_cpu_percent(stack: Stack) -> f64 {
    let case = Case::new(stack);
    case.record("", "@overhead.cpp idle").ok();
    let read = |file| fs::read_to_string(case.path(file)).expect("the program wrote it");
    let cpu_ns = |schedstat: &str| {
        let first = schedstat.split(' ').next().unwrap_or_default();
        first.parse().unwrap_or(0.0)
    };

    let before = read("before");
    let before = Vec::from_iter(before.lines());
    let (names, before) = before.split_at(before.len() / 2);
    let mut spent = 0.0;
    for ((name, before), after) in names.iter().zip(before).zip(read("after").lines()) {
        if name.starts_with("hsatap") {
            spent += cpu_ns(after) - cpu_ns(before);
        }
    }
    100.0 * spent / IDLE_NS
}

/// The milliseconds that the tracer adds to a program that never touches the GPU.
fn added_to_a_start(case: &Case, rounds: usize) -> Sample {
    let preloads = [String::new(), case.library("")];
    let mut samples = [Sample::default(), Sample::default()];
    for round in 0..rounds {
        for arm in order(preloads.len(), round) {
            let script = format!("for n in $(seq {STARTS}); do /bin/true; done");
            let line = format!(
                "env HSATAP_OUTPUT=t LD_PRELOAD={} sh -c '{script}'",
                preloads[arm]
            );
            let seconds = timed(&mut case.command(&line)).seconds;
            samples[arm].push(seconds * 1000.0 / f64::from(STARTS));
        }
    }
    let [untraced, traced] = samples;
    traced.minus(&untraced)
}

pub fn compute(options: &Options, _: &mut Chart) {
    table(
        "A 256 x 256 x 256 sgemm on the virtual gfx900",
        "ROCm|Kernel|Seconds",
    );
    for stack in options.stacks() {
        let case = Case::new(stack).on("gfx900").computing();
        let gemm = "rocblas-bench -f gemm -r f32_r -m 256 -n 256 -k 256 -i 5 -j 0";
        case.record("", gemm).ok();

        let seconds =
            |launch: &Value| (int(&launch["end_ns"]) - int(&launch["start_ns"])) as f64 / 1e9;
        let times: Sample = case
            .rows("launches --name Cijk_A")
            .iter()
            .map(seconds)
            .collect();
        let gemms = case.rows("gemms");
        let kernel = gemms[0]["symbol"]
            .as_str()
            .and_then(hsatap_tensile::name::short);
        row(&[&stack.name(), &kernel.unwrap_or_default(), &times.show(3)]);
    }
}
