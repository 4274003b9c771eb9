//! Work on the GPU: a dispatch or a copy as it is submitted, and its times when it has finished.
//!
//! The trace gets a record of each. A plugin's buffer gets one record for both, at the end.

use hsatap_format::record::{self, ABANDONED, COPY, DISPATCH, DONE, Done, NO_STREAM};
use hsatap_plugin::abi::{DOMAIN_COPY, DOMAIN_DISPATCH};

use super::groups;
use crate::config::mask;
use crate::os::clock;
use crate::os::memory::{self, Readable};
use crate::plugins;
pub use crate::plugins::buffers::PendingRecord;
pub use crate::plugins::calls::PluginContext;
use crate::plugins::subscriptions::{self, Subscribers};
use crate::recorder::thread;

/// Where work came from.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The trace's ID for the outermost open call, or 0.
    pub call: u64,
    pub stream: u64,
    /// Plugins number calls for themselves, since they also run without a trace.
    pub plugin_context: PluginContext,
    /// Whether kernels were being recorded then, if that is known. Another thread may publish the
    /// packet much later, when the program has paused or resumed.
    pub was_recording: Option<bool>,
}

impl Origin {
    pub const UNKNOWN: Self = Self {
        call: 0,
        stream: NO_STREAM,
        plugin_context: PluginContext::UNKNOWN,
        was_recording: None,
    };

    /// What the calling thread is doing.
    #[inline]
    pub fn here() -> Self {
        let call = thread::with(thread::Thread::outermost_call);
        let plugin_context = if plugins::are_active() {
            PluginContext::here()
        } else {
            PluginContext::UNKNOWN
        };
        Self {
            call: call.id,
            stream: call.stream,
            plugin_context,
            was_recording: Some(mask::records_kernels()),
        }
    }

    /// Whether a HIP call made the work. Only HIP calls name a stream.
    #[inline]
    pub fn is_from_hip(&self) -> bool {
        self.stream != NO_STREAM || self.plugin_context.stream != NO_STREAM
    }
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
    pub args_address: u64,
    /// How many bytes of the arguments to copy.
    pub args_len: u32,
    /// Whether the kernel may be launched for a group of GEMMs.
    pub takes_groups: bool,
}

/// Records a dispatch.
///
/// The benchmark of graph nodes shows the inlining: passed through memory, the small fields are
/// stored one by one and loaded as whole words, and the processor stalls on each.
#[inline(always)]
pub fn dispatch(origin: &Origin, dispatch: &Dispatch) {
    if dispatch.args_len == 0 {
        record_dispatch(origin, dispatch, Readable::EMPTY, Readable::EMPTY);
    } else {
        // The arguments may be in device memory that the host cannot read.
        memory::with_bytes(dispatch.args_address, dispatch.args_len as usize, |args| {
            let args = args.unwrap_or(Readable::EMPTY);
            if dispatch.takes_groups && args.first_word().is_some_and(groups::has_table) {
                record_group(origin, dispatch, args);
            } else {
                record_dispatch(origin, dispatch, args, Readable::EMPTY);
            }
        });
    }
}

#[cold]
fn record_group(origin: &Origin, dispatch: &Dispatch, args: &Readable) {
    groups::with_table(dispatch.args_address, |table| {
        record_dispatch(origin, dispatch, args, table)
    });
}

/// What plugins are to get when a dispatch has finished.
#[inline]
pub fn pending_dispatch(audience: Audience, origin: &Origin, dispatch: &Dispatch) -> PendingRecord {
    let context = origin.plugin_context;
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

/// A table follows the arguments from the next whole word on, and counts as a part of them.
#[inline(always)]
fn record_dispatch(origin: &Origin, dispatch: &Dispatch, args: &Readable, table: &Readable) {
    let args_len = match table.len() {
        0 => args.len(),
        table_len => args.len().next_multiple_of(8) + table_len,
    };
    let fixed = record::Dispatch {
        call: origin.call,
        stream: origin.stream,
        args_len: args_len as u32,
        ..dispatch.record
    };
    let mut words = fixed.to_words();
    record::set_cluster(&mut words, dispatch.cluster);
    thread::with(
        #[inline(always)]
        |thread| {
            if let Some(mut writer) = thread.begin(words.len() + args_len.div_ceil(8)) {
                writer.put_all(&words);
                writer.put_bytes(args);
                writer.put_bytes(table);
                writer.commit(DISPATCH, clock::ticks());
            }
        },
    );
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
