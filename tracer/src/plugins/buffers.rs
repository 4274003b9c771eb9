//! Buffers of completed calls, dispatches and copies, and the thread that delivers them.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use crossbeam_queue::ArrayQueue;
use hsatap_plugin::abi::{BufferCallback, Record};

use super::callbacks::Callback;
use super::calls::{self, PluginContext};
use super::subscriptions::{self, Subscribers};
use crate::os::sync::{wait, wake};
use crate::os::{self, ErrnoGuard, Once, PerProcess};

/// The longest that a record waits to be delivered.
const PERIOD: Duration = Duration::from_millis(100);
/// The most records in one call of a plugin's function.
const BATCH_LEN: usize = 4096;

/// A record that still lacks its times, and the subscriptions that were started when it began.
#[derive(Clone, Copy)]
pub struct PendingRecord {
    subscribers: Subscribers,
    pub record: Record,
}

impl PendingRecord {
    #[inline]
    pub fn new(subscribers: Subscribers, domain: u32, context: PluginContext) -> Self {
        let mut record = Record::default();
        record.size = size_of::<Record>() as u32;
        record.domain = domain;
        record.correlation_id = context.correlation_id;
        record.stream = context.stream;
        record.external_id = context.external_id;
        Self {
            subscribers,
            record,
        }
    }

    /// Gives the record its start and end, and puts it in the buffers.
    pub fn complete(mut self, times: Option<(u64, u64)>) {
        if subscriptions::have_ended() {
            return;
        }
        if let Some((start_ns, end_ns)) = times {
            self.record.start_ns = start_ns;
            self.record.end_ns = end_ns;
        }
        for buffer in self.subscribers.buffers() {
            buffer.push(self.record);
        }
    }
}

pub struct Buffer {
    queue: PerProcess<Once<ArrayQueue<Record>>>,
    capacity: usize,
    callback: Callback<BufferCallback>,
    /// How many records found it full, and how many of those the plugin has been told of.
    dropped: AtomicU64,
    reported_as_dropped: AtomicU64,
}

impl Buffer {
    pub fn new(capacity: usize, callback: Callback<BufferCallback>) -> &'static Self {
        let buffer = Box::leak(Box::new(Self {
            queue: PerProcess::new(),
            capacity,
            callback,
            dropped: AtomicU64::new(0),
            reported_as_dropped: AtomicU64::new(0),
        }));
        // The queue is made now, so that the first record does not have to.
        buffer.queue();
        buffer
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// A child of `fork` makes its own queue, and its own thread, at its first record.
    #[inline]
    fn queue(&self) -> &ArrayQueue<Record> {
        self.queue.get().get_or_init(|| {
            let _errno = ErrnoGuard::new();
            DELIVERY.get().start();
            ArrayQueue::new(self.capacity)
        })
    }

    fn push(&self, record: Record) {
        let queue = self.queue();
        if queue.push(record).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
        if let Some(delivery) = DELIVERY.existing()
            && !delivery.is_requested.load(Relaxed)
            && queue.len() >= self.capacity.div_ceil(2)
        {
            delivery.request_round();
        }
    }

    /// Delivers what is there now, and no more, so that one busy buffer cannot starve the others.
    fn deliver(&self, batch: &mut Vec<Record>) {
        let Some(queue) = self.queue.existing().and_then(Once::get) else {
            return;
        };
        let mut left = queue.len();
        loop {
            batch.clear();
            batch.extend(std::iter::from_fn(|| queue.pop()).take(left.min(BATCH_LEN)));
            left -= batch.len();

            let dropped = self.dropped();
            let newly_dropped = dropped - self.reported_as_dropped.swap(dropped, Relaxed);
            if !batch.is_empty() || newly_dropped > 0 {
                calls::as_callback(|| self.callback.call(batch, newly_dropped));
            }
            if left == 0 || batch.is_empty() {
                return;
            }
        }
    }
}

/// The thread that goes round the buffers.
#[derive(Default)]
struct Delivery {
    is_running: Once<bool>,
    /// How many rounds have been asked for, and how many of those requests have been served.
    requests: AtomicU32,
    served: AtomicU32,
    /// Spares writers a system call while a request is waiting.
    is_requested: AtomicBool,
}

static DELIVERY: PerProcess<Delivery> = PerProcess::new();

thread_local! {
    static IS_DELIVERY_THREAD: Cell<bool> = const { Cell::new(false) };
}

impl Delivery {
    fn start(&'static self) {
        let spawn = || os::thread::spawn(c"hsatap-deliver", move || self.run());
        self.is_running.get_or_init(spawn);
    }

    /// Returns the number of the request.
    fn request_round(&self) -> u32 {
        self.is_requested.store(true, Relaxed);
        let number = self.requests.fetch_add(1, AcqRel).wrapping_add(1);
        wake(&self.requests);
        number
    }

    fn wait_until_served(&self, number: u32) {
        loop {
            let served = self.served.load(Acquire);
            // The numbers wrap around.
            if served.wrapping_sub(number).cast_signed() >= 0 {
                return;
            }
            wait(&self.served, served, PERIOD);
        }
    }

    fn run(&self) {
        IS_DELIVERY_THREAD.set(true);
        let mut batch = Vec::new();
        loop {
            self.is_requested.store(false, Relaxed);
            let requests = self.requests.load(Acquire);
            for buffer in Subscribers::ALL.buffers() {
                buffer.deliver(&mut batch);
            }
            self.served.store(requests, Release);
            wake(&self.served);
            wait(&self.requests, requests, PERIOD);
        }
    }
}

/// Waits until every buffer has been delivered. Returns `false` on the thread that delivers, which
/// cannot wait for itself.
pub fn flush() -> bool {
    if IS_DELIVERY_THREAD.get() {
        return false;
    }
    if let Some(delivery) = DELIVERY.existing()
        && delivery.is_running.get() == Some(&true)
    {
        delivery.wait_until_served(delivery.request_round());
    }
    true
}

/// The records in the queues are the parent's to deliver.
pub fn forget_after_fork() {
    DELIVERY.forget();
    for buffer in Subscribers::ALL.buffers() {
        buffer.queue.forget();
    }
}
