//! The benchmark: `cargo bench -p hsatap -- [OPTIONS] [SUITE...]`. `docs/performance.md` has its method.

mod arm;
mod chart;
mod launches;
mod measure;
mod overhead;
mod reading;
mod report;
mod stacks;
mod steps;
#[allow(dead_code, unused_imports)] // The tests use the rest.
#[path = "../tests/support/mod.rs"]
mod support;
mod whole_runs;

use std::path::PathBuf;

use clap::Parser;

use arm::Arm;
use chart::Chart;
use support::{STACKS, Stack};

/// Measures something, prints its tables, and may add to the chart.
type Suite = fn(&Options, &mut Chart);

const SUITES: [(&str, Suite); 17] = [
    ("calls", overhead::calls),
    ("rccl", overhead::rccl),
    ("launches", launches::launches),
    ("held", launches::held),
    ("bus", launches::slow_bus),
    ("backlog", overhead::backlog),
    ("memory", overhead::memory),
    ("plugins", overhead::plugins),
    ("stacks", stacks::stacks),
    ("runs", whole_runs::programs),
    ("idle", whole_runs::idle),
    ("reading", reading::traces),
    ("ranks", reading::ranks),
    ("exports", reading::exports),
    ("files", reading::files),
    ("report", report::report),
    ("compute", whole_runs::compute),
];

/// Measures hsatap on real ROCm and the virtual GPU
#[derive(Parser)]
pub struct Options {
    /// What to measure [default: all]
    #[arg(value_parser = SUITES.map(|(name, _)| name))]
    suites: Vec<String>,
    /// The ROCm versions to measure on
    #[arg(long, value_delimiter = ',', default_value = "6.4,7.2,10", value_parser = STACKS.map(Stack::name))]
    rocm: Vec<String>,
    /// Measure only the functions, kinds of launch and programs whose names hold this
    #[arg(long, default_value = "")]
    only: String,
    /// How often each arm runs
    #[arg(long, default_value_t = 11)]
    pub rounds: usize,
    /// Another tracer, as its name and its variables: 'NAME VARIABLE=VALUE...'. The value of PREPARE is run first
    #[arg(long, value_parser = Arm::peer)]
    pub peer: Vec<Arm>,
    /// Draw the costs of calls and launches in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// Whether a case with this name is to be measured.
    pub fn wants(&self, name: &str) -> bool {
        name.contains(&self.only)
    }

    /// The stacks to measure on.
    pub fn stacks(&self) -> impl Iterator<Item = Stack> {
        STACKS
            .into_iter()
            .filter(|stack| self.rocm.iter().any(|version| version == stack.name()))
    }
}

fn main() -> std::io::Result<()> {
    let options = Options::parse();
    println!(
        "Medians of {} alternating runs, with 95% intervals. The GPU is virtual.",
        options.rounds
    );
    let mut chart = Chart::default();
    for (name, suite) in SUITES {
        if options.suites.is_empty() || options.suites.iter().any(|wanted| wanted == name) {
            suite(&options, &mut chart);
        }
    }
    if let Some(path) = options.chart {
        std::fs::write(path, chart.svg())?;
    }
    Ok(())
}
