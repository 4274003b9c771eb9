use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::file::TableFile;
use crate::tables::{Batch, Columns, Request, Scalar, TABLES};

/// Writes one column of `calls`, and gives what the crate's reader finds in it.
fn written<T>(
    column: &str,
    values: &[T],
    cell_of: impl Fn(&T, &mut Batch) -> Scalar,
) -> Vec<Field> {
    let table = TABLES[0];
    let columns = Columns::of(table.listing(), |_, name| name == column);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = TableFile::new(file.reopen().unwrap(), &Request { table, columns }).unwrap();
    for some in values.chunks(1000) {
        let mut batch = Batch::new(1);
        for value in some {
            let cell = cell_of(value, &mut batch);
            batch.push(cell);
            batch.end_row();
        }
        writer.push(&batch).unwrap();
    }
    writer.finish().unwrap();

    let reader = SerializedFileReader::new(File::open(file.path()).unwrap()).unwrap();
    let rows = reader.get_row_iter(None).unwrap();
    rows.map(|row| row.unwrap().into_columns().remove(0).1)
        .collect()
}

fn assert_texts_are_read_back(texts: &[Option<String>]) {
    let found = written("name", texts, |text, batch| match text {
        Some(text) => Scalar::Text(batch.add_text(text.as_bytes())),
        None => Scalar::Null,
    });
    let expected = texts
        .iter()
        .map(|text| text.clone().map_or(Field::Null, Field::Str));
    assert_eq!(found, Vec::from_iter(expected));
}

fn assert_integers_are_read_back(integers: &[Option<i64>]) {
    let found = written("id", integers, |own, _| {
        own.map_or(Scalar::Null, Scalar::Integer)
    });
    let expected = integers
        .iter()
        .map(|own| own.map_or(Field::Null, Field::Long));
    assert_eq!(found, Vec::from_iter(expected));
}

#[test]
fn integers_of_any_width_are_read_back() {
    let mut random = fastrand::Rng::with_seed(2);
    for shift in 0..64 {
        for len in [1, 2, 65, 66, 257, 258, 1001] {
            let mut integers = Vec::from_iter((0..len).map(|_| Some(random.i64(..) >> shift)));
            if shift % 2 == 1 {
                integers[len / 2] = None;
            }
            assert_integers_are_read_back(&integers);
        }
    }
    assert_integers_are_read_back(&[Some(7); 300]);
    assert_integers_are_read_back(&[Some(i64::MIN), Some(i64::MAX), Some(0), Some(i64::MIN)]);
}

#[test]
fn texts_of_any_variety_are_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for variety in [1, 2, 3, 255, 256, 257, 5000] {
        for len in [1, 7, 8, 9, 3001] {
            let mut text = |_| Some("é".repeat(len % 2) + &random.u32(..variety).to_string());
            let mut texts = Vec::from_iter((0..len).map(&mut text));
            assert_texts_are_read_back(&texts);

            texts[len / 2] = None;
            texts.push(Some(String::new()));
            assert_texts_are_read_back(&texts);
        }
    }
    assert_texts_are_read_back(&[None, None]);
}

#[test]
fn each_group_of_rows_has_a_dictionary_of_its_own() {
    let texts = Vec::from_iter((0..70_000).map(|row| Some((row / 3000).to_string())));
    assert_texts_are_read_back(&texts);
}
