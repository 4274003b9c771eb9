//! Buffers of completed calls, dispatches and copies, and the thread that delivers them.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use crossbeam_queue::ArrayQueue;
use hsatap_plugin::abi::{self, BufferCallback, Record};

use super::calls;
use super::contexts::{self, Sink};
use crate::per_process::PerProcess;
use crate::sync::{wait, wake};
use crate::sys;

const PERIOD: Duration = Duration::from_millis(100);
const BATCH: usize = 4096;

/// A dispatch or a copy in flight, and the subscriptions that were collecting when it began.
pub type Note = (u64, Record);

pub struct Buffer {
    queue: PerProcess<OnceLock<ArrayQueue<Record>>>,
    capacity: usize,
    callback: BufferCallback,
    data: usize,
    pub dropped: AtomicU64,
    reported: AtomicU64,
}

#[derive(Default)]
struct Courier {
    running: OnceLock<bool>,
    /// Counts requests for a round, and says which have been served.
    requested: AtomicU32,
    served: AtomicU32,
    is_asked: AtomicBool,
}

static COURIER: PerProcess<Courier> = PerProcess::new();

thread_local! {
    static IS_COURIER: Cell<bool> = const { Cell::new(false) };
}

fn all() -> impl Iterator<Item = &'static Buffer> {
    contexts::each(contexts::buffers()).filter_map(|(_, found)| {
        if let Sink::Buffer(buffer) = found.sink {
            Some(buffer)
        } else {
            None
        }
    })
}

impl Buffer {
    pub fn new(capacity: usize, callback: BufferCallback, data: usize) -> &'static Self {
        let (dropped, reported) = Default::default();
        let buffer = Box::leak(Box::new(Self {
            queue: PerProcess::new(),
            capacity,
            callback,
            data,
            dropped,
            reported,
        }));
        buffer.queue();
        buffer
    }

    /// A child of `fork` makes its own, and its own thread, at its first record.
    #[inline]
    fn queue(&self) -> &ArrayQueue<Record> {
        self.queue.get().get_or_init(|| {
            let (_discreet, courier) = (sys::Discreet::new(), COURIER.get());
            courier
                .running
                .get_or_init(|| sys::spawn(c"hsatap-deliver", run, courier));
            ArrayQueue::new(self.capacity)
        })
    }

    fn deliver(&self, batch: &mut Vec<Record>) {
        let Some(queue) = self.queue.peek().and_then(OnceLock::get) else {
            return;
        };
        let mut left = queue.len();
        loop {
            batch.clear();
            batch.extend(std::iter::from_fn(|| queue.pop()).take(left.min(BATCH)));
            left -= batch.len();
            let dropped = self.dropped.load(Relaxed);
            let dropped = dropped - self.reported.swap(dropped, Relaxed);
            if !batch.is_empty() || dropped > 0 {
                let pointers: Vec<*const Record> = batch.iter().map(std::ptr::from_ref).collect();
                // SAFETY: these are the plugin's own function and data, and live records.
                calls::as_callback(|| unsafe {
                    (self.callback)(
                        pointers.as_ptr(),
                        pointers.len(),
                        dropped,
                        self.data as abi::Data,
                    )
                });
            }
            if left == 0 || batch.is_empty() {
                return;
            }
        }
    }
}

/// A record of some domain, from a correlation ID, a stream and an external ID.
#[inline]
pub fn note(domain: u32, [correlation_id, stream, external_id]: [u64; 3]) -> Record {
    let mut record = Record::default();
    (record.size, record.domain) = (size_of::<Record>() as u32, domain);
    (record.correlation_id, record.stream, record.external_id) =
        (correlation_id, stream, external_id);
    record
}

/// Gives a record to the buffers among some subscriptions.
pub fn offer(watchers: u64, record: &Record) {
    for (_, subscription) in contexts::each(watchers & contexts::buffers()) {
        let Sink::Buffer(buffer) = subscription.sink else {
            continue;
        };
        let queue = buffer.queue();
        if queue.push(*record).is_err() {
            buffer.dropped.fetch_add(1, Relaxed);
        }
        if let Some(courier) = COURIER
            .peek()
            .filter(|courier| !courier.is_asked.load(Relaxed) && 2 * queue.len() >= buffer.capacity)
        {
            courier.ask();
        }
    }
}

/// A dispatch or a copy that some buffers were collecting has finished.
pub fn complete((watchers, mut record): Note, times: Option<(u64, u64)>) {
    (record.start_ns, record.end_ns) = times.unwrap_or_default();
    if !contexts::have_finished() {
        offer(watchers, &record);
    }
}

impl Courier {
    fn ask(&self) -> u32 {
        self.is_asked.store(true, Relaxed);
        let ticket = self.requested.fetch_add(1, AcqRel).wrapping_add(1);
        wake(&self.requested);
        ticket
    }
}

fn run(courier: &'static Courier) {
    IS_COURIER.set(true);
    let mut batch = Vec::new();
    loop {
        courier.is_asked.store(false, Relaxed);
        let ticket = courier.requested.load(Acquire);
        all().for_each(|buffer| buffer.deliver(&mut batch));
        courier.served.store(ticket, Release);
        wake(&courier.served);
        wait(&courier.requested, ticket, PERIOD);
    }
}

/// Waits until every buffer has been delivered, unless this is the thread that delivers.
pub fn flush() -> bool {
    let Some(courier) = COURIER
        .peek()
        .filter(|courier| courier.running.get() == Some(&true) && !IS_COURIER.get())
    else {
        return !IS_COURIER.get();
    };
    let ticket = courier.ask();
    while let served = courier.served.load(Acquire)
        && (served.wrapping_sub(ticket) as i32) < 0
    {
        wait(&courier.served, served, PERIOD);
    }
    true
}

pub fn forget_after_fork() {
    COURIER.forget();
    all().for_each(|buffer| buffer.queue.forget());
}
