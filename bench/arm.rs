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
    /// What brings a peer into the program.
    variables: BTreeMap<String, String>,
    /// How long a kernel takes on the virtual GPU.
    pub kernel_ns: u32,
    /// Variables for the runtime and the virtual GPU.
    pub settings: Vec<(&'static str, &'static str)>,
}

impl Arm {
    pub fn untraced(name: &str) -> Self {
        Self {
            name: name.into(),
            flags: None,
            variables: BTreeMap::new(),
            kernel_ns: 200,
            settings: Vec::new(),
        }
    }

    pub fn ours(name: &str, flags: &str) -> Self {
        Self {
            flags: Some(flags.into()),
            ..Self::untraced(name)
        }
    }

    /// Parses `NAME VARIABLE=VALUE...`.
    pub fn peer(text: &str) -> Result<Self, String> {
        let words = shell_words::split(text).map_err(|error| error.to_string())?;
        let (name, settings) = words.split_first().ok_or("it is empty")?;
        let mut arm = Self::untraced(name);
        for setting in settings {
            let Some((variable, value)) = setting.split_once('=') else {
                return Err(format!("`{setting}` has no ="));
            };
            arm.variables.insert(variable.into(), value.into());
        }
        Ok(arm)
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
        let tries = if self.is_peer() { PEER_TRIES } else { 1 };
        for _ in 0..tries {
            let mut case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", self.kernel_ns);
            for (name, value) in &self.settings {
                case = case.with(name, value);
            }
            let mut command = self.command(&case, &format!("@overhead.cpp {arguments}"));
            match attempt(&mut command) {
                Ok(started) => return (case, started),
                Err(cause) => eprintln!("{} failed: {cause}", self.name),
            }
        }
        panic!("{} cannot be measured", self.name)
    }

    /// Runs the program to its end, and returns the figure of this name that it printed.
    pub fn measure(&self, stack: Stack, arguments: &str, name: &str) -> f64 {
        let (case, printed) = self.start(stack, arguments, |command| match run(command) {
            ran if ran.status.success() => Ok(ran.out),
            ran => Err(format!("{}: {:.200}", ran.status, ran.err.trim())),
        });
        self.check(&case);
        let mut figures = printed.lines().filter_map(Figure::parse);
        let figure = figures.rfind(|figure| figure.name == name);
        figure.expect("the program printed it").value
    }

    /// A figure of ours counts only if nothing was dropped.
    pub fn check(&self, case: &Case) {
        if let Some(flags) = &self.flags
            && !flags.contains("--no-trace")
        {
            case.check().ok();
        }
    }

    pub fn command(&self, case: &Case, program: &str) -> Command {
        if let Some(flags) = &self.flags {
            return case.command(&format!(
                "hsatap record -q -o t --virtual-gpu {flags} -- {program}"
            ));
        }
        if let Some(script) = self.variables.get("PREPARE") {
            run(case.host("sh").args(["-c", script])).ok();
        }
        let mut variables = self.variables.clone();
        let preload = variables.remove("LD_PRELOAD").unwrap_or_default();
        let settings = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        case.bare(
            &preload,
            &format!("{} {program}", shell_words::join(settings)),
        )
    }
}

/// A line that the program printed.
pub struct Figure<'a> {
    pub name: &'a str,
    pub value: f64,
}

impl<'a> Figure<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (name, value) = line.split_once(' ')?;
        let value = value.parse().ok()?;
        Some(Self { name, value })
    }
}

/// The untraced run, its control, ours, and the peers.
pub fn with_controls_and_peers(options: &Options, ours: impl IntoIterator<Item = Arm>) -> Vec<Arm> {
    let mut arms = vec![Arm::untraced("untraced"), Arm::untraced("untraced again")];
    arms.extend(ours);
    arms.extend(options.peer.iter().cloned());
    arms
}
