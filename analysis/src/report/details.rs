//! What is shown of an event only when it is selected, such as its arguments.
//!
//! Programs repeat themselves, so equal details are stored once. They are in sheets, each of which
//! is a part with one JSON object a line.

use std::io;

use hsatap_trace::Result;
use hsatap_trace::value::Value;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::parts::{Content, Parts, Purpose};

/// A sheet ends once it has this many bytes.
const SHEET_LEN: usize = 1 << 18;
/// Past this many bytes, the known details are forgotten, and are stored again if they come again.
const KNOWN_LEN_LIMIT: usize = 32 << 20;

#[derive(Serialize)]
pub struct Sheet {
    /// The number of its first detail.
    first: u32,
    part: usize,
}

/// Details are numbered from 1.
pub struct Details {
    content: Content,
    count: u32,
    known: FxHashMap<Vec<u8>, u32>,
    known_len: usize,
    sheets: Vec<Sheet>,
    /// The sheet that is being filled, with the number and the time of its first detail.
    lines: Vec<u8>,
    first: u32,
    first_time: i64,
}

impl Details {
    pub fn new(content: Content) -> Self {
        Self {
            content,
            count: 0,
            known: FxHashMap::default(),
            known_len: 0,
            sheets: Vec::new(),
            lines: Vec::new(),
            first: 1,
            first_time: i64::MAX,
        }
    }

    /// The number of the detail of an event that starts at some time.
    pub fn number_of(&mut self, detail: &Value, time: i64, parts: &mut Parts) -> Result<u32> {
        let line = serde_json::to_vec(detail).map_err(io::Error::from)?;
        if let Some(number) = self.known.get(&line) {
            return Ok(*number);
        }

        self.count += 1;
        self.first_time = self.first_time.min(time);
        self.lines.extend_from_slice(&line);
        self.lines.push(b'\n');
        if self.lines.len() >= SHEET_LEN {
            self.end_sheet(parts)?;
        }

        if self.known_len > KNOWN_LEN_LIMIT {
            self.known.clear();
            self.known_len = 0;
        }
        self.known_len += line.len();
        self.known.insert(line, self.count);
        Ok(self.count)
    }

    fn end_sheet(&mut self, parts: &mut Parts) -> Result {
        let purpose = Purpose {
            content: self.content,
            time: self.first_time,
            event_count: 0,
        };
        let lines = std::mem::take(&mut self.lines);
        self.sheets.push(Sheet {
            first: self.first,
            part: parts.add(purpose, &[lines])?,
        });
        self.first = self.count + 1;
        self.first_time = i64::MAX;
        Ok(())
    }

    pub fn finish(mut self, parts: &mut Parts) -> Result<Vec<Sheet>> {
        if !self.lines.is_empty() {
            self.end_sheet(parts)?;
        }
        Ok(self.sheets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_details_share_a_number_across_sheets() {
        let mut parts = Parts::new().unwrap();
        let mut details = Details::new(Content::HostDetails);
        let long = "x".repeat(SHEET_LEN);
        let numbers = ["a", &long, "b", "a"]
            .map(|text| details.number_of(&text.into(), 0, &mut parts).unwrap());
        assert_eq!(numbers, [1, 2, 3, 1]);

        let sheets = details.finish(&mut parts).unwrap();
        let firsts = Vec::from_iter(sheets.iter().map(|sheet| sheet.first));
        assert_eq!(firsts, [1, 3]);
    }
}
