//! Gives each name a number, since most rows repeat one.

use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// Things of the type `T`, each known by a name and numbered from 0.
pub struct Numbering<T> {
    numbers: FxHashMap<Rc<str>, u32>,
    items: Vec<(Rc<str>, T)>,
    /// What they are called in the message about too many.
    plural: &'static str,
    limit: usize,
}

impl<T> Numbering<T> {
    pub fn new(plural: &'static str, limit: usize) -> Self {
        Self {
            numbers: FxHashMap::default(),
            items: Vec::new(),
            plural,
            limit,
        }
    }

    /// The number of a name. If the name is new, it comes to stand for `item`.
    pub fn number_of(&mut self, name: &str, item: T) -> io::Result<u32> {
        if let Some(number) = self.numbers.get(name) {
            return Ok(*number);
        }
        if self.items.len() == self.limit {
            let Self { plural, limit, .. } = self;
            let cause = format!("the files name more than {limit} different {plural}");
            return Err(io::Error::other(cause));
        }
        let number = self.items.len() as u32;
        let name: Rc<str> = name.into();
        self.numbers.insert(name.clone(), number);
        self.items.push((name, item));
        Ok(number)
    }

    pub fn name(&self, number: u32) -> &str {
        &self.items[number as usize].0
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.items.iter().map(|(name, item)| (&**name, item))
    }
}
