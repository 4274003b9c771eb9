//! Runs the arms side by side.
//!
//! A machine's speed moves by more than we add. So all the arms are alive at once, and take turns
//! of some milliseconds while the others are stopped.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::arm::{Arm, PEER_TRIES, figure};
use crate::measure::{Sample, turns};
use crate::support::{Stack, signal};

pub const STEPS: usize = 24;

/// What one arm printed at each step, by name.
pub type Steps = BTreeMap<String, Sample>;

/// The program, stopped between two steps.
struct Stepper {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// Its process group, negated, once it has started. `record` is in that too.
    group: i32,
}

impl Stepper {
    fn start(command: &mut Command) -> Result<Self, String> {
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = piped.spawn().map_err(|error| error.to_string())?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut stepper = Self {
            child,
            lines,
            group: 0,
        };
        if stepper.read_up_to("pid", &mut Steps::new()).is_none() {
            return Err(format!("{:?}", stepper.child.wait()));
        }
        stepper.group = -(stepper.child.id() as i32);
        signal(stepper.group, libc::SIGSTOP);
        Ok(stepper)
    }

    /// Collects figures, and returns the first with this name.
    fn read_up_to(&mut self, last: &str, steps: &mut Steps) -> Option<f64> {
        self.lines.by_ref().map_while(Result::ok).find_map(|line| {
            let (name, value) = figure(&line)?;
            steps.entry(name.into()).or_default().0.push(value);
            (name == last).then_some(value)
        })
    }

    fn step(&mut self, steps: &mut Steps) -> Option<()> {
        signal(self.group, libc::SIGCONT);
        self.child
            .stdin
            .as_mut()
            .expect("it is piped")
            .write_all(b"\n")
            .ok()?;
        self.read_up_to("wall", steps)?;
        signal(self.group, libc::SIGSTOP);
        Some(())
    }
}

impl Drop for Stepper {
    fn drop(&mut self) {
        if self.group != 0 {
            signal(self.group, libc::SIGCONT);
        }
        // It closes the program's input first.
        let _ = self.child.wait();
    }
}

/// The steps of each arm, in new processes. A round in which a peer crashes is run again.
pub fn round(stack: Stack, arms: &[Arm], arguments: impl Fn(&Arm) -> String) -> Vec<Steps> {
    let mut tries = (0..PEER_TRIES).map(|_| try_round(stack, arms, &arguments));
    tries
        .find_map(|steps| steps)
        .expect("a peer crashes in every round")
}

fn try_round(stack: Stack, arms: &[Arm], arguments: impl Fn(&Arm) -> String) -> Option<Vec<Steps>> {
    let start = |arm: &Arm| arm.start(stack, &format!("steps {}", arguments(arm)), Stepper::start);
    let (cases, mut steppers): (Vec<_>, Vec<_>) = arms.iter().map(start).unzip();
    let mut all = vec![Steps::new(); arms.len()];
    for place in (0..STEPS).flat_map(|step| turns(arms.len(), step)) {
        if steppers[place].step(&mut all[place]).is_none() {
            eprintln!("{} failed during a step", arms[place].name);
            assert!(arms[place].is_peer());
            return None;
        }
    }
    drop(steppers);
    arms.iter()
        .zip(&cases)
        .for_each(|(arm, case)| arm.check(case));
    Some(all)
}
