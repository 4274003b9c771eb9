//! What may be a process's mistakes, noted during the walk. The module `check` judges them after it.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_trace::api::{Function, Role};
use hsatap_trace::call::Call;
use hsatap_trace::launch::Launch;
use hsatap_trace::memory::Allocation;
use hsatap_trace::process::Process;

/// The status of success, in both HIP and HSA.
const SUCCESS: u32 = 0;
/// The most names that are remembered as looked up.
const LOOK_UP_LIMIT: usize = 1 << 16;
/// What the functions that look a name up call that parameter.
const NAME_PARAMETERS: [&str; 3] = ["kname", "name", "symbol_name"];
/// How the statuses end that say that a module does not have a name.
const NOT_FOUND_ENDINGS: [&str; 2] = ["NotFound", "INVALID_SYMBOL_NAME"];

/// The calls of one function that failed in one way.
pub struct Failure<'t> {
    /// The function.
    pub function: &'t Function,
    /// The name of the status.
    pub status: String,
    /// How many there were.
    pub count: u64,
    /// The first one, in full.
    pub first: String,
    /// The kernel or variable that the first one named.
    pub address: Option<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FailureKey {
    op: u16,
    status: u32,
}

/// The times that one kernel or function was given freed memory.
pub struct FreedUse<'t> {
    pub count: u64,
    pub first_call: Option<u64>,
    /// What it was given the first time.
    pub allocation: Allocation<'t>,
}

#[derive(Default)]
pub struct Suspects<'t> {
    failures: BTreeMap<FailureKey, Failure<'t>>,
    /// The names that no look-up has found so far, each with a function that looked for it.
    /// Libraries try one module after another, so one failed look-up is no mistake.
    pub not_found: BTreeMap<String, &'t Function>,
    found: BTreeSet<String>,
    /// By the kernel's symbol or the function's name.
    pub freed_uses: BTreeMap<String, FreedUse<'t>>,
}

impl<'t> Suspects<'t> {
    /// Whether [`Self::add_call`] wants to see an outermost call.
    #[inline(always)]
    pub fn is_wanted(call: &Call) -> bool {
        call.status().is_some_and(|status| status != SUCCESS) || call.function.role == Role::LookUp
    }

    /// The failed calls, by function and status.
    pub fn failures(&self) -> impl Iterator<Item = &Failure<'t>> {
        self.failures.values()
    }

    /// Takes in an outermost call that failed or looked a name up.
    #[cold]
    pub fn add_call(&mut self, process: &'t Process, call: &Call) {
        // The call lives only as long as its event, and the process's function outlives the walk.
        let Some(function) = process.api.get(call.function.op) else {
            return;
        };
        let Some(status) = call.status() else {
            return;
        };

        let has_room = self.found.len() + self.not_found.len() < LOOK_UP_LIMIT;
        if function.role == Role::LookUp
            && has_room
            && let Some(name) = call.arg(&NAME_PARAMETERS).as_str()
        {
            if status == SUCCESS {
                self.not_found.remove(name);
                self.found.insert(name.into());
            } else if means_not_found(&function.result_name(status)) {
                if !self.found.contains(name) {
                    self.not_found.insert(name.into(), function);
                }
                return;
            }
        }

        if status != SUCCESS {
            self.add_failure(function, status, call);
        }
    }

    fn add_failure(&mut self, function: &'t Function, status: u32, call: &Call) {
        let key = FailureKey {
            op: function.op,
            status,
        };
        let failure = self.failures.entry(key).or_insert_with(|| Failure {
            function,
            status: function.result_name(status),
            count: 0,
            first: call.signature(),
            address: call.registered_address(),
        });
        failure.count += 1;
    }

    /// Takes in a call that copied to or from freed memory.
    pub fn add_freed_copy(&mut self, call: &Call, allocation: &Allocation<'t>) {
        self.add_freed_use(&call.function.name, Some(call.id), allocation);
    }

    /// Takes in a launch with an argument that points into freed memory.
    pub fn add_freed_argument(&mut self, launch: &Launch, allocation: &Allocation<'t>) {
        // HIP's own kernels do some copies. The call that asked for the copy is blamed for those.
        let is_copy = launch
            .origin
            .function
            .is_some_and(|(function, _entered)| function.role == Role::Transfer);
        if !is_copy && let Some(symbol) = launch.symbol() {
            self.add_freed_use(symbol, launch.origin.call, allocation);
        }
    }

    fn add_freed_use(&mut self, user: &str, call: Option<u64>, allocation: &Allocation<'t>) {
        let freed_use = self.freed_uses.entry(user.into()).or_insert(FreedUse {
            count: 0,
            first_call: call,
            allocation: *allocation,
        });
        freed_use.count += 1;
    }
}

fn means_not_found(status: &str) -> bool {
    NOT_FOUND_ENDINGS
        .iter()
        .any(|ending| status.ends_with(ending))
}
