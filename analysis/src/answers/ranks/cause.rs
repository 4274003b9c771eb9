//! What a straggler does differently from its peers.

use std::collections::BTreeMap;

use hsatap_trace::names::ShortNames;
use hsatap_trace::units::{number, time};

use super::members::Member;
use super::profile::Expense;
use crate::answers::statistics::{Tally, median};

/// How many peers a straggler is compared with.
const PEER_LIMIT: usize = 15;
/// How many kernels are named.
const NAMED_KERNEL_LIMIT: usize = 3;

/// Why a rank is late. Each time is how much more it takes than on the median peer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause<'t> {
    /// Its kernels take longer.
    Kernels {
        /// That of all kernels.
        extra: u64,
        /// Those that account for most of it, the worst first.
        worst: Vec<SlowKernel<'t>>,
    },
    /// Its DMA copies do.
    Copies(u64),
    /// Its threads spend longer outside ROCm.
    HostCode(u64),
    /// Its calls of this function take longer.
    Call(&'t str, u64),
    /// It came late to its first operation.
    LateStart,
    /// Nothing on record accounts for it.
    Unknown,
}

/// A kernel that takes a straggler longer than its peers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowKernel<'t> {
    /// Its symbol.
    pub symbol: Option<&'t str>,
    /// Its launches on the straggler.
    pub own: Tally,
    /// Those on the median peer.
    pub usual: Tally,
}

impl SlowKernel<'_> {
    fn extra(&self) -> u64 {
        self.own.total.saturating_sub(self.usual.total)
    }

    fn describe(&self, names: &ShortNames) -> String {
        let name = names.of(self.symbol);
        let Self { own, usual, .. } = self;
        let own_mean = own.total / own.count.max(1);
        let usual_mean = usual.total / usual.count.max(1);
        let from_more_launches = own
            .count
            .saturating_sub(usual.count)
            .saturating_mul(usual_mean);
        if usual.count == 0 || from_more_launches > self.extra() / 2 {
            let counts = [own.count, usual.count].map(number);
            format!("{name} runs {} times against {}", counts[0], counts[1])
        } else {
            format!(
                "{name} takes {} against {}",
                time(own_mean),
                time(usual_mean)
            )
        }
    }
}

impl Cause<'_> {
    /// A fixed word for it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Kernels { .. } => "kernels",
            Self::Copies(_) => "copies",
            Self::HostCode(_) => "host_code",
            Self::Call(..) => "call",
            Self::LateStart => "late_start",
            Self::Unknown => "unknown",
        }
    }

    pub(super) fn describe(&self, names: &ShortNames) -> String {
        match self {
            Self::Kernels { extra, worst } => {
                let kernels = Vec::from_iter(worst.iter().map(|kernel| kernel.describe(names)));
                let kernels = kernels.join("; ");
                format!(
                    "its kernels take {} longer than the others': {kernels}",
                    time(*extra)
                )
            }
            Self::Copies(extra) => {
                format!("its copies take {} longer than the others'", time(*extra))
            }
            Self::HostCode(extra) => {
                format!(
                    "it spends {} longer than the others in host code",
                    time(*extra)
                )
            }
            Self::Call(function, extra) => {
                format!(
                    "it spends {} longer than the others in {function}",
                    time(*extra)
                )
            }
            Self::LateStart => "it started late".into(),
            Self::Unknown => "nothing in its kernels, copies or calls accounts for that".into(),
        }
    }
}

/// A member's profile, by the names that all ranks share.
#[derive(Default)]
pub struct Spending<'t> {
    kernels: BTreeMap<Option<&'t str>, Tally>,
    pub kernel_time: u64,
    copies: u64,
    host_code: u64,
    calls: BTreeMap<&'t str, u64>,
    /// The same, for only the functions that never wait for the GPU.
    unblocked_calls: BTreeMap<&'t str, u64>,
}

