//! End-to-end tests on real ROCm. `docs/testing.md` says how to run them.

mod command;
mod damage;
mod dispatches;
mod endings;
mod flight_recorder;
mod gemms;
mod hip;
mod libraries;
mod plugins;
mod routes;
mod support;
