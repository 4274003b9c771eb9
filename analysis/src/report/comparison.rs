//! What the page of two runs has beside the runs themselves.

use hsatap_trace::Trace;
use hsatap_trace::value::{Value, record};

use super::histogram::histogram;
use crate::answers::diff::{Change, Difference};
use crate::tables::changes::{CHANGES, TOTALS, change_row, total_row};

/// `remarks` are the sentences that sum the difference up.
pub fn comparison_data<'a>(difference: &'a Difference, remarks: &'a [String]) -> Value<'a> {
    let totals = difference.totals.iter();
    record! {
        remarks: Value::list(remarks.iter().map(String::as_str)),
        totals: Value::list(totals.map(|total| TOTALS.listing.object(total_row(total)))),
        changes: Value::list(difference.changes.iter().map(change_data)),
    }
}

fn change_data<'a>(change: &'a Change) -> Value<'a> {
    let sides = change.sides.iter();
    let histograms = sides.map(|side| side.as_ref().map(|side| histogram(&side.durations)));
    record! {
        row: CHANGES.object(change_row(change)),
        label: change.label.as_str(),
        histograms: Value::list(histograms),
    }
}

/// When the first kernel of one side started. Two runs are lined up by that, because the time that a
/// program takes to start varies by more than its kernels last.
pub fn first_kernel_start(difference: &Difference, side: usize, trace: &Trace) -> u64 {
    let changes = difference.changes.iter();
    let measured = changes.filter_map(|change| change.sides[side].as_ref());
    let spans = measured.filter_map(|measured| measured.first.ending.span());
    let earliest = spans.map(|(start, _end)| start).min();
    earliest.unwrap_or(trace.origin())
}