impl<'t> Spending<'t> {
    pub fn of(member: &Member<'_, 't>) -> Self {
        let log = member.log;
        let drives_gpu = |tid| log.threads.get(tid).is_some_and(|thread| thread.drives_gpu);
        let mut spending = Self::default();
        for (expense, spent) in &log.profile.spent {
            match expense {
                Expense::Kernel { gpu, kernel } if member.has_gpu(*gpu) => {
                    let kernel = log.process.code.kernels.get(kernel);
                    let symbol = kernel.map(|kernel| &*kernel.symbol.mangled);
                    spending.kernels.entry(symbol).or_default().merge(spent);
                    spending.kernel_time += spent.total;
                }
                Expense::Copies => spending.copies += spent.total,
                Expense::HostCode { tid } if drives_gpu(tid) => spending.host_code += spent.total,
                Expense::Call { tid, op } if drives_gpu(tid) => {
                    if let Some(function) = log.process.api.get(*op) {
                        *spending.calls.entry(&function.name).or_default() += spent.total;
                        if !function.blocks() {
                            let calls = &mut spending.unblocked_calls;
                            *calls.entry(&function.name).or_default() += spent.total;
                        }
                    }
                }
                _ => {}
            }
        }
        spending
    }
}

impl Spending<'_> {
    pub fn unblocked_call_time(&self) -> u64 {
        self.unblocked_calls.values().sum()
    }
}

/// One rank beside its peers.
pub struct Comparison<'t> {
    own: Spending<'t>,
    peers: Vec<Spending<'t>>,
}

impl<'t> Comparison<'t> {
    pub fn new(own: &Member<'_, 't>, peers: &[&Member<'_, 't>]) -> Self {
        let spread_out = peers
            .iter()
            .step_by(peers.len().div_ceil(PEER_LIMIT).max(1));
        Self {
            own: Spending::of(own),
            peers: spread_out.map(|peer| Spending::of(peer)).collect(),
        }
    }

    fn extra(&self, time_of: impl Fn(&Spending<'t>) -> u64) -> u64 {
        time_of(&self.own).saturating_sub(median(self.peers.iter().map(&time_of)).unwrap_or(0))
    }

    /// The function of some that takes the rank most longer, and by how much.
    fn worst_call(
        &self,
        calls_of: impl for<'s> Fn(&'s Spending<'t>) -> &'s BTreeMap<&'t str, u64>,
    ) -> Option<(&'t str, u64)> {
        let extras = calls_of(&self.own).keys().map(|function| {
            let time_in = |spending: &Spending<'t>| calls_of(spending).get(function).copied();
            (
                *function,
                self.extra(|spending| time_in(spending).unwrap_or(0)),
            )
        });
        extras.max_by_key(|(_, extra)| *extra)
    }

    pub fn worst_unblocked_call(&self) -> Option<(&'t str, u64)> {
        self.worst_call(|spending| &spending.unblocked_calls)
    }

    pub fn slow_kernels(&self) -> Cause<'t> {
        let mut kernels = Vec::new();
        for (symbol, own) in &self.own.kernels {
            let tallies = self.peers.iter().map(|peer| peer.kernels.get(symbol));
            let mut tallies =
                Vec::from_iter(tallies.map(|tally| tally.copied().unwrap_or_default()));
            tallies.sort_by_key(|tally| tally.total);
            kernels.push(SlowKernel {
                symbol: *symbol,
                own: *own,
                usual: tallies.get(tallies.len() / 2).copied().unwrap_or_default(),
            });
        }
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.extra()));
        kernels.truncate(NAMED_KERNEL_LIMIT);
        let most = kernels.first().map_or(0, SlowKernel::extra);
        kernels.retain(|kernel| kernel.extra() >= most / 4);
        Cause::Kernels {
            extra: self.extra(|spending| spending.kernel_time),
            worst: kernels,
        }
    }

    /// What accounts for a cost. The GPU comes first, because a slow one makes calls wait too.
    pub fn cause_of(&self, cost: u64) -> Cause<'t> {
        if self.extra(|spending| spending.kernel_time) >= cost / 2 {
            return self.slow_kernels();
        }
        let copies = self.extra(|spending| spending.copies);
        if copies >= cost / 2 {
            return Cause::Copies(copies);
        }
        let host_code = self.extra(|spending| spending.host_code);
        match self.worst_call(|spending| &spending.calls) {
            Some((function, extra)) if extra > host_code && extra >= cost / 3 => {
                Cause::Call(function, extra)
            }
            _ if host_code >= cost / 3 => Cause::HostCode(host_code),
            _ => Cause::Unknown,
        }
    }
}
