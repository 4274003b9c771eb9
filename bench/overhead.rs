//! What tracing adds to a call, a launch and a graph node, beside other tracers.

use std::collections::BTreeMap;

use crate::Options;
use crate::chart::Bars;
use crate::measure::{Sample, row, table, turns};
use crate::support::{Case, Ran, Stack, run};

const CALLS: u64 = 10_000_000;
/// Some peers hold every call in memory, and cannot take ten million.
const PEER_CALLS: u64 = 300_000;
const PEER_RETRIES: usize = 10;
const BURSTS: u32 = 300;

/// One way to run the program.
#[derive(Clone)]
pub struct Arm {
    name: String,
    /// The flags of `hsatap record`, if it is used.
    flags: Option<String>,
    variables: Vec<(String, String)>,
}

impl Arm {
    fn untraced(name: &str) -> Self {
        Self { name: name.into(), flags: None, variables: Vec::new() }
    }

    fn ours(name: &str, flags: &str) -> Self {
        Self { flags: Some(flags.into()), ..Self::untraced(name) }
    }

    pub fn peer(text: &str) -> Result<Self, String> {
        let words = shell_words::split(text).map_err(|error| error.to_string())?;
        let (name, pairs) = words.split_first().ok_or("it is empty")?;
        let variables = pairs.iter().map(|pair| {
            pair.split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
                .ok_or(format!("`{pair}` has no ="))
        });
        Ok(Self { variables: variables.collect::<Result<_, _>>()?, ..Self::untraced(name) })
    }

    /// What the program printed, by name. A peer that crashes gets some more tries.
    fn run(&self, stack: Stack, arguments: &str) -> BTreeMap<String, f64> {
        let mut ran = self.run_once(stack, arguments);
        for _ in (0..PEER_RETRIES).filter(|_| !self.variables.is_empty()) {
            if !ran.status.success() {
                eprintln!("{} failed ({}), and runs again", self.name, ran.status);
                ran = self.run_once(stack, arguments);
            }
        }
        let values = ran.ok().out;
        values
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(name, value)| Some((name.into(), value.parse().ok()?)))
            .collect()
    }

    fn run_once(&self, stack: Stack, arguments: &str) -> Ran {
        let (case, program) = (
            Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 200),
            format!("@overhead.cpp {arguments}"),
        );
        let preload =
            self.variables.iter().find(|pair| pair.0 == "LD_PRELOAD").map_or("", |pair| &pair.1);
        let others = shell_words::join(
            self.variables
                .iter()
                .filter(|pair| pair.0 != "LD_PRELOAD")
                .map(|(name, value)| format!("{name}={value}")),
        );
        if let Some((_, script)) = self.variables.iter().find(|pair| pair.0 == "PREPARE") {
            run(case.host("sh").args(["-c", script])).ok();
        }
        let printed = run(&mut match &self.flags {
            Some(flags) => {
                case.command(&format!("hsatap record -q -o t --virtual-gpu {flags} -- {program}"))
            }
            None => case.bare(preload, &format!("{others} {program}")),
        });
        if self.flags.as_ref().is_some_and(|flags| !flags.contains("--no-trace"))
            && !arguments.starts_with('h')
        {
            case.check().ok();
        }
        printed
    }
}

/// Runs the arms in turns. Gives, for each arm, the sample of each name that the program prints.
fn compare(
    options: &Options,
    stack: Stack,
    arms: &[Arm],
    arguments: impl Fn(&Arm) -> String,
) -> Vec<BTreeMap<String, Sample>> {
    let mut all = vec![BTreeMap::<String, Sample>::new(); arms.len()];
    for place in (0..options.rounds).flat_map(|round| turns(arms.len(), round)) {
        arms[place]
            .run(stack, &arguments(&arms[place]))
            .into_iter()
            .for_each(|(name, value)| all[place].entry(name).or_default().0.push(value));
    }
    all
}

/// The untraced run, its control, ours, and the peers.
fn arms(options: &Options, ours: &[(&str, &str)]) -> Vec<Arm> {
    let ours = ours.iter().map(|(name, flags)| Arm::ours(name, flags));
    [Arm::untraced("untraced"), Arm::untraced("untraced again")]
        .into_iter()
        .chain(ours)
        .chain(options.peer.iter().cloned())
        .collect()
}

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
    let found = compare(options, stack, arms, |arm| {
        format!("{api} {threads} {}", if arm.variables.is_empty() { CALLS } else { PEER_CALLS })
    });
    let mut bars = vec![("floor".to_string(), found[0]["floor"].interval())];
    for (arm, own) in arms.iter().zip(&found).skip(1) {
        let added = own["cpu"].minus(&found[0]["cpu"]);
        let others = own["other_cpu"].minus(&found[0]["other_cpu"]).median();
        let floors = added.with(&own["floor"], |added, floor| added / floor);
        row(&[
            function_of(api).into(),
            threads.to_string(),
            arm.name.clone(),
            added.show(1),
            floors.show(2),
            format!("{:.1}", own["floor"].median()),
            format!("{others:.1}"),
        ]);
        bars.extend(
            (arm.name == "hsatap" || !arm.variables.is_empty() && floors.median() > 0.5)
                .then(|| (arm.name.clone(), added.interval())),
        );
    }
    bars
}

const CALL_HEADINGS: &str =
    "Function|Threads|Arm|Added CPU ns|In floors|Floor ns|Other threads' CPU ns";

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
        table(&format!("An empty enter-and-exit callback on ROCm {}", stack.0), CALL_HEADINGS);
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

pub fn launches(options: &Options, bars: &mut Bars) {
    let ours = [
        ("hsatap", ""),
        ("hsatap, kernels only", "--domains kernels"),
        ("hsatap, paused", "--paused"),
    ];
    for (stack, kind) in options.stacks().flat_map(|stack| [(stack, "launch"), (stack, "graph")]) {
        let arms = arms(options, &ours);
        let found = compare(options, stack, &arms, |_| format!("{kind} {BURSTS}"));
        let (untraced, what) =
            (&found[0]["wall"], if kind == "graph" { "graph node" } else { kind });
        table(
            &format!("A {what} on ROCm {}: {} ns untraced", stack.0, untraced.show(0)),
            "Arm|Added ns|Added %|Over paused, in one process, ns",
        );
        let mut drawn = Vec::new();
        for (arm, own) in arms.iter().zip(&found).skip(1) {
            let added = own["wall"].minus(untraced);
            let within = arm.flags.as_ref().filter(|flags| *flags != "--paused").map(|_| {
                compare(options, stack, std::slice::from_ref(arm), |_| {
                    format!("toggle {kind} {BURSTS}")
                })[0]["wall"]
                    .show(0)
            });
            row(&[
                arm.name.clone(),
                added.show(0),
                added.with(untraced, |added, base| 100.0 * added / base).show(1),
                within.unwrap_or_default(),
            ]);
            drawn.extend(
                (!arm.name.contains("again") && !arm.name.contains("paused"))
                    .then(|| (arm.name.clone(), added.interval())),
            );
        }
        bars.0.extend(
            (kind == "launch").then(|| (format!("Added to one launch on ROCm {}", stack.0), drawn)),
        );
    }
}

pub fn memory(options: &Options, _: &mut Bars) {
    table("Resident memory, with four threads", "ROCm|Calls|Untraced MB|Added MB");
    for (stack, calls) in
        options.stacks().flat_map(|stack| [(stack, 1_000_000), (stack, 100_000_000)])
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
