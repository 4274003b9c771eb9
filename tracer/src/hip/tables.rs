//! The tables that rocprofiler-sdk hands to `libhsatap_rocprofiler.so`, which passes them on here.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};

use hsatap_format::entry::{Runtime, Table};

use super::exports::{EXPORTS, NEWEST_MAJOR};
use super::loader;
use super::registration::HOOKS;
use crate::{hsa, libraries, recorder, setup, sys};

include!("../../generated/hip_tables.rs");

const ROUTE: &str = "rocprofiler-sdk";
const HSA: c_int = 1;
/// The SDK's number for each other table, its name, and the functions in its slots.
const TABLES: [(c_int, &str, &str); 5] = [
    (2, "hip", RUNTIME_SLOTS),
    (4, "hip compiler", COMPILER_SLOTS),
    (
        8,
        "roctx",
        "roctxMarkA roctxRangePushA roctxRangePop roctxRangeStartA roctxRangeStop roctxGetThreadId",
    ),
    (
        16,
        "roctx control",
        "roctxProfilerPause roctxProfilerResume",
    ),
    (
        32,
        "roctx name",
        "roctxNameOsThread roctxNameHsaAgent roctxNameHipDevice roctxNameHipStream",
    ),
];

/// Installs the wrappers in a table. `version` is the runtime's, as 10000 major + 100 minor + patch.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsatap_attach_table(kind: c_int, version: u64, table: *mut usize) {
    if kind == HSA {
        // SAFETY: the SDK passes the runtime's root table.
        return unsafe { hsa::install(table.cast(), ROUTE) };
    }
    let _discreet = sys::Discreet::new();
    // Where the library is preloaded too, its exports see every call already.
    let preloaded = loader::is_preloaded();
    let Some(&(_, name, functions)) = TABLES
        .iter()
        .find(|known| known.0 == kind && !preloaded && !table.is_null())
    else {
        return;
    };
    // SAFETY: the table is its size in bytes, and then its slots.
    let slots = unsafe {
        std::slice::from_raw_parts(
            table.add(1).cast::<AtomicUsize>(),
            (*table / 8).saturating_sub(1),
        )
    };
    setup::activate();
    let major = (version / 10000) as u32;
    if major > NEWEST_MAJOR {
        return recorder::notice(format!(
            "the {name} table is left alone: its version is {major}, and {NEWEST_MAJOR} is the newest known"
        ));
    }
    let library = slots
        .first()
        .and_then(|slot| libraries::holding(slot.load(Ordering::Acquire)))
        .unwrap_or_default()
        .1;
    for (function, slot) in functions.split(' ').zip(slots) {
        let export = EXPORTS
            .iter()
            .find(|export| export.name().to_bytes() == function.as_bytes());
        let (form, real) = (
            export.map(|export| export.form_for(major)),
            slot.load(Ordering::Acquire),
        );
        if let Some(form) = form.filter(|form| ![0, form.wrapper as usize].contains(&real)) {
            slot.store(form.bind(real, &HOOKS), Ordering::Release);
        }
    }
    let (api, traced) = (
        name.split(' ').next().unwrap_or(name),
        functions.split(' ').take(slots.len()).count() as u32,
    );
    recorder::write(Table {
        name: name.into(),
        major,
        slots: slots.len() as u32,
        traced,
    });
    recorder::write(Runtime {
        api: api.into(),
        path: libraries::real_path(&library.path),
        route: ROUTE.into(),
    });
    if name != "hip compiler" {
        recorder::mark_in_use();
    }
}
