//! A trace that a command has opened, with its progress bar and its warnings.

use std::io::{self, IsTerminal};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hsatap_analysis::answers::ranks::correct_clocks;
use hsatap_analysis::code::Code;
use hsatap_analysis::exchange::import;
use hsatap_analysis::process::Process;
use hsatap_analysis::{Result, Trace};
use indicatif::{ProgressBar, ProgressDrawTarget};

use super::raise_file_limit;
use crate::print::layout::Format;
use crate::print::output::{self, say};
use crate::print::terminal::{Width, paragraph};

/// A trace of fewer chunks is read before a bar could be seen.
const CHUNKS_FOR_A_BAR: u64 = 500;
/// Other tools' files of this size take seconds to import.
const SIZE_FOR_ADVICE: u64 = 100 << 20;

/// An open trace. When it is dropped, it warns of the damage that was found in it.
pub struct Opened {
    trace: Trace,
    bar: ProgressBar,
    warns_of_damage: bool,
}

impl Opened {
    pub fn new(path: &Path) -> Result<Self> {
        Self::last(path, None)
    }

    /// For a command that is about the `last` stretch of the trace, if that is given.
    pub fn last(path: &Path, last: Option<Duration>) -> Result<Self> {
        raise_file_limit();
        let mut trace = match import::files_to_open(path)? {
            Some(files) => open_imported(path, &files)?,
            None => {
                // A process that was killed can have left its last records in memory, where a reboot
                // would lose them. A failure is no reason to stop: the trace may be read-only.
                let _ = hsatap_trace::store::recover(path);
                Trace::open_last(path, last)?
            }
        };
        correct_clocks(&mut trace);
        let chunk_count = trace.processes.iter().map(Process::chunk_count).sum();
        let bar = if chunk_count < CHUNKS_FOR_A_BAR {
            ProgressBar::hidden()
        } else {
            output::progress("reading", chunk_count)
        };
        let same_bar = bar.clone();
        trace.on_progress = Some(Box::new(move || same_bar.inc(1)));
        Ok(Self {
            trace,
            bar,
            warns_of_damage: true,
        })
    }

    /// Leaves out the code objects that were unloaded before some time, with their kernels.
    pub fn without_code_before(mut self, time: u64) -> Self {
        for process in &mut self.trace.processes {
            let shift = process.shift;
            let Code {
                objects, kernels, ..
            } = &mut process.code;
            let is_later = |unloaded: u64| unloaded.saturating_add_signed(shift) >= time;
            objects.retain(|_, object| object.unloaded.is_none_or(is_later));
            kernels.retain(|_, kernel| objects.contains_key(&kernel.object));
        }
        self
    }

    /// For a command that reports damage itself.
    pub fn without_damage_warnings(mut self) -> Self {
        self.warns_of_damage = false;
        self
    }

    /// For a command that prints rows while it reads, which a bar on the same terminal would disturb.
    pub fn make_way_for_rows(&self) {
        if io::stdout().is_terminal() {
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
        }
    }

    /// Call this when the trace has been read, before anything is printed.
    pub fn clear_progress(&self) {
        self.bar.finish_and_clear();
    }

    /// The warning that goes with any GPU time that is shown.
    pub fn virtual_notice(&self) -> Option<String> {
        let driver = self.virtual_driver()?;
        Some(format!(
            "GPU times are virtual: this ran on {driver}, not on hardware"
        ))
    }

    /// Gives that warning on standard error.
    pub fn say_if_virtual(&self) {
        if let Some(notice) = self.virtual_notice() {
            say(notice);
        }
    }

    /// Gives that warning above a table, and for any other format on standard error.
    pub fn warn_if_virtual(&self, format: Format) -> io::Result<()> {
        if format != Format::Table {
            self.say_if_virtual();
        } else if let Some(notice) = self.virtual_notice() {
            paragraph(&mut io::stdout(), &notice, Width::default().limit())?;
        }
        Ok(())
    }
}

/// Opens another tool's files.
fn open_imported(path: &Path, files: &[PathBuf]) -> Result<Trace> {
    let size = import::total_size(files);
    let bar = output::progress("importing", size);
    let (trace, remarks) = import::open(path, files, &|bytes| bar.inc(bytes))?;
    drop(bar);
    for remark in remarks {
        say(remark);
    }
    if size > SIZE_FOR_ADVICE {
        let command = output::shell(&["hsatap", "import", &path.to_string_lossy(), "-o", "t"]);
        say(format_args!(
            "each command imports it anew; `{command}` does that once"
        ));
    }
    Ok(trace)
}

impl Deref for Opened {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.clear_progress();
        if !self.warns_of_damage {
            return;
        }
        for damage in self.damage().iter() {
            say(format_args!(
                "warning: {damage}; only the intact part was read"
            ));
        }
    }
}
