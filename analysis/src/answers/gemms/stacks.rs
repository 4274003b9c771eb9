//! The stacks that each GEMM was called from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use hsatap_trace::launch::Launch;
use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use rustc_hash::FxHashMap;

use super::Gemm;

/// A GEMM is known by its first launch: the index of that launch's process, and its key there.
type GemmKey = (usize, u64);
/// A stack, after the index of its process.
type StackKey = (usize, Arc<[u64]>);

/// The calls of one GEMM from one stack.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct StackUse<'a> {
    /// The first process that has the stack.
    pub process: &'a Process,
    /// The stack in that process.
    pub stack: &'a [u64],
    /// How many calls it made, in all processes.
    pub calls: u64,
}

/// The stacks of some GEMMs.
#[derive(Default)]
pub struct GemmStacks<'t>(FxHashMap<GemmKey, BTreeMap<StackKey, (&'t Process, u64)>>);

fn key_of(first: &Launch) -> GemmKey {
    (first.process.index, first.packet.key)
}

impl<'t> GemmStacks<'t> {
    pub(super) fn count(&mut self, gemm: &Gemm, process: &'t Process, stack: Arc<[u64]>) {
        let stacks = self.0.entry(key_of(&gemm.first)).or_default();
        let (_, calls) = stacks.entry((process.index, stack)).or_insert((process, 0));
        *calls += 1;
    }

    /// A GEMM's stacks, the most frequent first. Those that read the same count as one.
    pub fn of(&self, gemm: &Gemm, symbolizer: &mut Symbolizer) -> Vec<StackUse<'_>> {
        let stacks = self.0.get(&key_of(&gemm.first));
        let mut by_text = BTreeMap::new();
        for ((_, stack), (process, calls)) in stacks.into_iter().flatten() {
            let text = Vec::from_iter(stack.iter().map(|item| symbolizer.frame(process, *item)));
            let unused = StackUse {
                process,
                stack,
                calls: 0,
            };
            by_text.entry(text).or_insert(unused).calls += calls;
        }
        let mut uses = Vec::from_iter(by_text.into_values());
        uses.sort_by_key(|used| Reverse(used.calls));
        uses
    }
}
