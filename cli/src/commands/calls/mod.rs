//! `calls`.

mod one_call;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::call::Call;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::calls::CallKinds;
use hsatap_analysis::tables::{
    CALLS, Heading, Scope, call_row, definitions, or_dash, seconds_since,
};
use hsatap_analysis::units::time;
use hsatap_analysis::value::Value;
use hsatap_analysis::walk::{Calls, Event};
use hsatap_format::ops::Api;

use crate::input::Selection;
use crate::print::layout::columns_help;
use crate::print::printer::Printer;
use crate::print::stack::print_stack;
use crate::print::table::{cells, left, right};
use crate::print::words::indent;

const HEADINGS: &[Heading] = &[
    right("START s").of("start_ns"),
    right("TIME").of("duration_ns"),
    right("TID").of("tid"),
    right("ID").of("id"),
    left("CALL").of("name").meaning(
        "The function with its arguments and result, indented under the call that made it.",
    ),
];

#[derive(Args)]
#[command(after_long_help = columns_help(&definitions::CALLS, HEADINGS))]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Only these APIs
    #[arg(long, value_delimiter = ',', value_parser = Api::NAMES)]
    api: Vec<String>,
    /// Only the calls that the program itself made
    #[arg(long)]
    outermost: bool,
    /// Only the calls that returned an error
    #[arg(long)]
    failed: bool,
    /// Show the call with this ID whole, with the calls that it made, its kernels and its stack
    #[arg(long, value_name = "N")]
    #[arg(conflicts_with_all = ["api", "outermost", "failed", "name", "tid", "from", "until"])]
    id: Option<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let selection = &arguments.selection;
    let trace = selection.open()?;
    trace.make_way_for_rows();
    let filter = Filter {
        apis: arguments.api.clone(),
        ..selection.filter(&trace)?
    };
    let scope = Scope::new(&trace, filter);
    if let Some(id) = arguments.id {
        return one_call::run(&trace, &scope, id, &selection.layout);
    }
    let origin = trace.origin();
    let kinds = CallKinds::new(arguments.outermost, arguments.failed);
    let mut symbolizer = Symbolizer::default();

    let mut printer = Printer::new(&selection.layout, &CALLS, HEADINGS)?;
    let walked = scope.walk(Calls::ByStart, |process, event| {
        if let Event::Call(call) = event
            && scope.filter.call(call)
            && kinds.include(call)
        {
            printer.push(
                || call_row(call, &mut symbolizer),
                || table_row(call, origin),
            )?;
            print_stack(&mut printer, symbolizer.readable(process, call.stack))?;
            printer.check_for_room()?;
        }
        Ok(())
    });
    trace.clear_progress();
    Ok(printer.finish_after(walked)?)
}

fn table_row(call: &Call, origin: u64) -> Vec<String> {
    cells![
        seconds_since(origin, call.start),
        or_dash(call.duration().map(time)),
        call.tid,
        call.id,
        describe(call)
    ]
}

/// A call as strace would show it, indented under the call that made it.
fn describe(call: &Call) -> String {
    let outcome = match call.result() {
        _ if call.end.is_none() => " <unfinished>".into(),
        Value::Null => String::new(),
        result => format!(" = {result}"),
    };
    let repeats = match call.count() {
        1 => String::new(),
        count => format!(" <{count} times>"),
    };
    format!(
        "{}{}{outcome}{repeats}",
        indent(call.depth),
        call.signature()
    )
}
