//! One API call, and the decoding of its arguments.

use hsatap_format::record::{ABSENT, CUT};

use crate::api::{Function, Param, Target};
use crate::code::Symbol;
use crate::process::Process;
use crate::types::{bytes_of, text};
use crate::value::Value;

/// A call. Its arguments are decoded only when they are asked for.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Its process.
    pub process: &'a Process,
    /// What was called.
    pub function: &'a Function,
    /// Its ID, which no other call of the trace has.
    pub id: u64,
    /// The ID of the call that made it.
    pub parent: Option<u64>,
    /// How many calls it is nested in.
    pub depth: u32,
    /// The kernel's ID of its thread.
    pub tid: u32,
    /// When it was entered.
    pub start: u64,
    /// When it returned.
    pub end: Option<u64>,
    /// The return addresses of its callers, if stacks were recorded.
    pub stack: &'a [u64],
    pub(crate) entry: &'a [u64],
    pub(crate) exit: &'a [u64],
}

/// What was copied through a pointer: its words, its length in bytes, and whether it was cut.
type Copied<'a> = (&'a [u64], usize, bool);

impl<'a> Call<'a> {
    /// How long it took.
    #[inline]
    pub fn duration(&self) -> Option<u64> {
        Some(self.end?.saturating_sub(self.start))
    }

    /// Its status, if it returned one.
    #[inline]
    pub fn status(&self) -> Option<u32> {
        self.exit
            .first()
            .filter(|_| self.function.has_status)
            .map(|word| *word as u32)
    }

    /// Its result.
    pub fn result(&self) -> Value<'a> {
        self.function.result.decode_words(self.exit)
    }

    fn words(&self, param: &Param) -> &'a [u64] {
        self.entry.get(param.word..).unwrap_or_default()
    }

    fn word_at(&self, place: usize) -> u64 {
        self.function
            .params
            .get(place)
            .and_then(|param| self.words(param).first())
            .copied()
            .unwrap_or(0)
    }

    /// Each parameter, with what was copied through it.
    #[inline]
    fn params(&self) -> impl Iterator<Item = (&'a Param, Option<Copied<'a>>)> + use<'a> {
        let mut rest = self
            .exit
            .get(self.function.result.words()..)
            .unwrap_or_default();
        self.function.params.iter().map(move |param| {
            let mut take = || {
                let length = *rest.split_off_first().filter(|length| **length != ABSENT)?;
                let len = length as u32 as usize;
                Some((rest.split_off(..len.div_ceil(8))?, len, length & CUT != 0))
            };
            (
                param,
                if param.target.is_copied() {
                    take()
                } else {
                    None
                },
            )
        })
    }

    /// What a parameter leads to, if that is known.
    #[inline]
    fn pointee(&self, param: &'a Param, copied: Option<Copied>) -> Option<Value<'a>> {
        let bytes = || copied.map(|(words, len, _)| bytes_of(words, len));
        let cut = copied.is_some_and(|copied| copied.2);
        Some(match &param.target {
            Target::Nothing | Target::Attribute(_) => return None,
            Target::One(ty) => match copied? {
                (words, len, _) if len == ty.size => ty.decode_words(words),
                _ => ty.decode(&bytes()?),
            },
            Target::List(ty) => match ty.decode_list(&bytes()?) {
                Value::List(items) if cut => {
                    Value::List([items, vec![Value::Word("...")]].concat())
                }
                list => list,
            },
            Target::Text => (text(&bytes()?) + if cut { "..." } else { "" }).into(),
            Target::Info(by, attributes) => {
                let (ty, (words, len, _)) =
                    (&attributes.get(&(self.word_at(*by) as u32))?.1, copied?);
                match ty.size {
                    1 if ty.is_char() => ty.decode_list(&bytes()?),
                    size if size == len => ty.decode_words(words),
                    _ => ty.decode(&bytes()?),
                }
            }
            Target::NameOf(place) => self.symbol_at(self.word_at(*place))?.name().into(),
        })
    }

    #[inline]
    fn passed(&self, param: &'a Param) -> Value<'a> {
        if let (Target::Attribute(attributes), [number, ..]) = (&param.target, self.words(param))
            && let Some((name, _)) = attributes.get(&(*number as u32))
        {
            return Value::Word(name);
        }
        param.ty.decode_words(self.words(param))
    }

    /// Each argument's name and value. Where a pointer's target is known, that is the value.
    #[inline]
    pub fn args(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.params().map(|(param, copied)| {
            (
                &*param.name,
                self.pointee(param, copied)
                    .unwrap_or_else(|| self.passed(param)),
            )
        })
    }

    /// The pointers whose targets [`Self::args`] gives in their place, and whether each is an output.
    pub fn addresses(&self) -> impl Iterator<Item = (&'a str, Value<'a>, bool)> {
        let followed = self
            .params()
            .filter(|(param, copied)| self.pointee(param, *copied).is_some());
        followed.map(|(param, _)| (&*param.name, self.passed(param), param.is_output))
    }

    /// The first of these arguments that the function has, as [`Self::args`] gives it.
    pub fn arg(&self, names: &[&str]) -> Value<'a> {
        let found = names
            .iter()
            .find_map(|name| self.params().find(|(param, _)| param.name == *name));
        found.map_or(Value::Null, |(param, copied)| {
            self.pointee(param, copied)
                .unwrap_or_else(|| self.passed(param))
        })
    }

    /// The host address or handle by which it names a kernel or a variable.
    pub fn registered_address(&self) -> Option<u64> {
        self.function
            .params
            .iter()
            .find_map(|param| match param.target {
                Target::NameOf(place) => Some(self.word_at(place)),
                _ => None,
            })
    }

    fn symbol_at(&self, address: u64) -> Option<&'a Symbol> {
        let time = self
            .end
            .unwrap_or(self.start)
            .saturating_add_signed(self.process.shift.saturating_neg());
        self.process.code.registered(address, time)
    }

    /// What that address stood for.
    pub fn registered_symbol(&self) -> Option<&'a Symbol> {
        self.symbol_at(self.registered_address()?)
    }

    /// The undecoded body of the record of its entry.
    #[inline]
    pub fn entry_words(&self) -> &'a [u64] {
        self.entry
    }

    /// The undecoded body of the record of its return. It is empty if the call did not return.
    #[inline]
    pub fn exit_words(&self) -> &'a [u64] {
        self.exit
    }

    /// The call as strace would show it. `&` marks what the function wrote.
    pub fn signature(&self) -> String {
        let args = self
            .params()
            .map(|(param, copied)| match self.pointee(param, copied) {
                Some(value) if param.is_output => format!("{}=&{value}", param.name),
                Some(value) => format!("{}={value}", param.name),
                None => format!("{}={}", param.name, self.passed(param)),
            });
        format!(
            "{}({})",
            self.function.name,
            args.collect::<Vec<_>>().join(", ")
        )
    }
}
