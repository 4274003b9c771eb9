//! Real programs from start to end, an idle one, and one that never touches the GPU.

use std::fs;

use crate::Options;
use crate::chart::Bars;
use crate::measure::{Sample, bytes_in, row, table, timed, timed_in_turns, turns};
use crate::support::{B, C, Case, int, llama};

pub fn programs(options: &Options, _: &mut Bars) {
    table(
        "Whole runs, with all the work of `record`",
        "Program|ROCm|Untraced s|Untraced again, % more|Traced, % more|Calls|Bytes a call, whole folder",
    );
    let gemm = "rocblas-bench -f gemm -r f32_r -m 512 -n 384 -k 256";
    let runs = [
        (B, "gfx1030", "llama-bench -m tiny.gguf -ngl 99 -r 2", ""),
        (B, "gfx90a", gemm, ""),
        // Nearly all the calls of the run above.
        (
            B,
            "gfx90a",
            gemm,
            "--functions=-hsa_executable_symbol_get_info",
        ),
        (C, "gfx90a", gemm, ""),
    ];
    for (stack, gpu, program, flags) in runs
        .into_iter()
        .filter(|run| options.stacks().any(|stack| stack == run.0))
    {
        let case = Case::new(stack).on(gpu);
        fs::write(case.path("tiny.gguf"), llama::model()).expect("the model is written");
        let mut samples = [(); 3].map(|()| Sample::default());
        timed(&mut case.bare("", program));
        for _ in 0..options.rounds {
            let _ = fs::remove_dir_all(case.path("t"));
            let traced = format!("hsatap record -o t --virtual-gpu={gpu} {flags} -- {program}");
            let commands = [
                case.bare("", program),
                case.bare("", program),
                case.command(&traced),
            ];
            samples
                .iter_mut()
                .zip(timed_in_turns(commands))
                .for_each(|(all, time)| all.0.push(time));
        }
        let [again, traced] = [1, 2].map(|arm| {
            samples[arm]
                .with(&samples[0], |own, base| 100.0 * (own / base - 1.0))
                .show(1)
        });
        let (name, calls) = (
            program.split(' ').next().unwrap_or_default(),
            int(&case.summary()["calls"]),
        );
        case.check().ok();
        row(&[
            format!("{name} {flags}").trim().into(),
            stack.0.into(),
            samples[0].show(2),
            again,
            traced,
            calls.to_string(),
            format!("{:.2}", bytes_in(&case, "t") / calls as f64),
        ]);
    }
}

pub fn idle(options: &Options, _: &mut Bars) {
    table(
        "Doing nothing",
        "ROCm|Our threads' CPU in and beside an idle program, %|Added to starting /bin/true, ms|Files left",
    );
    for stack in options.stacks() {
        let case = Case::new(stack);
        case.record("", "@overhead.cpp idle").ok();
        let [before, after] = ["before", "after"]
            .map(|file| fs::read_to_string(case.path(file)).expect("the program wrote it"));
        let (before, spent) = (Vec::from_iter(before.lines()), |line: &str| {
            line.split(' ')
                .next()
                .and_then(|ns| ns.parse().ok())
                .unwrap_or(0.0)
        });
        let (names, before) = before.split_at(before.len() / 2);
        let ours = names
            .iter()
            .zip(before.iter().zip(after.lines()))
            .filter(|(name, _)| name.starts_with("hsatap"));
        let share = ours
            .map(|(_, (before, after))| spent(after) - spent(before))
            .sum::<f64>()
            / 5e9
            * 100.0;

        let (case, mut samples) = (Case::new(stack), [(); 2].map(|()| Sample::default()));
        let (children, tracer) = (500, case.library(""));
        for arm in (0..options.rounds).flat_map(|round| turns(2, round)) {
            let preload = if arm == 0 { "" } else { &tracer };
            let script = format!(
                "env HSATAP_OUTPUT=t LD_PRELOAD={preload} sh -c 'for n in $(seq {children}); do /bin/true; done'"
            );
            samples[arm]
                .0
                .push(timed(&mut case.command(&script)).0 * 1000.0 / f64::from(children));
        }
        let left = fs::read_dir(case.path("")).map_or(0, Iterator::count);
        row(&[
            stack.0.into(),
            format!("{share:.4}"),
            samples[1].minus(&samples[0]).show(2),
            left.to_string(),
        ]);
    }
}

pub fn compute(options: &Options, _: &mut Bars) {
    table(
        "A 256 x 256 x 256 sgemm on the virtual gfx900",
        "ROCm|Kernel|Seconds",
    );
    for stack in options.stacks() {
        let case = Case::new(stack).on("gfx900").computing();
        case.record(
            "",
            "rocblas-bench -f gemm -r f32_r -m 256 -n 256 -k 256 -i 5 -j 0",
        )
        .ok();
        let times = case
            .rows("launches --name Cijk_A")
            .iter()
            .map(|launch| (int(&launch["end_ns"]) - int(&launch["start_ns"])) as f64 / 1e9)
            .collect();
        let symbol = case.rows("gemms")[0]["symbol"]
            .as_str()
            .and_then(hsatap_tensile::name::short);
        row(&[
            stack.0.into(),
            symbol.unwrap_or_default(),
            Sample(times).show(3),
        ]);
    }
}
