//! The slices of the report's timeline. When there are too many, short neighbours are merged.

use hsatap_tensile::gemm::Problem;
use hsatap_trace::launch::Origin;
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::walk::Event;
use rustc_hash::FxHashMap;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::answers::gemms::describe;
use crate::exchange::lanes::{Lanes, gpu_track};

/// The most slices that a report holds, which makes a file of about 10 MB.
const BUDGET: usize = 400_000;
const NAME_LIMIT: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Track {
    Ranges(u32),
    Thread(u32),
    /// A GPU, a queue unless it is for copies, and a stream.
    Gpu(Option<u32>, std::cmp::Reverse<Option<u32>>, Option<u64>),
}

#[derive(Clone, Copy)]
struct Slice {
    start: u64,
    end: u64,
    /// Of the longest event in it.
    name: u32,
    longest: u64,
    count: u64,
    /// The call that it is, or that it came from. 0 once it is merged.
    call: u64,
}

impl Slice {
    /// Takes in the next one, if together they are no longer than `resolution`.
    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        let fits = next.end.max(self.end).saturating_sub(self.start) < resolution;
        if fits {
            let (longest, name) = (self.longest, self.name).max((next.longest, next.name));
            *self = Self {
                end: next.end.max(self.end),
                name,
                longest,
                count: self.count + next.count,
                call: 0,
                ..*self
            };
        }
        fits
    }
}

struct Lane {
    key: (usize, Track, usize),
    process: String,
    label: String,
    slices: Vec<Slice>,
}

#[derive(Default)]
pub struct Timeline {
    origin: u64,
    resolution: u64,
    total: usize,
    lanes: Vec<Lane>,
    places: FxHashMap<(usize, Track, usize), usize>,
    taken: Lanes<(usize, Track)>,
    names: FxHashMap<String, u32>,
    thread_names: FxHashMap<(usize, u32), String>,
}

impl Timeline {
    pub fn new(origin: u64) -> Self {
        Self {
            origin,
            ..Self::default()
        }
    }

    #[inline]
    pub fn add(
        &mut self,
        process: &Process,
        event: &Event,
        names: &ShortNames,
        problem: Option<&Problem>,
    ) {
        let gpu = |gpu, queue: Option<u32>, origin: &Origin| {
            let stream = origin.stream.filter(|_| queue.is_some());
            Track::Gpu(
                gpu,
                std::cmp::Reverse(queue.map(|queue| if stream.is_some() { 0 } else { queue })),
                stream,
            )
        };
        match event {
            Event::Call(call) if call.depth == 0 && call.function.api != "roctx" => {
                self.push(
                    process,
                    Track::Thread(call.tid),
                    &call.function.name,
                    call.end.map(|end| (call.start, end)),
                    Some(call.id),
                );
            }
            Event::Launch(launch) => {
                let (name, track) = (
                    problem.map(|problem| format!("gemm {}", describe(problem))),
                    gpu(
                        launch.gpu.map(|gpu| gpu.index),
                        Some(launch.queue()),
                        &launch.origin,
                    ),
                );
                self.push(
                    process,
                    track,
                    name.as_deref().unwrap_or(names.of(launch.symbol())),
                    launch.ending.span(),
                    launch.origin.call,
                );
            }
            Event::Transfer(copy) => {
                let track = gpu(copy.gpus[1].or(copy.gpus[0]), None, &copy.origin);
                self.push(
                    process,
                    track,
                    copy.direction.unwrap_or("copy"),
                    copy.ending.span(),
                    copy.origin.call,
                );
            }
            Event::Range(range) => self.push(
                process,
                Track::Ranges(range.tid),
                &range.name,
                range.end.map(|end| (range.start, end)),
                None,
            ),
            Event::Thread(tid, name) => {
                _ = self
                    .thread_names
                    .insert((process.index, *tid), name.to_string())
            }
            _ => {}
        }
    }

    fn push(
        &mut self,
        process: &Process,
        track: Track,
        name: &str,
        span: Option<(u64, u64)>,
        call: Option<u64>,
    ) {
        let Some([start, end]) = span.map(|(start, end)| {
            [start, end.max(start)].map(|time| time.saturating_sub(self.origin))
        }) else {
            return;
        };
        let name = self.names.get(name).copied().unwrap_or_else(|| {
            let next = self.names.len();
            *self
                .names
                .entry(
                    if next < NAME_LIMIT {
                        name
                    } else {
                        "(other names)"
                    }
                    .into(),
                )
                .or_insert(next as u32)
        });
        let key = (
            process.index,
            track,
            self.taken.place((process.index, track), start, end),
        );
        let place = *self.places.entry(key).or_insert_with(|| {
            let label = match track {
                Track::Ranges(tid) => format!("ranges of {tid}"),
                Track::Thread(tid) => format!(
                    "thread {tid} {}",
                    self.thread_names
                        .get(&(process.index, tid))
                        .map_or("", |name| name)
                ),
                Track::Gpu(gpu, queue, stream) => gpu_track(process, gpu, stream, queue.0),
            };
            self.lanes.push(Lane {
                key,
                process: process.label(),
                label,
                slices: Vec::new(),
            });
            self.lanes.len() - 1
        });
        let (slices, slice) = (
            &mut self.lanes[place].slices,
            Slice {
                start,
                end,
                name,
                longest: end - start,
                count: 1,
                call: call.unwrap_or(0),
            },
        );
        if !slices
            .last_mut()
            .is_some_and(|last| last.absorb(&slice, self.resolution))
        {
            slices.push(slice);
            self.total += 1;
        }
        while self.total > BUDGET + self.lanes.len() && self.resolution < u64::MAX {
            self.resolution = self.resolution.saturating_mul(2).max(1000);
            self.lanes.iter_mut().for_each(|lane| {
                lane.slices
                    .dedup_by(|next, last| last.absorb(next, self.resolution))
            });
            self.total = self.lanes.iter().map(|lane| lane.slices.len()).sum();
        }
    }
}

/// Each slice is five numbers: how long after the previous one it starts, its length, its name, its
/// count, and how far its call's ID is from the previous one's.
impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut lanes = Vec::from_iter(&self.lanes);
        // A range closes after those within it, so the outer ones have the later lanes.
        lanes.sort_by_key(
            |Lane {
                 key: (process, track, lane),
                 ..
             }| {
                (
                    *process,
                    *track,
                    if matches!(track, Track::Ranges(_)) {
                        !*lane
                    } else {
                        *lane
                    },
                )
            },
        );
        let lanes = lanes.into_iter().map(|lane| {
            let mut last = (0u64, 0u64);
            let numbers = lane.slices.iter().flat_map(|slice| {
                let (start, call) = std::mem::replace(&mut last, (slice.start, slice.call));
                [
                    slice.start.wrapping_sub(start),
                    slice.end - slice.start,
                    slice.name.into(),
                    slice.count,
                    slice.call.wrapping_sub(call),
                ]
                .map(|number| number as i64)
            });
            (
                &lane.process,
                &lane.label,
                matches!(lane.key.1, Track::Thread(_)),
                numbers.collect::<Vec<_>>(),
            )
        });
        let mut names = Vec::from_iter(&self.names);
        names.sort_by_key(|(_, number)| **number);
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("resolution", &self.resolution)?;
        map.serialize_entry(
            "names",
            &names.into_iter().map(|(name, _)| name).collect::<Vec<_>>(),
        )?;
        map.serialize_entry("lanes", &lanes.collect::<Vec<_>>())?;
        map.end()
    }
}
