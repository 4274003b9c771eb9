//! Reads all the files of an import, and says what became of each.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use hsatap_trace::{About, Error, Result};

use super::foreign;
use super::input::{self, Input, as_text, total_size};
use super::sheets::{Content, Prefix};
use crate::exchange::database::{self, Database};
use crate::exchange::json_stream::{JsonStream, is_cut};
use crate::exchange::new_output::make_folder;
use crate::exchange::sheet::Sheet;
use crate::exchange::staging::{self, Format, Progress, Run, RunId, Stage};
use crate::exchange::{chrome, rocpd, rocprofv3, rpd};

/// The files beside a database that hold what a killed writer had not finished.
const JOURNAL_SUFFIXES: [&str; 2] = ["-journal", "-wal"];
/// How many of the files that share a remark it names.
const NAMED_FILE_LIMIT: usize = 8;
const CUT_SHORT: &str = "is cut short or damaged; the part that is whole was imported";

/// Imports files into a new trace. Returns remarks for the user.
///
/// The numbers that `progress` gets add up to the files' size.
pub fn import(files: &[PathBuf], output: &Path, progress: &dyn Fn(u64)) -> Result<Vec<String>> {
    make_folder(output, |folder| {
        import_into(files, folder, output, progress)
    })
}

/// Fills an empty folder. Errors that are about no one file name `subject`.
pub fn import_into(
    files: &[PathBuf],
    folder: &Path,
    subject: &Path,
    advance: &dyn Fn(u64),
) -> Result<Vec<String>> {
    let progress = Progress::new(advance, total_size(files));
    let mut importer = Importer {
        stage: Stage::new(folder).about(subject)?,
        progress: &progress,
        csv_runs: BTreeMap::new(),
        file_runs: Vec::new(),
        remarks: Vec::new(),
        refusals: Vec::new(),
    };
    for path in files {
        importer.read_file(path).about(path)?;
    }
    if importer.stage.runs.iter().all(|run| run.row_count() == 0) {
        return Err(importer.nothing_to_import(files, subject));
    }
    importer.leave_out_repeats();

    let remarks = importer.messages();
    staging::write(importer.stage, folder, &progress).about(subject)?;
    Ok(remarks)
}

/// Something that the user should know about a file.
struct Remark {
    /// The file's path, or a pattern for several.
    subject: String,
    text: String,
}

/// Why nothing is taken from a file, if that is so.
type Refusal = Option<String>;

fn seems_to_be(kind: &str) -> Refusal {
    Some(format!("it seems to be {kind}"))
}

struct Importer<'a> {
    stage: Stage,
    progress: &'a Progress<'a>,
    /// A run has several CSV files, whose paths start alike. The key is that start.
    csv_runs: BTreeMap<PathBuf, RunId>,
    /// The runs that the file that is being read adds to.
    file_runs: Vec<RunId>,
    remarks: Vec<Remark>,
    /// The remarks about the files from which nothing was taken.
    refusals: Vec<Remark>,
}

