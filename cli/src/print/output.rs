//! Standard output, standard error and the progress bar.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use hsatap_analysis::value::Value;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const BUFFER_LEN: usize = 1 << 16;

pub type Out = BufWriter<StdoutLock<'static>>;

pub fn stdout() -> Out {
    BufWriter::with_capacity(BUFFER_LEN, io::stdout().lock())
}

/// Whether a terminal obeys a character: a control, a line separator or a change of direction.
fn is_obeyed(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that a terminal shows and does not obey.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut cleaned = String::new();
    for letter in text.chars() {
        if is_obeyed(letter) {
            cleaned.extend(letter.escape_default());
        } else {
            cleaned.push(letter);
        }
    }
    cleaned.into()
}

/// Tells the user, on standard error. A closed one is no reason to fail.
pub fn say(message: impl Display) {
    // It is one write, so that the messages of several ranks do not mix.
    let line = format!("hsatap: {}\n", clean(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Writes one line, of which any part may come from a trace.
pub fn line(out: &mut impl Write, text: impl Display) -> io::Result<()> {
    writeln!(out, "{}", clean(&text.to_string()))
}

pub fn json_line(out: &mut impl Write, value: &Value) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Words as a shell takes them.
pub fn shell(words: &[impl AsRef<str>]) -> String {
    shell_words::join(words.iter().map(AsRef::as_ref))
}

/// A bar that shows on a terminal, and goes when it is dropped.
pub fn progress(what: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total)
        .with_style(style)
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}

/// For commands whose exit status is a verdict, which a closed pipe must not change.
pub fn unless_closed(printed: io::Result<()>) -> io::Result<()> {
    match printed {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_terminal_would_obey_is_escaped() {
        assert_eq!(clean("a\x1b[2J\nb\u{202e}"), r"a\u{1b}[2J\nb\u{202e}");
        assert_eq!(clean("größe \"µs\""), "größe \"µs\"");
    }
}
