//! Checks that hold for every listing of a trace, and so for a new one, on the sample trace.

use std::path::Path;

use hsatap_trace::Trace;
use hsatap_trace::value::Value;

use super::{TABLES, ranges};
use crate::filter::Filter;
use crate::tables::{Kind, Scope, Table, each_row};

fn sample() -> Trace {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    Trace::open(&project.join("tests/traces/version-1")).unwrap()
}

/// A table's rows as JSON, as its own command makes them.
fn listed(table: &Table, trace: &Trace, filter: Filter) -> Vec<String> {
    let mut rows = Vec::new();
    let made = table.each_row(&Scope::new(trace, filter), |row| {
        rows.push(serde_json::to_string(&row).unwrap());
        Ok(())
    });
    made.unwrap();
    rows
}

/// Each table's rows as JSON, as an export makes them.
fn exported(tables: &[&Table], trace: &Trace, filter: &Filter) -> Vec<Vec<String>> {
    let mut rows = vec![Vec::new(); tables.len()];
    let made = each_row(trace, filter, tables, |place, _, row| {
        rows[place].push(serde_json::to_string(&row).unwrap());
        Ok(())
    });
    made.unwrap();
    rows
}

fn has_kind(value: &Value, kind: Kind) -> bool {
    match kind {
        Kind::Integer => matches!(value, Value::Int(_) | Value::Uint(_)),
        Kind::Real => matches!(value, Value::Float(_)),
        Kind::Flag => matches!(value, Value::Bool(_)),
        Kind::Text => matches!(value, Value::Text(_) | Value::Word(_) | Value::Hex(_)),
        Kind::Nested => matches!(value, Value::List(_) | Value::Fields(_)),
        Kind::Any => true,
    }
}

#[test]
fn every_value_has_the_kind_of_its_column() {
    let mut rows = 0;
    let made = each_row(&sample(), &Filter::default(), TABLES, |place, _, row| {
        let listing = TABLES[place].listing();
        for ((column, kind), value) in listing.columns.iter().zip(&row) {
            let fits = *value == Value::Null || has_kind(value, *kind);
            assert!(fits, "{}.{column} is {value:?}", listing.name);
        }
        rows += 1;
        Ok(())
    });
    made.unwrap();
    assert!(rows > 0);
}

#[test]
fn a_table_has_the_same_rows_alone_as_with_the_others() {
    let trace = sample();
    let together = exported(TABLES, &trace, &Filter::default());
    for (table, rows) in TABLES.iter().zip(together) {
        let alone = listed(table, &trace, Filter::default());
        assert_eq!(alone, rows, "{}", table.listing().name);
    }
}

#[test]
fn no_table_has_rows_of_a_process_that_is_filtered_out() {
    let no_process = Filter {
        pids: vec![1],
        ..Filter::default()
    };
    assert_eq!(exported(TABLES, &sample(), &no_process).concat(), [""; 0]);
}

#[test]
fn names_filter_the_ranges_of_the_command_and_of_an_export() {
    let trace = sample();
    let no_name = Filter {
        names: vec!["no such name".into()],
        ..Filter::default()
    };
    let all = listed(&ranges::TABLE, &trace, Filter::default());
    assert!(!all.is_empty());
    assert_eq!(exported(&[&ranges::TABLE], &trace, &no_name), [[""; 0]]);
    assert_eq!(listed(&ranges::TABLE, &trace, no_name), [""; 0]);
}

#[test]
fn commands_show_only_columns_that_exist() {
    for table in TABLES {
        let listing = table.listing();
        for shown in table.command.iter().flat_map(|command| command.columns) {
            let column = shown.cell.column();
            let exists = listing.column_names().any(|name| name == column);
            assert!(exists, "{} has no column {column}", listing.name);
        }
    }
}
