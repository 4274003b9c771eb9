//! Finds the library that the program loaded, however it did, and puts it behind the exports.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hsatap_format::entry::{Library, Runtime};

use super::exports::{COUNT, EXPORTS, Export, JUMP_TARGETS, NEWEST_MAJOR, VERSION_MARKERS};
use super::{hooks, on_slow_path};
use crate::os::loader::{LoadedLibrary, Scope};
use crate::os::{failure, libraries};
use crate::{emit, recorder};

/// The oldest major version of HIP, which has no marker.
const OLDEST_MAJOR: u32 = 5;

/// What an export stands for. Both are 0 at first.
struct Binding {
    /// The library's function.
    real: AtomicUsize,
    /// What is called in its place.
    target: AtomicUsize,
}

static BINDINGS: [Binding; COUNT] = [const {
    Binding {
        real: AtomicUsize::new(0),
        target: AtomicUsize::new(0),
    }
}; COUNT];

/// Whether two libraries have been seen to use different copies of a runtime. Each call then looks
/// up its caller's, which is slow, but keeps the copies apart.
static GOES_BY_CALLER: AtomicBool = AtomicBool::new(false);

// These two stand for a function that no library has. Only a weak reference gets there, because it
// sees our export.
extern "C" fn not_supported() -> u64 {
    const HIP_ERROR_NOT_SUPPORTED: u64 = 801;
    HIP_ERROR_NOT_SUPPORTED
}

extern "C" fn nothing() -> u64 {
    0
}

fn stand_in_for(export: &Export) -> usize {
    let function = if export.returns_status {
        not_supported
    } else {
        nothing
    };
    function as *const () as usize
}

fn find_in(library: &Library, name: &CStr) -> Option<usize> {
    let found = LoadedLibrary::open(&library.path)?.find(name)?;
    (!libraries::is_own(found as u64)).then_some(found)
}

/// The definition that code at `caller` would get without us.
pub fn find_for_caller(caller: usize, name: &CStr) -> Option<usize> {
    let in_callers_scope = || find_in(&libraries::holding(caller)?, name);
    Scope::NEXT.find(name).or_else(in_callers_scope)
}

/// After a tail call, or from generated code, the return address names no useful library.
pub fn find_for_caller_or_anywhere(caller: usize, name: &CStr) -> Option<usize> {
    let anywhere = || {
        libraries::all()
            .iter()
            .find_map(|library| find_in(library, name))
    };
    find_for_caller(caller, name).or_else(anywhere)
}

/// An export has been called whose jump target is not set. Returns where the call goes on.
pub extern "C" fn target_of_first_call(index: usize, caller: usize) -> usize {
    let export = &EXPORTS[index];
    let untraced = || on_slow_path(|| find_for_caller_or_anywhere(caller, export.name())).flatten();
    let target = on_slow_path(|| choose_target(index, caller));
    target
        .or_else(untraced)
        .unwrap_or_else(|| stand_in_for(export))
}

fn choose_target(index: usize, caller: usize) -> usize {
    let export = &EXPORTS[index];
    let target = match BINDINGS[index].target.load(Acquire) {
        0 => bind_for_caller(index, caller),
        target => target,
    };

    // Every library with kernels calls this one as it is loaded, so it never gets a jump target.
    let is_loading = export.name() == c"__hipRegisterFatBinary";
    if (is_loading || GOES_BY_CALLER.load(SeqCst))
        && let Some(real) = find_for_caller(caller, export.name())
        && real != BINDINGS[index].real.load(Acquire)
    {
        go_by_caller();
        return bind(index, real, "preloaded");
    }

    if !export.is_registration() {
        recorder::mark_in_use();
        failure::checkpoint("bind");
    }
    if !is_loading && !GOES_BY_CALLER.load(SeqCst) {
        JUMP_TARGETS[index].store(target, Release);
    }
    target
}

fn bind_for_caller(index: usize, caller: usize) -> usize {
    let export = &EXPORTS[index];
    if let Some(real) = find_for_caller_or_anywhere(caller, export.name()) {
        return bind(index, real, "preloaded");
    }
    crate::START();
    // SAFETY: the stand-in ignores its arguments, and its result fits any function's.
    unsafe {
        export
            .slot_for(NEWEST_MAJOR)
            .bind(stand_in_for(export), &hooks::of_libraries())
    }
}

fn go_by_caller() {
    if !GOES_BY_CALLER.swap(true, SeqCst) {
        for target in &JUMP_TARGETS {
            target.store(0, SeqCst);
        }
    }
}

