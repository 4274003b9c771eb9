//! Reads logic files: Tensile's and TensileLite's, as lists or as maps.

mod problem_type;
mod solutions;

use std::collections::BTreeMap;
use std::path::Path;

use hsatap_codeobj::target::Target;
use serde_json::Value;

use self::problem_type::ProblemType;
use self::solutions::Solutions;
use super::Settings;
use super::kernel::{Kernel, Kind, Tiling};
use super::located::Located;
use crate::{Error, Result, document};

pub use solutions::TunedSize;

/// One logic file.
pub struct Logic {
    /// Its name in the match table.
    pub name: String,
    /// `None` for fallback logic, which is for every GPU.
    pub processor: Option<String>,
    pub compute_units: Option<u32>,
    pub kind: Kind,
    pub solutions: Vec<Tiling>,
    pub sizes: Vec<TunedSize>,
    /// Whether its solutions are for exactly those sizes.
    pub is_exact: bool,
    /// What it asks for that is not honoured, and for how many solutions.
    pub unhonoured: BTreeMap<String, usize>,
}

impl Logic {
    /// The kernel of each solution, in order.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> {
        self.solutions.iter().map(|&tiling| Kernel {
            kind: self.kind,
            tiling,
        })
    }
}

/// What became of a file that is well formed.
#[allow(clippy::large_enum_variant)] // One is in use at a time.
pub enum Outcome {
    Taken(Logic),
    Experimental,
    OtherTarget,
    /// Its problem type cannot be generated.
    Unsupported(Error),
}

/// The top level of a file, which has each part at a place if it is a list, and else under a key.
struct Parts<'a> {
    root: Located<'a>,
}

impl<'a> Parts<'a> {
    fn get(&self, place: usize, key: &str) -> Located<'a> {
        if self.root.value.is_array() {
            self.root.item(place, key)
        } else {
            self.root.key(key)
        }
    }

    fn architecture(&self) -> Located<'a> {
        self.get(2, "ArchitectureName")
    }

    /// The architecture is a name, or a map that also has a number of compute units.
    fn processor(&self) -> Result<Option<String>> {
        let in_map = self.architecture().key("Architecture").given();
        let given = in_map.unwrap_or(self.architecture());
        let name = given.text()?.to_lowercase();
        if name == "fallback" {
            return Ok(None);
        }
        match Target::parse(&name) {
            Some(target) if target.is_known_gpu() && target.processor == name => Ok(Some(name)),
            _ => Err(given.expected("a processor such as gfx90a, or fallback")),
        }
    }

    fn compute_units(&self) -> Result<Option<u32>> {
        let in_architecture = self.architecture().key("CUCount").given();
        let given = in_architecture.or(self.root.key("CUCount").given());
        given.map(|count| count.number(1..=4096)).transpose()
    }

    /// Logic is experimental by its metric, or by the name of a folder above it.
    fn is_experimental(&self, name: &str) -> bool {
        let folders = name.split('/').rev().skip(1);
        let metric = self.get(10, "PerfMetric").value.as_str();
        folders
            .chain(metric)
            .any(|word| word.to_lowercase().starts_with("experimental"))
    }

    fn size_table(&self) -> Located<'a> {
        let in_library = self.root.key("Library").key("table").given();
        in_library.unwrap_or(self.get(7, "ExactLogic"))
    }

    fn is_exact(&self) -> bool {
        let places = [
            self.get(11, "LibraryType"),
            self.get(12, "Distance"),
            self.root.key("Library").key("distance"),
        ];
        places.iter().any(|given| given.value == "Equality")
    }
}

/// Reads a logic file, unless the settings leave it out.
pub fn read(path: &Path, name: &str, settings: &Settings) -> Result<Outcome> {
    let text = document::decode_text(&document::read_bytes(path)?);
    let whole: Value = document::parse_text(path, &text)?;
    let root = Located::root(&whole, path, &text);
    if !whole.is_array() && !whole.is_object() {
        return Err(root.expected("a logic file: a list or a map"));
    }
    let parts = Parts { root };

    let processor = parts.processor()?;
    if let Some(processor) = &processor
        && !settings.targets.is_empty()
        && !settings
            .targets
            .iter()
            .any(|target| target.processor == *processor)
    {
        return Ok(Outcome::OtherTarget);
    }
    if !settings.experimental && parts.is_experimental(name) {
        return Ok(Outcome::Experimental);
    }

    let problem = parts.get(4, "ProblemType");
    let is_alternative = parts.get(11, "Fp16AltImpl").value == "Fp16AltImpl";
    let kind = match ProblemType::read(&problem)?.kind(is_alternative) {
        Ok(kind) => kind,
        Err(what) => {
            let cause = format!("cannot generate kernels for its problem type: {what}");
            return Ok(Outcome::Unsupported(problem.error(cause)));
        }
    };

    let mut solutions = Solutions::read(&parts.get(5, "Solutions"), &kind, processor.as_deref())?;
    for key in problem_type::epilogues(&problem) {
        solutions.note_unhonoured_by_all(format!("{key} in the problem type"));
    }
    let sizes = solutions.read_sizes(parts.size_table())?;

    Ok(Outcome::Taken(Logic {
        name: name.into(),
        processor,
        compute_units: parts.compute_units()?,
        kind,
        solutions: solutions.tilings,
        sizes,
        is_exact: parts.is_exact(),
        unhonoured: solutions.unhonoured,
    }))
}
