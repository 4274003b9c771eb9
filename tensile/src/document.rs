//! Reads and writes MessagePack, YAML and JSON files within limits.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Result, about};

/// The largest real file has a few tens of megabytes.
const SIZE_LIMIT: u64 = 1 << 30;
/// Real files nest about 25 deep.
const DEPTH_LIMIT: usize = 100;

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    match path.metadata().map_err(about(path))? {
        found if !found.is_file() => Err(about(path)("not a file")),
        found if found.len() > SIZE_LIMIT => Err(about(path)(format!(
            "it has {} bytes; the limit is {SIZE_LIMIT}",
            found.len()
        ))),
        _ => std::fs::read(path).map_err(about(path)),
    }
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(path, &read_bytes(path)?)
}

/// Goes by the first byte, which in MessagePack starts a map.
pub fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    if matches!(bytes.first(), Some(0x80..=0x8f | 0xde | 0xdf)) {
        let mut input = rmp_serde::Deserializer::from_read_ref(bytes);
        input.set_max_depth(DEPTH_LIMIT);
        return T::deserialize(&mut input)
            .map_err(|error| about(path)(format!("malformed MessagePack: {error}")));
    }
    parse_text(path, &text(bytes))
}

/// Text as any editor saves it.
pub fn text(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(unit)
                .collect::<Vec<_>>(),
        )
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    text.trim_start_matches('\u{feff}').into()
}

pub fn parse_text<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    // The YAML scanner takes quadratic time over brackets that never close.
    let mut depth = 0usize;
    for (number, line) in text.lines().enumerate() {
        for byte in line.bytes().take_while(|byte| *byte != b'#') {
            depth = (depth + usize::from(matches!(byte, b'[' | b'{')))
                .saturating_sub(matches!(byte, b']' | b'}').into());
            if depth > DEPTH_LIMIT {
                return Err(about(path)(format!(
                    "brackets nest more than {DEPTH_LIMIT} deep at line {}",
                    number + 1
                )));
            }
        }
    }
    if text.trim().is_empty() {
        return Err(about(path)("the file is empty"));
    }
    serde_norway::from_str(text).map_err(about(path))
}

/// Writes YAML to a `.yaml` file, and MessagePack to any other.
pub fn write(path: &Path, value: &impl serde::Serialize) -> Result {
    let bytes = if path.extension().is_some_and(|ending| ending == "yaml") {
        serde_norway::to_string(value)
            .map_err(about(path))?
            .into_bytes()
    } else {
        rmp_serde::to_vec_named(value).map_err(about(path))?
    };
    std::fs::write(path, bytes).map_err(about(path))
}
