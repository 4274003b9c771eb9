//! Whether a trace holds all that happened.

use hsatap_format::options::Options;
use hsatap_format::state::Counter;
use hsatap_trace::process::Process;
use hsatap_trace::units::{count, size, time};

use super::{Activity, Survey};

/// How much an item matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The trace lacks something that it was meant to hold.
    Missing,
    /// It lacks something on request, or is worth a second look.
    Note,
    /// The program did something wrong or slow.
    Finding,
}

impl Level {
    /// One word for it.
    pub fn name(self) -> &'static str {
        ["missing", "note", "finding"][self as usize]
    }
}

/// One thing that a check has to say.
#[derive(Clone, Debug)]
pub struct Item {
    /// How much it matters.
    pub level: Level,
    /// What kind of thing it is, for scripts.
    pub kind: &'static str,
    /// The place in the trace of the process that it is about.
    pub process: Option<usize>,
    /// The thing.
    pub text: String,
}

/// Collects the items of one process.
pub(super) struct Items<'a>(pub &'a Process, pub &'a mut Vec<Item>);

impl Items<'_> {
    pub fn say(&mut self, level: Level, kind: &'static str, text: String) {
        self.1.push(Item {
            level,
            kind,
            process: Some(self.0.index),
            text,
        });
    }

    fn counted(&mut self, level: Level, kind: &'static str, number: u64, thing: &str, rest: &str) {
        if number > 0 {
            self.say(level, kind, format!("{} {rest}", count(number, thing)));
        }
    }
}

/// The verdict in one line.
pub fn verdict(items: &[Item]) -> String {
    let missing: Vec<&Item> = items
        .iter()
        .filter(|item| item.level == Level::Missing)
        .collect();
    match missing[..] {
        [] if items.iter().any(|item| item.kind == "imported") => {
            "imported, and as complete as its source".into()
        }
        [] if items.iter().any(|item| item.kind == "left_out") => {
            "complete, apart from what was left out on request".into()
        }
        [] => "complete".into(),
        [only] => format!("INCOMPLETE: {}", only.text),
        [first, ..] => format!("INCOMPLETE: {}; and {} more", first.text, missing.len() - 1),
    }
}

pub(super) fn items(survey: &Survey) -> Vec<Item> {
    let whole = |kind, text| Item {
        level: Level::Missing,
        kind,
        process: None,
        text,
    };
    let mut all: Vec<Item> = survey
        .trace
        .damage()
        .into_iter()
        .map(|text| whole("damage", text))
        .collect();
    if survey.trace.processes.is_empty() {
        all.push(whole(
            "empty",
            "nothing was recorded: no process called HSA, HIP or ROCTx".into(),
        ));
    }
    for activity in &survey.processes {
        let mut items = Items(activity.process, &mut all);
        losses(activity, &mut items);
        untraced(activity, &mut items);
        unfinished(activity, &mut items);
        on_request(activity.process, &mut items);
    }
    all
}

fn losses(activity: &Activity, items: &mut Items) {
    let process = activity.process;
    let errno = process.counter(Counter::WriteError);
    let cause = format!(
        "could not be written: {}",
        std::io::Error::from_raw_os_error(errno as i32)
    );
    let [records, names] =
        [Counter::LostRecords, Counter::LostNames].map(|counter| process.counter(counter));
    if records > 0 {
        // The last of them may still have been read from their rings.
        items.say(
            Level::Missing,
            "drops",
            format!("up to {} {cause}", count(records, "record")),
        );
    }
    items.counted(Level::Missing, "drops", names, "name", &cause);
    if errno != 0 && records + names == 0 {
        items.say(
            Level::Missing,
            "drops",
            format!("some of the trace {cause}"),
        );
    }
    if records == 0 && process.counter(Counter::DroppedLen) == 0 {
        items.counted(
            Level::Missing,
            "gaps",
            process.missing_chunks(),
            "chunk",
            "of records not found",
        );
    }
    items.counted(
        Level::Missing,
        "unknown_records",
        activity.outcome.unknown_records,
        "call",
        "of functions that the schema lacks",
    );
    let stalled = format!(
        "for room in a ring, {} in all, which slowed the program",
        time(process.counter(Counter::StallMicros).saturating_mul(1000))
    );
    items.counted(
        Level::Note,
        "stalls",
        process.counter(Counter::Stalls),
        "wait",
        &stalled,
    );
}

