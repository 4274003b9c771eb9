//! The lanes of one process. A lane is one row of a track, such as a stream or a thread.

use std::cmp::Reverse;

use hsatap_trace::Result;
use hsatap_trace::process::Process;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::block::{BLOCK_LEN, Block, Extras, Slice};
use super::kinds::Category;
use super::parts::{Content, Parts};
use crate::exchange::tracks::{GpuTrack, RowChooser};

/// How many streams of a process are shown above its other tracks.
const LEADING_STREAM_COUNT: usize = 8;

/// One heading among the lanes of a process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Track {
    Kernels {
        gpu: Option<u32>,
        track: GpuTrack,
        is_untimed: bool,
    },
    Collectives {
        rank: u32,
    },
    Copies {
        track: GpuTrack,
        is_untimed: bool,
    },
    Memory,
    Ranges {
        tid: u32,
    },
    Thread {
        tid: u32,
    },
}

impl Track {
    fn category(self) -> Category {
        match self {
            Self::Kernels { .. } => Category::Kernel,
            Self::Collectives { .. } => Category::Collective,
            Self::Copies { .. } => Category::Copy,
            Self::Memory => Category::Memory,
            Self::Ranges { .. } => Category::Range,
            Self::Thread { .. } => Category::Call,
        }
    }

    fn extras(self) -> Extras {
        match self {
            Self::Memory => Extras::Heights,
            Self::Ranges { .. } | Self::Thread { .. } => Extras::Details(Content::HostDetails),
            _ => Extras::Details(Content::WorkDetails),
        }
    }
}

/// A process, as the page shows it.
#[derive(Serialize)]
pub struct Group {
    run: usize,
    label: String,
    process: usize,
    pid: u32,
    rank: Option<u32>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    category: Category,
    label: String,
    /// Its place among the lanes of its track.
    depth: usize,
    /// The process's number for the GPU, if it has kernels.
    gpu: Option<u32>,
    blocks: Vec<Block>,
}

#[derive(Default)]
struct OpenLane {
    blocks: Vec<Block>,
    /// The events that are in no block yet.
    slices: Vec<Slice>,
    /// The sum of the durations of all its events.
    time: i64,
}

impl OpenLane {
    fn end_block(&mut self, track: Track, parts: &mut Parts) -> Result {
        let mut slices = std::mem::take(&mut self.slices);
        if !slices.is_empty() {
            let block = Block::new(&mut slices, track.extras(), parts)?;
            self.blocks.push(block);
        }
        Ok(())
    }
}

/// The tracks of kernels, the busiest first, each with its place in that order.
fn rank_kernel_tracks(lanes: &[((Track, usize), OpenLane)]) -> FxHashMap<Track, usize> {
    let mut times: FxHashMap<Track, i64> = FxHashMap::default();
    for ((track, _row), lane) in lanes {
        if track.category() == Category::Kernel {
            let time = times.entry(*track).or_default();
            *time = time.saturating_add(lane.time);
        }
    }
    let mut tracks = Vec::from_iter(times.keys().copied());
    tracks.sort_by_key(|track| (Reverse(times[track]), *track));
    tracks.into_iter().zip(0..).collect()
}

/// Orders lanes, each with its track and row. A program can have hundreds of streams that do next
/// to nothing, so the busiest come first, and the long tail comes after all else.
fn sort_for_showing(lanes: &mut [((Track, usize), OpenLane)]) {
    let ranks = rank_kernel_tracks(lanes);
    lanes.sort_by_key(|&((track, row), _)| {
        let rank = ranks.get(&track).copied();
        let is_in_tail = rank >= Some(LEADING_STREAM_COUNT);
        // A range closes after those within it, so the outer ones have the later rows.
        let place_in_track = match track {
            Track::Ranges { .. } => usize::MAX - row,
            _ => row,
        };
        (is_in_tail, track.category(), rank, track, place_in_track)
    });
}

pub struct Lanes<'t> {
    pub process: &'t Process,
    pub thread_names: FxHashMap<u32, String>,
    rows: RowChooser<Track>,
    /// By track and row.
    lanes: FxHashMap<(Track, usize), OpenLane>,
}

impl<'t> Lanes<'t> {
    pub fn new(process: &'t Process) -> Self {
        Self {
            process,
            thread_names: FxHashMap::default(),
            rows: RowChooser::default(),
            lanes: FxHashMap::default(),
        }
    }

    /// The first row of a track in which an event hides no other.
    pub fn free_row(&mut self, track: Track, start: u64, end: u64) -> usize {
        self.rows.place(track, start, end)
    }

