//! Runs the arms side by side.
//!
//! A machine's speed moves by more than we add. So all the arms are alive at once, and take turns
//! of some milliseconds while the others are stopped.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::arm::{Arm, Figure, PEER_TRIES};
use crate::measure::{Sample, order};
use crate::support::{Stack, signal};

pub const STEPS: usize = 24;
/// The index of the arm that the others are compared with.
pub const UNTRACED: usize = 0;

/// What one arm printed at each step, by name.
pub type Steps = BTreeMap<String, Sample>;

/// For each round, the steps of each arm.
pub struct Rounds(Vec<Vec<Steps>>);

impl Rounds {
    /// Each round has new processes. One in which a peer crashes is run again.
    pub fn run(
        count: usize,
        stack: Stack,
        arms: &[Arm],
        arguments: impl Fn(&Arm) -> String,
    ) -> Self {
        let run_round = |_| {
            let steps = (0..PEER_TRIES).find_map(|_| try_round(stack, arms, &arguments));
            steps.expect("a peer crashes in every round")
        };
        Self((0..count).map(run_round).collect())
    }

    /// One figure from each round.
    pub fn each(&self, figure: impl Fn(&[Steps]) -> f64) -> Sample {
        self.0.iter().map(|steps| figure(steps)).collect()
    }

    /// An arm's mean in each round. Unlike a median, it counts rare slow calls and rare batches.
    pub fn means(&self, arm: usize, name: &str) -> Sample {
        self.each(|steps| steps[arm][name].mean())
    }

    /// What an arm adds to the untraced mean in each round.
    pub fn added_means(&self, arm: usize, name: &str) -> Sample {
        self.means(arm, name).minus(&self.means(UNTRACED, name))
    }
}

/// The program, stopped between two steps.
struct Stepper {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    has_started: bool,
}

impl Stepper {
    fn start(command: &mut Command) -> Result<Self, String> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| error.to_string())?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut stepper = Self {
            child,
            lines,
            has_started: false,
        };
        if stepper.read_up_to("pid", &mut Steps::new()).is_none() {
            return Err(format!("{:?}", stepper.child.wait()));
        }
        stepper.has_started = true;
        stepper.signal_group(libc::SIGSTOP);
        Ok(stepper)
    }

    /// `record` is in the program's process group, and so is stopped with it.
    fn signal_group(&self, number: i32) {
        signal(-(self.child.id() as i32), number);
    }

    /// Collects figures up to the first with this name. It is `None` if the program ends first.
    fn read_up_to(&mut self, last: &str, steps: &mut Steps) -> Option<()> {
        loop {
            let line = self.lines.next()?.ok()?;
            if let Some(figure) = Figure::parse(&line) {
                steps
                    .entry(figure.name.into())
                    .or_default()
                    .push(figure.value);
                if figure.name == last {
                    return Some(());
                }
            }
        }
    }

    fn step(&mut self, steps: &mut Steps) -> Option<()> {
        self.signal_group(libc::SIGCONT);
        let input = self.child.stdin.as_mut().expect("it is piped");
        input.write_all(b"\n").ok()?;
        self.read_up_to("wall", steps)?;
        self.signal_group(libc::SIGSTOP);
        Some(())
    }
}

impl Drop for Stepper {
    fn drop(&mut self) {
        if self.has_started {
            self.signal_group(libc::SIGCONT);
        }
        // It closes the program's input first.
        let _ = self.child.wait();
    }
}

fn try_round(stack: Stack, arms: &[Arm], arguments: impl Fn(&Arm) -> String) -> Option<Vec<Steps>> {
    let mut cases = Vec::new();
    let mut steppers = Vec::new();
    for arm in arms {
        let (case, stepper) =
            arm.start(stack, &format!("steps {}", arguments(arm)), Stepper::start);
        cases.push(case);
        steppers.push(stepper);
    }

    let mut all = vec![Steps::new(); arms.len()];
    for step in 0..STEPS {
        for index in order(arms.len(), step) {
            if steppers[index].step(&mut all[index]).is_none() {
                eprintln!("{} failed during a step", arms[index].name);
                assert!(arms[index].is_peer());
                return None;
            }
        }
    }

    // The programs must end before their traces are checked.
    drop(steppers);
    for (arm, case) in arms.iter().zip(&cases) {
        arm.check(case);
    }
    Some(all)
}
