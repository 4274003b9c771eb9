//! Records dispatches with their kernels' arguments.
//!
//! A packet's arguments may be in device memory, where each load crosses the bus. So they are never
//! read before the doorbell. They come from the host's copy in the HIP call, from an earlier launch of
//! the same graph node, or else from the packet's own once the GPU has been told of it.

use hsatap_format::record::KERNARG_LIMIT;
use rustc_hash::FxHashMap;

use super::launch_calls::{self, Launching, Node};
use crate::api::hsa::Kernarg;
use crate::code::objects::LaunchInfo;
use crate::emit;
use crate::emit::groups::table_address;
use crate::emit::work::{Dispatch, Origin};
use crate::os::ErrnoGuard;

/// The most words of graph nodes' arguments that a queue keeps.
const KEPT_WORDS_LIMIT: usize = 1 << 20;
/// The words of HIP's list `extra`: a mark and the buffer, a mark and its size's address, and an end.
const EXTRA_WORDS: usize = 5;
const BUFFER_MARK: u64 = 1;
const SIZE_MARK: u64 = 2;

/// Where a kernel's arguments are taken from.
#[derive(Clone, Copy)]
enum Source {
    /// They are not wanted.
    Nowhere,
    Host {
        address: u64,
        len: usize,
    },
    Node(Node),
    Packet,
}

/// A dispatch that is to be recorded.
pub struct Submitted {
    pub origin: Origin,
    pub dispatch: Dispatch,
    pub kernel: LaunchInfo,
    pub kernarg: Kernarg,
    pub ticks: u64,
}

/// The arguments that a graph's node had at some address.
struct KeptNode {
    node: Node,
    kernel: u32,
    words: Box<[u64]>,
}

/// Per-queue state, used only by the thread that holds the queue's lock.
#[derive(Default)]
pub struct Arguments {
    /// What is to be recorded after the doorbell, in order.
    late: Vec<(Submitted, Source)>,
    /// By the address of the arguments. HIP may use an address for one node after another.
    nodes: FxHashMap<u64, KeptNode>,
    nodes_epoch: u64,
    kept_words: usize,
    /// The arguments that are being recorded.
    words: Vec<u64>,
}

impl Arguments {
    /// Whether any dispatch waits for the doorbell. Later ones must then wait too, to stay in order.
    #[inline]
    pub fn has_late(&self) -> bool {
        !self.late.is_empty()
    }

    /// Records a dispatch now if that takes no read of the packet's arguments, and otherwise
    /// announces it.
    #[inline(never)]
    pub fn record_or_announce(&mut self, submitted: Submitted) {
        let source = source_of(&submitted);
        let is_at_hand = match source {
            Source::Nowhere | Source::Host { .. } => true,
            Source::Node(node) => kept_in(&self.nodes, node, &submitted).is_some(),
            Source::Packet => false,
        };
        if is_at_hand && !self.has_late() {
            self.record(&submitted, source);
        } else {
            emit::work::announce(&submitted.origin, &submitted.dispatch, submitted.ticks);
            let _errno = (self.late.len() == self.late.capacity()).then(ErrnoGuard::new);
            self.late.push((submitted, source));
        }
    }

    /// The doorbell has been rung.
    #[inline(never)]
    pub fn record_late(&mut self) {
        let mut late = std::mem::take(&mut self.late);
        for (submitted, source) in late.drain(..) {
            self.record(&submitted, source);
        }
        self.late = late;
    }

