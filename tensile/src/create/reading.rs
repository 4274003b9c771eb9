//! Reads the logic files, and chooses whom and what the library is for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsatap_codeobj::target::Target;

use super::logic::{self, Logic, Outcome};
use super::{Settings, parallel};
use crate::blas::Blas;
use crate::{Error, Result};

/// The most files that are parsed at once. Each takes about 30 times its size in memory.
const READER_LIMIT: usize = 8;

/// What goes into a library.
pub struct Reading {
    pub logic: Vec<Logic>,
    pub caller: Blas,
    pub targets: Vec<Target>,
    /// What was left out or is not honoured.
    pub remarks: Vec<String>,
}

impl Reading {
    pub fn new(
        files: &[(String, PathBuf)],
        settings: &Settings,
        caller: Option<Blas>,
        output: &Path,
        progress: &dyn Fn(),
    ) -> Result<Self> {
        let read = |(name, path): &(String, PathBuf)| logic::read(path, name, settings);
        let readers = settings.jobs.min(READER_LIMIT);
        let outcomes = parallel::map(files, readers, read, |_| progress())?;

        let mut reading = Self {
            logic: Vec::new(),
            caller: caller.unwrap_or_else(|| likely_caller(&outcomes)),
            targets: Vec::new(),
            remarks: Vec::new(),
        };
        let is_experimental = |outcome: &&Outcome| matches!(outcome, Outcome::Experimental);
        let experimental = outcomes.iter().filter(is_experimental).count();
        for ((_, path), outcome) in files.iter().zip(outcomes) {
            reading.take(path, outcome, settings)?;
        }
        if experimental > 0 {
            reading.remarks.push(format!(
                "experimental logic files left out: {experimental}; --experimental takes them"
            ));
        }
        reading
            .remarks
            .extend(remarks_on_unhonoured(&reading.logic));

        reading.targets = choose_targets(&reading.logic, settings).map_err(|cause| {
            // What was left out is the likely reason.
            let reasons = [&[format!("not made: {cause}")], &reading.remarks[..]].concat();
            Error::new(output, reasons.join("; "))
        })?;
        if reading.caller == Blas::Hipblaslt {
            reading
                .suit_hipblaslt(settings)
                .map_err(|cause| Error::new(output, cause))?;
        }
        Ok(reading)
    }

    fn take(&mut self, path: &Path, outcome: Outcome, settings: &Settings) -> Result {
        match outcome {
            Outcome::Taken(logic) => {
                if let Some(what) = logic.kind.beyond(self.caller) {
                    let refusal = logic::unsupported(path, &lacking(self.caller, what));
                    return self.take(path, refusal, settings);
                }
                self.remarks.extend(remark_on_stale_targets(path, &logic));
                self.logic.push(logic);
            }
            Outcome::Unsupported(error) if settings.skip_unsupported => {
                self.remarks.push(format!("skipped {error}"));
            }
            Outcome::Unsupported(error) => {
                let cause = format!("{}; --skip-unsupported leaves such files out", error.cause);
                return Err(Error::new(path, cause));
            }
            Outcome::Experimental | Outcome::OtherTarget => {}
        }
        Ok(())
    }

    /// hipBLASLt has one layout of files, and no fallback: each processor gets a copy of that logic.
    fn suit_hipblaslt(&mut self, settings: &Settings) -> std::result::Result<(), &'static str> {
        if !settings.lazy {
            return Err(
                "hipBLASLt loads only a library with shards; leave out --no-lazy and --merge-targets",
            );
        }
        if self.targets.iter().any(|target| target.xnack.is_some()) {
            return Err(
                "hipBLASLt has one file for both settings of xnack; leave it out of --architecture",
            );
        }
        let is_fallback = |logic: &mut Logic| logic.processor.is_none();
        let fallbacks = Vec::from_iter(self.logic.extract_if(.., is_fallback));
        for target in &self.targets {
            self.logic.extend(fallbacks.iter().map(|logic| Logic {
                processor: Some(target.processor.clone()),
                ..logic.clone()
            }));
        }
        Ok(())
    }
}

fn likely_caller(outcomes: &[Outcome]) -> Blas {
    let all = Vec::from_iter(outcomes.iter().filter_map(|outcome| match outcome {
        Outcome::Taken(logic) => Some(logic),
        _ => None,
    }));
    let needs_hipblaslt = |logic: &Logic| logic.kind.beyond(Blas::Rocblas).is_some();
    let is_needed = all.iter().any(|logic| needs_hipblaslt(logic));
    let suits_all = all
        .iter()
        .all(|logic| logic.is_lite || needs_hipblaslt(logic));
    if is_needed && suits_all {
        Blas::Hipblaslt
    } else {
        Blas::Rocblas
    }
}

fn lacking(caller: Blas, what: &str) -> String {
    let other = match caller {
        Blas::Rocblas => "hipblaslt",
        Blas::Hipblaslt => "rocblas",
    };
    format!(
        "{what}, which {} cannot ask for (see --for {other})",
        caller.name()
    )
}

fn remark_on_stale_targets(path: &Path, logic: &Logic) -> Option<String> {
    if logic.stale_targets.is_empty() {
        return None;
    }
    let stated = Vec::from_iter(logic.stale_targets.iter().cloned()).join(" and ");
    let own = logic.processor.as_deref().unwrap_or("every target");
    Some(format!(
        "warning: {}: solutions with the ISA of {stated} are built for {own}, as the file says",
        path.display()
    ))
}

fn remarks_on_unhonoured(all: &[Logic]) -> Vec<String> {
    let mut totals: BTreeMap<&str, usize> = BTreeMap::new();
    for (setting, count) in all.iter().flat_map(|logic| &logic.unhonoured) {
        *totals.entry(setting).or_default() += count;
    }
    totals
        .iter()
        .map(|(setting, count)| format!("not honoured, in {count} of the solutions: {setting}"))
        .collect()
}

/// The targets that were asked for, or else those that the logic names. Each must have some logic.
fn choose_targets(all: &[Logic], settings: &Settings) -> std::result::Result<Vec<Target>, String> {
    let named: BTreeSet<&str> = all
        .iter()
        .filter_map(|logic| logic.processor.as_deref())
        .collect();
    let has_fallback = all.iter().any(|logic| logic.processor.is_none());

    let mut targets = settings.targets.clone();
    if targets.is_empty() {
        targets.extend(named.iter().copied().filter_map(Target::parse));
    }
    if targets.is_empty() {
        return Err("none of the logic names a processor; give one with --architecture".into());
    }

    for Target { processor, .. } in &targets {
        if !has_fallback && !named.contains(processor.as_str()) {
            return Err(format!(
                "none of the logic is for {processor}, or is fallback logic"
            ));
        }
    }
    Ok(targets)
}
