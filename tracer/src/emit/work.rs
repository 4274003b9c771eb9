//! Work on the GPU: a dispatch or a copy as it is submitted, and its times when it has finished.
//!
//! The trace gets a record of each. A plugin's buffer gets one record for both, at the end.

use hsatap_format::record::{self, ABANDONED, ANNOUNCED, COPY, DISPATCH, DONE, Done, NO_STREAM};
use hsatap_plugin::abi::{DOMAIN_COPY, DOMAIN_DISPATCH};

use super::groups;
use crate::config::mask;
use crate::os::clock;
use crate::os::memory::Readable;
use crate::os::sync::this_thread;
use crate::plugins;
pub use crate::plugins::buffers::PendingRecord;
pub use crate::plugins::calls::PluginContext;
use crate::plugins::subscriptions::{self, Subscribers};
use crate::recorder::thread;

/// No address has this bit or a higher one.
const ADDRESS_BITS: u32 = 47;

/// Where work came from.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The trace's ID for the outermost open call, or 0.
    pub call: u64,
    pub stream: u64,
    /// What tells the call of a launch function from all others, even if it is not recorded, or 0.
    pub launch_call: u64,
    /// Plugins number calls for themselves, since they also run without a trace.
    pub plugin_context: Option<PluginContext>,
    /// Whether kernels were being recorded then, if that is known. Another thread may publish the
    /// packet much later, when the program has paused or resumed.
    pub was_recording: Option<bool>,
}

impl Origin {
    pub const UNKNOWN: Self = Self {
        call: 0,
        stream: NO_STREAM,
        launch_call: 0,
        plugin_context: None,
        was_recording: None,
    };

    /// What the calling thread is doing.
    #[inline(always)]
    pub fn here() -> Self {
        let mut origin = Self::UNKNOWN;
        origin.move_here();
        origin.launch_call = thread::with(|thread| thread.launch_call.get());
        origin
    }

    /// Makes it that, in place. It keeps its launch call, whose arguments are no other's.
    #[inline(always)]
    pub fn move_here(&mut self) {
        thread::with(
            #[inline(always)]
            |thread| {
                let call = thread.outermost_call();
                self.call = call.id;
                self.stream = call.stream;
            },
        );
        self.was_recording = Some(mask::records_kernels());
        self.plugin_context = None;
        if plugins::are_active() {
            self.add_plugin_context();
        }
    }

    #[cold]
    #[inline(never)]
    fn add_plugin_context(&mut self) {
        self.plugin_context = Some(PluginContext::here());
    }

    /// Whether a HIP call made the work. Only HIP calls name a stream.
    #[inline]
    pub fn is_from_hip(&self) -> bool {
        let names_stream = |context: &PluginContext| context.stream != NO_STREAM;
        self.stream != NO_STREAM || self.plugin_context.as_ref().is_some_and(names_stream)
    }

    /// Whether it is the call of a launch function that the calling thread is still in.
    pub fn is_in_open_launch_call(&self) -> bool {
        self.launch_call != 0 && self.launch_call == thread::with(|thread| thread.launch_call.get())
    }

    /// The same for any call of HIP that is known.
    pub fn open_hip_call(&self) -> Option<OpenHipCall> {
        let outermost = thread::with(thread::Thread::outermost_call);
        let is_outermost = outermost.id == self.call && outermost.stream != NO_STREAM;
        (is_outermost || self.is_in_open_launch_call()).then_some(OpenHipCall(()))
    }
}

/// Shows that the calling thread is still in the call of HIP that made a packet.
pub struct OpenHipCall(());

/// The thread enters one of HIP's launch functions.
#[inline]
pub fn begin_launch_call() {
    thread::with(|thread| {
        let count = thread.launch_call_count.get().wrapping_add(1);
        thread.launch_call_count.set(count);
        thread
            .launch_call
            .set(count << ADDRESS_BITS ^ this_thread());
    });
}

#[inline(always)]
pub fn is_in_launch_call() -> bool {
    thread::with(|thread| thread.launch_call.get() != 0)
}

#[inline]
pub fn end_launch_call() {
    thread::with(|thread| thread.launch_call.set(0));
}

/// Who hears of a piece of work. That is settled when it is submitted, so a pause cannot part a
/// dispatch from its times.
#[derive(Clone, Copy)]
pub struct Audience {
    pub is_recorded: bool,
    subscribers: Subscribers,
}

impl Audience {
    #[inline]
    pub fn of_dispatch(origin: &Origin) -> Self {
        Self {
            is_recorded: origin.was_recording.unwrap_or_else(mask::records_kernels),
            subscribers: subscriptions::of_dispatches(),
        }
    }

    pub fn of_copies() -> Self {
        Self {
            is_recorded: mask::records_copies(),
            subscribers: subscriptions::of_copies(),
        }
    }

    #[inline]
    pub fn has_plugins(self) -> bool {
        !self.subscribers.is_empty()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        !self.is_recorded && !self.has_plugins()
    }
}

/// A kernel on its way to the GPU.
pub struct Dispatch {
    /// Its `call`, `stream` and `args_len` are filled in here.
    pub record: record::Dispatch,
    /// The size of a cluster in workgroups, or zeroes.
    pub cluster: [u8; 3],
    pub agent: u64,
}

