//! Tells which node of a graph each replayed kernel or copy came from.
//!
//! Each version of HIP submits a graph's nodes in an order of its own, but always a node after those
//! that it waits for. So among the nodes that look alike, the third to be submitted is the one that
//! two of the others must run before, and all the rest after. If there is no such node, the kernel
//! is tied to none.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::graph::{Action, Graph, Maker, Shape};
use super::order::{self, Relations, Set, Step};

/// What a kernel or a copy is tied to.
#[derive(Clone)]
pub struct Tie {
    /// It is `None` if the work may be any of several nodes, which all have this stack and range.
    pub number: Option<u32>,
    pub maker: Maker,
}

/// A node, with how many of the graph's kernels can have been submitted before it.
struct Placed {
    tie: Tie,
    kernels_before: RangeInclusive<usize>,
}

struct KernelNode<'t> {
    placed: Placed,
    symbol: Option<&'t str>,
}

struct TransferNode {
    placed: Placed,
    is_fill: bool,
    destination: Option<Range<u64>>,
}

/// Nodes that a dispatch does not tell apart. It has what the first, the second and so on of their
/// dispatches is tied to.
type Group<'t> = Vec<Option<KernelNode<'t>>>;

/// What an executable graph will submit.
#[derive(Default)]
pub struct Plan<'t> {
    groups: Vec<Group<'t>>,
    /// The place of each group, by as much of its shape as is known of all its nodes.
    places: FxHashMap<Shape<'t>, usize>,
    transfers: Vec<TransferNode>,
}

/// A step that launches a kernel.
#[derive(Clone, Copy)]
struct KernelStep<'t> {
    step: usize,
    shape: Shape<'t>,
}

fn tie_of(step: &Step) -> Option<Tie> {
    Some(Tie {
        number: Some(step.number),
        maker: step.node?.maker.clone(),
    })
}

impl<'t> Plan<'t> {
    /// It is `None` if the graph is too large, or has a cycle.
    pub fn new(graph: &Graph<'t>) -> Option<Self> {
        let steps = order::flatten(graph)?;
        let mut kernels = Vec::new();
        for (step, found) in steps.iter().enumerate() {
            if let Some(Action::Kernel(shape)) = found.node.map(|node| &node.action) {
                let is_known = !graph.has_lost_shapes;
                let shape = if is_known { *shape } else { Shape::default() };
                kernels.push(KernelStep { step, shape });
            }
        }

        let mut plan = Self::default();
        if order::is_chain(&steps) {
            plan.add_chain(&steps, &kernels);
        } else {
            plan.add_branches(&steps, &kernels, &Relations::new(&steps)?);
        }
        Some(plan)
    }

