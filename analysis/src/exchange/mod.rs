//! Other tools' formats. Every export streams, and appears whole or not at all.
//!
//! | Module | Its job |
//! |---|---|
//! | [`import`] | Tells what each file is, and has it read |
//! | `perfetto`, `chrome`, `rocpd`, `rocprofv3`, `rocprof`, `rpd`, [`sqlite`], `parquet` | A format each, with its import beside its export |
//! | `flames` | pprof and folded stacks, for flame graphs |
//! | `exporter` | What an export is: its name, its help and the function that writes it |
//! | `collectives` | The arguments by which other tools know a kernel of RCCL |
//! | `tracks` | Where timeline viewers show an event |
//! | `staging` | Turns imported rows into a trace, in bounded memory |
//! | `sheet`, `json_stream`, `database` | Read CSV, JSON and SQLite files of any size |
//! | `protobuf` | The wire format of Perfetto and pprof |
//! | `background_writer` | Writes a file on a thread of its own |
//! | [`csv_text`] | Keeps text as text in a spreadsheet |
//! | [`new_output`] | Files and folders that appear whole or not at all |
//!
//! [`draft`] and [`export`] are the first release's names for parts of these.
//! `docs/extending.md` says how to add an export.

mod background_writer;
mod chrome;
mod collectives;
pub mod csv_text;
mod database;
pub mod export;
mod exporter;
mod flames;
pub mod import;
mod json_stream;
pub mod new_output;
mod parquet;
mod perfetto;
mod protobuf;
mod rocpd;
mod rocprof;
mod rocprofv3;
mod rpd;
#[cfg(test)]
pub(crate) mod sample;
mod sheet;
pub mod sqlite;
mod staging;
pub(crate) mod tracks;

pub use exporter::Exporter;
pub use new_output as draft;

/// Every export, in the order in which `hsatap export --help` lists them.
pub static EXPORTERS: &[&Exporter] = &[
    &perfetto::EXPORTER,
    &chrome::EXPORTER,
    &chrome::HTA_EXPORTER,
    &rocpd::EXPORTER,
    &rocprofv3::EXPORTER,
    &sqlite::EXPORTER,
    &parquet::EXPORTER,
    &flames::pprof::EXPORTER,
    &flames::folded::EXPORTER,
];

impl Exporter {
    /// The export that `--to NAME` asks for. The name's case does not matter.
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut all = EXPORTERS.iter().copied();
        all.find(|exporter| exporter.name.eq_ignore_ascii_case(name))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::filter::Filter;

    #[test]
    fn each_export_is_found_by_its_own_name() {
        for exporter in EXPORTERS {
            let found = Exporter::named(&exporter.name.to_uppercase()).unwrap();
            assert_eq!(found.help, exporter.help, "two are `{}`", exporter.name);
        }
        assert!(Exporter::named("gif").is_none());
    }

    #[test]
    fn each_export_makes_its_output_and_nothing_else() {
        let trace = sample::trace();
        for exporter in EXPORTERS {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("out");
            exporter.export(&trace, &Filter::default(), &path).unwrap();
            assert_eq!(
                sample::names_in(folder.path()),
                ["out"],
                "{}",
                exporter.name
            );
        }
    }

    #[test]
    fn no_export_replaces_a_file() {
        let trace = sample::trace();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mine");
        fs::write(&path, "mine").unwrap();

        for exporter in EXPORTERS {
            let refused = exporter.export(&trace, &Filter::default(), &path);
            let message = refused.unwrap_err().to_string();
            assert!(message.contains("mine: it already exists"), "{message}");
            assert_eq!(fs::read(&path).unwrap(), b"mine");
        }
    }
}
