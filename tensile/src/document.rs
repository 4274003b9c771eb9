//! Reads and writes MessagePack, YAML and JSON files within limits.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, Result, about};

/// The largest real file has a few tens of megabytes.
const SIZE_LIMIT: u64 = 1 << 30;
/// Real files nest about 25 deep.
const DEPTH_LIMIT: usize = 100;

/// Reads a file in any of the three formats.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(path, &read_bytes(path)?)
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let size = size_of_file(path)?;
    if size > SIZE_LIMIT {
        let cause = format!("it has {size} bytes; the limit is {SIZE_LIMIT}");
        return Err(Error::new(path, cause));
    }
    std::fs::read(path).map_err(about(path))
}

/// Refuses anything but a plain file, since to open a pipe could block.
fn size_of_file(path: &Path) -> Result<u64> {
    let metadata = path.metadata().map_err(about(path))?;
    if !metadata.is_file() {
        return Err(Error::new(path, "not a file"));
    }
    Ok(metadata.len())
}

/// Parses the bytes of the file at `path`, which is only for errors.
pub fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    let starts_a_message_pack_map = matches!(bytes.first(), Some(0x80..=0x8f | 0xde | 0xdf));
    if !starts_a_message_pack_map {
        return parse_text(path, &decode_text(bytes));
    }

    let mut input = rmp_serde::Deserializer::from_read_ref(bytes);
    input.set_max_depth(DEPTH_LIMIT);
    T::deserialize(&mut input)
        .map_err(|error| Error::new(path, format!("malformed MessagePack: {error}")))
}

/// Text as any editor saves it: UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode_text(bytes: &[u8]) -> String {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    text.into()
}

/// YAML that was pasted from a web page, without that page's fences and its fixed spaces. Each line
/// keeps its number.
pub fn without_page_markup(text: &str) -> String {
    let lines = text.split_inclusive('\n');
    let unfenced = lines.map(|line| if line.starts_with("```") { "\n" } else { line });
    String::from_iter(unfenced).replace('\u{a0}', " ")
}

/// Parses YAML, of which JSON is a part.
pub fn parse_text<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    check_brackets(path, text)?;
    if text.trim().is_empty() {
        return Err(Error::new(path, "the file is empty"));
    }
    serde_norway::from_str(text).map_err(|error| {
        let number = error.location().map_or(1, |place| place.line());
        let line = text.lines().nth(number.saturating_sub(1));
        if line.is_some_and(|line| line.trim_start_matches(' ').starts_with('\t')) {
            let cause = format!("line {number} is indented with a tab; YAML takes only spaces");
            return Error::new(path, cause);
        }
        Error::new(path, error)
    })
}

/// The YAML scanner takes quadratic time over brackets that never close.
fn check_brackets(path: &Path, text: &str) -> Result {
    let mut depth = 0usize;
    for (number, line) in (1..).zip(text.lines()) {
        for byte in line.bytes() {
            match byte {
                b'#' => break,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > DEPTH_LIMIT {
                let cause = format!("brackets nest more than {DEPTH_LIMIT} deep at line {number}");
                return Err(Error::new(path, cause));
            }
        }
    }
    Ok(())
}

/// Writes YAML to a `.yaml` file, and MessagePack to any other.
pub fn write(path: &Path, value: &impl serde::Serialize) -> Result {
    let bytes = if path.extension().is_some_and(|ending| ending == "yaml") {
        let text = serde_norway::to_string(value).map_err(about(path))?;
        text.into_bytes()
    } else {
        rmp_serde::to_vec_named(value).map_err(about(path))?
    };
    std::fs::write(path, bytes).map_err(about(path))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed(bytes: &[u8]) -> Result<Value> {
        parse(Path::new("file"), bytes)
    }

    #[test]
    fn each_format_and_encoding_gives_the_same_value() {
        let value = json!({"sizes": [1, 2]});
        let yaml = "\u{feff}sizes: [1, 2]";
        let forms = [
            rmp_serde::to_vec(&value).unwrap(),
            value.to_string().into_bytes(),
            yaml.into(),
            yaml.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            yaml.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in forms {
            assert_eq!(parsed(&bytes).unwrap(), value);
        }
    }

    #[test]
    fn empty_and_endlessly_nested_files_are_refused() {
        let refusal = |text: &str| parsed(text.as_bytes()).unwrap_err().to_string();
        assert_eq!(refusal(" \n"), "file: the file is empty");

        let brackets = "[".repeat(101);
        assert_eq!(
            refusal(&format!("# {brackets}\n{brackets}")),
            "file: brackets nest more than 100 deep at line 2"
        );
    }
}
