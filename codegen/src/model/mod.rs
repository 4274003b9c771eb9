//! What the generator knows, with neither libclang nor any output format in sight.
//!
//! A [`Model`] is what one version of the headers declares. The private modules read the hand-kept
//! files, and merge them with all the models into the signatures that the tracer wraps.

mod api;
pub(crate) mod domains;
mod hip_versions;
pub(crate) mod ids;
pub(crate) mod layout;
mod lines;
pub(crate) mod merge;
mod release;
pub(crate) mod roles;
mod schema_builder;
pub(crate) mod tables;

pub(crate) use api::{Api, library_path};
pub use release::{
    Declaration, Model, Release, Table, load_all, load_releases, parse_version, to_lines,
};
pub(crate) use release::{is_mangled, read_text, words_of};
