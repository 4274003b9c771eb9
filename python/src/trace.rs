//! An open trace, and the questions that it takes.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use hsatap_analysis::answers::places::By;
use hsatap_analysis::answers::ranks::correct_clocks;
use hsatap_analysis::exchange::import;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::selection::{Moment, check_processes, within};
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::survey::{Survey, USUAL_GAP_COUNT};
use hsatap_analysis::tables::calls::{CallKinds, each_call_row};
use hsatap_analysis::tables::items::{ITEMS, item_rows};
use hsatap_analysis::tables::memory::{At, MEMORY, held_row, take_censuses};
use hsatap_analysis::tables::places::{PLACES, Places};
use hsatap_analysis::tables::{self, CALLS, Scope, TABLES};
use hsatap_analysis::value::Value;
use hsatap_format::ops::Api;
use hsatap_format::options::parse_duration;
use hsatap_trace::{Error, Result, store};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::QueryError;
use crate::listing::Listing;
use crate::query;
use crate::source::{Sink, Source, columns_of};
use crate::worker::wait_for;

/// The command's filters, as `hsatap/_filters.py` hands them over.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Selection {
    name: Vec<String>,
    pid: Vec<u32>,
    rank: Vec<u32>,
    tid: Vec<u32>,
    from_: Option<String>,
    until: Option<String>,
    last: Option<String>,
}

fn parsed<T>(
    key: &str,
    text: Option<&str>,
    parse: impl Fn(&str) -> std::result::Result<T, String>,
) -> PyResult<Option<T>> {
    let value = text.map(parse).transpose();
    value.map_err(|cause| PyValueError::new_err(format!("{key}: {cause}")))
}

fn not_one_of(key: &str, word: &str, known: &[&str]) -> PyErr {
    let known = known.join(", ");
    PyValueError::new_err(format!("{key}: `{word}` is not one of {known}"))
}

fn to_json(value: &Value) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(io::Error::from)?)
}

#[derive(Clone)]
#[pyclass(frozen, module = "hsatap._native")]
pub struct Trace {
    trace: Arc<hsatap_trace::Trace>,
    allows_damage: bool,
}

#[pymethods]
impl Trace {
    #[new]
    fn open(python: Python, path: PathBuf, allows_damage: bool) -> PyResult<Self> {
        let trace = wait_for(python, move || {
            let mut trace = match import::files_to_open(&path)? {
                // What an import lost is among the findings of `check`.
                Some(files) => import::open(&path, &files, &|_| {})?.0,
                None => {
                    // As for the command, a trace that cannot be written to is still read.
                    let _ = store::recover(&path);
                    hsatap_trace::Trace::open(&path)?
                }
            };
            correct_clocks(&mut trace);
            Ok(trace)
        })?;
        Ok(Self {
            trace: Arc::new(trace),
            allows_damage,
        })
    }

    fn is_virtual(&self) -> bool {
        self.trace.virtual_driver().is_some()
    }

    fn table(&self, name: &str, selection: Selection) -> PyResult<Listing> {
        let Some(table) = TABLES.iter().find(|table| table.listing().name == name) else {
            return Err(not_one_of("listing", name, &tables::table_names(TABLES)));
        };
        let filter = self.filter(selection)?;
        Ok(self.listing(table.listing(), filter, |scope, sink| {
            table.each_row(scope, sink)
        }))
    }

    fn calls(
        &self,
        selection: Selection,
        apis: Vec<String>,
        outermost: bool,
        failed: bool,
    ) -> PyResult<Listing> {
        if let Some(api) = apis.iter().find(|api| !Api::NAMES.contains(&api.as_str())) {
            return Err(not_one_of("api", api, &Api::NAMES));
        }
        let filter = Filter {
            apis,
            ..self.filter(selection)?
        };
        let kinds = CallKinds::new(outermost, failed);
        Ok(self.listing(&CALLS, filter, move |scope, sink| {
            each_call_row(scope, kinds, sink)
        }))
    }

    fn places(&self, by: &str, own: Vec<String>, selection: Selection) -> PyResult<Listing> {
        let by = By::named(by).ok_or_else(|| not_one_of("by", by, &By::NAMES))?;
        let filter = self.filter(selection)?;
        Ok(self.listing(&PLACES.listing, filter, move |scope, sink| {
            for row in Places::new(scope, by, &own)?.rows(scope) {
                sink(row)?;
            }
            Ok(())
        }))
    }

    fn memory(&self, at: &str, selection: Selection) -> PyResult<Listing> {
        let at = At::parse(at).map_err(|cause| QueryError::new_err(format!("at: {cause}")))?;
        let filter = self.filter(selection)?;
        Ok(self.listing(&MEMORY.listing, filter, move |scope, sink| {
            let mut symbolizer = Symbolizer::default();
            for census in take_censuses(scope.trace, &scope.filter, at)? {
                for held in &census.all {
                    sink(held_row(held, &mut symbolizer))?;
                }
            }
            Ok(())
        }))
    }

    fn summary(&self, python: Python, selection: Selection) -> PyResult<String> {
        let filter = self.filter(selection)?;
        let trace = self.trace.clone();
        wait_for(python, move || {
            let survey = Survey::in_parallel(&trace, &filter, USUAL_GAP_COUNT)?;
            to_json(&survey.overview(&survey.findings()))
        })
    }

    fn check(&self, python: Python) -> PyResult<String> {
        let trace = self.trace.clone();
        wait_for(python, move || {
            let survey = Survey::in_parallel(&trace, &Filter::default(), USUAL_GAP_COUNT)?;
            let rows = item_rows(&trace, &survey.findings());
            let objects = rows.into_iter().map(|row| ITEMS.listing.object(row));
            to_json(&Value::list(objects))
        })
    }

    fn sql(&self, python: Python, sql: String) -> PyResult<Listing> {
        let this = self.clone();
        let source = wait_for(python, move || {
            let source = query::answer(&this.trace, &sql)?;
            this.check_for_damage()?;
            Ok(source)
        })?;
        Ok(Listing(source))
    }
}

impl Trace {
    fn filter(&self, selection: Selection) -> PyResult<Filter> {
        let from = parsed("from_", selection.from_.as_deref(), Moment::parse)?;
        let until = parsed("until", selection.until.as_deref(), Moment::parse)?;
        let last = parsed("last", selection.last.as_deref(), parse_duration)?;
        let filter = Filter {
            names: selection.name,
            pids: selection.pid,
            ranks: selection.rank,
            tids: selection.tid,
            ..Filter::default()
        };
        let checked = check_processes(&self.trace, &filter);
        checked.map_err(|error| QueryError::new_err(error.to_string()))?;
        Ok(within(&self.trace, filter, from, until, last))
    }

    fn listing(
        &self,
        listing: &tables::Listing,
        filter: Filter,
        each_row: impl Fn(&Scope, &mut Sink) -> Result + Send + Sync + 'static,
    ) -> Listing {
        let this = self.clone();
        let each_row = Arc::new(move |sink: &mut Sink| {
            each_row(&Scope::new(&this.trace, filter.clone()), sink)?;
            this.check_for_damage()
        });
        let columns = columns_of(listing);
        Listing(Source { columns, each_row })
    }

    /// An Arrow stream has no way to warn, so rows that may lack something end in an error.
    fn check_for_damage(&self) -> Result {
        match self.trace.damage().first() {
            Some(damage) if !self.allows_damage => {
                let cause = format!("{damage}; allow_damage=True reads the intact part");
                Err(Error::file(&self.trace.path, cause))
            }
            _ => Ok(()),
        }
    }
}
