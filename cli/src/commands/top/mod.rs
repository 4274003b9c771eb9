//! `top`.

mod view;

use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use hsatap_analysis::answers::recent::Recent;
use hsatap_format::options::parse_duration;
use libc::{SIGHUP, SIGINT, SIGTERM};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use rustix::time::{ClockId, clock_gettime};

use crate::input::raise_file_limit;
use crate::launch::child::end_like;
use crate::launch::signals::SignalSet;

/// After a look, it rests for at least this many times the processor time that the look took.
const REST_FACTOR: u32 = 30;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
#[command(after_help = "Keys: q leaves, and Space holds the picture.")]
pub struct Arguments {
    /// The trace folder of a running program
    trace: PathBuf,
    /// The stretch of time that the figures are of
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_duration)]
    last: Duration,
    /// The time between looks. It is made longer where that keeps top under 5% of a core
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_duration)]
    interval: Duration,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    raise_file_limit();
    let mut recent = Recent::open(&arguments.trace, arguments.last.max(SHORTEST_INTERVAL))?;
    ensure!(
        io::stdout().is_terminal(),
        "top needs a terminal; for a pipe or a file, use `hsatap status` or `hsatap summary --last 5s`"
    );

    let signals = SignalSet::of(&[SIGINT, SIGTERM, SIGHUP]);
    signals.block();
    let mut terminal = ratatui::try_init()?;
    std::thread::spawn(move || {
        let signal = std::iter::repeat_with(|| signals.take()).flatten().next();
        restore_terminal();
        end_like(ExitStatus::from_raw(signal.unwrap_or(SIGTERM)));
    });

    let outcome = watch(&mut terminal, &mut recent, arguments);
    restore_terminal();
    outcome
}

fn restore_terminal() {
    let _ = ratatui::crossterm::execute!(io::stdout(), ratatui::crossterm::cursor::Show);
    let _ = ratatui::try_restore();
}

fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

fn watch(terminal: &mut DefaultTerminal, recent: &mut Recent, arguments: &Arguments) -> Result<()> {
    let mut is_held = false;
    loop {
        let spent_before = processor_time();
        let picture = recent.look()?;
        let mut draw = |is_held| {
            let screen = view::Screen {
                trace: &arguments.trace,
                window: arguments.last,
                picture: &picture,
                is_held,
            };
            terminal.draw(|frame| screen.draw(frame)).map(|_| ())
        };
        draw(is_held)?;

        let rest = (processor_time() - spent_before) * REST_FACTOR;
        let next_look = Instant::now() + rest.max(arguments.interval).max(SHORTEST_INTERVAL);
        while is_held || event::poll(next_look.saturating_duration_since(Instant::now()))? {
            match event::read()? {
                Event::Key(key) if leaves(key) => return Ok(()),
                Event::Key(key) if key.code == KeyCode::Char(' ') => is_held = !is_held,
                _ => {}
            }
            draw(is_held)?;
        }
    }
}

fn leaves(key: KeyEvent) -> bool {
    match key.code {
        KeyCode::Char('c') => key.modifiers.contains(KeyModifiers::CONTROL),
        code => matches!(code, KeyCode::Char('q' | 'Q') | KeyCode::Esc),
    }
}
