//! `ids.txt`: the ID of each function. A function keeps its ID for ever, so the list only grows.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::Model;
use super::domains::{Domain, Domains};
use super::lines::data_lines;

const HEADING: &str = "# API IDs. The generator appends to this list; nothing in it may change.\n";

/// The functions that have an ID.
#[derive(Debug, Default)]
pub struct Ids {
    by_name: BTreeMap<String, u16>,
    by_id: BTreeMap<u16, String>,
}

impl Ids {
    pub fn parse(text: &str, domains: &Domains) -> Result<Self> {
        let mut ids = Self::default();
        for line in data_lines(text) {
            ids.add_line(&line.words, domains)
                .with_context(|| format!("ids.txt:{}", line.number))?;
        }
        Ok(ids)
    }

    fn add_line(&mut self, words: &[&str], domains: &Domains) -> Result<()> {
        let [id, name] = *words else {
            bail!("expected ID NAME");
        };
        let id: u16 = id.parse()?;
        ensure!(!self.is_taken(id), "{id} is given twice");
        ensure!(!self.by_name.contains_key(name), "{name} is given twice");
        ensure!(
            domains.all().iter().any(|domain| domain.ids.contains(&id)),
            "no domain has the ID {id}"
        );

        self.insert(id, name);
        Ok(())
    }

    fn insert(&mut self, id: u16, name: &str) {
        self.by_name.insert(name.into(), id);
        self.by_id.insert(id, name.into());
    }

    /// Gives each function of a model that has no ID the next one of its domain. HSA's functions
    /// are numbered in the order of their slots.
    pub fn assign(&mut self, model: &Model, domains: &Domains) -> Result<()> {
        let slots = model.tables.iter().flat_map(|table| &table.slots);
        for symbol in slots.chain(model.functions.keys()) {
            let function = model
                .functions
                .get(symbol)
                .with_context(|| format!("the slot {symbol} has no function"))?;
            let name = &function.name;
            let domain = domains.named(&function.api)?;

            match self.by_name.get(name) {
                Some(id) => ensure!(
                    domain.ids.contains(id),
                    "{name} has the ID {id}, which is not one of {}'s",
                    domain.name
                ),
                None => self.insert(self.next_free(domain)?, name),
            }
        }
        Ok(())
    }

    fn next_free(&self, domain: &Domain) -> Result<u16> {
        let id = match self.by_id.range(domain.ids.clone()).next_back() {
            Some((last, _)) => last + 1,
            None => domain.ids.start,
        };
        ensure!(id < domain.ids.end, "no {} ID is left", domain.name);
        Ok(id)
    }

    pub fn of(&self, function: &str) -> Result<u16> {
        let id = self.by_name.get(function).copied();
        id.with_context(|| format!("{function} has no ID"))
    }

    pub fn is_taken(&self, id: u16) -> bool {
        self.by_id.contains_key(&id)
    }

    /// The name of the function that has each ID.
    pub fn names(&self) -> &BTreeMap<u16, String> {
        &self.by_id
    }

    /// The text of `ids.txt`.
    pub fn to_text(&self) -> String {
        let mut text = HEADING.to_string();
        for (id, name) in &self.by_id {
            text += &format!("{id} {name}\n");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Declaration;

    fn domains() -> Domains {
        Domains::parse("toy Toy 4096..4099 256 libtoy.so toy.h toy*").unwrap()
    }

    fn model_of(names: &[&str]) -> Model {
        let mut model = Model::default();
        for name in names {
            let declaration = Declaration {
                api: "toy".into(),
                name: name.to_string(),
                result: "void".into(),
                params: Vec::new(),
                spellings: vec!["void".into()],
            };
            model.functions.insert(name.to_string(), declaration);
        }
        model
    }

    #[test]
    fn a_new_function_comes_last_and_a_removed_one_keeps_its_id() {
        let mut ids = Ids::parse("4096 toyZ\n4097 toyGone\n", &domains()).unwrap();
        ids.assign(&model_of(&["toyA", "toyZ"]), &domains())
            .unwrap();
        assert_eq!(
            ids.to_text(),
            format!("{HEADING}4096 toyZ\n4097 toyGone\n4098 toyA\n")
        );

        let error = ids.assign(&model_of(&["toyB"]), &domains()).unwrap_err();
        assert_eq!(error.to_string(), "no toy ID is left");
    }

    #[test]
    fn a_bad_list_is_refused() {
        let cases = [
            ("4096 toyA\n4096 toyB", "ids.txt:2: 4096 is given twice"),
            ("4096 toyA\n4097 toyA", "ids.txt:2: toyA is given twice"),
            ("4099 toyA", "ids.txt:1: no domain has the ID 4099"),
        ];
        for (text, expected) in cases {
            let error = Ids::parse(text, &domains()).unwrap_err();
            assert_eq!(format!("{error:#}"), expected);
        }
    }
}
