//! The inputs of flame graphs: GPU time by call stack, with the kernel or the copy innermost.

pub(super) mod folded;
pub(super) mod pprof;

use std::sync::Arc;

use hsatap_trace::names::ShortNames;
use hsatap_trace::stacks::{Frame, Symbolizer, readable};
use hsatap_trace::walk::{Calls, Event};
use hsatap_trace::{Result, Trace};

use super::exporter::chosen_processes;
use crate::answers::time_by_site::{SiteUse, TimeBySite};
use crate::filter::Filter;

/// Stands in for the stack of work that has none.
const NO_STACK: &str = "[no stack]";

/// The work of one site.
struct Sample<'s, 't> {
    used: &'s SiteUse<'t>,
    /// Innermost first, from the kernel or the copy.
    frames: Vec<Arc<Frame>>,
}

fn advice(trace: &Trace, filter: &Filter) -> Option<&'static str> {
    let processes = chosen_processes(trace, filter);
    let has_stacks = processes.iter().any(|process| process.options.stacks);
    (!has_stacks).then_some("the trace has no stacks; record with --stacks or --stacks=python")
}

fn each_sample(trace: &Trace, filter: &Filter, mut visit: impl FnMut(Sample)) -> Result {
    let names = ShortNames::new(&[trace]);
    let mut symbolizer = Symbolizer::default();
    for process in chosen_processes(trace, filter) {
        let mut sites = TimeBySite::default();
        trace.walk_with_sites(process, Calls::ByEnd, |event, site| {
            match event {
                Event::Launch(launch) if filter.launch(launch, &names) => {
                    sites.add_launch(launch, site);
                }
                Event::Transfer(copy) if filter.transfer(copy) => sites.add_copy(copy, site),
                _ => {}
            }
            Ok(())
        })?;

        for used in sites.uses() {
            let work = used.direction.unwrap_or(names.of(used.symbol));
            let mut frames = vec![named(work)];
            let stack = symbolizer.frames(process, used.site.frames());
            frames.extend(readable(&stack).cloned());
            if stack.is_empty() {
                frames.push(named(NO_STACK));
            }
            visit(Sample { used, frames });
        }
    }
    Ok(())
}

fn named(name: &str) -> Arc<Frame> {
    let mut frame = Frame::default();
    frame.text = name.into();
    frame.function = Some(name.into());
    Arc::new(frame)
}
