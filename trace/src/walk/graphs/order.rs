//! Lays a graph and its children out flat, and works out which nodes must run before which.

use super::graph::{Action, Graph, Node};

/// The most steps that a graph with branches may have. Relating them takes a bit for each pair.
const BRANCHING_LIMIT: usize = 1 << 14;

/// A node, or the start or the end of a child graph.
pub struct Step<'g, 't> {
    /// It is `None` if the step does nothing.
    pub node: Option<&'g Node<'t>>,
    /// The node's number. Those of a child graph follow that of the node that holds it.
    pub number: u32,
    /// The earlier steps that it waits for.
    after: Vec<usize>,
}

/// A set of steps.
#[derive(Clone)]
pub struct Set(Vec<u64>);

impl Set {
    pub fn new(len: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self(vec![0; len.div_ceil(64)]);
        for member in members {
            set.insert(member);
        }
        set
    }

    fn insert(&mut self, member: usize) {
        self.0[member / 64] |= 1 << (member % 64);
    }

    fn add_all(&mut self, other: &Self) {
        for (word, more) in self.0.iter_mut().zip(&other.0) {
            *word |= more;
        }
    }

    pub fn count_shared_with(&self, other: &Self) -> usize {
        let shared = self
            .0
            .iter()
            .zip(&other.0)
            .map(|(own, theirs)| own & theirs);
        shared.map(|word| word.count_ones() as usize).sum()
    }
}

/// The steps of a graph, each after all that it waits for. A graph with a cycle has none.
pub fn flatten<'g, 't>(graph: &'g Graph<'t>) -> Option<Vec<Step<'g, 't>>> {
    let mut steps = Vec::new();
    append(graph, &[], 0, &mut steps)?;
    Some(steps)
}

/// Appends a graph whose roots wait for `before`, and whose numbers start at `first_number`.
fn append<'g, 't>(
    graph: &'g Graph<'t>,
    before: &[usize],
    first_number: u32,
    steps: &mut Vec<Step<'g, 't>>,
) -> Option<()> {
    let mut numbers = Vec::new();
    let mut next_number = first_number;
    for node in &graph.nodes {
        numbers.push(next_number);
        next_number += count_numbers(node);
    }

    // The step at which each node is over.
    let mut ends = vec![0; graph.nodes.len()];
    for place in sorted_places(graph)? {
        let node = &graph.nodes[place];
        let number = numbers[place];
        let mut after = Vec::from_iter(node.after.iter().map(|earlier| ends[*earlier]));
        after.extend(before);
        if let Action::Child(child) = &node.action
            && node.is_enabled
        {
            let first_inner = steps.len();
            append(child, &after, number + 1, steps)?;
            after.extend(first_inner..steps.len());
        }
        ends[place] = steps.len();
        steps.push(Step {
            node: node.is_enabled.then_some(node),
            number,
            after,
        });
    }
    Some(())
}

fn count_numbers(node: &Node) -> u32 {
    match &node.action {
        Action::Child(child) => 1 + child.nodes.iter().map(count_numbers).sum::<u32>(),
        _ => 1,
    }
}

/// The places of a graph's nodes, each after those that it waits for.
fn sorted_places(graph: &Graph) -> Option<Vec<usize>> {
    let mut followers = vec![Vec::new(); graph.nodes.len()];
    let mut waiting_for = Vec::new();
    let mut sorted = Vec::new();
    for (place, node) in graph.nodes.iter().enumerate() {
        for earlier in &node.after {
            followers[*earlier].push(place);
        }
        waiting_for.push(node.after.len());
        if node.after.is_empty() {
            sorted.push(place);
        }
    }

    let mut done = 0;
    while let Some(&place) = sorted.get(done) {
        for follower in &followers[place] {
            waiting_for[*follower] -= 1;
            if waiting_for[*follower] == 0 {
                sorted.push(*follower);
            }
        }
        done += 1;
    }
    (sorted.len() == graph.nodes.len()).then_some(sorted)
}

/// Whether each step waits for the one before it.
pub fn is_chain(steps: &[Step]) -> bool {
    let mut later = steps.iter().skip(1).enumerate();
    later.all(|(previous, step)| step.after.contains(&previous))
}

/// For each step, those that must run before it and those that must run after it.
pub struct Relations {
    pub earlier: Vec<Set>,
    pub later: Vec<Set>,
}

impl Relations {
    /// It is `None` if there are too many steps.
    pub fn new(steps: &[Step]) -> Option<Self> {
        if steps.len() > BRANCHING_LIMIT {
            return None;
        }
        let empty = Set::new(steps.len(), []);
        let mut earlier: Vec<Set> = Vec::new();
        for step in steps {
            let mut set = empty.clone();
            for awaited in &step.after {
                set.insert(*awaited);
                set.add_all(&earlier[*awaited]);
            }
            earlier.push(set);
        }

        let mut later = vec![empty; steps.len()];
        for (place, step) in steps.iter().enumerate().rev() {
            let (before, from_here) = later.split_at_mut(place);
            for awaited in &step.after {
                before[*awaited].insert(place);
                before[*awaited].add_all(&from_here[0]);
            }
        }
        Some(Self { earlier, later })
    }
}