    pub fn push(&mut self, track: Track, row: usize, slice: Slice, parts: &mut Parts) -> Result {
        let lane = self.lanes.entry((track, row)).or_default();
        lane.slices.push(slice);
        lane.time = lane.time.saturating_add(slice.duration());
        if lane.slices.len() == BLOCK_LEN {
            lane.end_block(track, parts)?;
        }
        Ok(())
    }

    /// Stores the events that are still in memory.
    pub fn end_blocks(&mut self, parts: &mut Parts) -> Result {
        for ((track, _row), lane) in &mut self.lanes {
            lane.end_block(*track, parts)?;
        }
        Ok(())
    }

    pub fn finish(mut self, run: usize, parts: &mut Parts) -> Result<Group> {
        self.end_blocks(parts)?;
        let mut open_lanes = Vec::from_iter(std::mem::take(&mut self.lanes));
        sort_for_showing(&mut open_lanes);

        let mut lanes: Vec<Lane> = Vec::new();
        let mut previous_track = None;
        for ((track, _row), lane) in open_lanes {
            let above = lanes.last().filter(|_| previous_track == Some(track));
            lanes.push(Lane {
                category: track.category(),
                label: self.label(track),
                depth: above.map_or(0, |above| above.depth + 1),
                gpu: match track {
                    Track::Kernels { gpu, .. } => gpu,
                    _ => None,
                },
                blocks: lane.blocks,
            });
            previous_track = Some(track);
        }
        Ok(Group {
            run,
            label: self.process.label(),
            process: self.process.index,
            pid: self.process.about.pid,
            rank: self.process.rank(),
            lanes,
        })
    }

    fn label(&self, track: Track) -> String {
        match track {
            Track::Kernels {
                track, is_untimed, ..
            }
            | Track::Copies { track, is_untimed } => {
                let label = track.label(self.process);
                if is_untimed {
                    format!("no times: {label}")
                } else {
                    label
                }
            }
            Track::Collectives { rank } => format!("collectives of rank {rank}"),
            Track::Memory => "device memory".into(),
            Track::Ranges { tid } => format!("ranges of {tid}"),
            Track::Thread { tid } => match self.thread_names.get(&tid) {
                Some(name) => format!("thread {tid} {name}"),
                None => format!("thread {tid}"),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use hsatap_trace::builder::{ProcessBuilder, trace_of};
    use serde_json::json;

    use crate::filter::Filter;
    use crate::report::Report;

    /// Each lane's label, with the kinds' names and states in its first block.
    fn lanes_of(process: ProcessBuilder) -> Vec<(String, Vec<String>)> {
        let report = Report::new(&trace_of([process]), &Filter::default()).unwrap();
        let index = json!(report.index);
        let mut lanes = Vec::new();
        for lane in index["groups"][0]["lanes"].as_array().unwrap() {
            let mut kinds = Vec::new();
            for counted in lane["blocks"][0]["kinds"].as_array().unwrap() {
                let kind = &index["kinds"][counted[0].as_u64().unwrap() as usize];
                let words = [&kind["name"], &kind["state"]].map(|word| word.as_str());
                kinds.push(Vec::from_iter(words.into_iter().flatten()).join(", "));
            }
            lanes.push((lane["label"].as_str().unwrap().into(), kinds));
        }
        lanes
    }

    #[test]
    fn the_busiest_streams_are_first_and_the_tail_is_after_the_threads() {
        let mut process = ProcessBuilder::new(7);
        for stream in 1..=9 {
            let start = 1000 * stream;
            process.use_stream(0xff00 + stream);
            process.launch("kernel", start, start + 10..start + 20 + stream);
        }
        let lanes = lanes_of(process);
        assert!(lanes[0].0.ends_with("stream 9"));
        assert!(lanes[8].0.starts_with("thread"));
        assert!(lanes[9].0.ends_with("stream 1"));
    }

    #[test]
    fn what_had_not_ended_has_a_slice() {
        let mut process = ProcessBuilder::new(7);
        process.dispatch("endless", 1000);
        process.enter("hipDeviceSynchronize", 2000, &[]);
        let lanes = lanes_of(process);
        assert!(lanes[0].0.starts_with("no times"));
        assert_eq!(lanes[0].1, ["endless, unfinished"]);
        assert_eq!(lanes[1].1, ["hipDeviceSynchronize, in flight"]);
    }

    #[test]
    fn an_outer_range_is_shown_above_those_within_it() {
        let mut process = ProcessBuilder::new(7);
        process.push_range(1000, "outer", 0);
        process.push_range(2000, "inner", 1);
        process.pop_range(3000, 1);
        process.pop_range(4000, 0);
        let lanes = lanes_of(process);
        assert_eq!(lanes[0].1, ["outer"]);
        assert_eq!(lanes[1].1, ["inner"]);
    }
}
