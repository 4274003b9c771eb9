//! End-to-end tests on real ROCm. `docs/testing.md` says how to run them.

mod baselines;
mod beside_sdk;
mod code_objects;
mod command;
mod computing;
mod damage;
mod dispatches;
mod endings;
mod exports;
mod flight_recorder;
mod gemms;
mod harmless;
mod headers;
mod hip;
mod jobs;
mod kpack;
mod library_checks;
mod library_creation;
mod library_trimming;
mod new_targets;
mod plugins;
mod rocm_10;
mod routes;
mod sealing;
mod support;
mod virtual_gpu;
