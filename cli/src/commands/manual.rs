//! Shell completions and the man page, both made from the arguments' own descriptions.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

pub fn completions(arguments: &Completions) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut crate::Arguments::command(),
        "hsatap",
        &mut script,
    );
    Ok(io::stdout().write_all(&script)?)
}

/// One page, with a part for each command.
pub fn page() -> Result<()> {
    let (mut command, mut page) = (
        crate::Arguments::command().disable_help_subcommand(true),
        Vec::new(),
    );
    command.build();
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    command
        .get_subcommands()
        .try_for_each(|inner| part(inner, &mut page))?;
    man.render_extra_section(&mut page)?;
    Ok(io::stdout().write_all(
        String::from_utf8(page)?
            .replace(".SH EXTRA", ".SH NOTES")
            .as_bytes(),
    )?)
}

fn part(command: &Command, page: &mut Vec<u8>) -> Result<()> {
    if command.has_subcommands() {
        return command
            .get_subcommands()
            .try_for_each(|inner| part(inner, page));
    }
    let (man, mut text) = (Man::new(command.clone()), Vec::new());
    man.render_description_section(&mut text)?;
    man.render_synopsis_section(&mut text)?;
    man.render_options_section(&mut text)?;
    writeln!(
        page,
        ".SH \"{}\"",
        command.get_bin_name().unwrap_or_default().to_uppercase()
    )?;
    let lines = String::from_utf8(text)?;
    Ok(lines.lines().try_for_each(|line| {
        writeln!(
            page,
            "{}",
            if line.starts_with(".SH") { ".PP" } else { line }
        )
    })?)
}
