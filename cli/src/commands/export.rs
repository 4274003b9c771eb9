//! `export`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use hsatap_analysis::exchange::{EXPORTERS, Exporter};
use hsatap_analysis::filter::Filter;
use hsatap_format::ops::Api;

use crate::input::Events;
use crate::interrupt;
use crate::print::output::say;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder, or another tool's file or folder
    trace: PathBuf,
    /// The format
    #[arg(long, value_parser = exporter_parser(), ignore_case = true, value_name = "FORMAT")]
    pub to: &'static Exporter,
    /// Where to write. It must not exist yet
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Only the calls of these APIs
    #[arg(long, value_delimiter = ',', value_parser = Api::NAMES)]
    api: Vec<String>,
    #[command(flatten)]
    events: Events,
}

/// The values of `--to` come from [`EXPORTERS`], so a new export needs no change here.
fn exporter_parser() -> impl TypedValueParser<Value = &'static Exporter> {
    let values = EXPORTERS
        .iter()
        .map(|exporter| PossibleValue::new(exporter.name).help(exporter.help));
    PossibleValuesParser::new(values).try_map(|name| Exporter::named(&name).ok_or("no such format"))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    interrupt::remove_temporaries_beside(output);
    let trace = arguments.events.open(&arguments.trace)?;
    let filter = Filter {
        apis: arguments.api.clone(),
        ..arguments.events.filter(&trace)?
    };
    arguments.to.export(&trace, &filter, output)?;
    trace.clear_progress();

    say(format_args!("wrote {}", output.display()));
    if let Some(advice) = arguments.to.advice(&trace, &filter) {
        say(advice);
    }
    trace.say_if_virtual();
    Ok(())
}
