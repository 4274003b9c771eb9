//! Reads what running processes have recorded since the last look, for a live view.
//!
//! Each look reads a bounded amount. Of a process that has recorded more, only the end is read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hsatap_format::entry::Entry;
use hsatap_format::files::PROCESS_PREFIX;
use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{self, ChunkStart, Dispatch, Done, Record, Records, queue_of};
use rustc_hash::FxHashMap;

use crate::api::Function;
use crate::clock::{Piece, Timeline};
use crate::code::Interner;
use crate::error::Result;
use crate::launch::{Ending, Launch, Origin};
use crate::process::Process;
use crate::store::{Chunk, Loader, Places, Position, Reading, Stored};
use crate::trace::{Trace, contents};
use crate::types::bytes_of;

/// How many bytes of segments one look reads, of all processes together.
const BUDGET: u64 = 2 << 20;
/// How many of a process's latest clock pairs are kept.
const PAIRS_KEPT: usize = 64;
/// The most dispatches that wait for their ends.
const UNFINISHED_LIMIT: usize = 1 << 17;

/// What one process has recorded between two looks.
#[non_exhaustive]
pub struct News<'t> {
    /// The process.
    pub process: &'t Process,
    /// If some records were passed over, the time from which none was.
    pub whole_since: Option<u64>,
    /// For each function, the calls that the program itself made: how many, and their time.
    pub calls: Vec<(&'t Function, u64, u64)>,
    /// The kernels that have finished, in the order of each queue. One whose dispatch was passed
    /// over has only its queue and its times.
    pub launches: Vec<Launch<'t>>,
}

struct Submitted {
    packet: Dispatch,
    kernarg: Vec<u8>,
    tid: u32,
}

impl Submitted {
    /// Reads the body of a dispatch, and gives its key too.
    fn of(body: &[u64], tid: u32) -> Option<(u64, Self)> {
        let (packet, arguments) = Dispatch::from_words(body)?;
        let kernarg = bytes_of(arguments, packet.args_len as usize);
        Some((
            packet.key,
            Self {
                packet,
                kernarg,
                tid,
            },
        ))
    }
}

/// Where the reading of one process has got to.
#[derive(Default)]
struct Progress {
    has_looked: bool,
    position: Position,
    places: Places,
    /// For each ring: how many calls are open, and the op and the ticks of the outermost.
    open_calls: BTreeMap<u32, (u32, Option<(u16, u64)>)>,
    unfinished: FxHashMap<u64, Submitted>,
}

/// A trace that is looked at again and again.
pub struct Watch {
    trace: Trace,
    /// The names of the processes' folders when the trace was opened.
    folders: Vec<String>,
    is_stale: bool,
    progress: BTreeMap<PathBuf, Progress>,
}

fn process_folders(path: &Path) -> Result<Vec<String>> {
    let mut names = contents(path)?;
    names.retain(|name| name.starts_with(PROCESS_PREFIX));
    Ok(names)
}

impl Watch {
    /// Reads the names of a trace.
    pub fn open(path: &Path) -> Result<Self> {
        let mut watch = Self {
            trace: Trace::empty(path),
            folders: Vec::new(),
            is_stale: true,
            progress: BTreeMap::new(),
        };
        watch.reopen_if_stale()?;
        Ok(watch)
    }

    /// Reads what is new. Events before `since` only say what is open after it.
    pub fn look(&mut self, since: impl Fn(&Process) -> u64) -> Result<(&Trace, Vec<News<'_>>)> {
        self.reopen_if_stale()?;
        let running = self
            .trace
            .processes
            .iter()
            .filter(|process| process.is_alive());
        let budget = BUDGET / running.count().max(1) as u64;
        for process in &mut self.trace.processes {
            if process.is_alive() {
                let progress = self.progress.entry(process.path().into()).or_default();
                // The first look takes what was read as the trace was opened.
                if progress.has_looked {
                    self.is_stale |= !catch_up(process, progress, budget);
                } else {
                    progress.position = process.stored.reached;
                }
            } else {
                self.progress.remove(process.path());
            }
        }

        let mut news = Vec::new();
        for process in &self.trace.processes {
            if let Some(progress) = self.progress.get_mut(process.path()) {
                news.push(progress.scan(process, since(process)));
            }
        }
        Ok((&self.trace, news))
    }

