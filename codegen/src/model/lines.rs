//! The syntax that all the hand-kept `.txt` files share: words on lines, and `#` for a comment.

/// A line that has more than a comment.
pub struct Line<'a> {
    /// Its number, from 1.
    pub number: usize,
    pub words: Vec<&'a str>,
}

/// The lines of a file that have more than a comment.
pub fn data_lines(text: &str) -> Vec<Line<'_>> {
    const BYTE_ORDER_MARK: char = '\u{feff}';

    let mut lines = Vec::new();
    for (index, line) in text.trim_start_matches(BYTE_ORDER_MARK).lines().enumerate() {
        let before_comment = line.split('#').next().unwrap_or_default();
        let words: Vec<&str> = before_comment.split_whitespace().collect();
        if !words.is_empty() {
            let number = index + 1;
            lines.push(Line { number, words });
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_blank_lines_are_skipped_but_counted() {
        let lines = data_lines("\u{feff}# a comment\r\n\r\n  one\ttwo # three\r\n");
        assert_eq!(lines.len(), 1);
        assert_eq!(lines[0].number, 3);
        assert_eq!(lines[0].words, ["one", "two"]);
    }
}
