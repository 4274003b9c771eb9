//! `man`: one page with a section for each command, made from the arguments' own descriptions.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;

pub fn run(hsatap: Command) -> Result<()> {
    let mut hsatap = hsatap.disable_help_subcommand(true);
    // This gives each subcommand its whole name, such as `hsatap tensile list`.
    hsatap.build();

    let man = Man::new(hsatap.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    write_sections(&hsatap, &mut page)?;
    man.render_extra_section(&mut page)?;

    let page = String::from_utf8(page)?.replace(".SH EXTRA", ".SH NOTES");
    Ok(io::stdout().write_all(page.as_bytes())?)
}

/// Writes a section for each command at or under this one that has no subcommands.
fn write_sections(command: &Command, page: &mut Vec<u8>) -> Result<()> {
    if command.has_subcommands() {
        for subcommand in command.get_subcommands() {
            write_sections(subcommand, page)?;
        }
        return Ok(());
    }

    let man = Man::new(command.clone());
    let mut parts = Vec::new();
    man.render_description_section(&mut parts)?;
    man.render_synopsis_section(&mut parts)?;
    man.render_options_section(&mut parts)?;

    let title = command.get_bin_name().unwrap_or_default().to_uppercase();
    writeln!(page, ".SH \"{title}\"")?;
    // Each part was rendered as a section, and becomes a paragraph of this one.
    for line in String::from_utf8(parts)?.lines() {
        let line = if line.starts_with(".SH") { ".PP" } else { line };
        writeln!(page, "{line}")?;
    }
    Ok(())
}
