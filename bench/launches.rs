//! What tracing adds to a launch and to a graph node, beside other tracers.
//!
//! A machine's speed moves by more than we add. So all the arms are alive at once, and take turns
//! of a few milliseconds while the others are stopped.
//!
//! With short kernels the GPU keeps up, so every kernel's times are collected inside the burst, but
//! its polling slows the untraced launch too. With long kernels neither holds. Both are measured.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::Options;
use crate::arm::{Arm, arms, compare};
use crate::chart::Bars;
use crate::measure::{Sample, row, table, turns};
use crate::support::{Stack, signal};

const STEPS: usize = 24;
const TOGGLED_BURSTS: u32 = 150;

/// The program, stopped between two steps.
struct Stepper {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    pid: i32,
}

impl Stepper {
    fn start(command: &mut Command) -> Result<Self, String> {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = piped.spawn().map_err(|error| error.to_string())?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut stepper = Self { child, lines, pid: 0 };
        let Some(pid) = stepper.read("pid ") else {
            return Err(format!("{:?}", stepper.child.wait()));
        };
        stepper.pid = pid as i32;
        signal(stepper.pid, libc::SIGSTOP);
        Ok(stepper)
    }

    fn read(&mut self, name: &str) -> Option<f64> {
        let mut lines = self.lines.by_ref().map_while(Result::ok);
        lines.find_map(|line| line.strip_prefix(name)?.parse().ok())
    }

    fn step(&mut self) -> f64 {
        signal(self.pid, libc::SIGCONT);
        self.child.stdin.as_mut().expect("it is piped").write_all(b"\n").expect("it reads");
        let time = self.read("wall ").expect("the program goes on");
        signal(self.pid, libc::SIGSTOP);
        time
    }
}

impl Drop for Stepper {
    fn drop(&mut self) {
        if self.pid != 0 {
            signal(self.pid, libc::SIGCONT);
        }
        // It closes the program's input first.
        let _ = self.child.wait();
    }
}

/// The time of each step of each arm, in new processes.
fn round(stack: Stack, kind: &str, arms: &[Arm]) -> Vec<Sample> {
    let start = |arm: &Arm| arm.start(stack, &format!("steps {kind}"), Stepper::start);
    let (cases, mut steppers): (Vec<_>, Vec<_>) = arms.iter().map(start).unzip();
    let mut times = vec![Sample::default(); arms.len()];
    for place in (0..STEPS).flat_map(|step| turns(arms.len(), step)) {
        times[place].0.push(steppers[place].step());
    }
    drop(steppers);
    arms.iter().zip(&cases).for_each(|(arm, case)| arm.check(case));
    times
}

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
        let rounds = Vec::from_iter((0..options.rounds).map(|_| round(stack, kind, &arms)));
        let each_round = |figure: &dyn Fn(&[Sample]) -> f64| {
            Sample(rounds.iter().map(|times| figure(times)).collect())
        };
        let untraced = each_round(&|times| times[0].median());
        let what = if kind == "graph" { "graph node" } else { kind };
        let title = format!("{what} of {kernel_ns} ns on ROCm {}", stack.0);
        table(
            &format!("A {title}: {} ns untraced", untraced.show(0)),
            "Arm|Added ns|Added %|Over paused, in one process, ns",
        );
        let mut drawn = Vec::new();
        for (place, arm) in arms.iter().enumerate().skip(1) {
            let added = each_round(&|times| times[place].minus(&times[0]).median());
            let within = arm.flags.as_ref().filter(|flags| *flags != "--paused").map(|_| {
                compare(options, stack, std::slice::from_ref(arm), |_| {
                    format!("toggle {kind} {TOGGLED_BURSTS}")
                })[0]["wall"]
                    .show(0)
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
