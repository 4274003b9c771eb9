//! The ways to run the measured program: untraced, under hsatap, or under a peer.

use std::collections::BTreeMap;
use std::process::Command;

use crate::Options;
use crate::support::{Case, Stack, run};

/// How often a peer is started before its crash ends the benchmark.
pub const PEER_TRIES: usize = 20;

/// One way to run the program.
#[derive(Clone)]
pub struct Arm {
    pub name: String,
    /// The flags of `hsatap record`, if it is used.
    pub flags: Option<String>,
    variables: Vec<(String, String)>,
    /// How long a kernel takes on the virtual GPU.
    pub kernel_ns: u32,
}

impl Arm {
    pub fn untraced(name: &str) -> Self {
        Self {
            name: name.into(),
            flags: None,
            variables: Vec::new(),
            kernel_ns: 200,
        }
    }

    pub fn ours(name: &str, flags: &str) -> Self {
        Self {
            flags: Some(flags.into()),
            ..Self::untraced(name)
        }
    }

    pub fn peer(text: &str) -> Result<Self, String> {
        let words = shell_words::split(text).map_err(|error| error.to_string())?;
        let (name, pairs) = words.split_first().ok_or("it is empty")?;
        let variables = pairs.iter().map(|pair| {
            pair.split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
                .ok_or(format!("`{pair}` has no ="))
        });
        Ok(Self {
            variables: variables.collect::<Result<_, _>>()?,
            ..Self::untraced(name)
        })
    }

    pub fn is_peer(&self) -> bool {
        !self.variables.is_empty()
    }

    /// Gives `attempt` the command, in a folder of its own. A peer that fails gets more tries.
    pub fn start<T>(
        &self,
        stack: Stack,
        arguments: &str,
        attempt: impl Fn(&mut Command) -> Result<T, String>,
    ) -> (Case, T) {
        for _ in 0..if self.is_peer() { PEER_TRIES } else { 1 } {
            let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", self.kernel_ns);
            match attempt(&mut self.command(&case, &format!("@overhead.cpp {arguments}"))) {
                Ok(started) => return (case, started),
                Err(cause) => eprintln!("{} failed: {cause}", self.name),
            }
        }
        panic!("{} cannot be measured", self.name)
    }

    /// What the program printed, by name.
    pub fn run(&self, stack: Stack, arguments: &str) -> BTreeMap<String, f64> {
        let (case, printed) = self.start(stack, arguments, |command| match run(command) {
            ran if ran.status.success() => Ok(ran.out),
            ran => Err(format!("{}: {:.200}", ran.status, ran.err.trim())),
        });
        self.check(&case);
        printed
            .lines()
            .filter_map(figure)
            .map(|(name, value)| (name.into(), value))
            .collect()
    }

    /// A figure of ours counts only if nothing was dropped.
    pub fn check(&self, case: &Case) {
        if self
            .flags
            .as_ref()
            .is_some_and(|flags| !flags.contains("--no-trace"))
        {
            case.check().ok();
        }
    }

    fn command(&self, case: &Case, program: &str) -> Command {
        let preload = self
            .variables
            .iter()
            .find(|pair| pair.0 == "LD_PRELOAD")
            .map_or("", |pair| &pair.1);
        let others = shell_words::join(
            self.variables
                .iter()
                .filter(|pair| pair.0 != "LD_PRELOAD")
                .map(|(name, value)| format!("{name}={value}")),
        );
        if let Some((_, script)) = self.variables.iter().find(|pair| pair.0 == "PREPARE") {
            run(case.host("sh").args(["-c", script])).ok();
        }
        match &self.flags {
            Some(flags) => case.command(&format!(
                "hsatap record -q -o t --virtual-gpu {flags} -- {program}"
            )),
            None => case.bare(preload, &format!("{others} {program}")),
        }
    }
}

/// The name and the value on a line that the program printed.
pub fn figure(line: &str) -> Option<(&str, f64)> {
    let (name, value) = line.split_once(' ')?;
    Some((name, value.parse().ok()?))
}

/// The untraced run, its control, ours, and the peers.
pub fn arms(options: &Options, ours: &[(&str, &str)]) -> Vec<Arm> {
    let ours = ours.iter().map(|(name, flags)| Arm::ours(name, flags));
    [Arm::untraced("untraced"), Arm::untraced("untraced again")]
        .into_iter()
        .chain(ours)
        .chain(options.peer.iter().cloned())
        .collect()
}
