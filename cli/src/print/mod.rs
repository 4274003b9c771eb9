//! Tables for people, and CSV and JSON for programs.

pub mod output;
pub mod table;
pub mod words;
