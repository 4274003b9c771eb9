//! The answers for simulated jobs of 4 to 16 ranks, on hosts whose clocks are seconds apart.

use std::ops::Range;

use hsatap_trace::Trace;
use hsatap_trace::builder::{ProcessBuilder, trace_of};
use hsatap_trace::collective::Kind;
use hsatap_trace::names::ShortNames;

use super::simulation::{MILLISECOND, Plant, Simulation};
use super::{Job, JobFindings, Verdict, correct_clocks, logs_of};
use crate::answers::idle::Period;

fn seeds() -> Range<u64> {
    let is_full = std::env::var_os("HSATAP_TEST_FULL").is_some();
    0..if is_full { 100 } else { 10 }
}

fn findings_of(trace: &Trace) -> JobFindings<'_> {
    let logs = logs_of(trace, Period::ALL).unwrap();
    Job::new(trace, &logs).findings(&ShortNames::new(&[trace]))
}

#[test]
fn a_slow_rank_is_named_with_its_cause_and_its_cost() {
    let cases = [
        (Plant::SlowKernels, "kernels", "attention takes"),
        (Plant::SlowHost, "host_code", "in host code"),
        (Plant::SlowCall, "call", "in hipMemcpy"),
        (Plant::LateStart, "late_start", "started late"),
    ];
    for (plant, cause, words) in cases {
        for seed in seeds() {
            let simulation = Simulation::new(seed, plant);
            let culprit = simulation.culprit as u32;
            let planted_cost = simulation.planted_cost();
            let trace = simulation.run();
            let found = findings_of(&trace);
            let context = format!("{plant:?} on {culprit} in {seed}: {}", found.verdict_text);

            let straggler = found.verdict.straggler().expect(&context);
            assert_eq!(
                (straggler.rank, straggler.cause.key()),
                (culprit, cause),
                "{context}"
            );
            assert!(found.verdict_text.contains(words), "{context}");
            assert!(
                straggler.also.is_empty() && found.stalls.is_empty(),
                "{context}"
            );
            if plant != Plant::LateStart {
                assert!(
                    straggler.cost.abs_diff(planted_cost) < planted_cost / 10,
                    "{context}"
                );
            }
        }
    }
}

#[test]
fn no_rank_is_blamed_in_a_healthy_job_or_where_the_slow_one_changes() {
    for seed in seeds() {
        let trace = Simulation::new(seed, Plant::Nothing).run();
        let found = findings_of(&trace);
        assert!(
            matches!(found.verdict, Verdict::Even { .. }),
            "{seed}: {}",
            found.verdict_text
        );
        assert!(found.stalls.is_empty() && found.caveats.is_empty());

        let trace = Simulation::new(seed, Plant::Wandering).run();
        let found = findings_of(&trace);
        assert!(
            matches!(found.verdict, Verdict::Changing { .. }),
            "{seed}: {}",
            found.verdict_text
        );
    }
}

#[test]
fn a_hang_is_put_down_to_the_rank_that_caused_it() {
    let cases = [
        (
            Plant::Skip,
            "skipped",
            "called all_gather of 64 float32, which the others called next",
        ),
        (
            Plant::OtherCount,
            "mismatch",
            "called all_reduce of 1,000 float32",
        ),
        (Plant::OtherOrder, "order", "so the order differs"),
        (Plant::Death, "died", "died 94.0 s earlier"),
        (
            Plant::StuckInCopy,
            "never_called",
            "never called it, and is in hipMemcpy",
        ),
        (
            Plant::EndlessKernel,
            "kernel",
            "held up by the kernel attention",
        ),
        (
            Plant::Fault,
            "fault",
            "memory fault, with attention unfinished",
        ),
    ];
    for (plant, cause, words) in cases {
        for seed in seeds() {
            let simulation = Simulation::new(seed, plant);
            let culprit = simulation.culprit as u32;
            let mut trace = simulation.run();
            correct_clocks(&mut trace);
            let found = findings_of(&trace);
            let context = format!("{plant:?} on {culprit} in {seed}: {:#?}", found.stalls);

            let first = found.stalls.first().expect(&context);
            assert_eq!(
                (first.cause, &first.ranks[..]),
                (cause, &[culprit][..]),
                "{context}"
            );
            assert!(first.text.contains(words), "{context}");
            assert!(
                found.stalls.iter().all(|stall| stall.ranks == [culprit]),
                "{context}"
            );
        }
    }
}

#[test]
fn a_missing_rank_is_named_and_the_others_are_still_compared() {
    for seed in seeds() {
        let simulation = Simulation::new(seed, Plant::SlowKernels);
        let culprit = simulation.culprit;
        let missing = (culprit + 2) % simulation.size();
        let mut trace = simulation.run();
        trace.processes.remove(missing);

        let found = findings_of(&trace);
        assert_eq!(found.missing_ranks, [missing as u32]);
        assert_eq!(
            found.verdict.straggler().unwrap().rank,
            culprit as u32,
            "{seed}"
        );
        let logs = logs_of(&trace, Period::ALL).unwrap();
        let job = Job::new(&trace, &logs);
        let mut of_all_ranks = job.collectives().filter(|row| row.communicator.size > 2);
        assert!(of_all_ranks.all(|row| row.wait.is_none()));
    }
}

#[test]
fn a_first_launch_that_outlasts_its_kernel_is_start_up() {
    let ranks = (0..4).map(|rank| {
        let mut process = ProcessBuilder::new(100 + rank);
        process.set_variable("RANK", &rank.to_string());
        let loaded = 900 * MILLISECOND;
        process.enter("hipLaunchKernel", MILLISECOND, &[]);
        let key = process.dispatch("step", loaded);
        let ran = Some(loaded..loaded + 10);
        if rank == 0 {
            process.done(key, loaded + 20, ran);
            process.leave(loaded + 30, &[0]);
        } else {
            process.leave(loaded + 20, &[0]);
            process.done(key, loaded + 30, ran);
        }
        for step in 1..20 {
            let start = loaded + step * MILLISECOND;
            process.launch("step", start, start..start + 10);
        }
        process
    });
    let trace = trace_of(ranks);
    let found = findings_of(&trace);
    assert!(
        found.verdict_text.contains("take equally long"),
        "{}",
        found.verdict_text
    );
}

#[test]
fn collectives_correct_the_clocks() {
    let spread_of_ends = |trace: &Trace| {
        let logs = logs_of(trace, Period::ALL).unwrap();
        let job = Job::new(trace, &logs);
        let is_chosen = |kind, seq| kind == Kind::AllGather && seq == 20;
        let rows = job
            .collectives()
            .filter(|row| is_chosen(row.operation.kind, row.operation.seq));
        let ends = Vec::from_iter(rows.map(|row| row.times.unwrap().1));
        ends.iter().max().unwrap() - ends.iter().min().unwrap()
    };
    let simulations = seeds().map(|seed| Simulation::new(seed, Plant::SlowHost));
    for simulation in simulations.filter(|simulation| simulation.size() > 4) {
        let mut trace = simulation.run();
        assert!(spread_of_ends(&trace) > MILLISECOND);
        correct_clocks(&mut trace);
        assert!(spread_of_ends(&trace) < MILLISECOND / 20);
        assert!(
            trace
                .alignment()
                .unwrap()
                .contains("by the ends of their collectives")
        );
    }
}