    fn reopen_if_stale(&mut self) -> Result {
        let folders = process_folders(&self.trace.path)?;
        if !self.is_stale && folders == self.folders {
            return Ok(());
        }
        self.trace = Trace::open_last(&self.trace.path, Some(Duration::ZERO))?;
        for process in &self.trace.processes {
            let progress = self.progress.entry(process.path().into()).or_default();
            progress.position.names = process.stored.reached.names;
        }
        // A process that has not described itself yet has to be looked for again.
        let is_read = |name: &String| {
            self.trace
                .processes
                .iter()
                .any(|own| own.path().ends_with(name))
        };
        let is_young = |name: &String| crate::store::is_alive(&self.trace.path.join(name));
        self.is_stale = folders.iter().any(|name| !is_read(name) && is_young(name));
        self.folders = folders;
        Ok(())
    }
}

/// Gives a process its new names, and its new chunks in place of the old ones. Returns `false` if
/// the trace has to be opened again.
fn catch_up(process: &mut Process, progress: &mut Progress, budget: u64) -> bool {
    let reading = Reading {
        from: progress.position,
        budget: Some(budget),
        seen: Some(progress.places.clone()),
        ..Reading::default()
    };
    let path = process.path().to_owned();
    let mut interner = Interner::default();
    // Agents change the numbers of devices, and a description means that the names were rewritten.
    let mut can_go_on = true;
    let read = Stored::read_part(&path, &reading, &mut |entry| {
        can_go_on &= !matches!(entry, Entry::Process(_) | Entry::Agent(_));
        process.add(entry, &mut interner);
    });
    let Ok(mut stored) = read else {
        process.stored.chunks.clear();
        return false;
    };
    if stored.sealed {
        stored.chunks.clear();
    }
    progress.position = stored.reached;
    process.stored = stored;

    let pairs = &mut process.clock_pairs;
    pairs.sort_by_key(|pair| pair.ticks);
    pairs.drain(1..pairs.len().saturating_sub(PAIRS_KEPT).max(1));
    if let Some(timeline) = Timeline::new(pairs, process.shift) {
        process.timeline = timeline;
    }
    can_go_on
}

/// The totals of one scan.
struct Scanned {
    /// Earlier records are not counted.
    since: u64,
    /// By op: how many calls, and their ticks.
    calls: FxHashMap<u16, (u64, u64)>,
    ends: Vec<Done>,
}

