use hsatap_trace::Trace;
use hsatap_trace::builder::{ProcessBuilder, trace_of};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use super::groups::Groups;
use super::{EXPORTER, query};
use crate::exchange::sample;
use crate::filter::Filter;
use crate::tables::{Batch, CALLS, Columns, Scalar, TABLES};

fn answer(trace: &Trace, sql: &str) -> Vec<Value> {
    let push = |rows: &mut Vec<Value>, row: crate::tables::Row| {
        rows.push(json!(row));
        Ok(())
    };
    query(trace, sql, |_| Ok(Vec::new()), push).unwrap()
}

/// An export, which SQLite reads with no code of ours.
struct Exported {
    database: Connection,
    _folder: tempfile::TempDir,
}

impl Exported {
    fn new(trace: &Trace) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        EXPORTER.export(trace, &Filter::default(), &path).unwrap();
        Self {
            database: Connection::open(path).unwrap(),
            _folder: folder,
        }
    }

    fn answer(&self, sql: &str) -> Vec<Value> {
        let mut statement = self.database.prepare(sql).unwrap();
        let width = statement.column_count();
        let json_of = |cell: ValueRef| match cell {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => json!(number),
            ValueRef::Real(number) => json!(number),
            ValueRef::Text(text) | ValueRef::Blob(text) => json!(str::from_utf8(text).unwrap()),
        };
        let mut answer = Vec::new();
        let mut rows = statement.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            let cells = (0..width).map(|column| json_of(row.get_ref(column).unwrap()));
            answer.push(cells.collect());
        }
        answer
    }
}

#[test]
fn an_export_has_the_rows_of_every_listing() {
    let trace = sample::trace();
    let exported = Exported::new(&trace);
    let as_stored = |value: &Value| match value {
        Value::Bool(flag) => json!(u8::from(*flag)),
        Value::Array(_) | Value::Object(_) => json!(value.to_string()),
        Value::Number(number) if number.is_u64() && !number.is_i64() => json!(number.to_string()),
        other => other.clone(),
    };
    for table in TABLES {
        let name = table.listing().name;
        let listed = sample::rows(&trace, name).into_iter();
        let listed = listed.map(|row| row.as_object().unwrap().values().map(as_stored).collect());
        let listed: Vec<Value> = listed.collect();
        assert_eq!(exported.answer(&format!("SELECT * FROM {name}")), listed);
    }
}

#[test]
fn a_query_has_the_answer_that_it_has_on_an_export() {
    let trace = sample::trace();
    let exported = Exported::new(&trace);
    for sql in [
        "SELECT * FROM calls",
        "SELECT * FROM kernels",
        "SELECT count(*) FROM calls",
        "SELECT count(*) FROM calls WHERE 0",
        "SELECT name FROM calls LIMIT 3",
        "SELECT id FROM calls WHERE tid > '0' AND name LIKE 'hip%' ORDER BY duration_ns DESC, id",
        "SELECT name, count(*), sum(duration_ns), max(args) FROM calls GROUP BY name",
        "SELECT parent, api, count(*) FROM calls GROUP BY parent, api ORDER BY parent, api",
        "SELECT name, count(*) AS n FROM calls GROUP BY name ORDER BY n DESC, name LIMIT 4",
        "SELECT name, min(id) FROM calls GROUP BY name ORDER BY name DESC",
        "SELECT result, count(*) FROM calls GROUP BY result",
        "SELECT name, count(*) FROM calls GROUP BY name COLLATE NOCASE",
        "SELECT gb_per_s, count(*) FROM copies GROUP BY gb_per_s",
        "SELECT virtual_gpu, group_concat(call) FROM launches GROUP BY virtual_gpu",
        "SELECT rowid, name FROM launches WHERE rowid > 2",
        "SELECT count(*) FROM calls WHERE duration_ns > (SELECT avg(duration_ns) FROM calls)",
        "SELECT count(*) FROM json_each('[1, 2]') CROSS JOIN launches",
        "SELECT calls.name FROM launches JOIN calls ON id = call ORDER BY call",
    ] {
        let expected = exported.answer(sql);
        assert!(!expected.is_empty(), "{sql}");
        assert_eq!(answer(&trace, sql), expected, "{sql}");
    }
}

#[test]
fn a_query_may_have_any_number_of_groups_and_may_stop_early() {
    const COUNT: u64 = 20_000;
    let mut process = ProcessBuilder::new(1);
    for time in (1..=COUNT).map(|number| 100 * number) {
        process.launch("kernel", time, time + 10..time + 20);
    }
    let trace = trace_of([process]);

    let by_start = answer(&trace, "SELECT count(*) FROM launches GROUP BY start_ns");
    assert_eq!(by_start, vec![json!([1]); COUNT as usize]);
    let by_name = answer(
        &trace,
        "SELECT sum(duration_ns) FROM launches GROUP BY name",
    );
    assert_eq!(by_name, [json!([10 * COUNT])]);
    assert_eq!(answer(&trace, "SELECT * FROM launches LIMIT 1").len(), 1);
}

#[test]
fn rows_that_went_to_a_file_keep_their_order_in_their_group() {
    let batch_of = |numbers: std::ops::Range<i64>| {
        let mut batch = Batch::new(2);
        for number in numbers {
            let text = batch.add_text(number.to_string().as_bytes());
            batch.push(Scalar::Text(text));
            batch.push(Scalar::Integer(2 - number % 3));
            batch.end_row();
        }
        Ok(batch)
    };
    let batches = [0..10, 10..11, 11..20, 20..22].map(batch_of).into_iter();
    let columns = Columns::of(&CALLS, |place, _| place < 2);
    let groups = Groups::gather_within(batches, columns, &[1], 50);

    let mut found = Vec::new();
    for batch in groups.unwrap().unwrap().map(Result::unwrap) {
        for (text, key) in batch.column(0).iter().zip(batch.column(1).iter()) {
            let Scalar::Text(id) = text else {
                panic!("{text:?} is no text");
            };
            let number: i64 = str::from_utf8(batch.text(id)).unwrap().parse().unwrap();
            assert_eq!(key, Scalar::Integer(2 - number % 3));
            found.push(number);
        }
    }
    let mut expected = Vec::from_iter(0..22);
    expected.sort_by_key(|number| 2 - number % 3);
    assert_eq!(found, expected);
}
