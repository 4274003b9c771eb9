//! Makes a trace of rocprofv3's output, so that every command works on an old baseline.

mod from_csv;
mod from_json;
mod numbers;
mod quotes;
mod write;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hsatap_format::entry::Agent;
use hsatap_format::record::Dispatch;
use hsatap_trace::error::{About, Error, Result};
use hsatap_trace::store::{frames, sorted_names};

use crate::exchange::draft::make_folder;

/// The most bytes that one file may unpack to.
const SIZE_LIMIT: u64 = 16 << 30;
/// Is added to an agent's number that counts only those of its type, as in `GPU 0`.
const BY_TYPE: u32 = 1 << 31;

/// A call, or with the API `marker` a range.
struct Region {
    api: &'static str,
    name: Rc<str>,
    pid: u32,
    tid: u32,
    correlation: u64,
    span: (u64, u64),
}

/// A kernel's name, and its vector, accumulation and scalar registers.
type Kernel = (Rc<str>, [Option<u32>; 3]);

enum Job {
    /// The kernel, its agent and queue, and its sizes.
    Launch(Kernel, u32, u64, Dispatch),
    /// The source and destination agents, whether each is a GPU, and the bytes.
    Copy([(u32, bool); 2], Option<u64>),
}

struct Work {
    job: Job,
    tid: Option<u32>,
    correlation: u64,
    stream: Option<u64>,
    span: (u64, u64),
}

/// The files of one process, or of several that one run wrote together.
#[derive(Default)]
struct Group {
    host: String,
    pid: Option<u32>,
    command: Vec<String>,
    /// By node.
    agents: BTreeMap<u32, Agent>,
    regions: Vec<Region>,
    work: Vec<Work>,
}

impl Group {
    /// Gives the node's number to each agent that was counted among those of its type.
    fn resolve_agents(&mut self) {
        let resolve = |node: &mut u32, is_gpu: bool| {
            if let Some(place) = node.checked_sub(BY_TYPE) {
                let mut alike = self.agents.values().filter(|agent| agent.is_gpu == is_gpu);
                *node = alike.nth(place as usize).map_or(place, |agent| agent.node);
            }
        };
        for work in &mut self.work {
            match &mut work.job {
                Job::Launch(_, node, ..) => resolve(node, true),
                Job::Copy(sides, _) => sides
                    .iter_mut()
                    .for_each(|side| resolve(&mut side.0, side.1)),
            }
        }
    }
}

/// Most rows repeat a name.
#[derive(Default)]
struct Names(rustc_hash::FxHashSet<Rc<str>>);

impl Names {
    fn get(&mut self, name: &str) -> Rc<str> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let made: Rc<str> = name.into();
            self.0.insert(made.clone());
            made
        })
    }
}

/// Counts the bytes that are read from a file.
struct Counted<'a, R>(R, &'a dyn Fn(u64));

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|count| (self.1)(*count as u64))
    }
}

/// A file as UTF-8, whether it is gzipped, or was saved with a byte-order mark or as UTF-16.
fn open<'a>(path: &Path, progress: &'a dyn Fn(u64)) -> Result<impl BufRead + use<'a>> {
    let mut file = BufReader::new(Counted(frames::open(path).about(path)?, progress));
    let is_gzip = file.fill_buf().about(path)?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip {
        Box::new(flate2::bufread::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .bom_override(true)
        .utf8_passthru(true)
        .build(bytes);
    // The format is told from the first read, which must therefore be a long one.
    let mut start = Vec::new();
    text.by_ref()
        .take(1 << 16)
        .read_to_end(&mut start)
        .about(path)?;
    Ok(BufReader::with_capacity(
        1 << 20,
        std::io::Cursor::new(start).chain(text).take(SIZE_LIMIT),
    ))
}

/// The files that some paths stand for. rocprofv3 writes into a folder for each host.
pub fn files_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    fn add(path: &Path, depth: usize, all: &mut Vec<PathBuf>) -> Result {
        let name = path.to_string_lossy().to_lowercase();
        if !path.metadata().about(path)?.is_dir() {
            all.extend(
                (depth == 0
                    || [".csv", ".json"]
                        .iter()
                        .any(|end| name.trim_end_matches(".gz").ends_with(end)))
                .then(|| path.into()),
            );
        } else if depth < 3 {
            sorted_names(path)
                .about(path)?
                .iter()
                .try_for_each(|name| add(&path.join(name), depth + 1, all))?;
        }
        Ok(())
    }
    let (mut all, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
    paths.iter().try_for_each(|path| add(path, 0, &mut all))?;
    all.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(all)
}

/// Imports files into a new trace. `progress` gets bytes as they are read. Returns remarks for the user.
pub fn import(files: &[PathBuf], output: &Path, progress: &dyn Fn(u64)) -> Result<Vec<String>> {
    make_folder(output, |folder| {
        let (mut sheets, mut groups, mut remarks) = (
            BTreeMap::<PathBuf, Group>::new(),
            Vec::<Group>::new(),
            Vec::new(),
        );
        let mut names = Names::default();
        for path in files {
            let mut input = open(path, progress)?;
            if input
                .fill_buf()
                .about(path)?
                .trim_ascii_start()
                .starts_with(b"{")
            {
                groups.extend(from_json::read(input, &mut names).about(path)?);
                continue;
            }
            let (stem, pid) = from_csv::stem_of(path);
            let group = sheets.entry(stem).or_insert_with(|| Group {
                pid,
                ..Group::default()
            });
            remarks.extend(
                from_csv::read(input, group, &mut names)
                    .about(path)?
                    .map(|remark| format!("{}: {remark}", path.display())),
            );
        }
        // A run that was saved in both formats would count twice.
        let is_known = |sheet: &Group| {
            let (work, region) = (
                sheet.work.first().map(|w| w.span),
                sheet.regions.first().map(|r| r.span),
            );
            groups.iter().any(|group| {
                group.work.iter().any(|own| Some(own.span) == work)
                    || group.regions.iter().any(|own| Some(own.span) == region)
            })
        };
        sheets.values_mut().for_each(Group::resolve_agents);
        let (repeats, others): (Vec<_>, Vec<_>) =
            sheets.into_iter().partition(|(_, sheet)| is_known(sheet));
        remarks.extend(repeats.iter().map(|(stem, _)| {
            format!(
                "{}*.csv: skipped, because a JSON file holds the same run",
                stem.display()
            )
        }));
        groups.extend(others.into_iter().map(|(_, group)| group));
        groups.retain(|group| !group.work.is_empty() || !group.regions.is_empty());
        if groups.is_empty() {
            let cause = remarks
                .first()
                .map_or("there is no call, kernel or copy to import", |remark| {
                    remark.split_once(": ").map_or(remark, |parts| parts.1)
                });
            return Err(Error::file(
                files.first().map_or(Path::new("the folder"), |path| path),
                cause,
            ));
        }
        write::write(groups, folder).about(output).map(|()| remarks)
    })
}