    fn add_chain(&mut self, steps: &[Step], kernels: &[KernelStep<'t>]) {
        let kernels_before = |step: usize| {
            let count = kernels.partition_point(|kernel| kernel.step < step);
            count..=count
        };
        let nodes = kernels.iter().map(|kernel| {
            let placed = Placed {
                tie: tie_of(&steps[kernel.step])?,
                kernels_before: kernels_before(kernel.step),
            };
            let symbol = kernel.shape.symbol;
            Some(KernelNode { placed, symbol })
        });
        self.add_group(Shape::default(), nodes.collect());
        self.add_transfers(steps, kernels_before);
    }

    fn add_branches(&mut self, steps: &[Step], kernels: &[KernelStep<'t>], relations: &Relations) {
        let all = Set::new(steps.len(), kernels.iter().map(|kernel| kernel.step));
        let kernels_before = |step: usize| {
            let least = relations.earlier[step].count_shared_with(&all);
            least..=kernels.len() - relations.later[step].count_shared_with(&all)
        };

        for (shape, members) in look_alikes(kernels) {
            let set = Set::new(steps.len(), members.iter().map(|member| member.step));
            let mut group = Vec::new();
            let mut uncertain = Vec::new();
            for (turn, member) in members.iter().enumerate() {
                let earlier = relations.earlier[member.step].count_shared_with(&set);
                let later = relations.later[member.step].count_shared_with(&set);
                if earlier != turn || earlier + 1 + later != members.len() {
                    uncertain.push(turn);
                }
                group.push(tie_of(&steps[member.step]).map(|tie| KernelNode {
                    placed: Placed {
                        tie,
                        kernels_before: kernels_before(member.step),
                    },
                    symbol: shape.symbol,
                }));
            }
            // Uncertain nodes trade turns only with those that no certain one parts them from.
            for turns in uncertain.chunk_by(|one, next| one + 1 == *next) {
                blur(&mut group[turns[0]..][..turns.len()]);
            }
            self.add_group(shape, group);
        }
        self.add_transfers(steps, kernels_before);
    }

    fn add_group(&mut self, shape: Shape<'t>, group: Group<'t>) {
        self.places.insert(shape, self.groups.len());
        self.groups.push(group);
    }

    fn add_transfers(&mut self, steps: &[Step], before: impl Fn(usize) -> RangeInclusive<usize>) {
        for (place, step) in steps.iter().enumerate() {
            if let Some(Action::Transfer {
                is_fill,
                destination,
            }) = step.node.map(|node| &node.action)
                && let Some(tie) = tie_of(step)
            {
                self.transfers.push(TransferNode {
                    placed: Placed {
                        tie,
                        kernels_before: before(place),
                    },
                    is_fill: *is_fill,
                    destination: destination.clone(),
                });
            }
        }
    }

    fn group_of(&self, dispatched: Shape<'t>) -> Option<usize> {
        let by_symbol = Shape {
            workgroups: None,
            ..dispatched
        };
        // The first spares a chain the hashing of a long name.
        let shapes = [Shape::default(), dispatched, by_symbol];
        shapes
            .iter()
            .find_map(|shape| self.places.get(shape).copied())
    }
}

/// Groups kernels by their shapes. What is unknown of one tells none of its like apart.
fn look_alikes<'t>(kernels: &[KernelStep<'t>]) -> FxHashMap<Shape<'t>, Vec<KernelStep<'t>>> {
    let has_every_symbol = kernels.iter().all(|kernel| kernel.shape.symbol.is_some());
    let mut has_every_grid: FxHashMap<Option<&str>, bool> = FxHashMap::default();
    for KernelStep { shape, .. } in kernels {
        *has_every_grid.entry(shape.symbol).or_insert(true) &= shape.workgroups.is_some();
    }

    let mut groups: FxHashMap<Shape, Vec<KernelStep>> = FxHashMap::default();
    for kernel in kernels {
        let mut shape = kernel.shape;
        if !has_every_symbol {
            shape = Shape::default();
        } else if !has_every_grid[&shape.symbol] {
            shape.workgroups = None;
        }
        groups.entry(shape).or_default().push(*kernel);
    }
    groups
}

/// Keeps of some turns only what is true whichever node takes which.
fn blur(turns: &mut [Option<KernelNode>]) {
    let mut makers = turns.iter().flatten().map(|node| &node.placed.tie.maker);
    let is_one_site = makers.next().is_some_and(|first| {
        makers.all(|other| other.stack == first.stack && other.range == first.range)
    });
    for turn in turns {
        match turn {
            Some(node) if is_one_site => {
                node.placed.tie.number = None;
                node.placed.kernels_before = 0..=usize::MAX;
            }
            _ => *turn = None,
        }
    }
}

/// How far one launch of a graph has come.
pub struct Progress<'t> {
    plan: Rc<Plan<'t>>,
    /// How many kernels of each group have been submitted.
    turns: Vec<usize>,
    kernel_count: usize,
    /// Whether a kernel did not fit the plan, so that the plan cannot be trusted.
    has_strayed: bool,
}

impl<'t> Progress<'t> {
    pub fn new(plan: Rc<Plan<'t>>) -> Self {
        Self {
            turns: vec![0; plan.groups.len()],
            plan,
            kernel_count: 0,
            has_strayed: false,
        }
    }

    /// Takes in the next kernel of the program's.
    pub fn kernel(&mut self, dispatched: Shape<'t>) -> Option<&Tie> {
        let count = self.kernel_count;
        self.kernel_count += 1;
        let turn = self.plan.group_of(dispatched).and_then(|group| {
            self.turns[group] += 1;
            self.plan.groups[group].get(self.turns[group] - 1)
        });
        let Some(turn) = turn else {
            self.has_strayed = true;
            return None;
        };

        let node = turn.as_ref()?;
        let is_same_kernel = node.symbol.is_none() || is_same(node.symbol, dispatched.symbol);
        self.has_strayed |= !is_same_kernel || !node.placed.kernels_before.contains(&count);
        (!self.has_strayed).then_some(&node.placed.tie)
    }

