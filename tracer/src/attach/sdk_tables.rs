//! The tables that rocprofiler-sdk hands to `libhsatap_rocprofiler.so`, which passes them on here.

use std::ffi::{CString, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use hsatap_format::entry;
use hsatap_format::ops::Api;

use super::exports::{EXPORTS, Export, NEWEST_MAJOR};
use super::{dlsym, hooks, hsa_entry, on_slow_path};
use crate::os::loader::Scope;
use crate::os::{self, libraries};
use crate::{emit, recorder};

// This defines `RUNTIME_SLOTS` and `COMPILER_SLOTS`.
include!("../../generated/hip_tables.rs");

const ROUTE: &str = "rocprofiler-sdk";
const HSA_KIND: c_int = 1;
const COMPILER_KIND: c_int = 4;

struct Table {
    /// The SDK's number for it.
    kind: c_int,
    name: &'static str,
    domain: Api,
    /// The functions in its slots, with spaces between.
    functions: &'static str,
}

const TABLES: [Table; 5] = [
    Table {
        kind: 2,
        name: "hip",
        domain: Api::Hip,
        functions: RUNTIME_SLOTS,
    },
    Table {
        kind: COMPILER_KIND,
        name: "hip compiler",
        domain: Api::Hip,
        functions: COMPILER_SLOTS,
    },
    Table {
        kind: 8,
        name: "roctx",
        domain: Api::Roctx,
        functions: "roctxMarkA roctxRangePushA roctxRangePop roctxRangeStartA roctxRangeStop \
                    roctxGetThreadId",
    },
    Table {
        kind: 16,
        name: "roctx control",
        domain: Api::Roctx,
        functions: "roctxProfilerPause roctxProfilerResume",
    },
    Table {
        kind: 32,
        name: "roctx name",
        domain: Api::Roctx,
        functions: "roctxNameOsThread roctxNameHsaAgent roctxNameHipDevice roctxNameHipStream",
    },
];

/// Installs the wrappers in a table. `version` is the runtime's, as 10000 major + 100 minor + patch.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsatap_attach_table(kind: c_int, version: u64, table: *mut usize) {
    if kind == HSA_KIND {
        // SAFETY: the SDK passes the runtime's root table.
        unsafe { hsa_entry::install(table.cast(), ROUTE) }.finish();
        return;
    }
    on_slow_path(|| {
        // Where the library is preloaded too, its exports see every call already.
        if let Some(known) = TABLES.iter().find(|known| known.kind == kind)
            && !table.is_null()
            && !dlsym::is_tracer_in(Scope::global())
        {
            // SAFETY: the SDK passes a table of this kind: its size in bytes, and then its slots.
            unsafe {
                let slot_count = (*table / size_of::<usize>()).saturating_sub(1);
                let slots = std::slice::from_raw_parts(table.add(1).cast(), slot_count);
                known.patch(slots, (version / 10000) as u32);
            }
        }
    });
}

impl Table {
    /// # Safety
    /// The slots must be those of this table, in that major version of HIP.
    unsafe fn patch(&self, places: &[AtomicUsize], major: u32) {
        crate::START();
        let name = self.name;
        if major > NEWEST_MAJOR {
            emit::notice(format!(
                "the {name} table is left alone: its version is {major}, and {NEWEST_MAJOR} is the \
                 newest known"
            ));
            return;
        }

        let address_in_library = places.first().map_or(0, |place| place.load(Acquire));
        let hooks = hooks::of_libraries();
        let mut traced = 0;
        for (function, place) in self.functions.split(' ').zip(places) {
            traced += 1;
            let symbol = CString::new(function).unwrap_or_default();
            let Some(index) = Export::index_of(&symbol) else {
                continue;
            };
            let slot = EXPORTS[index].slot_for(major);
            let real = place.load(Acquire);
            if real != 0 && real != slot.wrapper_address() {
                // SAFETY: the caller's promise.
                place.store(unsafe { slot.bind(real, &hooks) }, Release);
            }
        }

        let slots = places.len() as u32;
        if traced < slots {
            os::warn(format_args!(
                "this runtime is newer than hsatap: its {name} table has {slots} slots, of which \
                 only the first {traced} are traced"
            ));
        }
        emit::entry(entry::Table {
            name: name.into(),
            major,
            slots,
            traced,
        });
        emit::entry(entry::Runtime {
            api: self.domain.name().into(),
            path: libraries::path_holding(address_in_library),
            route: ROUTE.into(),
        });
        // That table only registers kernels, which a library does whether or not it is used.
        if self.kind != COMPILER_KIND {
            recorder::mark_in_use();
        }
    }
}
