//! Values of a YAML or JSON file that know their place in it, so that an error can give the line.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::{Error, Result};

/// The words with which a setting is off.
const OFF_WORDS: [&str; 6] = ["", "false", "no", "off", "none", "0"];

/// A value of a file. One that is missing is null.
#[derive(Clone)]
pub struct Located<'a> {
    pub value: &'a Value,
    path: &'a Path,
    text: &'a str,
    /// From the root to the value, or if it is missing to the nearest that is there.
    steps: Vec<Step>,
    /// What an error calls it.
    name: String,
}

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

impl<'a> Located<'a> {
    pub fn root(value: &'a Value, path: &'a Path, text: &'a str) -> Self {
        Self {
            value,
            path,
            text,
            steps: Vec::new(),
            name: "the file".into(),
        }
    }

    /// The value under a key, in any letter case.
    pub fn key(&self, key: &str) -> Self {
        let found = self.value.as_object().and_then(|map| {
            let in_other_case = || map.iter().find(|(own, _)| own.eq_ignore_ascii_case(key));
            map.get_key_value(key).or_else(in_other_case)
        });
        let (own_key, value) = found.unzip();
        self.child(value, Step::Key(own_key.cloned().unwrap_or_default()), key)
    }

    pub fn item(&self, index: usize, name: &str) -> Self {
        self.child(self.value.get(index), Step::Index(index), name)
    }

    fn child(&self, value: Option<&'a Value>, step: Step, name: &str) -> Self {
        let mut steps = self.steps.clone();
        if value.is_some() {
            steps.push(step);
        }
        Self {
            value: value.unwrap_or(&Value::Null),
            steps,
            name: name.into(),
            ..*self
        }
    }

    /// Itself, unless it is missing or null.
    pub fn given(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    /// An error at this value's line.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        let parser = serde_norway::Deserializer::from_str(self.text);
        let stop = Finder(&self.steps).deserialize(parser).err();
        let line = stop
            .and_then(|stop| stop.location())
            .map_or(1, |place| place.line());
        Error::new(self.path, format!("line {line}: {cause}"))
    }

    /// An error that says what this value is, and what it should be.
    pub fn expected(&self, what: &str) -> Error {
        let found = match self.value {
            Value::Null => "missing".into(),
            value => value.to_string(),
        };
        self.error(format!("{} is {found:.60}; expected {what}", self.name))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let items = self
            .value
            .as_array()
            .ok_or_else(|| self.expected("a list"))?;
        let name = format!("an item of {}", self.name);
        Ok((0..items.len())
            .map(|index| self.item(index, &name))
            .collect())
    }

    pub fn text(&self) -> Result<&'a str> {
        let text = self.value.as_str().ok_or_else(|| self.expected("a name"))?;
        Ok(text.trim())
    }

    /// Its value if it is a number, or a number in quotes.
    pub fn real(&self) -> Option<f64> {
        match self.value {
            Value::String(text) => text.trim().parse().ok(),
            value => value.as_f64(),
        }
    }

    pub fn number(&self, range: RangeInclusive<u32>) -> Result<u32> {
        let (least, most) = range.into_inner();
        let allowed = f64::from(least)..=f64::from(most);
        match self.real() {
            Some(number) if number.fract() == 0.0 && allowed.contains(&number) => Ok(number as u32),
            _ => Err(self.expected(&format!("a whole number from {least} to {most}"))),
        }
    }

    /// The first `N` numbers of a list.
    pub fn numbers<const N: usize>(&self, range: RangeInclusive<u32>) -> Result<[u32; N]> {
        let mut numbers = Vec::new();
        for item in self.items()?.iter().take(N) {
            numbers.push(item.number(range.clone())?);
        }
        numbers
            .try_into()
            .map_err(|_| self.expected(&format!("a list of {N} numbers")))
    }

    /// Whether a setting is on, in any of the ways that the two dialects say so.
    pub fn is_on(&self) -> bool {
        match self.value {
            Value::Bool(is_on) => *is_on,
            Value::String(text) => !OFF_WORDS.contains(&text.trim().to_lowercase().as_str()),
            Value::Array(items) => !items.is_empty(),
            _ => self.real().is_some_and(|number| number != 0.0),
        }
    }
}

/// Parses the text again, and fails at the end of some steps. The parser gives the place of
/// nothing but a failure.
struct Finder<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Finder<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> std::result::Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        if let [Step::Index(index), rest @ ..] = self.0 {
            for _ in 0..*index {
                items.next_element::<IgnoredAny>()?;
            }
            items.next_element_seed(Finder(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        if let [Step::Key(wanted), rest @ ..] = self.0 {
            while let Some(key) = items.next_key::<String>()? {
                if key == *wanted {
                    items.next_value_seed(Finder(rest))?;
                } else {
                    items.next_value::<IgnoredAny>()?;
                }
            }
        }
        Err(de::Error::custom("here"))
    }
}