    /// The only node that a copy or a fill can come from now, if there is only one.
    pub fn transfer(&self, is_fill: bool, destination: Option<u64>) -> Option<&Tie> {
        let mut candidates = self.plan.transfers.iter().filter(|node| {
            let writes_there = match (&node.destination, destination) {
                (Some(range), Some(address)) => range.contains(&address),
                _ => true,
            };
            let is_due = node.placed.kernels_before.contains(&self.kernel_count);
            node.is_fill == is_fill && is_due && writes_there
        });
        let only = candidates.next()?;
        (candidates.next().is_none() && !self.has_strayed).then_some(&only.placed.tie)
    }
}

/// Equal names nearly always share their text, and can be thousands of bytes long.
fn is_same(one: Option<&str>, other: Option<&str>) -> bool {
    let is_shared = one.zip(other).is_some_and(|(a, b)| std::ptr::eq(a, b));
    is_shared || one == other
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(symbol: &str) -> Shape<'_> {
        Shape {
            symbol: Some(symbol),
            workgroups: Some([1; 3]),
        }
    }

    /// Each node is a kernel, and the places of those that it waits for. Its range is its number.
    fn graph_of<'t>(nodes: &[(&'t str, Vec<usize>)]) -> Graph<'t> {
        let mut graph = Graph::default();
        for (place, (symbol, after)) in nodes.iter().enumerate() {
            let maker = Maker {
                call: place as u64,
                stack: None,
                range: Some(place.to_string().into()),
            };
            graph.add(Action::Kernel(shape(symbol)), maker, after.clone());
        }
        graph
    }

    fn numbers<'t>(graph: &Graph<'t>, submitted: &[&'t str]) -> Vec<Option<u32>> {
        let mut progress = Progress::new(Plan::new(graph).unwrap().into());
        let number = |symbol: &&'t str| progress.kernel(shape(symbol))?.number;
        submitted.iter().map(number).collect()
    }

    #[test]
    fn twins_on_parallel_branches_are_tied_to_no_node() {
        let diamond = [
            ("a", vec![]),
            ("a", vec![0]),
            ("a", vec![0]),
            ("a", vec![1, 2]),
        ];
        let tied = numbers(&graph_of(&diamond), &["a"; 4]);
        assert_eq!(tied, [Some(0), None, None, Some(3)]);
    }

    #[test]
    fn after_a_kernel_that_does_not_fit_nothing_more_is_tied() {
        let chain = graph_of(&[("a", vec![]), ("b", vec![0]), ("a", vec![1])]);
        assert_eq!(numbers(&chain, &["a", "c", "a"]), [Some(0), None, None]);
    }

    #[test]
    fn in_any_order_that_the_edges_allow_no_kernel_is_tied_to_the_wrong_node() {
        let mut random = fastrand::Rng::with_seed(16);
        let mut tied_count = 0;
        for _ in 0..500 {
            let mut nodes = Vec::new();
            for place in 0..random.usize(1..12) {
                let after = (0..place).filter(|_| random.u8(..3) == 0).collect();
                nodes.push((["a", "b", "c", "d"][random.usize(..4)], after));
            }
            let mut order: Vec<usize> = Vec::new();
            while order.len() < nodes.len() {
                let place = random.usize(..nodes.len());
                let (_, after): &(_, Vec<usize>) = &nodes[place];
                if !order.contains(&place) && after.iter().all(|node| order.contains(node)) {
                    order.push(place);
                }
            }

            let submitted = Vec::from_iter(order.iter().map(|place| nodes[*place].0));
            for (number, place) in numbers(&graph_of(&nodes), &submitted).iter().zip(&order) {
                let is_unique = nodes.iter().filter(|n| n.0 == nodes[*place].0).count() == 1;
                assert!(number.is_some() || !is_unique, "{nodes:?} in {order:?}");
                assert!(number.is_none_or(|number| number as usize == *place));
                tied_count += usize::from(number.is_some());
            }
        }
        assert!(tied_count > 1000, "{tied_count}");
    }
}
