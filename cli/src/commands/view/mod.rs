//! `view`.

mod server;

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};
use clap::Args;
use hsatap_analysis::report::Report;

use self::server::Site;
use super::report::Source;
use crate::print::output::say;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The port on 127.0.0.1, for `ssh -L` [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let port = arguments.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
    let (trace, filter) = arguments.source.open()?;
    let site = Site::new(Report::new(&trace, &filter)?)?;
    // This ends the progress bar, and warns of any damage.
    drop(trace);

    let address = listener.local_addr()?;
    writeln!(io::stdout(), "http://{address}/{}/", site.token())?;
    say("open that address in a browser; Ctrl-C ends this");
    site.serve(&listener)
}
