//! Contexts, and which of their subscriptions watch each function.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use hsatap_format::ops::{ApiId, Domain, SPARE_OPS};
use hsatap_plugin::abi::{self, CallCallback};

use super::buffers::Buffer;
use crate::control;
use crate::sync::lock;

/// A subscription is one bit of a word.
pub const LIMIT: usize = 64;

#[derive(Default)]
pub struct Context {
    started: AtomicBool,
}

pub enum Sink {
    Callback(CallCallback, usize),
    Buffer(&'static Buffer),
}

pub struct Subscription {
    context: &'static Context,
    domains: u32,
    functions: Vec<u32>,
    pub sink: Sink,
}

static SUBSCRIPTIONS: [OnceLock<Subscription>; LIMIT] = [const { OnceLock::new() }; LIMIT];
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// The started subscriptions of each function, of dispatches and of copies.
static WATCHERS: [AtomicU64; SPARE_OPS as usize] =
    [const { AtomicU64::new(0) }; SPARE_OPS as usize];
static WORK_WATCHERS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// The subscriptions that are buffers.
static BUFFERS: AtomicU64 = AtomicU64::new(0);
static FINISHED: AtomicBool = AtomicBool::new(false);

pub fn domain_bit(domain: Domain) -> u32 {
    1 << domain as u32
}

#[inline]
pub fn watchers(id: u16) -> u64 {
    WATCHERS
        .get(usize::from(id))
        .map_or(0, |mask| mask.load(Acquire))
}

#[inline]
pub fn work_watchers(domain: u32) -> u64 {
    WORK_WATCHERS[usize::from(domain == abi::DOMAIN_COPY)].load(Acquire)
}

#[inline]
pub fn buffers() -> u64 {
    BUFFERS.load(Acquire)
}

/// With any plugin, HIP's calls are all watched: they give dispatches their stream and correlation,
/// and show where HIP must not be re-entered.
pub fn is_watched(id: ApiId) -> bool {
    watchers(id as u16) != 0 || super::are_active() && id.domain() == Domain::Hip
}

/// The subscriptions in a mask, with their numbers.
#[inline(always)]
pub fn each(mut mask: u64) -> impl Iterator<Item = (usize, &'static Subscription)> {
    std::iter::from_fn(move || {
        let number = mask.trailing_zeros() as usize;
        mask &= mask.wrapping_sub(1);
        Some((number, SUBSCRIPTIONS.get(number)?.get()?))
    })
}

fn refresh() {
    static REFRESHING: Mutex<()> = Mutex::new(());
    let _turn = lock(&REFRESHING);
    let all = SUBSCRIPTIONS
        .iter()
        .enumerate()
        .filter_map(|(number, found)| Some((number, found.get()?)));
    let started: Vec<_> = all
        .filter(|(_, found)| found.context.started.load(SeqCst) && !FINISHED.load(SeqCst))
        .collect();
    let mask = |test: &dyn Fn(&Subscription) -> bool| {
        started
            .iter()
            .filter(|(_, found)| test(found))
            .fold(0, |mask, (number, _)| mask | 1 << number)
    };
    for &id in ApiId::ALL {
        let chosen = |found: &Subscription| {
            found.domains & domain_bit(id.domain()) != 0
                && (found.functions.is_empty() || found.functions.contains(&(id as u32)))
        };
        WATCHERS[id as usize].store(mask(&chosen), Release);
    }
    for (watchers, domain) in WORK_WATCHERS
        .iter()
        .zip([abi::DOMAIN_DISPATCH, abi::DOMAIN_COPY])
    {
        watchers.store(mask(&|found| found.domains & domain != 0), Release);
    }
    control::apply();
}

impl Context {
    pub fn set_started(&self, started: bool) {
        self.started.store(started, SeqCst);
        refresh();
    }

    pub fn subscribe(&'static self, domains: u32, functions: &[u32], sink: Sink) -> c_int {
        let allowed = if matches!(sink, Sink::Buffer(_)) {
            2 * abi::DOMAIN_COPY - 1
        } else {
            abi::DOMAIN_DISPATCH - 1
        };
        let is_known = |id: &u32| {
            u16::try_from(*id)
                .ok()
                .and_then(ApiId::from_number)
                .is_some_and(|id| domains & domain_bit(id.domain()) != 0)
        };
        if domains == 0 || domains & !allowed != 0 || !functions.iter().all(is_known) {
            return abi::ERROR_ARGUMENT;
        }
        let number = COUNT.fetch_add(1, Relaxed);
        let Some(place) = SUBSCRIPTIONS.get(number) else {
            return abi::ERROR_LIMIT;
        };
        let is_buffer = matches!(sink, Sink::Buffer(_));
        place.get_or_init(|| Subscription {
            context: self,
            domains,
            functions: functions.into(),
            sink,
        });
        BUFFERS.fetch_or(u64::from(is_buffer) << number, Release);
        refresh();
        abi::OK
    }
}

pub fn stop_all() {
    FINISHED.store(true, SeqCst);
    refresh();
}

#[inline]
pub fn have_finished() -> bool {
    FINISHED.load(Relaxed)
}
