//! One event of Chrome's JSON. Writers differ in their fields' types, so most are parsed on demand.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::exchange::staging::{Span, Thread};

/// A field of any type, or none.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    pub fn is_some(self) -> bool {
        self.0.is_some()
    }

    /// Its value, if it has this type.
    pub fn parse<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    fn unquoted(self) -> Option<&'a str> {
        Some(self.0?.get().trim_matches('"'))
    }

    /// A whole number, which may be in text such as `"7"` or `"stream 7"`.
    pub fn number<T: TryFrom<u64>>(self) -> Option<T> {
        let last_word = self.unquoted()?.rsplit(' ').next()?;
        last_word.parse::<u64>().ok()?.try_into().ok()
    }

    /// A time in microseconds, as nanoseconds. A double would lose the last digits of a date.
    fn nanoseconds(self) -> Option<u64> {
        let text = self.unquoted()?;
        if text.contains(['e', 'E']) {
            let microseconds = text.parse::<f64>().ok().filter(|time| *time >= 0.0)?;
            return Some((microseconds * 1000.0).round() as u64);
        }
        let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
        let mut tenths: u64 = 0;
        let mut digits = decimals.chars();
        for _ in 0..4 {
            let digit = digits.next().unwrap_or('0').to_digit(10)?;
            tenths = 10 * tenths + u64::from(digit);
        }
        let rounded = (tenths + 5) / 10;
        whole
            .parse::<u64>()
            .ok()?
            .checked_mul(1000)?
            .checked_add(rounded)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, str>,
    #[serde(borrow)]
    pub cat: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub pid: Field<'a>,
    pub tid: Field<'a>,
    ts: Field<'a>,
    dur: Field<'a>,
    pub args: Arguments<'a>,
}

impl Event<'_> {
    pub fn span(&self) -> Option<Span> {
        let start = self.ts.nanoseconds()?;
        let end = start.checked_add(self.dur.nanoseconds()?)?;
        Some(Span { start, end })
    }

    pub fn thread(&self) -> Thread {
        Thread {
            pid: self.pid.number().unwrap_or(0),
            // Old versions give the whole of a `pthread_t`, whose low half tells threads apart.
            tid: self.tid.number::<u64>().unwrap_or(0) as u32,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arguments<'a> {
    #[serde(borrow)]
    pub name: Field<'a>,
    pub correlation: Field<'a>,
    pub device: Field<'a>,
    pub stream: Field<'a>,
    pub grid: Field<'a>,
    pub block: Field<'a>,
    #[serde(rename = "shared memory")]
    pub shared_memory: Field<'a>,
    pub bytes: Field<'a>,
    pub size: Field<'a>,
    #[serde(rename = "graph id")]
    pub graph: Field<'a>,
    /// The call's real name, in the export for HolisticTraceAnalysis.
    pub function: Field<'a>,

    #[serde(rename = "Input Dims")]
    pub input_dims: Field<'a>,
    #[serde(rename = "Input type")]
    pub input_types: Field<'a>,
    #[serde(rename = "Input Strides")]
    pub input_strides: Field<'a>,

    #[serde(rename = "Collective name")]
    pub collective: Field<'a>,
    #[serde(rename = "In msg nelems")]
    pub in_count: Field<'a>,
    #[serde(rename = "Out msg nelems")]
    pub out_count: Field<'a>,
    pub dtype: Field<'a>,
    #[serde(rename = "Seq")]
    pub seq: Field<'a>,
    #[serde(rename = "Group size")]
    pub group_size: Field<'a>,
    #[serde(rename = "Process Group Name")]
    pub group_name: Field<'a>,
    #[serde(rename = "Process Group Ranks")]
    pub group_ranks: Field<'a>,

    /// Only rocprof has it.
    #[serde(rename = "BeginNs")]
    pub begin_ns: Field<'a>,
    /// rocprofv2's correlation ID.
    pub cid: Field<'a>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_to_the_nanosecond() {
        for (text, expected) in [
            ("1712170298123456.789", Some(1_712_170_298_123_456_789)),
            ("6.88", Some(6880)),
            ("6.8799999", Some(6880)),
            ("\"12\"", Some(12_000)),
            ("1e-3", Some(1)),
            ("-1", None),
            ("99999999999999999999", None),
        ] {
            let field: Field = serde_json::from_str(text).unwrap();
            assert_eq!(field.nanoseconds(), expected, "{text}");
        }
    }
}
