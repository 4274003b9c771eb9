//! Where in the program a kernel or a copy was asked for.

use std::rc::Rc;
use std::sync::Arc;

use hsatap_format::record::MatrixProduct;

use crate::collective::Operation;

/// Where some work was asked for. [`Trace::walk_with_sites`](crate::Trace::walk_with_sites) gives
/// one with each launch and each copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The stack of the call that captured the work into a graph, or else of the one that submitted
    /// it. [`Symbolizer`](crate::stacks::Symbolizer) names its frames.
    pub stack: Option<Arc<[u64]>>,
    /// Its place in a graph, if it was replayed from one.
    pub replay: Option<Replay>,
    /// The operations of RCCL that it carries out, if it is one of RCCL's kernels and they are known.
    pub operations: Option<Rc<[Operation]>>,
    pub(crate) imported: Option<Box<Imported>>,
}

/// What only other tools record of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Imported {
    /// For each counter, the ID of its name and the bits of its value.
    pub counters: Vec<u64>,
    pub product: Option<MatrixProduct>,
}

/// What is known of work that `hipGraphLaunch` submitted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// The number of the executable graph in its process, from 1.
    pub graph: Option<u32>,
    /// The number of the node in that graph, from 0, in the order in which nodes were added.
    pub node: Option<u32>,
    /// The ID of the call that captured or added the node.
    pub captured_by: Option<u64>,
    /// The innermost ROCTx range around `hipGraphLaunch`.
    pub range: Option<Rc<str>>,
}

impl Site {
    /// A site of which nothing is known.
    pub const UNKNOWN: &Self = &Self {
        stack: None,
        replay: None,
        operations: None,
        imported: None,
    };

    /// The hardware counters of an imported kernel. [`Process::text`](crate::process::Process::text)
    /// gives the name for each ID.
    pub fn counters(&self) -> impl Iterator<Item = (u32, f64)> {
        let words = self
            .imported
            .as_ref()
            .map(|imported| &imported.counters[..]);
        let pairs = words.unwrap_or_default().chunks_exact(2);
        pairs.map(|pair| (pair[0] as u32, f64::from_bits(pair[1])))
    }

    /// What the operator that launched an imported kernel multiplied, if it is a matrix product.
    pub fn product(&self) -> Option<&MatrixProduct> {
        self.imported.as_ref()?.product.as_ref()
    }

    /// The frames of its stack, innermost first. There are none if no stack was recorded.
    pub fn frames(&self) -> &[u64] {
        self.stack.as_deref().unwrap_or_default()
    }

    /// Whether it was replayed from a graph, and its node is not known.
    pub fn lacks_node(&self) -> bool {
        let replay = self.replay.as_ref();
        replay.is_some_and(|replay| replay.node.is_none())
    }
}
