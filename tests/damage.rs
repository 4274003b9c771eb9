//! Old, cut and corrupt traces.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::listing::{call_row, copy_row, launch_row};
use hsatap_analysis::survey::{Level, Survey};
use hsatap_analysis::walk::{Calls, Event};
use hsatap_analysis::{Result, Trace};
use hsatap_format::entry::{Entry, Events};
use hsatap_format::{codec, frame, record};
use hsatap_trace::store::sorted_names;

use crate::support::*;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for name in sorted_names(folder).unwrap() {
        let path = folder.join(name);
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.push(path);
        }
    }
    files
}

/// What a trace says.
#[derive(Debug, Default, PartialEq)]
struct Reading {
    /// Each fact, with its time on the host if it has one.
    facts: BTreeMap<String, Option<u64>>,
    damage: Vec<String>,
}

impl Reading {
    /// Reads a trace, and makes every kind of row from it.
    fn of(case: &Case) -> Result<Self> {
        let trace = Trace::open(&case.path("t"))?;
        let mut reading = Self::default();
        trace.walk_all(Calls::ByStart, |event| {
            reading.add(event);
            Ok(())
        })?;

        let survey = Survey::new(&trace, &Filter::default(), |_, _| {})?;
        let items = survey.items();
        survey.to_value(&items);
        for item in items {
            if item.kind == "damage" && item.level == Level::Missing {
                reading.damage.push(item.text);
            }
        }
        Ok(reading)
    }

    fn add(&mut self, event: Event) {
        match event {
            Event::Call(call) => {
                let began = format!("{} {} {}", call.id, call.function.name, call.tid);
                self.facts.insert(began, Some(call.start));
                if call.end.is_some() {
                    let numbers = call.args().filter(|(_, value)| value.as_f64().is_some());
                    let numbers = Vec::from_iter(numbers);
                    let returned = format!("{} {numbers:?} {}", call.id, call.result());
                    self.facts.insert(returned, call.end);
                }
                call_row(call, &mut Default::default());
            }
            Event::Launch(launch) => {
                let packet = format!("{:?}", launch.packet);
                if let Some(symbol) = launch.symbol() {
                    self.facts.insert(format!("{packet} {symbol}"), None);
                }
                if let Some(times) = launch.ending.times() {
                    self.facts.insert(format!("{packet} {times:?}"), None);
                }
                launch_row(launch);
            }
            Event::Transfer(copy) => {
                copy_row(copy);
            }
            _ => {}
        }
    }

    /// The nanoseconds from its first time to its last.
    fn span(&self) -> u64 {
        let times = || self.facts.values().flatten();
        times().max().unwrap() - times().min().unwrap()
    }
}

fn sealed_trace() -> Case {
    let case = Case::new(ROCM_7_2);
    case.record("", "@streams.cpp").ok();
    case
}

/// A trace that a kill left with rings and segments.
fn killed_trace() -> Case {
    let case = Case::new(ROCM_7_2);
    run(&mut case.preloaded("@endings.cpp 600 kill"));
    case
}

#[derive(Clone, Copy, Debug)]
enum Harm {
    /// The file ends at this offset.
    Cut(usize),
    /// The byte at this offset has these bits changed.
    Flip(usize, u8),
}

/// Reads a trace while one of its files is harmed. `bytes` is what that file held.
fn read_harmed(case: &Case, path: &Path, bytes: &[u8], harm: Harm) -> Result<Reading> {
    let file = fs::File::options().write(true).open(path).unwrap();
    let harmed = match harm {
        Harm::Cut(offset) => {
            file.set_len(offset as u64).unwrap();
            offset..bytes.len()
        }
        Harm::Flip(offset, bits) => {
            let changed = [bytes[offset] ^ bits];
            file.write_all_at(&changed, offset as u64).unwrap();
            offset..offset + 1
        }
    };
    let reading = Reading::of(case);
    let start = harmed.start as u64;
    file.write_all_at(&bytes[harmed], start).unwrap();
    reading
}

/// Where the frames of a file start. A cut there leaves no broken frame to give it away.
fn frame_starts(bytes: &[u8]) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut offset = frame::FILE_HEADER_LEN;
    while let Some(len) = bytes.get(offset..).and_then(frame::frame_len) {
        starts.push(offset);
        offset += len;
    }
    starts
}

