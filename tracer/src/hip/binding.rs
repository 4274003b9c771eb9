//! Finds the runtime that the program loaded, however it did, and puts it behind the exports.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hsatap_format::entry::{Library, Runtime};

use super::exports::{EXPORTS, Export, NEWEST_MAJOR, TARGETS, VERSION_MARKERS};
use super::loader::{Opened, lookup};
use super::registration::HOOKS;
use crate::api::Slot;
use crate::{libraries, recorder, setup, sys};

/// What each export has been bound to: the runtime's function, and what calls it.
static BOUND: [(AtomicUsize, AtomicUsize); EXPORTS.len()] =
    [const { (AtomicUsize::new(0), AtomicUsize::new(0)) }; EXPORTS.len()];

/// Whether two libraries have been seen to use different copies of a runtime. Each call then looks
/// up its caller's, which is slow, but keeps the copies apart.
static GOES_BY_CALLER: AtomicBool = AtomicBool::new(false);

impl Export {
    pub fn name(&self) -> &'static CStr {
        CStr::from_bytes_with_nul(self.symbol.as_bytes()).unwrap_or_default()
    }

    /// Its wrapper for one major version of HIP.
    pub fn form_for(&self, major: u32) -> &'static Slot {
        let oldest = &self.forms[self.forms.len() - 1];
        &self
            .forms
            .iter()
            .find(|(_, since)| *since <= major)
            .unwrap_or(oldest)
            .0
    }

    fn api(&self) -> &'static str {
        if self.symbol.starts_with("roctx") {
            "roctx"
        } else {
            "hip"
        }
    }
}

/// Stands for a function that no library has. Only a weak reference gets here: it sees our export.
extern "C" fn not_supported() -> u64 {
    const HIP_ERROR_NOT_SUPPORTED: u64 = 801;
    HIP_ERROR_NOT_SUPPORTED
}

extern "C" fn nothing() -> u64 {
    0
}

pub fn is_ours(address: usize) -> bool {
    libraries::own().is_some_and(|(_, own)| (own.start..own.end).contains(&(address as u64)))
}

fn lookup_in(library: &Library, name: &CStr) -> Option<usize> {
    lookup(Opened::new(library)?.0, name).filter(|found| !is_ours(*found))
}

/// The definition that code at `caller` would get without us.
pub fn find_for(caller: usize, name: &CStr) -> Option<usize> {
    lookup(libc::RTLD_NEXT, name).or_else(|| lookup_in(&libraries::holding(caller)?.1, name))
}

/// The first call of an export. Returns where to go on.
pub extern "C" fn bind_for_caller(index: usize, caller: usize) -> usize {
    let _discreet = sys::Discreet::new();
    let export = &EXPORTS[index];
    let mut target = BOUND[index].1.load(Acquire);
    if target == 0 {
        // After a tail call, or from generated code, the return address names no useful library.
        let anywhere = || {
            libraries::all()
                .iter()
                .find_map(|library| lookup_in(library, export.name()))
        };
        target = match find_for(caller, export.name()).or_else(anywhere) {
            Some(real) => bind(index, real, "preloaded"),
            None => {
                setup::activate();
                let stand_in = if export.returns_status {
                    not_supported
                } else {
                    nothing
                };
                export.forms[0]
                    .0
                    .bind(stand_in as *const () as usize, &HOOKS)
            }
        };
    }
    // Every library with kernels comes through here as it is loaded.
    let is_loading = export.name() == c"__hipRegisterFatBinary";
    if (is_loading || GOES_BY_CALLER.load(SeqCst))
        && let Some(real) = find_for(caller, export.name())
        && real != BOUND[index].0.load(Acquire)
    {
        if !GOES_BY_CALLER.swap(true, SeqCst) {
            TARGETS.iter().for_each(|target| target.store(0, SeqCst));
        }
        return bind(index, real, "preloaded");
    }
    if !export.symbol.starts_with("__hipRegister") && !export.symbol.starts_with("__hipUnregister")
    {
        recorder::mark_in_use();
    }
    if !is_loading && !GOES_BY_CALLER.load(SeqCst) {
        TARGETS[index].store(target, Release);
    }
    target
}

/// What to call in place of `real`, the function that some library has for an export.
pub fn bind(index: usize, real: usize, route: &str) -> usize {
    static WARNED: AtomicBool = AtomicBool::new(false);
    setup::activate();
    if BOUND[index].1.load(Acquire) == 0 && [0, real].contains(&BOUND[index].0.load(Acquire)) {
        bind_library(index, real, route);
    }
    let (bound, target) = (BOUND[index].0.load(Acquire), BOUND[index].1.load(Acquire));
    if bound == real && target != 0 {
        return target;
    }
    // Another preloaded library looks up the function behind its own, which is no second copy.
    let behind_interposer = || {
        lookup(libc::RTLD_NEXT, EXPORTS[index].name()) == Some(bound)
            && libraries::holding(bound)
                .is_some_and(|(_, l)| !l.path.contains("hip") && !l.path.contains("roctx"))
    };
    if bound != real && !behind_interposer() && !WARNED.swap(true, Relaxed) {
        let path = libraries::holding(real).unwrap_or_default().1.path;
        let api = EXPORTS[index].api();
        recorder::notice(format!(
            "calls to {path} are not traced: it is a second {api} library in one process"
        ));
    }
    real
}

/// Binds all the exports that a library has at once. Later first calls then need no lock of the
/// loader's, which a constructor could be holding while it waits for their thread.
fn bind_library(index: usize, real: usize, route: &str) {
    let (_, library) = libraries::holding(real).unwrap_or_default();
    // It is never closed, so that what is bound cannot be unloaded.
    let opened = Opened::new(&library).map(std::mem::ManuallyDrop::new);
    let global = lookup(libc::RTLD_NEXT, EXPORTS[index].name()) == Some(real);
    let find = |name: &CStr| {
        let next = global.then(|| lookup(libc::RTLD_NEXT, name)).flatten();
        next.or_else(|| lookup(opened.as_ref()?.0, name))
    };
    let (api, path) = (EXPORTS[index].api(), libraries::real_path(&library.path));
    // The file may have any name, so the version is told by what it exports.
    let major = VERSION_MARKERS
        .iter()
        .find(|(name, _)| find(name).is_some())
        .map_or(5, |marker| marker.1);
    let stated = path
        .split_once("libamdhip64.so.")
        .and_then(|(_, v)| v.split('.').next()?.parse().ok());
    let too_new = stated.filter(|major: &u32| *major > NEWEST_MAJOR);

    for (other, export) in EXPORTS
        .iter()
        .enumerate()
        .filter(|(_, export)| export.api() == api)
    {
        let Some(real) = (if other == index {
            Some(real)
        } else {
            find(export.name())
        }) else {
            continue;
        };
        // Racing threads bind the same function alike, so only a different one is kept out.
        if BOUND[other]
            .0
            .compare_exchange(0, real, AcqRel, Acquire)
            .is_err_and(|bound| bound != real)
        {
            continue;
        }
        let wrapper = too_new
            .is_none()
            .then(|| export.form_for(major).bind(real, &HOOKS));
        BOUND[other].1.store(wrapper.unwrap_or(real), Release);
    }
    if let Some(major) = too_new {
        recorder::notice(format!(
            "HIP calls are not traced: {path} is version {major}, and {NEWEST_MAJOR} is the newest known"
        ));
    }
    recorder::write(Runtime {
        api: api.into(),
        path,
        route: route.into(),
    });
}
