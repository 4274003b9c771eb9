//! pprof's `profile.proto`, compressed with gzip.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use hsatap_trace::stacks::Frame;
use hsatap_trace::{Result, Trace};
use rustc_hash::FxHashMap;

use super::{Sample, advice, each_sample};
use crate::exchange::exporter::{Exporter, Output};
use crate::exchange::protobuf::Message;
use crate::filter::Filter;

pub static EXPORTER: Exporter = Exporter {
    name: "pprof",
    help: "GPU time by stack, as a profile for pprof",
    output: Output::Stream(write),
    advice: Some(advice),
};

// The numbers of the fields, by message.
mod profile {
    pub const SAMPLE_TYPE: u64 = 1;
    pub const SAMPLE: u64 = 2;
    pub const LOCATION: u64 = 4;
    pub const FUNCTION: u64 = 5;
    pub const STRING_TABLE: u64 = 6;
    pub const COMMENT: u64 = 13;
}
mod value_type {
    pub const TYPE: u64 = 1;
    pub const UNIT: u64 = 2;
}
mod sample {
    pub const LOCATION_ID: u64 = 1;
    pub const VALUE: u64 = 2;
    pub const LABEL: u64 = 3;
}
mod label {
    pub const KEY: u64 = 1;
    pub const STR: u64 = 2;
}
mod location {
    pub const ID: u64 = 1;
    pub const LINE: u64 = 4;
}
mod line {
    pub const FUNCTION_ID: u64 = 1;
    pub const LINE: u64 = 2;
}
mod function {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const FILENAME: u64 = 4;
    pub const START_LINE: u64 = 5;
}

/// What each sample has, with the units. pprof shows the last unless it is asked for another.
const SAMPLE_TYPES: [(&str, &str); 2] = [("launches", "count"), ("gpu", "nanoseconds")];

fn write(trace: &Trace, filter: &Filter, out: &mut BufWriter<File>) -> Result {
    let mut profile = Profile::new();
    if trace.virtual_driver().is_some() {
        let comment = profile.string("GPU times are virtual");
        profile.message.number(profile::COMMENT, comment);
    }
    each_sample(trace, filter, |sample| profile.add_sample(&sample))?;

    let mut compressed = GzEncoder::new(out, Compression::default());
    compressed.write_all(&profile.message.bytes)?;
    compressed.finish()?;
    Ok(())
}

#[derive(Default)]
struct Profile {
    message: Message,
    /// Each text's place in the table.
    strings: FxHashMap<String, u64>,
    locations: FxHashMap<Arc<Frame>, u64>,
    /// By the places of a function's name and file, and by its first line.
    functions: FxHashMap<[u64; 3], u64>,
}

impl Profile {
    fn new() -> Self {
        let mut profile = Self::default();
        // The format wants the empty text first.
        profile.string("");
        for (name, unit) in SAMPLE_TYPES {
            let name = profile.string(name);
            let unit = profile.string(unit);
            profile.message.nested(profile::SAMPLE_TYPE, |fields| {
                fields.number(value_type::TYPE, name);
                fields.number(value_type::UNIT, unit);
            });
        }
        profile
    }

    fn string(&mut self, text: &str) -> u64 {
        if let Some(place) = self.strings.get(text) {
            return *place;
        }
        let place = self.strings.len() as u64;
        self.strings.insert(text.into(), place);
        self.message.text(profile::STRING_TABLE, text);
        place
    }

    fn add_sample(&mut self, sample: &Sample) {
        let used = sample.used;
        let locations = Vec::from_iter(sample.frames.iter().map(|frame| self.location(frame)));
        let tags = [
            ("pid", Some(used.process.about.pid.to_string())),
            ("rank", used.process.rank().map(|rank| rank.to_string())),
            ("range", used.range.as_deref().map(String::from)),
        ];
        let mut labels = Vec::new();
        for (key, text) in tags {
            if let Some(text) = text {
                labels.push((self.string(key), self.string(&text)));
            }
        }

        self.message.nested(profile::SAMPLE, |fields| {
            for location in locations {
                fields.number(sample::LOCATION_ID, location);
            }
            fields.number(sample::VALUE, used.count);
            fields.number(sample::VALUE, used.time);
            for (key, text) in labels {
                fields.nested(sample::LABEL, |fields| {
                    fields.number(label::KEY, key);
                    fields.number(label::STR, text);
                });
            }
        });
    }

    fn location(&mut self, frame: &Arc<Frame>) -> u64 {
        if let Some(id) = self.locations.get(frame) {
            return *id;
        }
        let id = self.locations.len() as u64 + 1;
        self.locations.insert(frame.clone(), id);
        let function = self.function(frame);
        self.message.nested(profile::LOCATION, |fields| {
            fields.number(location::ID, id);
            fields.nested(location::LINE, |fields| {
                fields.number(line::FUNCTION_ID, function);
                fields.number(line::LINE, frame.line.unwrap_or(0).into());
            });
        });
        id
    }

    fn function(&mut self, frame: &Frame) -> u64 {
        let name = self.string(frame.function.as_ref().unwrap_or(&frame.text));
        let file = frame.file.as_deref().or(frame.library.as_deref());
        let file = self.string(file.unwrap_or_default());
        let first_line = frame.first_line.unwrap_or(0).into();
        if let Some(id) = self.functions.get(&[name, file, first_line]) {
            return *id;
        }
        let id = self.functions.len() as u64 + 1;
        self.functions.insert([name, file, first_line], id);
        self.message.nested(profile::FUNCTION, |fields| {
            fields.number(function::ID, id);
            fields.number(function::NAME, name);
            fields.number(function::FILENAME, file);
            fields.number(function::START_LINE, first_line);
        });
        id
    }
}
