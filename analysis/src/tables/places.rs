//! The listing of `kernels --by`: a row for each line, function or range.

use hsatap_trace::Result;
use hsatap_trace::names::ShortNames;
use hsatap_trace::walk::{Calls, Event};

use super::table::Scope;
use super::{Row, listing};
use crate::answers::places::{By, PlaceUse, places_of};
use crate::answers::time_by_site::TimeBySite;

listing! {
    /// A row for each line, function or ROCTx range that launched kernels, over all processes, by
    /// total time. The launches that have none share one row.
    pub const PLACES = "places";

    fn place_row<'a>(used: &'a PlaceUse, all_time: u64, names: &'a ShortNames, is_virtual: bool) {
        let place = &used.place;
        let costliest = used.kernels.first().map(|(symbol, _)| names.of(*symbol));
    } => {
        /// The line or the function as `function at file:line`, or the name of the range.
        place Text: place.label.as_deref(),
        /// The name of the function.
        function Text: place.function.as_deref(),
        /// Its source file.
        file Text: place.file.as_deref(),
        /// The line, or with `--by function` the one on which a Python function begins.
        line Integer: place.line,
        /// How many kernels it launched, or had graphs replay.
        calls Integer: used.launches,
        /// The sum of the durations of those that have times.
        total_ns Integer: used.time,
        /// That time's share of all rows' time, from 0 to 1.
        share Real: (all_time > 0).then(|| used.time as f64 / all_time as f64),
        /// How many different kernels it launched.
        kernels Integer: used.kernels.len() as u64,
        /// The short name of the one that took longest in all.
        kernel Text: costliest,
        /// Whether it ran on the virtual GPU, whose times are made up.
        virtual_gpu Flag: is_virtual,
    }
}

/// The launches of a scope, summed by place.
#[non_exhaustive]
pub struct Places<'t> {
    /// By total time.
    pub all: Vec<PlaceUse<'t>>,
    /// How many launches a graph replayed from a node that is not known.
    pub launches_without_node: u64,
}

impl<'t> Places<'t> {
    /// Reads the launches. See [`places_of`] for `own`.
    pub fn new(scope: &Scope<'t>, by: By, own: &[String]) -> Result<Self> {
        let mut sites = TimeBySite::default();
        scope.walk_with_sites(Calls::ByEnd, |event, site| {
            if let Event::Launch(launch) = event
                && scope.filter.launch(launch, &scope.names)
            {
                sites.add_launch(launch, site);
            }
            Ok(())
        })?;
        Ok(Self {
            all: places_of(&sites, by, own),
            launches_without_node: sites.launches_without_node,
        })
    }

    /// The rows of [`PLACES`].
    pub fn rows<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = Row<'a>> {
        let times = self.all.iter().map(|place| place.time);
        let all_time = times.fold(0, u64::saturating_add);
        let is_virtual = scope.trace.virtual_driver().is_some();
        let all = self.all.iter();
        all.map(move |place| place_row(place, all_time, &scope.names, is_virtual))
    }
}