fn untraced(activity: &Activity, items: &mut Items) {
    let (process, outcome) = (activity.process, &activity.outcome);
    let attached = process.runtimes.iter().any(|runtime| runtime.api == "hsa");
    let launches = outcome.launch_calls + if attached { 0 } else { outcome.graph_launches };
    if process.options.kernels && (outcome.without_dispatch > 0 || !attached && launches > 0) {
        let why = match () {
            () if !attached => "the HSA runtime never called the tracer's entry point. The program may have reset \
                HSA_TOOLS_LIB, HSA_TOOLS_DISABLE may be set, or a profiler may have taken its tables".into(),
            () => format!("{} reached no traced queue", count(outcome.without_dispatch, "launch")),
        };
        items.say(
            Level::Missing,
            "dispatches",
            format!(
                "{}, {}: {why}",
                count(launches, "launch"),
                count(activity.launches, "dispatch")
            ),
        );
    }
    for table in process.tables.iter().filter(|table| table.traced > 0) {
        let rest = format!(
            "of the {} table untraced: the runtime is newer than this hsatap",
            table.name
        );
        items.counted(
            Level::Missing,
            "untraced_slots",
            table.slots.saturating_sub(table.traced).into(),
            "slot",
            &rest,
        );
    }
    items.counted(
        Level::Missing,
        "untraced_packets",
        process.counter(Counter::UnknownPackets),
        "packet",
        "of an unknown kind passed on untraced",
    );
    items.counted(
        Level::Missing,
        "unnamed",
        activity.unnamed,
        "launch",
        "of a kernel that no known code object has",
    );
    process
        .notices
        .iter()
        .for_each(|text| items.say(Level::Missing, "untraced", text.clone()));
    let preloaded = process
        .variable("LD_PRELOAD")
        .is_some_and(|list| list.contains("hsatap.so"));
    if !preloaded
        && process.runtimes.iter().all(|runtime| runtime.api == "hsa")
        && process
            .libraries
            .iter()
            .any(|library| library.path.contains("libamdhip64"))
    {
        items.say(
            Level::Note,
            "route",
            "HIP calls are not traced, because the tracer was not in LD_PRELOAD".into(),
        );
    }
}

fn unfinished(activity: &Activity, items: &mut Items) {
    let process = activity.process;
    items.counted(
        Level::Missing,
        "unfinished",
        activity.unfinished_kernels(),
        "kernel",
        "unfinished",
    );
    items.counted(
        Level::Missing,
        "unfinished",
        activity.unfinished_transfers.0,
        "copy",
        "unfinished",
    );
    // Background threads are in the middle of something at any normal exit.
    let level = if process.has_exited() {
        Level::Note
    } else {
        Level::Missing
    };
    items.counted(
        level,
        "unfinished",
        activity.open_calls.len() as u64,
        "call",
        "not seen to return",
    );
    items.counted(
        Level::Missing,
        "untimed",
        activity.untimed_kernels,
        "kernel",
        "finished with no GPU times",
    );
    items.counted(
        Level::Missing,
        "untimed",
        activity.untimed_copies,
        "copy",
        "with no GPU times: copies that share a signal overwrite each other's",
    );
    items.counted(
        Level::Missing,
        "reversed",
        activity.reversed,
        "reversed pair",
        "of GPU times (the end is before the start), left out of statistics",
    );
    match (process.is_alive(), process.has_exited()) {
        (true, _) => items.say(Level::Note, "running", "it is still running".into()),
        (false, false) => items.say(
            Level::Note,
            "ending",
            "it did not exit normally: it was killed, crashed, or called _exit or exec".into(),
        ),
        (false, true) => {}
    }
}

fn on_request(process: &Process, items: &mut Items) {
    if process.is_imported() {
        items.say(
            Level::Note,
            "imported",
            format!(
                "imported from {}, whose files have no arguments and do not say what they lack",
                process.about.imported_from
            ),
        );
    }
    let pauses = process
        .windows
        .iter()
        .filter(|window| window.paused)
        .count();
    items.counted(
        Level::Note,
        "left_out",
        pauses as u64,
        "pause",
        "in recording",
    );
    let dropped = process.counter(Counter::DroppedLen);
    if dropped > 0 {
        items.say(
            Level::Note,
            "left_out",
            format!(
                "the first {} of events were dropped to keep the last ones",
                size(dropped)
            ),
        );
    }
    let (options, all) = (&process.options, Options::default());
    if (
        &options.apis,
        options.kernels,
        options.copies,
        &options.functions,
    ) != (&all.apis, true, true, &all.functions)
    {
        let chosen = ["HSATAP_DOMAINS", "HSATAP_FUNCTIONS"]
            .into_iter()
            .filter_map(|name| process.variable(name));
        items.say(
            Level::Note,
            "left_out",
            format!(
                "only this was recorded: {}",
                chosen.collect::<Vec<_>>().join("; ")
            ),
        );
    }
}