/// The first offsets and frames of a file, and random offsets of bytes that are in use.
fn offsets_to_harm(bytes: &[u8], random: &mut Rng) -> BTreeSet<usize> {
    let used: Vec<usize> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
    // The kill can come between the making of a file and the first write to it.
    let Some(&last_used) = used.last() else {
        return BTreeSet::new();
    };
    let count = if is_full() { 600 } else { 12 };
    let mut offsets = BTreeSet::from_iter(0..count / 4);
    offsets.extend(frame_starts(bytes).into_iter().take(count / 4));
    offsets.retain(|offset| *offset <= last_used);
    for _ in 0..count {
        offsets.insert(used[random.usize(..used.len())]);
    }
    offsets
}

/// Whether a harm can leave a file that is as valid as it was.
fn may_go_unseen(name: &str, bytes: &[u8], harm: Harm) -> bool {
    // The pulse holds nothing that the records do not.
    if name == "pulse" {
        return true;
    }
    match harm {
        // The state has words that only the living use. A ring has words after its last record,
        // which are from an earlier lap or from a record that the kill cut short.
        Harm::Flip(offset, _) => {
            offset >= frame::FILE_HEADER_LEN && (name == "state" || name.starts_with("ring-"))
        }
        // A command that has not ended leaves its run file with one frame.
        Harm::Cut(offset) => {
            name.starts_with("run-") && frame_starts(bytes).get(1) == Some(&offset)
        }
    }
}

#[test]
fn a_cut_or_flipped_file_is_named_and_gives_nothing_false() {
    let mut random = Rng::with_seed(4);
    for case in [sealed_trace(), killed_trace()] {
        let whole = Reading::of(&case).unwrap();
        assert_eq!(whole.damage, [""; 0]);
        // With clock pairs lost, times are taken from the pairs that are left.
        let tolerance = whole.span() / 100;

        for path in files_in(&case.path("t")) {
            let name = path.file_name().unwrap().to_str().unwrap();
            let bytes = fs::read(&path).unwrap();
            for offset in offsets_to_harm(&bytes, &mut random) {
                for harm in [Harm::Cut(offset), Harm::Flip(offset, random.u8(1..))] {
                    let context = format!("{harm:?} in {name}");
                    let reading = read_harmed(&case, &path, &bytes, harm).expect(&context);

                    if reading.damage.is_empty() {
                        assert!(may_go_unseen(name, &bytes, harm), "{context} went unseen");
                        assert!(reading == whole, "{context} changed the trace in silence");
                        continue;
                    }
                    let is_named = reading.damage.iter().any(|text| text.contains(name));
                    assert!(is_named, "{context}: {:?}", reading.damage);

                    let holds_events = path.parent() != Some(&case.path("t"));
                    assert!(holds_events || reading.facts == whole.facts, "{context}");
                    for (fact, time) in &reading.facts {
                        let Some(true_time) = whole.facts.get(fact) else {
                            panic!("{context} made up {fact}");
                        };
                        let error = time.unwrap_or(0).abs_diff(true_time.unwrap_or(0));
                        assert!(error <= tolerance, "{context} moved {fact} by {error}");
                    }
                }
            }
        }
    }
}

/// Now and then, an awkward value in place of a word.
fn distort_word(word: u64, random: &mut Rng) -> u64 {
    if random.u16(..300) > 0 {
        return word;
    }
    let choices = [0, 1, u64::MAX, 1 << 63, random.u64(..), word ^ 1];
    random.choice(choices).unwrap()
}

fn distort_records(events: &Events, random: &mut Rng) -> Events {
    // This is a little above the ops of the first version.
    const OP_LIMIT: u64 = 8200;

    let mut words = Vec::new();
    for record in record::Records(&sealed::words_of(events)) {
        let op = distort_word(record.op.into(), random) % OP_LIMIT;
        let time = distort_word(record.time, random);
        let mut body = record.body.to_vec();
        for word in &mut body {
            *word = distort_word(*word, random);
        }
        body.truncate(distort_word(body.len() as u64, random) as usize);
        record::push(&mut words, op as u16, time, &body);
    }
    Events {
        data: codec::Encoder::default().encode(&words, events.ticks),
        ..events.clone()
    }
}