/// Reading the files.
impl Importer<'_> {
    fn read_file(&mut self, path: &Path) -> io::Result<()> {
        let first_new_run = self.stage.runs.len();
        let is_short = Cell::new(false);
        let refusal = match self.read_by_format(path, &is_short) {
            Err(error) if is_cut(&error) => {
                is_short.set(true);
                None
            }
            read => read?,
        };

        let subject = path.display().to_string();
        let mut runs = std::mem::take(&mut self.file_runs);
        for run in first_new_run..self.stage.runs.len() {
            if !runs.contains(&run) {
                self.stage.runs[run].subject = subject.clone();
                runs.push(run);
            }
        }
        let has_rows = runs.iter().any(|run| self.stage.runs[*run].row_count() > 0);
        let refusal = if is_short.get() && !has_rows {
            Some("it is cut short or damaged before its first call or kernel".into())
        } else {
            refusal
        };

        let mut remarks = self.stage.take_remarks();
        if let Some(text) = refusal {
            self.refusals.push(Remark { subject, text });
            return Ok(());
        }
        if is_short.get() {
            remarks.insert(0, format!("it {CUT_SHORT}"));
            let name = path.file_name().unwrap_or_default().display();
            for run in runs {
                self.stage.runs[run]
                    .losses
                    .push(format!("{name} {CUT_SHORT}"));
            }
        }
        for text in remarks {
            let subject = subject.clone();
            self.remarks.push(Remark { subject, text });
        }
        Ok(())
    }

    fn read_by_format(&mut self, path: &Path, is_short: &Cell<bool>) -> io::Result<Refusal> {
        let progress = self.progress;
        let add_read = |bytes| progress.add_read(bytes);
        let mut input = input::open(path, &add_read, is_short)?;
        if input.bytes.fill_buf()?.starts_with(database::MAGIC) {
            return self.read_database(path, input, is_short);
        }

        let mut text = as_text(input.bytes)?;
        let start = text.fill_buf()?;
        let kind = foreign::describe(path, start);
        let first_byte = start.trim_ascii_start().first().copied();
        // A Perfetto file starts with a line feed, and can go on with any byte.
        if matches!(first_byte, Some(b'{' | b'[')) && !start[..start.len().min(64)].contains(&0) {
            return self.read_json(JsonStream::new(text));
        }
        match Sheet::new(text)? {
            Some(sheet) => self.read_sheet(path, sheet),
            None => Ok(seems_to_be(kind)),
        }
    }

    fn read_sheet(&mut self, path: &Path, sheet: Sheet<impl BufRead>) -> io::Result<Refusal> {
        let content = match Content::under(&sheet.header) {
            Ok(content) => content,
            Err(holding) => return Ok(Some(holding.into())),
        };
        let prefix = Prefix::of(path);
        let subject = format!("{}*.csv", prefix.path.display());
        let run = *self.csv_runs.entry(prefix.path).or_insert_with(|| {
            let mut run = Run::new(content.tool(), Format::Csv);
            run.subject = subject;
            run.pid = prefix.pid;
            self.stage.add_run(run)
        });
        self.file_runs.push(run);
        content.read(sheet, run, &mut self.stage)?;
        Ok(None)
    }

    fn read_json(&mut self, mut json: JsonStream<impl BufRead>) -> io::Result<Refusal> {
        let first_new_run = self.stage.runs.len();
        let mut events = chrome::import::Reader::default();
        let read = read_members(&mut json, &mut events, &mut self.stage);
        let is_chrome_trace = events.has_met_events();
        events.finish(&mut self.stage);

        let runs = &self.stage.runs[first_new_run..];
        let has_rows = runs.iter().any(|run| run.row_count() > 0);
        match read {
            Err(error) if runs.is_empty() && error.kind() == io::ErrorKind::InvalidData => {
                Ok(seems_to_be(&format!("neither JSON nor CSV: {error}")))
            }
            Err(error) => Err(error),
            Ok(()) if has_rows => Ok(None),
            Ok(()) if is_chrome_trace => Ok(seems_to_be(
                "a Chrome trace or a JSON list, with no events of PyTorch's profiler or of rocprof",
            )),
            Ok(()) if runs.is_empty() => Ok(seems_to_be(
                "JSON, but not that of rocprofv3 or of a Chrome trace",
            )),
            Ok(()) => Ok(Some(
                "rocprofv3 recorded no call, kernel or copy in it".into(),
            )),
        }
    }

    fn read_database(
        &mut self,
        path: &Path,
        mut input: Input,
        is_short: &Cell<bool>,
    ) -> io::Result<Refusal> {
        let journals = JOURNAL_SUFFIXES.map(|suffix| (suffix, with_suffix(path, suffix)));
        let has_journal = journals
            .iter()
            .any(|(_, journal)| total_size(std::slice::from_ref(journal)) > 0);
        let is_copied = input.is_gzipped || has_journal;

        let scratch = tempfile::tempdir_in(self.stage.scratch())?;
        let copy = scratch.path().join("copy");
        if is_copied {
            io::copy(&mut input.bytes, &mut File::create(&copy)?)?;
            for (suffix, journal) in journals.iter().filter(|(_, journal)| journal.is_file()) {
                io::copy(
                    &mut File::open(journal)?,
                    &mut File::create(with_suffix(&copy, suffix))?,
                )?;
            }
        }
        let mut database = Database::open(if is_copied { &copy } else { path }, is_copied)?;
        if !is_copied {
            let tables = [&rocpd::import::EVENT_TABLES[..], &rpd::EVENT_TABLES].concat();
            let progress = self.progress;
            database.show_progress(&tables, fs::metadata(path)?.len(), |bytes| {
                progress.add_read(bytes)
            });
        }

        let read = if rocpd::import::is_in(&database) {
            rocpd::import::read(&database, &mut self.stage).map(|()| None)
        } else if rpd::is_in(&database) {
            rpd::read(&database, &mut self.stage).map(|()| None)
        } else {
            Ok(seems_to_be(foreign::describe_database(&database.tables)))
        };
        if database.is_damaged() || has_journal && journals[0].1.is_file() {
            is_short.set(true);
            // The damage may have taken whole tables, for which any other error is no better a name.
            return Ok(read.unwrap_or_default());
        }
        read
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

fn read_members(
    json: &mut JsonStream<impl BufRead>,
    events: &mut chrome::import::Reader,
    stage: &mut Stage,
) -> io::Result<()> {
    // A Chrome trace may be its list of events alone.
    if json.is_at_list()? {
        return events.read_member(chrome::import::KEY, json, stage);
    }
    json.enter_object()?;
    while let Some(key) = json.next_key()? {
        if key == rocprofv3::json::KEY {
            rocprofv3::json::read(json, stage)?;
        } else {
            events.read_member(&key, json, stage)?;
        }
    }
    Ok(())
}

/// When all the files have been read.
impl Importer<'_> {
    /// Of a run that was saved in several formats, only the one with the most rows is taken.
    fn leave_out_repeats(&mut self) {
        let runs = &mut self.stage.runs;
        for index in 0..runs.len() {
            let run = &runs[index];
            let worth = |run: &Run| (run.row_count(), std::cmp::Reverse(run.format));
            let better = runs
                .iter()
                .find(|other| other.repeats(run) && worth(other) > worth(run));
            let Some(better) = better else {
                continue;
            };
            let holder = match better.format {
                Format::Database => "a database holds",
                Format::Json => "a JSON file holds",
                Format::Csv => "CSV files hold",
            };
            self.remarks.push(Remark {
                subject: run.subject.clone(),
                text: format!("skipped, because {holder} the same run"),
            });
            runs[index].is_left_out = true;
        }
    }

    /// One message for each remark, with all the files that it is about.
    fn messages(&self) -> Vec<String> {
        let mut subjects_by_text: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for Remark { subject, text } in &self.remarks {
            subjects_by_text
                .entry(text.clone())
                .or_default()
                .push(subject);
        }
        for Remark { subject, text } in &self.refusals {
            subjects_by_text
                .entry(format!("skipped: {text}"))
                .or_default()
                .push(subject);
        }

        let mut messages = Vec::new();
        for (text, subjects) in subjects_by_text {
            let named = subjects[..subjects.len().min(NAMED_FILE_LIMIT)].join(", ");
            messages.push(match subjects.len().saturating_sub(NAMED_FILE_LIMIT) {
                0 => format!("{named}: {text}"),
                more => format!("{named} and {more} more: {text}"),
            });
        }
        messages
    }

    fn nothing_to_import(&self, files: &[PathBuf], subject: &Path) -> Error {
        let refusal = self.refusals.first();
        let cause = refusal.map_or("it has no call, kernel or copy", |refusal| &refusal.text);
        match (files, refusal) {
            ([], _) => Error::file(subject, "there is no CSV, JSON, .db or .rpd file to import"),
            ([only], _) => Error::file(only, format!("not a trace that can be read: {cause}")),
            (_, Some(first)) => Error::file(
                Path::new(&first.subject),
                format!(
                    "not a trace that can be read: {cause}; nor is any of the {} other files",
                    files.len() - 1
                ),
            ),
            ([first, ..], None) => Error::file(
                first,
                "there is no call, kernel or copy in any of the files",
            ),
        }
    }
}
