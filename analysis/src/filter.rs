//! Which events a view is about.

use hsatap_format::options::glob_matches;
use hsatap_trace::call::Call;
use hsatap_trace::launch::{Ending, Launch, Origin};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::walk::Range;

/// An event passes if it meets every condition. An empty list is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

#[inline]
fn allows<T: PartialEq>(list: &[T], value: &T) -> bool {
    list.is_empty() || list.contains(value)
}

/// The time by which work on a GPU is selected: its start, or else its submission.
#[inline]
pub(crate) fn time_of_work(origin: &Origin, ending: Ending) -> u64 {
    match ending.times() {
        Some((start, _end)) => start,
        None => origin.submitted,
    }
}

impl Filter {
    /// Whether a process passes.
    pub fn process(&self, process: &Process) -> bool {
        let has_rank = match process.rank() {
            Some(rank) => allows(&self.ranks, &rank),
            None => self.ranks.is_empty(),
        };
        has_rank && allows(&self.pids, &process.about.pid)
    }

    /// Whether a name passes.
    pub fn name(&self, name: &str) -> bool {
        let matches = |pattern: &String| name.contains(pattern) || glob_matches(pattern, name);
        self.names.is_empty() || self.names.iter().any(matches)
    }

    /// Whether a thread passes.
    pub fn has_thread(&self, tid: u32) -> bool {
        allows(&self.tids, &tid)
    }

    /// Whether something that a thread started at some time passes.
    #[inline]
    pub fn moment(&self, tid: u32, start: u64) -> bool {
        allows(&self.tids, &tid)
            && self.from.is_none_or(|from| start >= from)
            && self.to.is_none_or(|to| start <= to)
    }

    /// Whether a call passes.
    #[inline]
    pub fn call(&self, call: &Call) -> bool {
        self.moment(call.tid, call.start)
            && allows(&self.apis, &call.function.api)
            && self.name(&call.function.name)
    }

    /// Whether the thread and time of some work on the GPU pass.
    pub fn work(&self, origin: &Origin, ending: Ending) -> bool {
        self.moment(origin.tid, time_of_work(origin, ending))
    }

    /// Whether a launch passes, by its symbol, its name or its short name.
    #[inline]
    pub fn launch(&self, launch: &Launch, short: &ShortNames) -> bool {
        if !self.work(&launch.origin, launch.ending) {
            return false;
        }
        // This spares each launch the look-up of its short name.
        if self.names.is_empty() {
            return true;
        }
        let symbol = launch.symbol();
        let names = [symbol, launch.name(), Some(short.of(symbol))];
        names.into_iter().flatten().any(|name| self.name(name))
    }

    /// Whether a ROCTx range passes.
    pub fn range(&self, range: &Range) -> bool {
        self.moment(range.tid, range.start) && self.name(&range.name)
    }

    /// Whether a copy passes, by its direction or the function that asked for it.
    pub fn transfer(&self, transfer: &Transfer) -> bool {
        let direction = transfer.direction.unwrap_or_default();
        let function = match transfer.origin.function {
            Some((function, _entered)) => function.name.as_str(),
            None => "",
        };
        self.work(&transfer.origin, transfer.ending)
            && (self.name(direction) || self.name(function))
    }
}

#[cfg(test)]
mod tests {
    use hsatap_trace::builder::{ProcessBuilder, trace_of};
    use hsatap_trace::walk::OwnedEvent;

    use super::*;

    /// The submission times of the launches that pass, of one that ran and one that did not.
    fn passing(filter: Filter) -> Vec<u64> {
        let mut process = ProcessBuilder::new(1);
        process.launch("_Z5scalePf", 100, 500..600);
        process.dispatch("reduce", 200);
        let trace = trace_of([process]);
        let names = ShortNames::new(&[&trace]);

        let mut times = Vec::new();
        for event in trace.events() {
            if let OwnedEvent::Launch(launch) = event
                && filter.launch(&launch, &names)
            {
                times.push(launch.origin.submitted);
            }
        }
        times
    }

    #[test]
    fn a_name_is_a_part_or_a_pattern_for_the_whole() {
        let named = |name: &str| Filter {
            names: vec![name.into()],
            ..Filter::default()
        };
        assert_eq!(passing(named("_Z5")), [100]);
        assert_eq!(passing(named("scale(float")), [100]);
        assert_eq!(passing(named("r?d*")), [200]);
        assert_eq!(passing(named("d?c*")), [0; 0]);
    }

    #[test]
    fn work_with_no_start_counts_from_its_submission() {
        let between = |from, to| Filter {
            from: Some(from),
            to: Some(to),
            ..Filter::default()
        };
        assert_eq!(passing(between(100, 499)), [200]);
        assert_eq!(passing(between(201, 500)), [100]);
    }
}
