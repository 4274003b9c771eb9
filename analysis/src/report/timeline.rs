//! The slices of the report's timeline. When there are too many, short neighbours are merged.
//!
//! A lane is one row of one track. `report/lanes.js` unpacks what this module serializes.

use hsatap_tensile::gemm::Problem;
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::walk::Event;
use rustc_hash::FxHashMap;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::answers::gemms::describe;
use crate::exchange::tracks::{GpuTrack, RowChooser};

/// The most slices that a report holds, which makes a file of about 10 MB.
const SLICE_LIMIT: usize = 400_000;
/// A program can give each range a new name, so past this many names the rest share one.
const NAME_LIMIT: usize = 50_000;
const OTHER_NAMES: &str = "(other names)";
/// The resolution in nanoseconds at which merging starts. It doubles until the slices are few enough.
const FIRST_RESOLUTION: u64 = 1000;
/// The `call` of a slice that has none, or that stands for several.
const NO_CALL: u64 = 0;

/// The tracks of a process, in the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Track {
    Ranges { tid: u32 },
    Thread { tid: u32 },
    Gpu(GpuTrack),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ProcessTrack {
    process_index: usize,
    track: Track,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LaneKey {
    of: ProcessTrack,
    row: usize,
}

struct Lane {
    key: LaneKey,
    process_label: String,
    label: String,
    slices: Vec<Slice>,
}

/// A call, a range, a kernel or a copy, as the timeline takes it.
struct TimedEvent<'a> {
    track: Track,
    name: &'a str,
    start: u64,
    end: u64,
    call: Option<u64>,
}

/// One bar. Its times count from the start of the trace.
#[derive(Clone, Copy)]
struct Slice {
    start: u64,
    end: u64,
    /// The number of the name of the longest event in it.
    name: u32,
    longest: u64,
    /// How many events it stands for.
    count: u64,
    /// The call that it is, or that it came from.
    call: u64,
}

impl Slice {
    /// Takes in the next one if together they are shorter than `resolution`, and says whether it did.
    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        let end = self.end.max(next.end);
        if end.saturating_sub(self.start) >= resolution {
            return false;
        }
        if (next.longest, next.name) > (self.longest, self.name) {
            self.longest = next.longest;
            self.name = next.name;
        }
        self.end = end;
        self.count += next.count;
        self.call = NO_CALL;
        true
    }
}

#[derive(Default)]
pub struct Timeline {
    origin: u64,
    /// Neighbours within this many nanoseconds are merged. It is 0 while all slices fit.
    resolution: u64,
    slice_count: usize,
    lanes: Vec<Lane>,
    lane_indices: FxHashMap<LaneKey, usize>,
    rows: RowChooser<ProcessTrack>,
    name_numbers: FxHashMap<String, u32>,
    thread_names: FxHashMap<ProcessTrack, String>,
}

impl Timeline {
    pub fn new(origin: u64) -> Self {
        Self {
            origin,
            ..Self::default()
        }
    }

    /// Adds an event, unless it has no end. `problem` is the GEMM that it solves, if it is one.
    #[inline]
    pub fn add(
        &mut self,
        process: &Process,
        event: &Event,
        names: &ShortNames,
        problem: Option<&Problem>,
    ) {
        match event {
            // ROCTx's calls are shown as the ranges that they make.
            Event::Call(call) if call.depth == 0 && call.function.api != "roctx" => {
                let Some(end) = call.end else { return };
                let event = TimedEvent {
                    track: Track::Thread { tid: call.tid },
                    name: &call.function.name,
                    start: call.start,
                    end,
                    call: Some(call.id),
                };
                self.push(process, &event);
            }
            Event::Launch(launch) => {
                let Some((start, end)) = launch.ending.span() else {
                    return;
                };
                let gemm_name = problem.map(|problem| format!("gemm {}", describe(problem)));
                let event = TimedEvent {
                    track: Track::Gpu(GpuTrack::of_launch(launch)),
                    name: gemm_name.as_deref().unwrap_or(names.of(launch.symbol())),
                    start,
                    end,
                    call: launch.origin.call,
                };
                self.push(process, &event);
            }
            Event::Transfer(copy) => {
                let Some((start, end)) = copy.ending.span() else {
                    return;
                };
                let event = TimedEvent {
                    track: Track::Gpu(GpuTrack::of_copy(copy)),
                    name: copy.direction.unwrap_or("copy"),
                    start,
                    end,
                    call: copy.origin.call,
                };
                self.push(process, &event);
            }
            Event::Range(range) => {
                let Some(end) = range.end else { return };
                let event = TimedEvent {
                    track: Track::Ranges { tid: range.tid },
                    name: &range.name,
                    start: range.start,
                    end,
                    call: None,
                };
                self.push(process, &event);
            }
            Event::Thread(tid, name) => {
                let thread = ProcessTrack {
                    process_index: process.index,
                    track: Track::Thread { tid: *tid },
                };
                self.thread_names.insert(thread, name.to_string());
            }
            _ => {}
        }
    }

