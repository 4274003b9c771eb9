//! Decodes chunks on a thread of its own, a little ahead of the walk.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread::{Builder, Scope};

use rustc_hash::FxHashSet;

use crate::store::{Chunk, Loader, Stored};

const DEPTH: usize = 8;

pub struct Ahead<'t> {
    /// The chunks that the thread will yet deliver. It is the likely order of the walk.
    coming: VecDeque<&'t Chunk>,
    /// Those among them that were wanted sooner.
    passed: FxHashSet<*const Chunk>,
    decoded: Receiver<Option<Vec<u64>>>,
    spent: Sender<Vec<u64>>,
    /// The chunk that was last looked into before its turn, and its records.
    peeked: (Option<*const Chunk>, Vec<u64>),
    /// For what is not next.
    pub loader: Loader,
}

impl<'t> Ahead<'t> {
    pub fn start<'scope>(scope: &'scope Scope<'scope, '_>, stored: &'t Stored) -> Self
    where
        't: 'scope,
    {
        let mut order = Vec::from_iter(stored.chunks.values());
        order.sort_by_key(|chunk| chunk.ticks);
        let ((deliver, decoded), (spent, buffers)) = (sync_channel(DEPTH), channel());
        let all = order.clone();
        let work = move || {
            let mut loader = Loader::default();
            all.into_iter().try_for_each(|chunk| {
                let mut words = buffers.try_recv().unwrap_or_default();
                deliver.send(loader.load(chunk, &mut words).map(|()| words))
            })
        };
        if order.len() < DEPTH || Builder::new().spawn_scoped(scope, work).is_err() {
            order.clear();
        }
        let (passed, peeked, loader) = Default::default();
        Self {
            coming: order.into(),
            passed,
            decoded,
            spent,
            peeked,
            loader,
        }
    }

    /// The records of a chunk that is about to be loaded. `None` means that they are damaged.
    pub fn peek(&mut self, chunk: &Chunk) -> Option<&[u64]> {
        if self.peeked.0 != Some(chunk) {
            let (_, mut words) = std::mem::take(&mut self.peeked);
            self.load(chunk, &mut words)?;
            self.peeked = (Some(chunk), words);
        }
        Some(&self.peeked.1)
    }

    /// Puts a chunk's records in `words`. `None` means that they are damaged.
    pub fn load(&mut self, chunk: &Chunk, words: &mut Vec<u64>) -> Option<()> {
        if self
            .peeked
            .0
            .take_if(|peeked| std::ptr::eq(*peeked, chunk))
            .is_some()
        {
            std::mem::swap(words, &mut self.peeked.1);
            return Some(());
        }
        while self
            .coming
            .front()
            .is_some_and(|next| self.passed.remove(&std::ptr::from_ref(*next)))
        {
            self.coming.pop_front();
            drop(self.decoded.recv());
        }
        if !self
            .coming
            .front()
            .is_some_and(|next| std::ptr::eq(*next, chunk))
        {
            self.passed.insert(chunk);
            return self.loader.load(chunk, words);
        }
        self.coming.pop_front();
        let old = std::mem::replace(words, self.decoded.recv().ok()??);
        drop(self.spent.send(old));
        Some(())
    }
}
