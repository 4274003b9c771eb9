//! Writes `docs/columns.md` from the listings' definitions, and checks that it is up to date.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Definition, Kind, TABLES, changes, items, libraries, object_files, places};

const INTRODUCTION: &str = "\
# The columns of every listing

<!-- Generated from analysis/src/tables. To refresh: HSATAP_TEST_BLESS=1 cargo test -p hsatap-analysis --lib reference -->

These are the keys of `--format json` and the columns of `--format csv`, in their order. The default
format is for people, and shows fewer columns under shorter headings.
[Reading a trace](reading.md) introduces the commands.

- A value that is unknown is null, never a guess. In CSV it is an empty cell.
- A column whose name ends in `_ns` is in nanoseconds. Moments are on `CLOCK_BOOTTIME`, and the GPU's
  times have been converted to that clock.
- Addresses and handles are text in hex, such as `0x7f2a40000000`.
- A value of type JSON is a list or an object. CSV, SQL and Parquet hold it as JSON text.
- In SQL, a boolean is 0 or 1.
";

const TRACE_INTRODUCTION: &str = "
## Listings of a trace

Each of these is a table of `hsatap sql`, and of `hsatap export --to sqlite` and `--to parquet`.
Unless its description says otherwise, `hsatap NAME TRACE` prints it.
";

const OTHER_INTRODUCTION: &str = "
## Listings of other commands

These are not tables of `hsatap sql`.
";

/// The listings that are not tables of a trace, each with the command that prints it.
const OTHER_LISTINGS: [(&str, &Definition); 14] = [
    ("kernels --by line TRACE", &places::PLACES),
    ("memory TRACE", &super::memory::MEMORY),
    ("memory --by line TRACE", &super::memory::HOLDERS),
    ("status TRACE", &super::status::STATUS),
    ("check TRACE", &items::ITEMS),
    ("diff A B", &changes::DEFINITION),
    ("diff --totals A B", &changes::TOTALS),
    ("objects FILE", &object_files::OBJECTS),
    ("objects --kernels FILE", &object_files::KERNELS),
    ("objects --globals FILE", &object_files::GLOBALS),
    ("objects --gpu TARGET FILE", &object_files::CHOICES),
    ("tensile list DIR", &libraries::PROBLEM_TYPES),
    ("tensile list --solutions DIR", &libraries::SOLUTIONS),
    ("tensile check DIR", &libraries::FAULTS),
];

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer => "integer",
        Kind::Real => "real",
        Kind::Flag => "boolean",
        Kind::Text => "text",
        Kind::Nested => "JSON",
        Kind::Any => "any",
    }
}

fn section(title: &str, definition: &Definition) -> String {
    let mut text = format!("\n### {title}\n\n{}\n\n", definition.about);
    text += "| Column | Type | Meaning |\n|---|---|---|\n";
    for ((name, kind), meaning) in definition.listing.columns.iter().zip(definition.meanings) {
        text += &format!("| `{name}` | {} | {meaning} |\n", type_name(*kind));
    }
    text
}

fn page() -> String {
    let mut page = [INTRODUCTION, TRACE_INTRODUCTION].concat();
    for table in TABLES {
        page += &section(table.listing().name, table.definition);
    }
    page += OTHER_INTRODUCTION;
    for (command, definition) in OTHER_LISTINGS {
        page += &section(command, definition);
    }
    page
}

#[test]
fn the_reference_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/columns.md");
    if std::env::var_os("HSATAP_TEST_BLESS").is_some() {
        fs::write(&path, page()).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == page(),
        "docs/columns.md is stale; run this test with HSATAP_TEST_BLESS=1 to refresh it"
    );
}

#[test]
fn every_column_has_a_name_of_its_own_and_one_sentence() {
    let of_trace = TABLES.iter().map(|table| table.definition);
    let others = OTHER_LISTINGS.map(|(_, definition)| definition);
    for definition in of_trace.chain(others) {
        let listing = &definition.listing;
        let mut seen = BTreeSet::new();
        for (column, meaning) in listing.column_names().zip(definition.meanings) {
            assert!(seen.insert(column), "{} has {column} twice", listing.name);
            let is_one_sentence = meaning.ends_with('.') && !meaning.contains(". ");
            assert!(is_one_sentence, "{}.{column}: {meaning}", listing.name);
            // A bar would end the cell of the page's table.
            assert!(
                !meaning.contains('|'),
                "{}.{column}: {meaning}",
                listing.name
            );
        }
    }
}
