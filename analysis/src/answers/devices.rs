//! The use of each physical GPU, by all processes together.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::mpsc::sync_channel;
use std::{io, mem, thread};

use hsatap_trace::device::Device;
use hsatap_trace::launch::Launch;
use hsatap_trace::process::Process;
use hsatap_trace::walk::{Calls, Event, OwnedEvent};
use hsatap_trace::{Result, Trace};

use crate::answers::idle::{Coverage, GpuUse, Period, StartOrder};
use crate::parallel;

/// A process that shares a GPU is read on a thread of its own if it has this many chunks.
const CHUNKS_FOR_A_THREAD: u64 = 2;
/// Such a thread hands over this many kernels at a time, and may be this many batches ahead.
const BATCH_LEN: usize = 2048;
const WAITING_BATCHES: usize = 4;

/// One physical GPU that ran kernels.
#[non_exhaustive]
pub struct DeviceUse<'t> {
    /// The GPU.
    pub device: &'t Device,
    /// The processes whose kernels ran on it.
    pub processes: Vec<&'t Process>,
    /// From the start of the first of those kernels to the end of the last.
    pub period: Period,
    /// For how long at least one of them ran.
    pub busy: u64,
    /// At most how much of the rest is not on record.
    pub not_recorded: u64,
}

impl DeviceUse<'_> {
    /// The time in its period in which it surely ran no kernel of any traced process.
    pub fn surely_idle(&self) -> u64 {
        let idle = self.period.length().saturating_sub(self.busy);
        idle.saturating_sub(self.not_recorded)
    }

    /// Whether several processes ran kernels on it.
    pub fn is_shared(&self) -> bool {
        self.processes.len() > 1
    }
}

/// Gathers what each process did on each GPU.
#[derive(Default)]
pub(super) struct Devices<'t>(BTreeMap<usize, DeviceUse<'t>>);

impl<'t> Devices<'t> {
    pub fn add(&mut self, process: &'t Process, gpu: u32, gpu_use: &GpuUse) {
        let (Some(device), Some(period)) = (process.device(gpu), gpu_use.period()) else {
            return;
        };
        let device_use = self.0.entry(device.number).or_insert(DeviceUse {
            device,
            processes: Vec::new(),
            period,
            busy: 0,
            not_recorded: 0,
        });
        device_use.processes.push(process);
        device_use.period.start = device_use.period.start.min(period.start);
        device_use.period.end = device_use.period.end.max(period.end);
        device_use.busy = device_use.busy.saturating_add(gpu_use.busy);
        device_use.not_recorded = device_use
            .not_recorded
            .saturating_add(gpu_use.not_recorded());
    }