impl Progress {
    fn scan<'t>(&mut self, process: &'t Process, since: u64) -> News<'t> {
        let mut chunks = Vec::from_iter(process.stored.chunks.values());
        chunks.retain(|chunk| chunk.start.sequence >= self.place_of(chunk.ring).0);
        let after_gap = self.ticks_after_last_gap(&chunks);
        let whole_since = after_gap.map(|ticks| process.time_of(ticks));
        let whole_since = whole_since.filter(|time| *time > since);
        if self.unfinished.len() > UNFINISHED_LIMIT {
            self.unfinished.clear();
        }
        if !std::mem::replace(&mut self.has_looked, true) || whole_since.is_some() {
            self.learn_unfinished(&process.stored);
        }

        let mut scanned = Scanned {
            since: process.timeline.ticks_at(whole_since.unwrap_or(since)),
            calls: FxHashMap::default(),
            ends: Vec::new(),
        };
        let mut loader = Loader::default();
        let mut words = Vec::new();
        for chunk in chunks {
            if loader.load(chunk, &mut words).is_some() {
                self.scan_chunk(chunk, &words, &mut scanned);
            }
        }

        let mut piece = Piece::default();
        let mut calls = Vec::new();
        for (op, (count, ticks)) in scanned.calls {
            let start = process.timeline.time(&mut piece, scanned.since);
            let end = process
                .timeline
                .time(&mut piece, scanned.since.saturating_add(ticks));
            let function = process.api.get(op);
            calls.extend(function.map(|function| (function, count, end.saturating_sub(start))));
        }
        scanned.ends.sort_by_key(|done| done.key);
        let launches = scanned
            .ends
            .iter()
            .filter_map(|done| self.launch_of(process, done));
        let launches = launches.collect();
        if whole_since.is_some() {
            self.forget_overtaken(&scanned.ends);
        }
        News {
            process,
            whole_since,
            calls,
            launches,
        }
    }

    /// A kernel can wait in its queue for many seconds, and its dispatch be in a part that was not
    /// read. A checkpoint has it.
    fn learn_unfinished(&mut self, stored: &Stored) {
        let Some(checkpoint) = stored
            .cut
            .clone()
            .or_else(|| stored.checkpoint_before(u64::MAX))
        else {
            return;
        };
        for work in &checkpoint.work {
            if work.op == u32::from(record::DISPATCH) {
                self.unfinished.extend(Submitted::of(&work.body, work.tid));
            }
        }
    }

    /// The ends of the kernels that came before these on their queues were passed over.
    fn forget_overtaken(&mut self, ends: &[Done]) {
        let firsts = ends.iter().rev().map(|done| (queue_of(done.key), done.key));
        let firsts = BTreeMap::from_iter(firsts);
        self.unfinished
            .retain(|key, _| firsts.get(&queue_of(*key)).is_none_or(|first| key > first));
    }

    fn place_of(&self, ring: u32) -> (u64, usize) {
        self.places.get(&ring).copied().unwrap_or_default()
    }

    /// The start of the latest chunk whose ring lacks the one before it.
    fn ticks_after_last_gap(&self, chunks: &[&Chunk]) -> Option<u64> {
        let mut latest = None;
        let mut previous: Option<&Chunk> = None;
        for chunk in chunks {
            let (sequence, words) = match previous.filter(|before| before.ring == chunk.ring) {
                Some(before) => (before.start.sequence, 1),
                None => self.place_of(chunk.ring),
            };
            if chunk.start.sequence > sequence + u64::from(words > 0) {
                latest = latest.max(Some(chunk.ticks));
            }
            previous = Some(chunk);
        }
        latest
    }

    fn scan_chunk(&mut self, chunk: &Chunk, words: &[u64], scanned: &mut Scanned) {
        let (sequence, seen) = self.place_of(chunk.ring);
        let is_begun = sequence == chunk.start.sequence && seen > 0;
        let skipped = if is_begun {
            seen - ChunkStart::RECORD_WORDS
        } else {
            0
        };
        let Some(new_words) = words.get(skipped..) else {
            return;
        };
        let place = (chunk.start.sequence, words.len() + ChunkStart::RECORD_WORDS);
        self.places.insert(chunk.ring, place);

        let (depth, outermost) = self.open_calls.entry(chunk.ring).or_default();
        if !is_begun {
            let goes_on = chunk.start.sequence == sequence + 1 && *depth == chunk.start.depth;
            *outermost = outermost.filter(|_| goes_on);
            *depth = chunk.start.depth;
        }
        for Record { op, time, body } in Records(new_words) {
            if op < OP_LIMIT {
                if *depth == 0 {
                    *outermost = Some((op, time));
                }
                *depth = depth.saturating_add(1);
            } else if op < record::CHUNK {
                *depth = depth.saturating_sub(1);
                if let Some((op, start)) = outermost.take_if(|_| *depth == 0)
                    && time >= scanned.since
                {
                    let (count, ticks) = scanned.calls.entry(op).or_default();
                    *count += 1;
                    *ticks = ticks.saturating_add(time.saturating_sub(start));
                }
            } else if op == record::DISPATCH {
                self.unfinished.extend(Submitted::of(body, chunk.start.tid));
            } else if op == record::DONE
                && let Some(done) = Done::from_words(body)
            {
                let times = done.times.filter(|_| time >= scanned.since);
                scanned.ends.push(Done { times, ..done });
            }
        }
    }

    fn launch_of<'t>(&mut self, process: &'t Process, done: &Done) -> Option<Launch<'t>> {
        let submitted = self.unfinished.remove(&done.key).unwrap_or(Submitted {
            packet: Dispatch {
                key: done.key,
                ..Dispatch::default()
            },
            kernarg: Vec::new(),
            tid: 0,
        });
        let (start, end) = done.times?;
        Some(Launch {
            process,
            packet: submitted.packet,
            kernel: process.code.kernels.get(&submitted.packet.kernel),
            // A copy has no queue.
            gpu: Some(process.agent_of_queue(queue_of(done.key))?),
            origin: Origin {
                tid: submitted.tid,
                ..Origin::default()
            },
            ending: Ending::Timed(process.aligned(start), process.aligned(end)),
            kernarg: submitted.kernarg,
            pointers: Vec::new(),
        })
    }
}
