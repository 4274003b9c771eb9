//! A kind is what many events have in common. The page names, colours, finds and sums events by it.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::block::Slice;

/// A program can give each range a new name, and each collective a new size. So once there are this
/// many kinds, new names and sizes are only in the events' details.
const KIND_LIMIT: usize = 50_000;

/// The sorts of event, in the order in which their lanes are shown.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Kernel,
    Collective,
    Copy,
    Memory,
    Range,
    #[default]
    Call,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Kind {
    /// The index of its run, of which a comparison has two.
    pub run: usize,
    pub category: Category,
    pub name: String,
    /// What became of its events, if they have no duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
    /// Whether another event accounts for its time: the call around a call, or the kernel that
    /// carries out a copy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_nested: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<usize>,
    /// The numbers of its kernel and of its GEMM problem in the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<usize>,
    /// The communicator and the size of a collective.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comm: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

/// The sums over all the events of a kind.
#[derive(Default, Serialize)]
struct Sums {
    count: u64,
    total: u64,
    longest: u64,
    amount: u64,
    /// How many have an amount.
    amount_count: u64,
}

#[derive(Default)]
pub struct Kinds(IndexMap<Kind, Sums>);

impl Kinds {
    /// The first use of a kind adds it.
    pub fn number_of(&mut self, kind: Kind) -> u32 {
        let entry = self.0.entry(kind);
        let number = entry.index();
        entry.or_default();
        number as u32
    }

    /// Whether a kind is known, or may still be added.
    pub fn has_room_for(&self, kind: &Kind) -> bool {
        self.0.len() < KIND_LIMIT || self.0.contains_key(kind)
    }

    pub fn count(&mut self, slice: &Slice) {
        let sums = &mut self.0[slice.kind as usize];
        let duration = slice.duration().unsigned_abs();
        sums.count += 1;
        sums.total = sums.total.saturating_add(duration);
        sums.longest = sums.longest.max(duration);
        sums.amount = sums.amount.saturating_add(slice.amount);
        sums.amount_count += u64::from(slice.amount != 0);
    }
}

impl Serialize for Kinds {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Summed<'a> {
            #[serde(flatten)]
            kind: &'a Kind,
            sums: &'a Sums,
        }
        out.collect_seq(self.0.iter().map(|(kind, sums)| Summed { kind, sums }))
    }
}