    fn record(&mut self, submitted: &Submitted, source: Source) {
        if self.words.capacity() == 0 {
            let _errno = ErrnoGuard::new();
            self.words.reserve(2 * KERNARG_LIMIT / size_of::<u64>());
        }
        self.words.clear();
        let len = submitted.kernel.args_len as usize;
        match source {
            Source::Nowhere => {}
            Source::Host { address, len } => self.copy_of_host(address, len, submitted),
            Source::Node(node) => self.copy_of_node(node, submitted),
            Source::Packet => self.copy_of_packet(submitted),
        }

        // A graph may upload one table after another to the same address, and no call shows that.
        let is_launched_directly = matches!(source, Source::Host { .. });
        let arguments = emit::work::Arguments {
            words: &self.words,
            len: len.min(size_of_val(&self.words[..])),
            may_be_of_group: submitted.kernel.takes_groups && is_launched_directly,
        };
        let Submitted {
            origin,
            dispatch,
            ticks,
            ..
        } = submitted;
        emit::work::dispatch_with(origin, dispatch, &arguments, *ticks);
    }

    /// What the buffer leaves out is recorded as zeroes.
    fn copy_of_host(&mut self, address: u64, len: usize, submitted: &Submitted) {
        emit::call::copy_words(address, len, &mut self.words);
        if !self.words.is_empty() {
            let whole_len = submitted.kernel.args_len as usize;
            self.words.resize(whole_len.div_ceil(size_of::<u64>()), 0);
        }
    }

    fn copy_of_packet(&mut self, submitted: &Submitted) {
        let len = submitted.kernel.args_len as usize;
        let open_call = submitted.origin.open_hip_call();
        submitted.kernarg.copy(len, open_call, &mut self.words);
    }

    fn copy_of_node(&mut self, node: Node, submitted: &Submitted) {
        if let Some(words) = kept_in(&self.nodes, node, submitted) {
            self.words.extend_from_slice(words);
            return;
        }
        self.copy_of_packet(submitted);

        let _errno = ErrnoGuard::new();
        if self.nodes_epoch != node.epoch || self.kept_words > KEPT_WORDS_LIMIT {
            self.nodes.clear();
            self.nodes_epoch = node.epoch;
            self.kept_words = 0;
        }
        let kept = KeptNode {
            node,
            kernel: submitted.kernel.id,
            words: self.words[..].into(),
        };
        self.kept_words += kept.words.len();
        if let Some(replaced) = self.nodes.insert(submitted.kernarg.address(), kept) {
            self.kept_words -= replaced.words.len();
        }
    }
}

fn kept_in<'a>(
    nodes: &'a FxHashMap<u64, KeptNode>,
    node: Node,
    submitted: &Submitted,
) -> Option<&'a [u64]> {
    let kept = nodes.get(&submitted.kernarg.address())?;
    (kept.node == node && kept.kernel == submitted.kernel.id).then_some(&kept.words)
}

fn source_of(submitted: &Submitted) -> Source {
    if submitted.kernel.args_len == 0 {
        return Source::Nowhere;
    }
    // HIP may launch one of its own in any call, and give it other arguments each time.
    if submitted.kernel.is_of_runtime {
        return Source::Packet;
    }
    match launch_calls::next_kernel(&submitted.origin) {
        Launching::Kernel { extra } => buffer_in(extra, submitted.kernel).unwrap_or(Source::Packet),
        Launching::Graph(node) => Source::Node(node),
        Launching::Unknown => Source::Packet,
    }
}

/// The buffer that HIP's list `extra` leads to, if it has all the arguments that the kernel will read.
/// It lacks those that HIP adds for a compiled kernel. A grouped GEMM needs only its first few.
fn buffer_in(extra: u64, kernel: LaunchInfo) -> Option<Source> {
    let wanted_len = kernel.args_len as usize;
    let list: [u64; EXTRA_WORDS] = emit::call::read_words(extra)?;
    let [BUFFER_MARK, address, SIZE_MARK, size_address, _end] = list else {
        return None;
    };
    let [size] = emit::call::read_words(size_address)?;
    let len = wanted_len.min(size as usize);
    let is_whole = len.div_ceil(size_of::<u64>()) == wanted_len.div_ceil(size_of::<u64>());
    let is_of_group = || {
        let first_words: Option<[u64; 3]> = emit::call::read_words(address);
        kernel.takes_groups && first_words.is_some_and(|words| table_address(&words).is_some())
    };
    (is_whole || is_of_group()).then_some(Source::Host { address, len })
}
