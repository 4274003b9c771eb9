//! Running the program that is recorded.

pub mod background;
pub mod child;
pub mod environment;
pub mod folder;
pub mod libraries;
