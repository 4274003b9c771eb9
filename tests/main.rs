//! End-to-end tests on real ROCm. `docs/testing.md` says how to run them.

mod command;
mod dispatches;
mod endings;
mod flight_recorder;
mod hip;
mod routes;
mod support;
