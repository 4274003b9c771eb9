//! Which events a view is about.

use hsatap_format::options::glob_matches;
use hsatap_trace::call::Call;
use hsatap_trace::launch::{Ending, Launch, Origin};
use hsatap_trace::process::Process;
use hsatap_trace::transfer::Transfer;

/// An empty list lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Parts of a name, or patterns with `*` and `?` for the whole of it.
    pub names: Vec<String>,
    /// APIs, for calls.
    pub apis: Vec<String>,
    /// Process IDs.
    pub pids: Vec<u32>,
    /// Ranks.
    pub ranks: Vec<u32>,
    /// Thread IDs.
    pub tids: Vec<u32>,
    /// The earliest start.
    pub from: Option<u64>,
    /// The latest start.
    pub to: Option<u64>,
}

fn allows<T: PartialEq>(list: &[T], value: Option<&T>) -> bool {
    list.is_empty() || value.is_some_and(|value| list.contains(value))
}

impl Filter {
    /// Whether a process passes.
    pub fn process(&self, process: &Process) -> bool {
        allows(&self.pids, Some(&process.about.pid)) && allows(&self.ranks, process.rank().as_ref())
    }

    /// Whether a name passes.
    pub fn name(&self, name: &str) -> bool {
        self.names.is_empty()
            || self
                .names
                .iter()
                .any(|pattern| name.contains(pattern) || glob_matches(pattern, name))
    }

    /// Whether something that a thread started at some time passes.
    #[inline]
    pub fn moment(&self, tid: u32, start: u64) -> bool {
        allows(&self.tids, Some(&tid))
            && self.from.is_none_or(|from| start >= from)
            && self.to.is_none_or(|to| start <= to)
    }

    /// Whether a call passes.
    #[inline]
    pub fn call(&self, call: &Call) -> bool {
        self.moment(call.tid, call.start)
            && allows(&self.apis, Some(&call.function.api))
            && self.name(&call.function.name)
    }

    /// Whether the thread and time of some work on the GPU pass.
    pub fn work(&self, origin: &Origin, ending: Ending) -> bool {
        self.moment(
            origin.tid,
            ending.times().map_or(origin.submitted, |times| times.0),
        )
    }

    /// Whether a launch passes, by its symbol, its name or its short name.
    #[inline]
    pub fn launch(&self, launch: &Launch, short: &hsatap_trace::names::ShortNames) -> bool {
        let named = || {
            [
                launch.symbol(),
                launch.name(),
                Some(short.of(launch.symbol())),
            ]
            .into_iter()
            .flatten()
            .any(|name| self.name(name))
        };
        self.work(&launch.origin, launch.ending) && (self.names.is_empty() || named())
    }

    /// Whether a copy passes, by its direction or the function that asked for it.
    pub fn transfer(&self, transfer: &Transfer) -> bool {
        let function = transfer
            .origin
            .function
            .map(|(function, _)| &*function.name);
        self.work(&transfer.origin, transfer.ending)
            && [transfer.direction, function]
                .iter()
                .any(|name| self.name(name.unwrap_or_default()))
    }
}