    /// Kernels of two processes can run at once, so the processes that share a GPU are read again,
    /// side by side.
    pub fn finish(self, trace: &'t Trace, window: Period) -> Vec<DeviceUse<'t>> {
        let mut all = Vec::from_iter(self.0.into_values());
        for (place, busy) in busy_times_of_shared(trace, &all, window) {
            let device_use = &mut all[place];
            device_use.busy = busy;
            let idle = device_use.period.length().saturating_sub(device_use.busy);
            device_use.not_recorded = device_use.not_recorded.min(idle);
        }
        all
    }
}

/// The place of each shared GPU, with its busy time. They are read on all cores.
fn busy_times_of_shared<'t>(
    trace: &'t Trace,
    all: &[DeviceUse<'t>],
    window: Period,
) -> Vec<(usize, u64)> {
    let mut by_first_process: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (place, shared) in all.iter().enumerate().filter(|(_, gpu)| gpu.is_shared()) {
        let first = shared.processes[0].index;
        by_first_process.entry(first).or_default().push(place);
    }
    let firsts = by_first_process.values();
    let firsts = Vec::from_iter(firsts.map(|places| all[places[0]].processes[0]));
    let runs = parallel::in_runs(&firsts, |run| {
        let places = run.iter().flat_map(|first| &by_first_process[&first.index]);
        Vec::from_iter(places.map(|place| (*place, busy_together(trace, &all[*place], window))))
    });
    runs.concat()
}

#[derive(Clone, Copy)]
struct Kernel {
    submitted: u64,
    ran: Period,
}

/// Which kernels count towards the busy time of one GPU.
#[derive(Clone, Copy)]
struct Wanted {
    device: usize,
    window: Period,
}

impl Wanted {
    fn kernel_of(self, launch: &Launch) -> Option<Kernel> {
        let (start, end) = launch.ending.span()?;
        let ran = Period { start, end }.within(self.window);
        let counts = launch.device()?.number == self.device && ran.start <= ran.end;
        let submitted = launch.origin.submitted;
        counts.then_some(Kernel { submitted, ran })
    }
}

/// The kernels of one process, in the order of their submission.
type Kernels<'t> = Box<dyn Iterator<Item = Kernel> + 't>;

fn busy_together<'t>(trace: &'t Trace, device_use: &DeviceUse<'t>, window: Period) -> u64 {
    let device = device_use.device.number;
    let wanted = Wanted { device, window };
    thread::scope(|threads| {
        let mut sources = Vec::new();
        for process in &device_use.processes {
            let kernels = read_on_thread(threads, trace, process, wanted);
            let kernels = kernels.unwrap_or_else(|| read_here(trace, process, wanted));
            sources.push(kernels.peekable());
        }
        time_covered_by(sources)
    })
}

fn read_here<'t>(trace: &'t Trace, process: &'t Process, wanted: Wanted) -> Kernels<'t> {
    let events = trace.events_of(process, Calls::ByEnd);
    Box::new(events.filter_map(move |event| match event {
        OwnedEvent::Launch(launch) => wanted.kernel_of(&launch),
        _ => None,
    }))
}

/// It is `None` if the process is too short to be worth a thread, or none can be had.
fn read_on_thread<'s, 't: 's>(
    threads: &'s thread::Scope<'s, '_>,
    trace: &'t Trace,
    process: &'t Process,
    wanted: Wanted,
) -> Option<Kernels<'t>> {
    if process.chunk_count() < CHUNKS_FOR_A_THREAD {
        return None;
    }
    let (sender, receiver) = sync_channel(WAITING_BATCHES);
    let read = move || -> Result {
        let send = |batch| sender.send(batch).map_err(io::Error::other);
        let mut batch = Vec::new();
        trace.walk(process, Calls::ByEnd, |event| {
            if let Event::Launch(launch) = event {
                batch.extend(wanted.kernel_of(launch));
                if batch.len() == BATCH_LEN {
                    send(mem::take(&mut batch))?;
                }
            }
            Ok(())
        })?;
        Ok(send(batch)?)
    };
    thread::Builder::new().spawn_scoped(threads, read).ok()?;
    Some(Box::new(receiver.into_iter().flatten()))
}

/// For how long at least one of the kernels ran.
fn time_covered_by(mut sources: Vec<Peekable<Kernels>>) -> u64 {
    let mut waiting = StartOrder::default();
    let mut coverage = Coverage::default();
    let mut is_over = false;
    while !is_over {
        match take_earliest(&mut sources) {
            Some(kernel) => waiting.push(kernel.submitted, kernel.ran.start, kernel.ran),
            None => {
                waiting.close();
                is_over = true;
            }
        }
        while let Some(ran) = waiting.pop() {
            coverage.add(ran);
        }
    }
    coverage.covered
}

/// The kernel that was submitted first, of the next ones of some processes.
fn take_earliest(sources: &mut [Peekable<impl Iterator<Item = Kernel>>]) -> Option<Kernel> {
    let next_submissions = sources
        .iter_mut()
        .enumerate()
        .filter_map(|(place, source)| Some((source.peek()?.submitted, place)));
    let (_submitted, place) = next_submissions.min()?;
    sources[place].next()
}
