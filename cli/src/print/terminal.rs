//! How wide a line may be, and how text is shortened, wrapped and coloured to suit.

use std::borrow::Cow;
use std::io::{self, Write};

use clap::Args;
use console::{Style, Term, measure_text_width, truncate_str};
use hsatap_analysis::names::clipped;
use textwrap::{Options, WordSplitter};

use crate::print::output::clean;

/// The width of output that goes to a pipe or a file.
const PIPE_WIDTH: usize = 100;
/// Lines are made this wide even for a narrower terminal.
const LEAST_WIDTH: usize = 40;
/// A name keeps this much room beside its ending.
const LEAST_NAME_WIDTH: usize = 12;

/// Styles show only on a terminal, and not if `NO_COLOR` is set.
pub const HEADING: Style = Style::new().bold();
pub const TITLE: Style = Style::new().bold().cyan();
pub const COMMAND: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const DOUBTFUL: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();

#[derive(Args, Clone, Copy, Default)]
pub struct Width {
    /// Shorten and leave out nothing, however wide the lines get
    #[arg(long)]
    pub wide: bool,
}

impl Width {
    /// The most columns that a line may take.
    pub fn limit(self) -> usize {
        if self.wide {
            return usize::MAX;
        }
        match Term::stdout().size_checked() {
            Some((_rows, columns)) => usize::from(columns).max(LEAST_WIDTH),
            None => PIPE_WIDTH,
        }
    }
}

/// Text that takes at most `width` columns, with its middle left out if need be.
pub fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    if measure_text_width(text) <= width {
        return text.into();
    }
    if let Some(call) = with_fewer_arguments(text, width) {
        return call.into();
    }
    // The brackets at the end of a short name hold what tells it from others.
    if let Some(place) = text.rfind(" [").filter(|_| text.ends_with(']'))
        && let (start, ending) = text.split_at(place)
        && let Some(room) = width.checked_sub(measure_text_width(ending))
        && room >= LEAST_NAME_WIDTH
    {
        return format!("{}{ending}", shortened(start, room)).into();
    }
    // A kernel's parameters say less than its template's arguments do.
    if let Some((name, parameters)) = text.rsplit_once(">(")
        && parameters.ends_with(')')
        && parameters != "...)"
        && !name.contains('=')
    {
        return shortened(&format!("{name}>(...)"), width)
            .into_owned()
            .into();
    }
    // Some letters take two columns.
    let attempts = (0..=width).rev().map(|letters| clipped(text, letters));
    let mut fitting = attempts.filter(|attempt| measure_text_width(attempt) <= width);
    fitting.next().unwrap_or_default().into()
}

/// A call such as `f(a=1) = 0`, shortened so that its function stays whole, and then its result.
fn with_fewer_arguments(text: &str, width: usize) -> Option<String> {
    let (function, rest) = text.split_once('(')?;
    let (arguments, result) = rest.rsplit_once(") = ")?;
    let without = format!("{function}(...) = {result}");
    Some(match width.checked_sub(measure_text_width(&without)) {
        Some(room) => format!(
            "{function}({}...) = {result}",
            truncate_str(arguments, room, "")
        ),
        None => truncate_str(&without, width, "...").into(),
    })
}

/// Lines of at most `width` columns, for a cell of a table. A longer word is broken.
pub fn wrapped_strictly(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(
        text,
        Options::new(width).word_splitter(WordSplitter::NoHyphenation),
    )
}

/// Lines of at most `width` columns. A longer word, such as a path, is kept whole.
pub fn wrapped(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = Options::new(width)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options)
}

/// Writes a paragraph beside its label. Any part of the text may come from a trace.
pub fn labelled(
    out: &mut impl Write,
    label: &str,
    style: &Style,
    text: &str,
    limit: usize,
) -> io::Result<()> {
    let label = clean(label);
    let indent = measure_text_width(&label);
    let text = clean(text);
    for (index, line) in wrapped(&text, limit.saturating_sub(indent))
        .iter()
        .enumerate()
    {
        if index == 0 {
            writeln!(out, "{}{line}", style.apply_to(&label))?;
        } else {
            writeln!(out, "{:indent$}{line}", "")?;
        }
    }
    Ok(())
}

/// Writes a paragraph with no label.
pub fn paragraph(out: &mut impl Write, text: &str, limit: usize) -> io::Result<()> {
    labelled(out, "", &Style::new(), text, limit)
}

/// Writes a paragraph whose every line is indented as far as the text is.
pub fn indented(out: &mut impl Write, text: &str, limit: usize) -> io::Result<()> {
    let words = text.trim_start_matches(' ');
    let indent = &text[..text.len() - words.len()];
    labelled(out, indent, &Style::new(), words, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_letters_count_twice() {
        assert_eq!(shortened("abcdefghijklm", 12), "abcdef...klm");
        assert_eq!(shortened("行列の積を求める処理", 12), "行列の...理");
    }

    #[test]
    fn what_tells_kernels_apart_is_the_last_to_go() {
        assert_eq!(
            shortened("mul<float, 64>(float*, int)", 20),
            "mul<float, 64>(...)"
        );
        assert_eq!(
            shortened("elementwise_kernel<...> [add]", 20),
            "elementw.....> [add]"
        );
    }

    #[test]
    fn a_call_keeps_its_function_and_then_its_result() {
        let call = "hipMalloc(ptr=0x7f0000000000, size=4096) = hipErrorOutOfMemory";
        assert_eq!(
            shortened(call, 42),
            "hipMalloc(ptr=0x...) = hipErrorOutOfMemory"
        );
        assert_eq!(shortened(call, 28), "hipMalloc(...) = hipError...");
    }

    #[test]
    fn a_paragraph_hangs_beside_its_label_and_keeps_a_path_whole() {
        let mut out = Vec::new();
        let text = "one two three /a/very-long/path four";
        labelled(&mut out, "Note ", &Style::new(), text, 15).unwrap();
        let expected = "Note one two\n     three\n     /a/very-long/path\n     four\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