/// A copy of a kernel's arguments.
pub struct Arguments<'a> {
    pub words: &'a [u64],
    /// In bytes.
    pub len: usize,
    /// Whether the kernel may be launched for a group of GEMMs.
    pub may_be_of_group: bool,
}

/// Records a dispatch with no arguments.
///
/// The benchmark of graph nodes shows the inlining: passed through memory, the small fields are
/// stored one by one and loaded as whole words, and the processor stalls on each.
#[inline(always)]
pub fn dispatch(origin: &Origin, dispatch: &Dispatch, ticks: u64) {
    let words = fixed_words(origin, dispatch, 0);
    thread::with(
        #[inline(always)]
        |thread| thread.record(DISPATCH, ticks, &words),
    );
}

/// Records that a dispatch is about to reach the GPU, so that a kill cannot hide it.
pub fn announce(origin: &Origin, dispatch: &Dispatch, ticks: u64) {
    let words = fixed_words(origin, dispatch, 0);
    thread::with(|thread| thread.record(ANNOUNCED, ticks, &words));
}

/// Records a dispatch with its arguments. A grouped GEMM's table follows them from the next whole
/// word on, and counts as a part of them.
pub fn dispatch_with(origin: &Origin, dispatch: &Dispatch, arguments: &Arguments, ticks: u64) {
    let record_with_table = |table: &Readable| {
        let len = match table.len() {
            0 => arguments.len,
            table_len => size_of_val(arguments.words) + table_len,
        };
        let words = fixed_words(origin, dispatch, len);
        thread::with(|thread| {
            if let Some(mut writer) = thread.begin(words.len() + len.div_ceil(8)) {
                writer.put_all(&words);
                writer.put_all(arguments.words);
                writer.put_bytes(table);
                writer.commit(DISPATCH, ticks);
            }
        });
    };
    match groups::table_address(arguments.words) {
        Some(address) if arguments.may_be_of_group => {
            groups::with_table(address, record_with_table)
        }
        _ => record_with_table(Readable::EMPTY),
    }
}

#[inline(always)]
fn fixed_words(
    origin: &Origin,
    dispatch: &Dispatch,
    args_len: usize,
) -> [u64; record::Dispatch::WORDS] {
    let fixed = record::Dispatch {
        call: origin.call,
        stream: origin.stream,
        args_len: args_len as u32,
        ..dispatch.record
    };
    let mut words = fixed.to_words();
    record::set_cluster(&mut words, dispatch.cluster);
    words
}

/// What plugins are to get when a dispatch has finished.
#[inline]
pub fn pending_dispatch(audience: Audience, origin: &Origin, dispatch: &Dispatch) -> PendingRecord {
    let context = origin.plugin_context.unwrap_or(PluginContext::UNKNOWN);
    let mut pending = PendingRecord::new(audience.subscribers, DOMAIN_DISPATCH, context);
    let fixed = &dispatch.record;
    pending.record.agent = dispatch.agent;
    pending.record.queue_id = record::queue_of(fixed.key);
    pending.record.kernel_id = fixed.kernel;
    pending.record.grid = fixed.grid;
    pending.record.workgroup = fixed.workgroup.map(u32::from);
    pending.record.lds = fixed.lds;
    pending.record.scratch = fixed.scratch;
    pending
}

/// What plugins are to get when a copy that this thread submits has finished.
pub fn pending_copy(audience: Audience, copy: &record::Copy) -> Option<PendingRecord> {
    if !audience.has_plugins() {
        return None;
    }
    let mut pending = PendingRecord::new(audience.subscribers, DOMAIN_COPY, PluginContext::here());
    pending.record.source_agent = copy.agents[0];
    pending.record.agent = copy.agents[1];
    pending.record.source = copy.addresses[0];
    pending.record.destination = copy.addresses[1];
    pending.record.bytes = copy.bytes;
    Some(pending)
}

/// Records a copy that this thread submitted at `ticks`. Its `call` and `stream` are filled in here.
pub fn copy(audience: Audience, copy: &record::Copy, ticks: u64) {
    if !audience.is_recorded {
        return;
    }
    thread::with(|thread| {
        let call = thread.outermost_call();
        let copy = record::Copy {
            call: call.id,
            stream: call.stream,
            ..*copy
        };
        thread.record(COPY, ticks, &copy.to_words());
    });
}

/// Records that the end of a dispatch or a copy will never be known, so that it does not seem stuck.
#[cold]
pub fn abandoned(key: u64, is_recorded: bool) {
    if is_recorded {
        thread::with(|thread| thread.record(ABANDONED, clock::ticks(), &[key]));
    }
}

/// Reports that a dispatch or a copy was seen at `ticks` to have finished.
#[inline]
pub fn done(done: Done, is_recorded: bool, pending: Option<PendingRecord>, ticks: u64) {
    if is_recorded {
        thread::with(|thread| thread.record(DONE, ticks, &done.to_words()));
    }
    if let Some(pending) = pending {
        pending.complete(done.times);
    }
}
