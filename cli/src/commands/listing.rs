//! The command of each listing that has no flags of its own, such as `ranges`.
//!
//! They come from [`TABLES`], so a new listing needs no change here.

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use hsatap_analysis::tables::{Command, Scope, TABLES, Table};

use crate::input::Selection;
use crate::print::printer::{View, ViewPrinter};

pub struct Arguments {
    pub table: &'static Table,
    command: &'static Command,
    selection: Selection,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments {
        table,
        command,
        selection,
    } = arguments;
    let trace = selection.open()?;
    if table.streams() {
        trace.make_way_for_rows();
    }
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    if command.has_gpu_times {
        trace.warn_if_virtual(selection.layout.format)?;
    }

    let view = view_of(table, command);
    let mut printer = ViewPrinter::new(&selection.layout, view)?.counting_from(trace.origin());
    let walked = table.each_row(&scope, |row| {
        if !table.streams() {
            trace.clear_progress();
        }
        printer.push(row)?;
        Ok(printer.printer.check_for_room()?)
    });
    trace.clear_progress();
    Ok(printer.printer.finish_after(walked)?)
}

fn view_of(table: &'static Table, command: &'static Command) -> View {
    View {
        definition: table.definition,
        columns: command.columns,
    }
}

fn table_named(name: &str) -> Option<&'static Table> {
    TABLES
        .iter()
        .copied()
        .find(|table| table.listing().name == name)
}

// Clap derives subcommands only from an enum, and these are known only from a list.
impl Subcommand for Arguments {
    fn augment_subcommands(mut parent: clap::Command) -> clap::Command {
        for table in TABLES {
            if let Some(command) = &table.command {
                let subcommand = Selection::augment_args(clap::Command::new(table.listing().name));
                let subcommand = subcommand.about(command.help).long_about(None);
                parent =
                    parent.subcommand(subcommand.after_long_help(view_of(table, command).help()));
            }
        }
        parent
    }

    fn augment_subcommands_for_update(parent: clap::Command) -> clap::Command {
        Self::augment_subcommands(parent)
    }

    fn has_subcommand(name: &str) -> bool {
        table_named(name).is_some_and(|table| table.command.is_some())
    }
}

impl FromArgMatches for Arguments {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        if let Some((name, flags)) = matches.subcommand()
            && let Some(table) = table_named(name)
            && let Some(command) = &table.command
        {
            let selection = Selection::from_arg_matches(flags)?;
            return Ok(Self {
                table,
                command,
                selection,
            });
        }
        Err(clap::Error::new(ErrorKind::InvalidSubcommand))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