/// What to call in place of `real`, the function that some library has for an export.
pub fn bind(index: usize, real: usize, route: &str) -> usize {
    crate::START();
    let binding = &BINDINGS[index];
    let is_free = [0, real].contains(&binding.real.load(Acquire));
    if is_free && binding.target.load(Acquire) == 0 {
        bind_library(index, real, route);
    }

    let bound = binding.real.load(Acquire);
    let target = binding.target.load(Acquire);
    if bound == real && target != 0 {
        return target;
    }
    if bound != real && !is_interposer(&EXPORTS[index], bound) {
        report_second_copy(&EXPORTS[index], real);
    }
    real
}

/// Whether a function is in another preloaded library. That looks up the function behind its own,
/// which is no second copy of the runtime.
fn is_interposer(export: &Export, function: usize) -> bool {
    let is_runtime = |library: Library| library.path.contains(export.domain().name());
    let is_next = Scope::NEXT.find(export.name()) == Some(function);
    is_next && !libraries::holding(function).is_none_or(is_runtime)
}

fn report_second_copy(export: &Export, function: usize) {
    static HAS_REPORTED: AtomicBool = AtomicBool::new(false);
    if !HAS_REPORTED.swap(true, Relaxed) {
        let path = libraries::holding(function).unwrap_or_default().path;
        let api = export.domain().name();
        emit::notice(format!(
            "calls to {path} are not traced: it is a second {api} library in one process"
        ));
    }
}

/// A library that implements a traced API.
struct Implementation {
    path: String,
    /// It is never closed, so that what is bound cannot be unloaded.
    opened: Option<&'static LoadedLibrary>,
    /// Whether it was reached through the global scope, where another library may interpose.
    is_global: bool,
}

impl Implementation {
    fn holding(export: &Export, function: usize) -> Self {
        let library = libraries::holding(function).unwrap_or_default();
        let opened = LoadedLibrary::open(&library.path);
        Self {
            path: libraries::real_path(&library.path),
            opened: opened.map(|opened| &*Box::leak(Box::new(opened))),
            is_global: Scope::NEXT.find(export.name()) == Some(function),
        }
    }

    fn find(&self, name: &CStr) -> Option<usize> {
        let global = self.is_global.then(|| Scope::NEXT.find(name)).flatten();
        global.or_else(|| self.opened?.find(name))
    }

    /// The file may have any name, so the version of HIP is told by what it exports.
    fn major(&self) -> u32 {
        let mut markers = VERSION_MARKERS.iter();
        let newest = markers.find(|(symbol, _)| self.find(symbol).is_some());
        newest.map_or(OLDEST_MAJOR, |(_, major)| *major)
    }

    /// The version in its file's name, if it is a HIP whose signatures may have changed.
    fn unknown_major(&self) -> Option<u32> {
        let (_, version) = self.path.split_once("libamdhip64.so.")?;
        let major = version.split('.').next()?.parse().ok()?;
        (major > NEWEST_MAJOR).then_some(major)
    }
}

/// Binds all the exports that a library has at once. Later first calls then need no lock of the
/// loader's, which a constructor could be holding while it waits for their thread.
fn bind_library(known_index: usize, known_function: usize, route: &str) {
    let domain = EXPORTS[known_index].domain();
    let library = Implementation::holding(&EXPORTS[known_index], known_function);
    let major = library.major();
    let unknown_major = library.unknown_major();
    let hooks = hooks::of_libraries();

    for (index, export) in EXPORTS.iter().enumerate() {
        let real = if index == known_index {
            Some(known_function)
        } else if export.domain() == domain {
            library.find(export.name())
        } else {
            None
        };
        let Some(real) = real else {
            continue;
        };
        // Racing threads bind the same function alike, so only a different one is kept out.
        let claim = BINDINGS[index]
            .real
            .compare_exchange(0, real, AcqRel, Acquire);
        if claim.is_err_and(|bound| bound != real) {
            continue;
        }
        let target = match unknown_major {
            Some(_) => real,
            // SAFETY: the library has this symbol in this version, and is never unloaded.
            None => unsafe { export.slot_for(major).bind(real, &hooks) },
        };
        BINDINGS[index].target.store(target, Release);
    }

    let path = library.path;
    if let Some(major) = unknown_major {
        emit::notice(format!(
            "HIP calls are not traced: {path} is version {major}, and {NEWEST_MAJOR} is the newest known"
        ));
    }
    emit::entry(Runtime {
        api: domain.name().into(),
        path,
        route: route.into(),
    });
}
