//! What a query needs of a trace: which tables, which columns, and how many passes over them.

use rusqlite::Connection;

use super::schema::create_table_statement;
use crate::tables::{Columns, Listing, Request, TABLES};

/// The names by which a query can read the number of a row.
const ROW_NUMBER_NAMES: [&str; 3] = ["rowid", "oid", "_rowid_"];

/// The tables that a query reads, each with the columns that it may read.
pub fn requests_of(database: &Connection, sql: &str) -> rusqlite::Result<Vec<Request>> {
    let words = words_of(sql);
    let has_word = |name: &str| words.iter().any(|word| word == name);
    let needs_all_columns = may_read_unnamed_columns(sql, &words);

    let mut requests = Vec::new();
    for &table in TABLES {
        // The word alone is not enough. `calls` is also a column of other tables, and is by far
        // the slowest table to fill.
        let listing = table.listing();
        if has_word(listing.name) && fails_without(database, listing, sql)? {
            let columns = Columns::of(listing, |_, name| needs_all_columns || has_word(name));
            requests.push(Request { table, columns });
        }
    }
    Ok(requests)
}

/// Whether a query has only one loop over rows, so that none of them has to be stored.
pub fn is_one_pass(database: &Connection, sql: &str) -> bool {
    let words = words_of(sql);
    let reads_row_numbers = words.iter().any(|word| ROW_NUMBER_NAMES.contains(&&**word));
    !reads_row_numbers && loop_count(database, sql) == Ok(1)
}

/// Whether a query may have a `GROUP BY`.
pub fn may_group(sql: &str) -> bool {
    words_of(sql).iter().any(|word| word == "group")
}

fn loop_count(database: &Connection, sql: &str) -> rusqlite::Result<usize> {
    let mut plan = database.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
    let mut count = 0;
    for step in plan.query_map([], |row| row.get::<_, String>("detail"))? {
        let step = step?;
        if step.starts_with("SCAN") || step.starts_with("SEARCH") {
            count += 1;
        }
    }
    Ok(count)
}

/// They are in lower case.
fn words_of(sql: &str) -> Vec<String> {
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let words = sql.split(is_separator).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn may_read_unnamed_columns(sql: &str, words: &[String]) -> bool {
    let has_star = sql.to_lowercase().replace("count(*)", "").contains('*');
    // `IN` can be followed by a bare table, which then stands for all its columns.
    let is_table = |word: &str| TABLES.iter().any(|table| table.listing().name == word);
    let has_bare_table = words
        .windows(2)
        .any(|pair| pair[0] == "in" && is_table(&pair[1]));
    has_star || has_bare_table || words.iter().any(|word| word == "natural")
}

/// Whether SQLite refuses a query while a table, which must still be empty, is gone.
fn fails_without(database: &Connection, listing: &Listing, sql: &str) -> rusqlite::Result<bool> {
    database.execute_batch(&format!("DROP TABLE {}", listing.name))?;
    let fails = database.prepare(sql).is_err();
    database.execute_batch(&create_table_statement(listing))?;
    Ok(fails)
}
