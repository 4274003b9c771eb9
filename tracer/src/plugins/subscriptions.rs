//! Contexts, and which of their subscriptions want to hear of each function, of dispatches and of
//! copies.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use hsatap_format::ops::{Api, ApiId, ID_LIMIT};
use hsatap_plugin::abi::{self, DOMAIN_COPY, DOMAIN_DISPATCH};

use super::buffers::Buffer;
use super::callbacks::Callback;
use crate::config::mask;
use crate::os::sync::lock;
use crate::os::{Once, PerProcess};

/// A subscription is one bit of a word.
pub const SUBSCRIPTION_LIMIT: usize = 64;

/// Subscriptions that are started and stopped together.
#[derive(Default)]
pub struct Context {
    is_started: AtomicBool,
}

/// Where a subscription's events go.
pub enum Sink {
    Callback(Callback<abi::CallCallback>),
    Buffer(&'static Buffer),
}

struct Subscription {
    context: &'static Context,
    /// The plugin bits of its domains.
    domains: u32,
    /// If this is empty, it wants every function of its domains.
    functions: Vec<u32>,
    sink: Sink,
}

/// A set of subscriptions.
#[derive(Clone, Copy, Default)]
pub struct Subscribers(u64);

static SUBSCRIPTIONS: [Once<Subscription>; SUBSCRIPTION_LIMIT] =
    [const { Once::new() }; SUBSCRIPTION_LIMIT];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static HAVE_ENDED: AtomicBool = AtomicBool::new(false);
/// Keeps an older view of the subscriptions from being stored over a newer one.
static REFRESHING: PerProcess<Mutex<()>> = PerProcess::new();

// These are all sets of subscriptions. The first three hold only those that are started.
static OF_FUNCTIONS: [AtomicU64; ID_LIMIT as usize] =
    [const { AtomicU64::new(0) }; ID_LIMIT as usize];
static OF_DISPATCHES: AtomicU64 = AtomicU64::new(0);
static OF_COPIES: AtomicU64 = AtomicU64::new(0);
static BUFFERS: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn of_function(id: u16) -> Subscribers {
    let set = OF_FUNCTIONS.get(usize::from(id));
    Subscribers(set.map_or(0, |set| set.load(Acquire)))
}

#[inline]
pub fn of_dispatches() -> Subscribers {
    Subscribers(OF_DISPATCHES.load(Acquire))
}

pub fn of_copies() -> Subscribers {
    Subscribers(OF_COPIES.load(Acquire))
}

impl Subscribers {
    pub const ALL: Self = Self(u64::MAX);

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Each one's number and sink.
    #[inline(always)]
    pub fn sinks(self) -> impl Iterator<Item = (usize, &'static Sink)> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let number = rest.trailing_zeros() as usize;
            // This clears the lowest bit.
            rest &= rest.wrapping_sub(1);
            Some((number, &SUBSCRIPTIONS.get(number)?.get()?.sink))
        })
    }

    /// Those of them that are buffers.
    #[inline]
    pub fn only_buffers(self) -> Self {
        Self(self.0 & BUFFERS.load(Acquire))
    }

    #[inline]
    pub fn buffers(self) -> impl Iterator<Item = &'static Buffer> {
        self.only_buffers()
            .sinks()
            .filter_map(|(_, sink)| match sink {
                Sink::Buffer(buffer) => Some(*buffer),
                Sink::Callback(_) => None,
            })
    }
}

impl Subscription {
    fn wants(&self, id: ApiId) -> bool {
        let is_listed = self.functions.is_empty() || self.functions.contains(&(id as u32));
        is_listed && self.domains & id.api().plugin_bit() != 0
    }
}

/// Brings the sets, and the enable mask, up to date with the contexts.
pub fn refresh() {
    let _guard = lock(REFRESHING.get());
    let mut started = Vec::new();
    for (number, place) in SUBSCRIPTIONS.iter().enumerate() {
        if let Some(subscription) = place.get()
            && subscription.context.is_started.load(SeqCst)
            && !HAVE_ENDED.load(SeqCst)
        {
            started.push((number, subscription));
        }
    }
    let set_of = |is_member: &dyn Fn(&Subscription) -> bool| {
        let members = started.iter().filter(|(_, found)| is_member(found));
        members.fold(0, |set, (number, _)| set | (1 << number))
    };

    for &id in ApiId::ALL {
        let set = set_of(&|subscription| subscription.wants(id));
        OF_FUNCTIONS[id as usize].store(set, Release);
        // With any plugin, HIP's calls are all watched. They give dispatches their stream and
        // correlation, and show where HIP must not be entered again.
        let is_needed = super::are_active() && id.api() == Api::Hip;
        mask::set_watched(id, set != 0 || is_needed);
    }
    OF_DISPATCHES.store(
        set_of(&|found| found.domains & DOMAIN_DISPATCH != 0),
        Release,
    );
    OF_COPIES.store(set_of(&|found| found.domains & DOMAIN_COPY != 0), Release);
}

impl Context {
    pub fn set_started(&self, is_started: bool) {
        self.is_started.store(is_started, SeqCst);
        refresh();
    }

    /// Returns a status of the plugin API.
    pub fn subscribe(&'static self, domains: u32, functions: &[u32], sink: Sink) -> c_int {
        let is_buffer = matches!(sink, Sink::Buffer(_));
        if !is_valid_selection(domains, functions, is_buffer) {
            return abi::ERROR_ARGUMENT;
        }
        let number = COUNT.fetch_add(1, Relaxed);
        let Some(place) = SUBSCRIPTIONS.get(number) else {
            return abi::ERROR_LIMIT;
        };
        place.get_or_init(|| Subscription {
            context: self,
            domains,
            functions: functions.into(),
            sink,
        });
        if is_buffer {
            BUFFERS.fetch_or(1 << number, Release);
        }
        refresh();
        abi::OK
    }
}

/// Only a buffer can take dispatches and copies, and each function must be in one of the domains.
fn is_valid_selection(domains: u32, functions: &[u32], is_buffer: bool) -> bool {
    let mut allowed = Api::PLUGIN_BITS;
    if is_buffer {
        allowed |= DOMAIN_DISPATCH | DOMAIN_COPY;
    }
    let is_in_domains = |number: &u32| {
        let id = u16::try_from(*number).ok().and_then(ApiId::from_number);
        id.is_some_and(|id| domains & id.api().plugin_bit() != 0)
    };
    domains != 0 && domains & !allowed == 0 && functions.iter().all(is_in_domains)
}

/// The plugins are about to be finalized, so they must hear no more.
pub fn end_all() {
    HAVE_ENDED.store(true, SeqCst);
    refresh();
}

#[inline]
pub fn have_ended() -> bool {
    HAVE_ENDED.load(Relaxed)
}

/// Another thread of the parent may have held the lock, and left the sets half updated.
pub fn forget_after_fork() {
    let was_refreshing = REFRESHING
        .existing()
        .is_some_and(|mutex| mutex.try_lock().is_err());
    REFRESHING.forget();
    if was_refreshing {
        refresh();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_must_fit_its_sink_and_its_domains() {
        let hip_malloc = [ApiId::hipMalloc as u32];
        assert!(is_valid_selection(abi::DOMAIN_HIP, &hip_malloc, false));
        assert!(!is_valid_selection(abi::DOMAIN_HSA, &hip_malloc, false));
        assert!(is_valid_selection(DOMAIN_DISPATCH, &[], true));
        assert!(!is_valid_selection(DOMAIN_DISPATCH, &[], false));
        assert!(!is_valid_selection(0, &[], true));
        assert!(!is_valid_selection(1 << 31, &[], true));
    }
}
