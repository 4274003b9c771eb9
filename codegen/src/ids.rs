//! API IDs. A function keeps its ID for ever, so the list only grows.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use hsatap_format::ops::Domain;

use crate::model::Release;
use crate::roles::data_lines;

/// The parsed `ids.txt`.
pub struct Ids(pub BTreeMap<String, u16>);

impl Ids {
    /// Parses the list, and gives the next free IDs to the functions that it lacks.
    pub fn assign(text: &str, models: &[Release]) -> Result<Self> {
        let mut ids = BTreeMap::new();
        for (line, words) in data_lines(text) {
            let [id, name] = words[..] else {
                bail!("ids.txt:{line}: expected ID NAME")
            };
            ids.insert(
                name.to_string(),
                id.parse().with_context(|| format!("ids.txt:{line}"))?,
            );
        }
        for model in models {
            let slots = model.tables.iter().flat_map(|table| &table.slots);
            for symbol in slots.chain(model.functions.keys()) {
                let function = &model.functions[symbol];
                if !ids.contains_key(&function.name) {
                    let range = range_of(&function.api);
                    let last = ids.values().filter(|id| range.contains(*id)).max();
                    let id = last.map_or(range.start, |id| id + 1);
                    anyhow::ensure!(id < range.end, "no {} ID is left", function.api);
                    ids.insert(function.name.clone(), id);
                }
            }
        }
        Ok(Self(ids))
    }

    /// IDs and names, by ID.
    pub fn in_order(&self) -> Vec<(u16, &str)> {
        let mut all: Vec<_> = self
            .0
            .iter()
            .map(|(name, id)| (*id, name.as_str()))
            .collect();
        all.sort_unstable();
        all
    }

    /// The text of `ids.txt`.
    pub fn to_text(&self) -> String {
        let lines = self
            .in_order()
            .into_iter()
            .map(|(id, name)| format!("{id} {name}\n"));
        "# API IDs. The generator appends to this list; nothing in it may change.\n".to_string()
            + &lines.collect::<String>()
    }
}

fn range_of(api: &str) -> Range<u16> {
    Domain::ALL
        .into_iter()
        .find(|domain| domain.name() == api)
        .map_or(0..0, Domain::ids)
}