/// An entry in which one byte has become an awkward number.
fn distort_name(entry: &Entry, random: &mut Rng) -> Entry {
    // These are 0, 127, and the largest numbers of 32 and of 64 bits, in LEB128.
    const NUMBERS: [&[u8]; 4] = [
        &[0],
        &[0x7f],
        &[0xff, 0xff, 0xff, 0xff, 0x0f],
        &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1],
    ];
    let mut framed = Vec::new();
    frame::put(&mut framed, entry);
    let mut body = framed.split_off(frame::FRAME_HEADER_LEN);
    let offset = random.usize(1..body.len());
    body.splice(offset..=offset, random.choice(NUMBERS).unwrap().to_vec());
    Entry::parse(&body).unwrap_or(Entry::Unknown)
}

/// Check sums keep random damage from the decoders, so this changes values and sums them anew.
#[test]
fn records_that_make_no_sense_cause_no_panic() {
    let case = Case::new(ROCM_7_2);
    let sample = project().join("tests/traces/version-1");
    run(case.host("cp").arg("-r").arg(sample).arg("t")).ok();
    let whole = Reading::of(&case).unwrap();
    let folder = &case.process_folders()[0];
    let path = folder.join("sealed");
    let entries = sealed::entries_in(&path);

    // Unless the file reads the same when it is rewritten, the changes would reach no decoder.
    fs::write(&path, frame::file_of(&entries)).unwrap();
    assert!(Reading::of(&case).unwrap() == whole);

    let mut random = Rng::with_seed(6);
    for round in 0..if is_full() { 10_000 } else { 200 } {
        let distort = |entry: &Entry| match entry {
            Entry::Events(events) => distort_records(events, &mut random).into(),
            _ if random.u8(..30) == 0 => distort_name(entry, &mut random),
            _ => entry.clone(),
        };
        let distorted: Vec<Entry> = entries.iter().map(distort).collect();
        fs::write(&path, frame::file_of(&distorted)).unwrap();

        match Reading::of(&case) {
            Ok(reading) => assert!(reading != whole, "round {round} changed nothing"),
            // A process cannot be read without these two, and nothing else may stop the reader.
            Err(error) => {
                let text = error.to_string();
                let causes = ["its clock is damaged", "the schema is lost"];
                let is_expected = causes.iter().any(|cause| text.contains(cause));
                assert!(is_expected, "round {round}: {text}");
            }
        }
    }
}

#[test]
fn the_commands_warn_of_damage_and_refuse_a_newer_format_by_name() {
    let case = sealed_trace();
    let path = case.process_folders()[0].join("sealed");
    let mut bytes = fs::read(&path).unwrap();

    fs::write(&path, &bytes[..bytes.len() - 40]).unwrap();
    let calls = case.hsatap("calls t").ok();
    calls.says("hipMalloc").says("sealed: damaged at byte");
    case.check().code(1).says("sealed: damaged at byte");

    let newer = frame::VERSION + 1;
    bytes[..frame::FILE_HEADER_LEN].copy_from_slice(&frame::file_header(newer));
    fs::write(&path, bytes).unwrap();
    let refusal = format!("sealed: trace format version {newer} needs a newer hsatap");
    case.hsatap("summary t").code(2).says(&refusal);
}

/// `HSATAP_TEST_BLESS=1` rewrites what is expected. A key may be added; no value may change.
#[test]
fn a_trace_of_every_format_version_opens_whole() {
    const VIEWS: [&str; 5] = [
        "launches",
        "copies",
        "ranges",
        "kernels",
        "calls --api hip,roctx --outermost",
    ];
    for version in 1..=frame::VERSION {
        let case = Case::new(ROCM_7_2);
        let trace = project().join(format!("tests/traces/version-{version}"));
        let mut rows = Vec::new();
        for view in VIEWS {
            let listed = case.hsatap(&format!("{view} {} --format json", trace.display()));
            rows.extend(listed.ok().never_says("warning").rows());
        }

        let expected_path = trace.with_extension("jsonl");
        if std::env::var_os("HSATAP_TEST_BLESS").is_some() {
            let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
            fs::write(&expected_path, lines).unwrap();
        }
        let expected = fs::read_to_string(&expected_path).unwrap();
        assert_eq!(rows.len(), expected.lines().count());
        for (row, line) in rows.iter().zip(expected.lines()) {
            let expected_row: Value = serde_json::from_str(line).unwrap();
            for (key, value) in expected_row.as_object().unwrap() {
                assert_eq!(row.get(key), Some(value), "{key} in {row}");
            }
        }
        case.hsatap(&format!("check {}", trace.display())).ok();
    }
}
