//! `domains.txt`: one entry for each API that is traced.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use hsatap_format::ops::OP_LIMIT;
use hsatap_format::options::glob_matches;

use super::lines::data_lines;

pub const HSA: &str = "hsa";
pub const HIP: &str = "hip";
pub const ROCTX: &str = "roctx";

/// The domains whose functions are in the model of each ROCm version. Any other is a library, and
/// has a model of its own.
const IN_ROCM_MODELS: [&str; 3] = [HSA, HIP, ROCTX];

/// The lowest plugin bit of a library. The bits below it are for the first three domains, and for
/// what is not an API, such as dispatches and copies.
const FIRST_LIBRARY_BIT: u32 = 1 << 8;

/// Words that `--domains` or `HSATAP_DOMAIN_*` use for what is not an API.
const RESERVED_NAMES: [&str; 5] = ["all", "kernels", "copies", "dispatch", "copy"];

/// What an entry has in place of its headers if its signatures need none.
const NO_HEADERS: &str = "-";

/// One API.
#[derive(Debug)]
pub struct Domain {
    /// The name in options, file names and the schema.
    pub name: String,
    /// The name in a sentence.
    pub title: String,
    /// The IDs that are set aside for its functions.
    pub ids: Range<u16>,
    /// Its bit in a plugin's set of domains.
    pub plugin_bit: u32,
    /// The file name of the library that implements it.
    pub library: String,
    /// Its public headers, as `#include` names them.
    pub headers: Vec<String>,
    /// For a library, patterns of the functions to trace. One that starts with `-` leaves some out.
    functions: Vec<String>,
}

impl Domain {
    fn parse(words: &[&str]) -> Result<Self> {
        let [name, title, ids, bit, library, headers, rest @ ..] = words else {
            bail!("expected NAME TITLE IDS PLUGIN_BIT LIBRARY HEADERS FUNCTIONS");
        };
        ensure!(rest.len() <= 1, "a list takes commas, and no spaces");

        let headers = headers.split(',').filter(|header| *header != NO_HEADERS);
        let functions = rest.iter().flat_map(|list| list.split(','));
        let domain = Self {
            name: name.to_string(),
            title: title.to_string(),
            ids: parse_range(ids)
                .with_context(|| format!("`{ids}` is not a range such as 4096..5120"))?,
            plugin_bit: bit
                .parse()
                .with_context(|| format!("`{bit}` is not a plugin bit"))?,
            library: library.to_string(),
            headers: headers.map(String::from).collect(),
            functions: functions.map(String::from).collect(),
        };
        if domain.is_library() {
            domain.check_library()?;
        }
        Ok(domain)
    }

    fn check_library(&self) -> Result<()> {
        let name = &self.name;
        let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        ensure!(
            name.starts_with(|letter: char| letter.is_ascii_lowercase())
                && name.chars().all(is_plain),
            "`{name}` is not a name of small letters and digits"
        );
        ensure!(
            !RESERVED_NAMES.contains(&name.as_str()),
            "`{name}` already means something that is not an API"
        );
        ensure!(
            self.ids.start >= OP_LIMIT,
            "the IDs of {name} must start at {OP_LIMIT} or above"
        );
        ensure!(
            self.plugin_bit.is_power_of_two() && self.plugin_bit >= FIRST_LIBRARY_BIT,
            "the plugin bit of {name} must be a power of two from {FIRST_LIBRARY_BIT} up"
        );
        ensure!(!self.functions.is_empty(), "{name} names no FUNCTIONS");
        Ok(())
    }

    fn check_follows(&self, earlier: &Self) -> Result<()> {
        let other = &earlier.name;
        ensure!(self.name != *other, "{other} has an entry already");
        ensure!(
            self.ids.start >= earlier.ids.end,
            "the IDs must come after those of {other}, which end at {}",
            earlier.ids.end
        );
        ensure!(
            self.plugin_bit != earlier.plugin_bit,
            "{other} has the plugin bit {} already",
            earlier.plugin_bit
        );
        Ok(())
    }

    /// Whether it has a model of its own, and is not a part of each ROCm version's model.
    pub fn is_library(&self) -> bool {
        !IN_ROCM_MODELS.contains(&self.name.as_str())
    }

