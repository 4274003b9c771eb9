//! Values of a YAML or JSON file that know their place in it, so that an error can give the line.

use std::fmt;
use std::path::Path;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::{Error, Result, about};

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone)]
pub struct Located<'a> {
    pub value: &'a Value,
    file: (&'a Path, &'a str),
    /// To the value, or to the nearest that is there.
    steps: Vec<Step>,
    name: String,
}

/// Fails at the end of some steps, which makes the parser say where that is.
struct Finder<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Finder<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> std::result::Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        if let [Step::Index(index), rest @ ..] = self.0 {
            (0..*index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(Finder(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        while let [Step::Key(wanted), rest @ ..] = self.0
            && let Some(key) = items.next_key::<String>()?
        {
            if key == *wanted {
                items.next_value_seed(Finder(rest))?
            } else {
                items.next_value::<IgnoredAny>().map(drop)?
            }
        }
        Err(de::Error::custom("here"))
    }
}

impl<'a> Located<'a> {
    pub fn root(value: &'a Value, path: &'a Path, text: &'a str) -> Self {
        Self {
            value,
            file: (path, text),
            steps: Vec::new(),
            name: "the file".into(),
        }
    }

    fn step(&self, found: Option<&'a Value>, step: Step, name: String) -> Self {
        Self {
            value: found.unwrap_or(&Value::Null),
            steps: self
                .steps
                .iter()
                .cloned()
                .chain(found.map(|_| step))
                .collect(),
            name,
            ..*self
        }
    }

    pub fn key(&self, key: &str) -> Self {
        self.step(self.value.get(key), Step::Key(key.into()), key.into())
    }

    pub fn item(&self, index: usize, name: &str) -> Self {
        self.step(self.value.get(index), Step::Index(index), name.into())
    }

    /// Itself, unless it is missing or null.
    pub fn given(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    pub fn error(&self, cause: impl fmt::Display) -> Error {
        let found =
            Finder(&self.steps).deserialize(serde_norway::Deserializer::from_str(self.file.1));
        about(self.file.0)(format!(
            "line {}: {cause}",
            found
                .err()
                .and_then(|error| error.location())
                .map_or(1, |place| place.line())
        ))
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.value {
            Value::Null => self.error(format!("{} is missing; expected {what}", self.name)),
            value => self.error(format!(
                "{} is {:.60}; expected {what}",
                self.name,
                value.to_string()
            )),
        }
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let count = self
            .value
            .as_array()
            .ok_or_else(|| self.expected("a list"))?
            .len();
        Ok((0..count)
            .map(|index| self.item(index, &format!("an item of {}", self.name)))
            .collect())
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value
            .as_str()
            .map(str::trim)
            .ok_or_else(|| self.expected("a name"))
    }

    pub fn real(&self) -> Option<f64> {
        self.value
            .as_f64()
            .or_else(|| self.value.as_str()?.trim().parse().ok())
    }

    pub fn number(&self, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
        let found = self.real().filter(|number| {
            number.fract() == 0.0
                && *number >= (*range.start()).into()
                && *number <= (*range.end()).into()
        });
        found.map(|number| number as u32).ok_or_else(|| {
            self.expected(&format!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }

    /// The first `N` numbers of a list.
    pub fn numbers<const N: usize>(
        &self,
        range: std::ops::RangeInclusive<u32>,
    ) -> Result<[u32; N]> {
        let numbers = self
            .items()?
            .iter()
            .take(N)
            .map(|item| item.number(range.clone()))
            .collect::<Result<Vec<_>>>()?;
        numbers
            .try_into()
            .map_err(|_| self.expected(&format!("a list of {N} numbers")))
    }

    /// Whether a setting is on, in any of the ways that the two dialects say so.
    pub fn is_on(&self) -> bool {
        match self.value {
            Value::Bool(on) => *on,
            Value::String(text) => {
                !["", "false", "no", "off", "none", "0"].contains(&&*text.trim().to_lowercase())
            }
            Value::Array(items) => !items.is_empty(),
            _ => self.real().is_some_and(|number| number != 0.0),
        }
    }
}
