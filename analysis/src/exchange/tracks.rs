//! Where timeline viewers show an event: under which IDs, on which track, and in which of its rows.
//!
//! A track is one heading of a timeline, such as a thread or a stream. A slice is one bar on it.

use std::cmp::Reverse;
use std::hash::Hash;

use hsatap_trace::Trace;
use hsatap_trace::launch::Launch;
use hsatap_trace::process::Process;
use hsatap_trace::streams::Stream;
use hsatap_trace::transfer::Transfer;
use rustc_hash::FxHashMap;

/// Past this many rows on one track, slices share the last.
const ROW_LIMIT: usize = 32;

/// Linux's IDs are below 2^22, so offsets this far apart keep processes apart.
const ID_OFFSET_STEP: u64 = 10_000_000;
/// Offsets repeat after this many, because viewers keep an ID in a signed 32-bit number.
const ID_OFFSET_COUNT: u64 = 200;

/// What to add to the IDs of a process and its threads.
///
/// Viewers take an ID to mean one process or thread, but hosts and containers repeat IDs. The
/// offset is 0 unless the process's IDs could clash with those of an earlier one.
pub fn id_offset(trace: &Trace, process: &Process) -> u64 {
    let earlier = &trace.processes[..process.index];
    let may_clash = earlier.iter().any(|other| {
        other.about.pid == process.about.pid || other.about.host != process.about.host
    });
    if !may_clash {
        return 0;
    }
    process.index as u64 % ID_OFFSET_COUNT * ID_OFFSET_STEP
}

/// What a process's GPUs are called, so that nobody takes virtual times for those of hardware.
pub fn gpu_noun(process: &Process) -> &'static str {
    if process.virtual_driver.is_some() {
        "virtual GPU"
    } else {
        "GPU"
    }
}

/// The GPU that a copy is shown on: that of its destination, or else that of its source.
pub fn gpu_of_copy(copy: &Transfer) -> Option<u32> {
    let [source, destination] = copy.gpus;
    destination.or(source)
}

/// The track of some work on a GPU. Tracks sort in the order in which the report shows them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuTrack {
    gpu: Option<u32>,
    work: GpuWork,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum GpuWork {
    /// The kernels of an HSA queue that came from no HIP stream. The newest queue sorts first.
    Queue(Reverse<u32>),
    /// The kernels of a HIP stream, whichever queues they went through.
    Stream(Stream),
    Copies,
}

impl GpuTrack {
    /// The track of a kernel.
    pub fn of_launch(launch: &Launch) -> Self {
        let work = match launch.stream() {
            Some(stream) => GpuWork::Stream(stream),
            None => GpuWork::Queue(Reverse(launch.queue())),
        };
        let gpu = launch.gpu.map(|gpu| gpu.index);
        Self { gpu, work }
    }

    /// The track of a copy or a fill.
    pub fn of_copy(copy: &Transfer) -> Self {
        Self {
            gpu: gpu_of_copy(copy),
            work: GpuWork::Copies,
        }
    }

    /// Its heading, such as `GPU c1:00.0, stream 2`.
    pub fn label(&self, process: &Process) -> String {
        let work = match self.work {
            GpuWork::Queue(Reverse(queue)) => format!("queue {queue}"),
            GpuWork::Stream(stream) if stream.is_null => "null stream".into(),
            GpuWork::Stream(stream) => format!("stream {}", stream.id),
            GpuWork::Copies => "copies".into(),
        };
        let noun = gpu_noun(process);
        match self.gpu {
            Some(gpu) => format!("{noun} {}, {work}", process.gpu_label(gpu)),
            None => format!("{noun}, {work}"),
        }
    }
}

/// Gives slices that overlap different rows of their track, so that none hides another.
pub struct RowChooser<Track> {
    /// For each track, the end of the latest slice in each of its rows.
    row_ends: FxHashMap<Track, Vec<u64>>,
    row_limit: usize,
}

impl<Track> Default for RowChooser<Track> {
    fn default() -> Self {
        Self {
            row_ends: FxHashMap::default(),
            row_limit: ROW_LIMIT,
        }
    }
}

impl<Track> RowChooser<Track> {
    /// For other tools' viewers, which drop or misdraw slices that overlap.
    pub fn without_limit() -> Self {
        Self {
            row_limit: usize::MAX,
            ..Self::default()
        }
    }
}

impl<Track: Hash + Eq> RowChooser<Track> {
    /// Puts a slice in the first row of its track that is free from `start` on, and returns the row.
    pub fn place(&mut self, track: Track, start: u64, end: u64) -> usize {
        let row_ends = self.row_ends.entry(track).or_default();
        let row = match row_ends.iter().position(|row_end| *row_end <= start) {
            Some(free_row) => free_row,
            None if row_ends.len() == self.row_limit => self.row_limit - 1,
            None => {
                row_ends.push(0);
                row_ends.len() - 1
            }
        };
        row_ends[row] = end;
        row
    }
}

#[cfg(test)]
mod tests {
    use hsatap_trace::builder::{ProcessBuilder, trace_of};
    use hsatap_trace::walk::OwnedEvent;

    use super::*;

    #[test]
    fn a_slice_takes_the_first_free_row_of_its_own_track() {
        let mut rows = RowChooser::default();
        assert_eq!(rows.place("one", 0, 10), 0);
        assert_eq!(rows.place("one", 5, 20), 1);
        assert_eq!(rows.place("other", 5, 20), 0);
        assert_eq!(rows.place("one", 10, 30), 0);
        assert_eq!(rows.place("one", 19, 30), 2);
    }

    #[test]
    fn slices_past_the_limit_share_the_last_row() {
        let mut rows = RowChooser::default();
        for count in 0..2 * ROW_LIMIT {
            assert_eq!(rows.place("one", 0, 10), count.min(ROW_LIMIT - 1));
        }
    }

    #[test]
    fn without_a_limit_no_slices_share_a_row() {
        let mut rows = RowChooser::without_limit();
        for count in 0..2 * ROW_LIMIT {
            assert_eq!(rows.place("one", 0, 10), count);
        }
    }

    #[test]
    fn a_label_names_the_gpu_and_the_work() {
        let mut process = ProcessBuilder::new(1);
        process.launch("on no stream", 100, 110..120);
        process.use_stream(0);
        process.launch("on the null stream", 200, 210..220);
        process.use_stream(0xff00);
        process.use_queue(2);
        process.launch("on another GPU", 300, 310..320);
        let trace = trace_of([process]);

        let mut labels = Vec::new();
        for event in trace.events() {
            if let OwnedEvent::Launch(launch) = event {
                labels.push(GpuTrack::of_launch(&launch).label(launch.process));
            }
        }
        let expected = [
            "GPU 03:00.0, queue 1",
            "GPU 03:00.0, null stream",
            "GPU 04:00.0, stream 2",
        ];
        assert_eq!(labels, expected);
    }
}
