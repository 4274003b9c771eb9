//! A HIP graph, as far as the calls that built it tell.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// The most nodes that are followed in one graph, with those of its children.
const NODE_LIMIT: usize = 1 << 20;
/// The deepest that graphs are followed inside each other.
const NESTING_LIMIT: u32 = 32;

/// What a dispatch shows of the node that it came from. Either part may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape<'t> {
    pub symbol: Option<&'t str>,
    pub workgroups: Option<[u32; 3]>,
}

/// What a node does.
#[derive(Clone)]
pub enum Action<'t> {
    Kernel(Shape<'t>),
    /// A copy or a fill, which takes any number of HIP's own kernels.
    Transfer {
        is_fill: bool,
        destination: Option<Range<u64>>,
    },
    Child(Rc<Graph<'t>>),
    /// Anything that launches no kernel of the program's.
    Other,
}

/// The call that captured or added a node.
#[derive(Clone)]
pub struct Maker {
    pub call: u64,
    pub stack: Option<Arc<[u64]>>,
    pub range: Option<Rc<str>>,
}

#[derive(Clone)]
pub struct Node<'t> {
    pub action: Action<'t>,
    pub maker: Maker,
    /// The places of the nodes that it waits for. One that is not known is left out, which can only
    /// make less certain which node a kernel came from.
    pub after: Vec<usize>,
    pub is_enabled: bool,
}

#[derive(Clone, Default)]
pub struct Graph<'t> {
    /// In the order in which they were added.
    pub nodes: Vec<Node<'t>>,
    /// The places of the nodes whose handles are known. A capture does not say its nodes' handles.
    pub places: FxHashMap<u64, usize>,
    /// Whether some node has been given another kernel or grid, and it is not known which.
    pub has_lost_shapes: bool,
    /// How many nodes its children have, with theirs.
    inner_count: usize,
    /// How deep graphs are nested in it.
    nesting: u32,
}

impl<'t> Graph<'t> {
    /// Adds a node and returns its place, unless that makes the graph too large to follow.
    pub fn add(&mut self, action: Action<'t>, maker: Maker, after: Vec<usize>) -> Option<usize> {
        self.count_child(&action)?;
        self.nodes.push(Node {
            action,
            maker,
            after,
            is_enabled: true,
        });
        (self.nodes.len() + self.inner_count <= NODE_LIMIT).then(|| self.nodes.len() - 1)
    }

    /// Gives a node something else to do. `None` means that the graph can no longer be followed.
    pub fn set_action(&mut self, handle: u64, action: Action<'t>) -> Option<()> {
        let Some(&place) = self.places.get(&handle) else {
            self.lose_track_of(&action);
            return (!matches!(action, Action::Child(_))).then_some(());
        };
        if let Action::Child(old) = &self.nodes[place].action {
            self.inner_count -= old.nodes.len() + old.inner_count;
        }
        self.count_child(&action)?;
        self.nodes[place].action = action;
        Some(())
    }

    fn count_child(&mut self, action: &Action) -> Option<()> {
        if let Action::Child(child) = action {
            self.inner_count += child.nodes.len() + child.inner_count;
            self.nesting = self.nesting.max(child.nesting + 1);
            self.has_lost_shapes |= child.has_lost_shapes;
        }
        (self.nesting <= NESTING_LIMIT && self.inner_count <= NODE_LIMIT).then_some(())
    }

    /// A node that may be one of its own has been given this to do.
    pub fn lose_track_of(&mut self, action: &Action) {
        if matches!(action, Action::Kernel(_)) {
            self.has_lost_shapes = true;
            return;
        }
        for node in &mut self.nodes {
            if let Action::Transfer { destination, .. } = &mut node.action {
                *destination = None;
            }
        }
    }

    pub fn has_unnamed_nodes(&self) -> bool {
        self.places.len() < self.nodes.len() || self.has_children()
    }

    pub fn has_children(&self) -> bool {
        self.nesting > 0
    }

    /// The places of those of some handles that are known.
    pub fn places_of(&self, handles: &[u64]) -> Vec<usize> {
        let places = handles.iter().filter_map(|handle| self.places.get(handle));
        places.copied().collect()
    }

    /// Whether each node waits for the one before it. HIP can then list them in only one order.
    pub fn is_chain(&self) -> bool {
        let mut later = self.nodes.iter().skip(1).enumerate();
        later.all(|(previous, node)| node.after.contains(&previous))
    }

    /// Empties a node, which keeps its number, and cuts its edges.
    pub fn remove(&mut self, place: usize) {
        for node in &mut self.nodes {
            node.after.retain(|earlier| *earlier != place);
        }
        self.nodes[place].after.clear();
        self.nodes[place].is_enabled = false;
    }

    /// What an executable graph becomes when it is updated from `new`. It keeps the handles that it
    /// was made with, and which of its nodes are switched off.
    pub fn updated_from(&self, new: &Self) -> Option<Self> {
        let mut updated = new.clone();
        let own_edges = self.nodes.iter().map(|node| &node.after);
        if own_edges.eq(new.nodes.iter().map(|node| &node.after)) {
            updated.places = self.places.clone();
            for (node, old) in updated.nodes.iter_mut().zip(&self.nodes) {
                node.is_enabled = old.is_enabled;
            }
            return Some(updated);
        }
        // It is not known how HIP paired the nodes.
        updated.places.clear();
        let are_all_enabled = self.nodes.iter().all(|node| node.is_enabled);
        are_all_enabled.then_some(updated)
    }
}