    fn push(&mut self, process: &Process, event: &TimedEvent) {
        let start = event.start.saturating_sub(self.origin);
        let end = event.end.max(event.start).saturating_sub(self.origin);
        let slice = Slice {
            start,
            end,
            name: self.name_number(event.name),
            longest: end - start,
            count: 1,
            call: event.call.unwrap_or(NO_CALL),
        };
        let of = ProcessTrack {
            process_index: process.index,
            track: event.track,
        };
        let row = self.rows.place(of, start, end);
        let lane = self.lane_index(process, LaneKey { of, row });

        let slices = &mut self.lanes[lane].slices;
        let is_merged = slices
            .last_mut()
            .is_some_and(|last| last.absorb(&slice, self.resolution));
        if !is_merged {
            slices.push(slice);
            self.slice_count += 1;
        }
        // No resolution can leave a lane with less than one slice.
        while self.slice_count > SLICE_LIMIT + self.lanes.len() && self.resolution < u64::MAX {
            self.merge_more();
        }
    }

    fn name_number(&mut self, name: &str) -> u32 {
        if let Some(number) = self.name_numbers.get(name) {
            return *number;
        }
        let count = self.name_numbers.len();
        let name = if count < NAME_LIMIT {
            name
        } else {
            OTHER_NAMES
        };
        *self.name_numbers.entry(name.into()).or_insert(count as u32)
    }

    /// A lane's place in `lanes`. The first use adds it.
    fn lane_index(&mut self, process: &Process, key: LaneKey) -> usize {
        if let Some(index) = self.lane_indices.get(&key) {
            return *index;
        }
        let label = match key.of.track {
            Track::Ranges { tid } => format!("ranges of {tid}"),
            Track::Thread { tid } => {
                let name = self.thread_names.get(&key.of).map_or("", String::as_str);
                format!("thread {tid} {name}")
            }
            Track::Gpu(track) => track.label(process),
        };
        let index = self.lanes.len();
        self.lane_indices.insert(key, index);
        self.lanes.push(Lane {
            key,
            process_label: process.label(),
            label,
            slices: Vec::new(),
        });
        index
    }

    fn merge_more(&mut self) {
        self.resolution = self.resolution.saturating_mul(2).max(FIRST_RESOLUTION);
        self.slice_count = 0;
        for lane in &mut self.lanes {
            lane.slices
                .dedup_by(|next, kept| kept.absorb(next, self.resolution));
            self.slice_count += lane.slices.len();
        }
    }
}

impl Lane {
    /// Where it stands among the lanes of its track.
    fn order_in_track(&self) -> isize {
        let row = self.key.row as isize;
        // A range closes after those within it, so the outer ones have the later rows.
        match self.key.of.track {
            Track::Ranges { .. } => -row,
            _ => row,
        }
    }

    /// Five numbers for each slice: how long after the previous one it starts, its length, its name,
    /// its count, and how far its call's ID is from the previous one's. Differences keep the file small.
    fn packed_slices(&self) -> Vec<i64> {
        let mut numbers = Vec::new();
        let mut previous_start = 0;
        let mut previous_call = 0;
        for slice in &self.slices {
            numbers.extend([
                slice.start.wrapping_sub(previous_start) as i64,
                (slice.end - slice.start) as i64,
                slice.name.into(),
                slice.count as i64,
                slice.call.wrapping_sub(previous_call) as i64,
            ]);
            previous_start = slice.start;
            previous_call = slice.call;
        }
        numbers
    }
}

impl Serialize for Lane {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let is_host = matches!(self.key.of.track, Track::Thread { .. });
        (
            &self.process_label,
            &self.label,
            is_host,
            self.packed_slices(),
        )
            .serialize(out)
    }
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut lanes = Vec::from_iter(&self.lanes);
        lanes.sort_by_key(|lane| (lane.key.of, lane.order_in_track()));
        let mut names = vec![""; self.name_numbers.len()];
        for (name, number) in &self.name_numbers {
            names[*number as usize] = name;
        }

        let mut map = out.serialize_map(None)?;
        map.serialize_entry("resolution", &self.resolution)?;
        map.serialize_entry("names", &names)?;
        map.serialize_entry("lanes", &lanes)?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn push(timeline: &mut Timeline, track: Track, name: &str, start: u64, end: u64) {
        let event = TimedEvent {
            track,
            name,
            start,
            end,
            call: Some(start),
        };
        timeline.push(&Process::default(), &event);
    }

    #[test]
    fn an_outer_range_is_shown_above_those_within_it() {
        let mut timeline = Timeline::new(100);
        let track = Track::Ranges { tid: 1 };
        push(&mut timeline, track, "inner", 110, 120);
        push(&mut timeline, track, "inner", 130, 150);
        push(&mut timeline, track, "outer", 105, 160);

        let data = json!(timeline);
        assert_eq!(data["names"], json!(["inner", "outer"]));
        assert_eq!(data["lanes"][0][3], json!([5, 55, 1, 1, 105]));
        assert_eq!(
            data["lanes"][1][3],
            json!([10, 10, 0, 1, 110, 20, 20, 0, 1, 20])
        );
    }

    #[test]
    fn merging_keeps_the_slices_few_and_still_counts_every_event() {
        let mut timeline = Timeline::new(0);
        let event_count = SLICE_LIMIT as u64 + 10;
        for number in 0..event_count {
            push(
                &mut timeline,
                Track::Thread { tid: 1 },
                "call",
                100 * number,
                100 * number + 50,
            );
        }

        let slices = &timeline.lanes[0].slices;
        assert_eq!(timeline.resolution, FIRST_RESOLUTION);
        assert_eq!(slices.len() as u64, event_count / 10);
        assert!(
            slices
                .iter()
                .all(|slice| slice.count == 10 && slice.call == NO_CALL)
        );
    }
}
