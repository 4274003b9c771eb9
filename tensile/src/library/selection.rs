//! A master or a shard: its solutions, and the tree that chooses among them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::Solution;

/// A master or a shard.
#[derive(Debug, Deserialize)]
pub struct Document {
    /// Its own solutions.
    pub solutions: Vec<Solution>,
    /// How it chooses.
    #[serde(default)]
    pub library: Node,
}

impl Document {
    /// Gives a test of whether a solution's index can be chosen for a processor, which must be one
    /// of `all` that the document serves.
    pub fn serves<'a>(&'a self, all: &BTreeSet<String>) -> impl Fn(i64, &str) -> bool + use<'a> {
        // With one processor every solution is for that one, and the tree need not be walked.
        let choices = (all.len() != 1).then(|| self.library.indices());
        move |index, processor| {
            let Some(choices) = &choices else {
                return true;
            };
            choices
                .range((index, None)..)
                .take_while(|(chosen, _)| *chosen == index)
                .any(|(_, only_for)| only_for.is_none_or(|own| own == processor))
        }
    }
}

/// A node of the tree that chooses a solution. Which of its fields are used depends on its kind.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(rename = "type")]
    kind: String,
    /// The name of a shard, in a node of the kind `Placeholder`.
    value: Value,
    /// The one solution of a leaf.
    index: Option<i64>,
    /// Children that are tried in order.
    rows: Vec<Row>,
    /// Children by operation.
    map: BTreeMap<String, Node>,
    /// Solutions by size.
    table: Table,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Row {
    predicate: Value,
    library: Node,
}

/// The indices in a table of sizes. The sizes, which are most of a file, are not kept.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<Cell>")]
struct Table {
    indices: BTreeSet<i64>,
}

#[derive(Deserialize)]
struct Cell {
    index: Option<i64>,
}

impl From<Vec<Cell>> for Table {
    fn from(cells: Vec<Cell>) -> Self {
        let indices = cells.into_iter().filter_map(|cell| cell.index).collect();
        Self { indices }
    }
}

/// A node, and the processor that a predicate above it demands.
struct Reached<'a> {
    node: &'a Node,
    processor: Option<&'a str>,
}

impl Node {
    /// The shards that it names.
    pub fn shards(&self) -> BTreeSet<&str> {
        let nodes = self.walk().into_iter().map(|reached| reached.node);
        nodes
            .filter(|node| node.kind == "Placeholder")
            .filter_map(|node| node.value.as_str())
            .collect()
    }

    /// The indices that it can choose, each with the processor that it is for, if only one.
    pub fn indices(&self) -> BTreeSet<(i64, Option<&str>)> {
        let mut choices = BTreeSet::new();
        for Reached { node, processor } in self.walk() {
            for index in node.table.indices.iter().chain(&node.index) {
                choices.insert((*index, processor));
            }
        }
        choices
    }

    /// The processors that it tests for.
    pub fn processors(&self) -> BTreeSet<&str> {
        self.walk()
            .iter()
            .filter_map(|reached| reached.processor)
            .collect()
    }

    /// This node, and every one under it.
    fn walk(&self) -> Vec<Reached<'_>> {
        let mut all = vec![Reached {
            node: self,
            processor: None,
        }];
        let mut next = 0;
        while let Some(&Reached { node, processor }) = all.get(next) {
            for row in &node.rows {
                all.push(Reached {
                    node: &row.library,
                    processor: processor_in(&row.predicate).or(processor),
                });
            }
            for node in node.map.values() {
                all.push(Reached { node, processor });
            }
            next += 1;
        }
        all
    }
}

/// The processor that a predicate tests for, at any depth.
fn processor_in(predicate: &Value) -> Option<&str> {
    match &predicate["value"] {
        Value::String(name) if predicate["type"] == "Processor" => Some(name),
        Value::Array(parts) => parts.iter().find_map(processor_in),
        inner @ Value::Object(_) => processor_in(inner),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_index_is_for_the_processor_above_it() {
        let on_gfx900 =
            json!({"type": "AMDGPU", "value": {"type": "Processor", "value": "gfx900"}});
        let tree = json!({"rows": [
            {"predicate": on_gfx900, "library": {"map": {"NN": {"table": [{"index": 7}]}}}},
            {"library": {"index": 1}},
            {"library": {"type": "Placeholder", "value": "shard"}},
        ]});
        let document: Document =
            serde_json::from_value(json!({"solutions": [], "library": tree})).unwrap();
        assert_eq!(document.library.shards(), ["shard"].into());
        assert_eq!(document.library.processors(), ["gfx900"].into());

        let serves = document.serves(&["gfx900", "gfx90a"].map(String::from).into());
        assert!(serves(7, "gfx900"));
        assert!(!serves(7, "gfx90a"));
        assert!(serves(1, "gfx90a"));
    }
}
