//! `gemms --to` and `gemms --yaml`: the problems, as other tools read them.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use hsatap_analysis::gemms::Gemm;
use hsatap_analysis::units::count;
use hsatap_tensile::tunable_op;

use crate::print::output::{self, say};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Tuner {
    /// For rocblas-gemm-tune --yaml
    RocblasYaml,
    /// For hipblaslt-bench --yaml, with HIPBLASLT_TUNING_FILE set
    HipblasltYaml,
    /// For torch.cuda.tunable.tune_gemm_in_file
    Tunableop,
}

/// One problem, on all the kernels that it ran on.
struct Item<'a> {
    text: String,
    first: &'a Gemm<'a>,
    calls: u64,
}

impl Tuner {
    /// What tells a problem from others in this tuner's file, if it can be in it.
    fn text_of(self, gemm: &Gemm) -> Option<String> {
        let problem = gemm
            .problem
            .as_ref()
            .ok()
            .filter(|_| !gemm.is_from_shapes())?;
        match self {
            Self::Tunableop => tunable_op::line(problem, &gemm.name),
            _ => Some(gemm.bench()?.yaml()),
        }
    }
}

/// Each different text once, in the order of the GEMMs. It says how many have no text.
fn items_of<'a>(gemms: &'a [Gemm], text_of: impl Fn(&Gemm) -> Option<String>) -> Vec<Item<'a>> {
    let mut items: Vec<Item> = Vec::new();
    let mut left_out = 0;
    for gemm in gemms {
        let Some(text) = text_of(gemm) else {
            left_out += 1;
            continue;
        };
        match items.iter_mut().find(|item| item.text == text) {
            Some(known) => known.calls += gemm.calls,
            None => items.push(Item {
                text,
                first: gemm,
                calls: gemm.calls,
            }),
        }
    }
    if left_out > 0 {
        let rows = count(left_out, "row");
        say(format_args!(
            "left out {rows} that could not be decoded, or that the file cannot hold"
        ));
    }
    items
}

/// Prints the first problems for a tuner.
pub fn print_for(tuner: Tuner, gemms: &[Gemm], top: Option<usize>) -> Result<()> {
    let is_wanted = |gemm: &Gemm| match tuner {
        Tuner::RocblasYaml => !gemm.tuning.lite,
        Tuner::HipblasltYaml => gemm.tuning.lite,
        Tuner::Tunableop => true,
    };
    let mut items = items_of(gemms, |gemm| tuner.text_of(gemm));
    let all = items.len();
    items.retain(|item| is_wanted(item.first));
    if items.len() < all {
        let problems = count((all - items.len()) as u64, "problem");
        say(format_args!(
            "left out {problems} of the other BLAS library"
        ));
    }
    ensure!(!items.is_empty(), "the trace has no problem for that tuner");

    let mut out = output::stdout();
    for item in items.iter().take(top.unwrap_or(usize::MAX)) {
        // TunableOp's reader takes no count, and no comment.
        match item.first.bench().filter(|_| tuner != Tuner::Tunableop) {
            Some(bench) => writeln!(out, "{}", bench.yaml_to_tune(item.calls))?,
            None => writeln!(out, "{}", item.text)?,
        }
    }
    Ok(out.flush()?)
}

/// Prints each problem of one bench tool once. With `any`, the trace must have only one tool's.
pub fn print_yaml(gemms: &[Gemm], tool: &str, top: Option<usize>) -> Result<()> {
    let tool_of = |item: &Item| item.first.bench().map_or("", |bench| bench.tool);
    let mut items = items_of(gemms, |gemm| Tuner::RocblasYaml.text_of(gemm));
    items.retain(|item| tool == "any" || tool_of(item).starts_with(tool));
    let Some(first) = items.first() else {
        bail!("the trace has no problem for that bench tool")
    };
    ensure!(
        items.iter().all(|item| tool_of(item) == tool_of(first)),
        "the trace has problems of both libraries; choose --yaml=rocblas or --yaml=hipblaslt"
    );

    let mut out = output::stdout();
    writeln!(out, "# For {} --yaml", tool_of(first))?;
    for item in items.iter().take(top.unwrap_or(usize::MAX)) {
        writeln!(out, "{}", item.text)?;
    }
    Ok(out.flush()?)
}