    /// Whether a library's entry asks for this function.
    pub fn selects(&self, function: &str) -> bool {
        let mut is_wanted = false;
        for pattern in &self.functions {
            match pattern.strip_prefix('-') {
                Some(excluded) if glob_matches(excluded, function) => return false,
                Some(_) => {}
                None => is_wanted |= glob_matches(pattern, function),
            }
        }
        is_wanted
    }

    /// The lines of C that include its public headers.
    pub fn includes(&self) -> String {
        self.headers
            .iter()
            .map(|header| format!("#include <{header}>\n"))
            .collect()
    }
}

fn parse_range(text: &str) -> Option<Range<u16>> {
    let (start, end) = text.split_once("..")?;
    let range = start.parse().ok()?..end.parse().ok()?;
    (!range.is_empty()).then_some(range)
}

/// Every domain, in the order of their IDs.
#[derive(Debug)]
pub struct Domains(Vec<Domain>);

impl Domains {
    pub fn parse(text: &str) -> Result<Self> {
        let mut domains: Vec<Domain> = Vec::new();
        for line in data_lines(text) {
            let place = || format!("domains.txt:{}", line.number);
            let domain = Domain::parse(&line.words).with_context(place)?;
            for earlier in &domains {
                domain.check_follows(earlier).with_context(place)?;
            }
            domains.push(domain);
        }
        Ok(Self(domains))
    }

    /// The domains of the source tree that this generator was built from.
    pub fn built_in() -> Result<Self> {
        Self::parse(include_str!("../../domains.txt"))
    }

    pub fn all(&self) -> &[Domain] {
        &self.0
    }

    pub fn libraries(&self) -> impl Iterator<Item = &Domain> {
        self.0.iter().filter(|domain| domain.is_library())
    }

    pub fn named(&self, name: &str) -> Result<&Domain> {
        self.0
            .iter()
            .find(|domain| domain.name == name)
            .with_context(|| format!("domains.txt has no entry for {name}"))
    }
}

#[cfg(test)]
mod tests {
    use hsatap_plugin::abi;

    use super::*;

    const FIRST: &str = "one One 4096..5120 256 libone.so one/one.h one*,-*Debug\n";

    #[test]
    fn a_library_selects_functions_by_pattern() {
        let domains = Domains::parse(FIRST).unwrap();
        let library = domains.named("one").unwrap();
        assert!(library.selects("oneSend"));
        assert!(!library.selects("oneDebug"));
        assert!(!library.selects("hipMalloc"));
    }

    #[test]
    fn a_bad_entry_is_refused_with_its_line_and_cause() {
        let cases = [
            (
                "two Two 5000..6000 512 lib h f",
                "the IDs must come after those of one, which end at 5120",
            ),
            (
                "two Two 3584..4096 512 lib h f",
                "the IDs of two must start at 4096 or above",
            ),
            (
                "two Two 5120..70000 512 lib h f",
                "`5120..70000` is not a range such as 4096..5120",
            ),
            (
                "two Two 5120..6144 256 lib h f",
                "one has the plugin bit 256 already",
            ),
            ("one One 5120..6144 512 lib h f", "one has an entry already"),
            (
                "copies Two 5120..6144 512 lib h f",
                "`copies` already means something that is not an API",
            ),
            (
                "a-b Two 5120..6144 512 lib h f",
                "`a-b` is not a name of small letters and digits",
            ),
            ("two Two 5120..6144 512 lib h", "two names no FUNCTIONS"),
        ];
        for (entry, cause) in cases {
            let error = Domains::parse(&format!("{FIRST}{entry}")).unwrap_err();
            assert_eq!(format!("{error:#}"), format!("domains.txt:2: {cause}"));
        }
    }

    #[test]
    fn no_library_can_take_the_bit_of_dispatches_or_copies() {
        for bit in [
            abi::DOMAIN_DISPATCH,
            abi::DOMAIN_COPY,
            abi::DOMAIN_DISPATCH | FIRST_LIBRARY_BIT,
        ] {
            let error = Domains::parse(&format!("one One 4096..5120 {bit} lib h f")).unwrap_err();
            assert_eq!(
                error.root_cause().to_string(),
                "the plugin bit of one must be a power of two from 256 up"
            );
        }
    }
}
