//! Reads logic files: Tensile's and TensileLite's, as lists or as maps.

mod problem_type;
mod solutions;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hsatap_codeobj::target::Target;
use serde_json::Value;

use self::problem_type::{ProblemType, Refusal};
use self::solutions::Solutions;
use super::Settings;
use super::kernel::{Kernel, Tiling};
use super::kind::Kind;
use super::located::Located;
use crate::{Error, Result, document};

pub use solutions::TunedSize;

/// One logic file.
#[derive(Clone)]
pub struct Logic {
    /// Its name in the match table.
    pub name: String,
    /// `None` for fallback logic, which is for every GPU.
    pub processor: Option<String>,
    pub compute_units: Option<u32>,
    /// Whether it is in TensileLite's dialect.
    pub is_lite: bool,
    pub kind: Kind,
    pub solutions: Vec<Tiling>,
    pub sizes: Vec<TunedSize>,
    /// Whether its solutions are for exactly those sizes.
    pub is_exact: bool,
    /// What it asks for that is not honoured, and for how many solutions.
    pub unhonoured: BTreeMap<String, usize>,
    /// The processors other than the file's that its solutions say they are for.
    pub stale_targets: BTreeSet<String>,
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
        // rocBLAS's own fallback logic is for the target of source kernels.
        if name == "fallback" || name == "gfx000" {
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

    /// The settings that every solution has unless it gives its own.
    fn default_solution(&self) -> Option<Located<'a>> {
        let given = self.get(12, "DefaultSolution");
        // Tensile has the name of a distance at that place.
        given.value.is_object().then_some(given)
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

/// The outcome of a file whose problem type has something that cannot be generated.
pub fn unsupported(path: &Path, what: &str) -> Outcome {
    let cause = format!("cannot generate kernels for its problem type: {what}");
    Outcome::Unsupported(Error::new(path, cause))
}

/// Reads a logic file, unless the settings leave it out.
pub fn read(path: &Path, name: &str, settings: &Settings) -> Result<Outcome> {
    let text = document::decode_text(&document::read_bytes(path)?);
    let text = document::without_page_markup(&text);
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
    let problem_type = ProblemType::new(&problem, processor.as_deref());
    let is_alternative = parts.get(11, "Fp16AltImpl").value == "Fp16AltImpl";
    let kind = match problem_type.kind() {
        Ok(_) if is_alternative => return Ok(unsupported(path, "Fp16AltImpl")),
        Ok(kind) => kind,
        Err(Refusal::Unsupported(what)) => return Ok(unsupported(path, &what)),
        Err(Refusal::Malformed(error)) => return Err(error),
    };

    let list = parts.get(5, "Solutions");
    let mut solutions =
        Solutions::read(&list, parts.default_solution(), &kind, processor.as_deref())?;
    let sizes = solutions.read_sizes(parts.size_table())?;

    Ok(Outcome::Taken(Logic {
        name: name.into(),
        processor,
        compute_units: parts.compute_units()?,
        kind,
        solutions: solutions.tilings,
        sizes,
        is_exact: parts.is_exact(),
        is_lite: problem_type.is_lite(),
        stale_targets: solutions.stale_targets,
        unhonoured: solutions.unhonoured,
    }))
}
