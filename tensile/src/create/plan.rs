//! Lays a library out: its indices, its masters and shards, and its code objects.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_codeobj::target::Target;
use serde_json::Value;

use super::kernel::{Kernel, Namer};
use super::kind::Kind;
use super::logic::{Logic, TunedSize};
use super::records::{self, Choice};
use super::{Settings, source};
use crate::blas::Blas;

/// Without shards, kernels are compiled this many to a file.
const KERNELS_IN_A_FILE: usize = 16;
/// A processor's indices have its digits above this many bits.
const INDEX_BITS: u32 = 18;

/// What hipBLASLt's own masters give as their version.
const LITE_VERSION: &str = "4";

/// A code object to compile.
pub struct Unit {
    pub file: String,
    pub target: Target,
    /// The source of each kernel, without the templates.
    pub definitions: Vec<String>,
    /// How many of them are GEMMs.
    pub kernels: usize,
}

impl Unit {
    pub fn source_name(&self) -> String {
        let stem = self.file.rsplit_once('.').map_or("", |(stem, _)| stem);
        format!("{stem}.hip")
    }
}

/// Everything that a library will have.
#[derive(Default)]
pub struct Plan {
    /// Masters and shards, by their names without the extension.
    pub documents: BTreeMap<String, Value>,
    pub units: Vec<Unit>,
    /// For each index, its logic file and its position there, as the match table has them.
    pub origins: BTreeMap<i64, (String, usize)>,
    /// The first index of each shard, by which hipBLASLt finds a solution that is asked for.
    pub first_indices: BTreeMap<i64, String>,
    /// How many different kernels there are.
    pub kernels: usize,
}

impl Plan {
    pub fn new(all: &[Logic], targets: &[Target], settings: &Settings, caller: Blas) -> Self {
        let kernels: BTreeSet<Kernel> = all.iter().flat_map(Logic::kernels).collect();
        let mut plan = Self {
            kernels: kernels.len(),
            ..Self::default()
        };
        let planner = Planner {
            settings,
            caller,
            namer: Namer::new(&kernels, caller),
            groups: plan.assign_indices(all, caller),
        };

        let processors: BTreeSet<&str> = targets.iter().map(|target| &*target.processor).collect();
        if settings.merged {
            planner.add_master(&mut plan, "TensileLibrary".into(), &processors);
        } else {
            let lazy = if settings.lazy { "lazy_" } else { "" };
            for processor in processors {
                let name = format!("TensileLibrary_{lazy}{processor}");
                planner.add_master(&mut plan, name, &BTreeSet::from([processor]));
            }
        }

        for target in targets {
            plan.units.extend(planner.units_for(target));
        }
        plan
    }

    /// Numbers the solutions, and sorts the files by their hardware and their kind.
    fn assign_indices<'a>(&mut self, all: &'a [Logic], caller: Blas) -> Groups<'a> {
        let mut in_order = Vec::from_iter(all);
        // hipBLASLt has one range for all processors, of which each shard must have one stretch.
        if caller == Blas::Hipblaslt {
            in_order.sort_by_key(|logic| (Hardware::of(logic), logic.kind));
        }

        let mut groups = Groups::new();
        let mut next_indices = BTreeMap::new();
        for logic in in_order {
            let range = logic
                .processor
                .as_deref()
                .filter(|_| caller == Blas::Rocblas);
            let next_index = next_indices
                .entry(range)
                .or_insert_with(|| first_index_of(range));

            let kinds = groups.entry(Hardware::of(logic)).or_default();
            kinds.entry(logic.kind).or_default().push(Numbered {
                logic,
                first_index: *next_index,
            });
            for position in 0..logic.solutions.len() {
                self.origins
                    .insert(*next_index, (logic.name.clone(), position));
                *next_index += 1;
            }
        }
        groups
    }
}

/// Fallback solutions are numbered from 0, and a processor's from its digits, as Tensile does it.
fn first_index_of(processor: Option<&str>) -> i64 {
    let digits = processor.and_then(|name| name.strip_prefix("gfx"));
    let number = digits.and_then(|digits| i64::from_str_radix(digits, 16).ok());
    number.unwrap_or(0) << INDEX_BITS
}

/// The GPUs that some logic is for. A master tries them in this type's order, so that the more
/// particular come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hardware<'a> {
    is_fallback: bool,
    processor: Option<&'a str>,
    is_for_any_size: bool,
    compute_units: Option<u32>,
}

impl<'a> Hardware<'a> {
    fn of(logic: &'a Logic) -> Self {
        Self {
            is_fallback: logic.processor.is_none(),
            processor: logic.processor.as_deref(),
            is_for_any_size: logic.compute_units.is_none(),
            compute_units: logic.compute_units,
        }
    }

    /// Whether it takes in every GPU of `other`, which comes before it.
    fn covers(&self, other: &Self) -> bool {
        self.is_fallback || self.processor == other.processor && self.is_for_any_size
    }

    fn shard_name(&self, kind: &Kind, caller: Blas) -> String {
        let mut name = String::from("TensileLibrary_");
        if caller == Blas::Hipblaslt || kind.is_xf32 {
            name += &format!("{}_", kind.words(caller));
        }
        name += &format!("Type_{}{}", kind.stored[0].code, kind.output.code);
        if kind.sums_wider() {
            name += "_HPA";
        }
        if kind.pointer_array {
            name += "_GB";
        }
        name += &format!("_{}", kind.operation());
        if let Some(count) = self.compute_units {
            name += &format!("_CU{count}");
        }
        name + "_" + self.processor.unwrap_or("fallback")
    }
}

/// A logic file whose solutions have their indices.
struct Numbered<'a> {
    logic: &'a Logic,
    first_index: i64,
}

impl Numbered<'_> {
    fn index_at(&self, position: usize) -> i64 {
        self.first_index + position as i64
    }

    fn choices(&self) -> impl Iterator<Item = Choice> {
        self.logic.sizes.iter().map(
            |&TunedSize {
                 sizes,
                 position,
                 speed,
             }| Choice {
                sizes,
                index: self.index_at(position),
                speed,
            },
        )
    }
}

/// The files of each shard.
type Groups<'a> = BTreeMap<Hardware<'a>, BTreeMap<Kind, Vec<Numbered<'a>>>>;

struct Planner<'a> {
    settings: &'a Settings,
    caller: Blas,
    namer: Namer,
    groups: Groups<'a>,
}

impl Planner<'_> {
    /// Adds a master for some processors, and its shards.
    fn add_master(&self, plan: &mut Plan, name: String, processors: &BTreeSet<&str>) {
        let mut own_solutions = Vec::new();
        let mut rows = Vec::new();
        for (hardware, kinds) in &self.groups {
            if hardware
                .processor
                .is_some_and(|own| !processors.contains(own))
            {
                continue;
            }

            let mut libraries = BTreeMap::new();
            for (kind, files) in kinds {
                let solutions = self.solutions(files);
                let selection = selection(files, self.is_last_resort(hardware, kind));
                if self.settings.lazy {
                    let shard = hardware.shard_name(kind, self.caller);
                    plan.first_indices
                        .insert(files[0].first_index, shard.clone());
                    libraries.insert(*kind, records::placeholder(&shard));
                    plan.documents
                        .insert(shard, records::document(solutions, selection));
                } else {
                    libraries.insert(*kind, selection);
                    own_solutions.extend(solutions);
                }
            }
            let library = records::by_kind(libraries, self.caller);
            rows.push(records::hardware_row(
                hardware.processor,
                hardware.compute_units,
                library,
            ));
        }

        let mut master = records::document(own_solutions, records::by_hardware(rows));
        let own_version = (self.caller == Blas::Hipblaslt).then_some(LITE_VERSION);
        if let Some(version) = self.settings.version.as_deref().or(own_version) {
            master["version"] = version.into();
        }
        plan.documents.insert(name, master);
    }

    /// Whether no logic that is tried later would take this kind of problem on this hardware.
    fn is_last_resort(&self, hardware: &Hardware, kind: &Kind) -> bool {
        let mut later = self.groups.range(hardware..).skip(1);
        !later.any(|(other, kinds)| other.covers(hardware) && kinds.contains_key(kind))
    }

    fn solutions(&self, files: &[Numbered]) -> Vec<Value> {
        let mut solutions = Vec::new();
        for file in files {
            for (position, kernel) in file.logic.kernels().enumerate() {
                let name = self.namer.name(&kernel);
                let index = file.index_at(position);
                solutions.push(match (self.caller, &file.logic.processor) {
                    (Blas::Hipblaslt, Some(processor)) => {
                        records::lite::solution(&kernel, processor, &name, index, position)
                    }
                    _ => records::solution(&kernel, &name, index, position),
                });
            }
        }
        solutions
    }

    fn units_for(&self, target: &Target) -> Vec<Unit> {
        let processor = &target.processor;
        let shards = self.kernels_by_shard(processor);

        let mut units = Vec::new();
        if self.settings.lazy {
            units.push(self.unit(&format!("Kernels.so-000-{processor}"), target, &[]));
            for (stem, kernels) in shards {
                units.push(self.unit(&stem, target, &Vec::from_iter(kernels)));
            }
        } else {
            let all: BTreeSet<Kernel> = shards.into_values().flatten().collect();
            for (number, kernels) in Vec::from_iter(all).chunks(KERNELS_IN_A_FILE).enumerate() {
                let stem = format!("Kernels.so-{number:03}-{processor}");
                units.push(self.unit(&stem, target, kernels));
            }
        }
        units
    }

    /// A processor's kernels, by the stem of the file that holds them in a lazy library.
    fn kernels_by_shard(&self, processor: &str) -> BTreeMap<String, BTreeSet<Kernel>> {
        let mut shards = BTreeMap::new();
        for (hardware, kinds) in &self.groups {
            if hardware.processor.is_some_and(|own| own != processor) {
                continue;
            }
            for (kind, files) in kinds {
                let mut stem = hardware.shard_name(kind, self.caller);
                if hardware.is_fallback {
                    stem += &format!("_{processor}");
                }
                shards.insert(
                    stem,
                    files.iter().flat_map(|file| file.logic.kernels()).collect(),
                );
            }
        }
        shards
    }

    fn unit(&self, stem: &str, target: &Target, kernels: &[Kernel]) -> Unit {
        let xnack = match target.xnack {
            Some(true) => "-xnack+",
            Some(false) => "-xnack-",
            None => "",
        };
        let define = |kernel| source::definition(kernel, &self.namer.name(kernel), self.caller);
        let mut definitions = Vec::from_iter(kernels.iter().map(define));
        if kernels.is_empty() {
            let mut kinds = self.groups.values().flat_map(BTreeMap::keys);
            let sums_biases = kinds.any(|kind| kind.features.summed == Some('D'));
            definitions.push(source::helpers(sums_biases));
        }
        // hipBLASLt takes every GEMM kernel to be assembly.
        let is_as_assembly = self.caller == Blas::Hipblaslt && !kernels.is_empty();
        let extension = if is_as_assembly { "co" } else { "hsaco" };
        Unit {
            file: format!("{stem}{xnack}.{extension}"),
            target: target.clone(),
            definitions,
            kernels: kernels.len(),
        }
    }
}

/// The node that chooses among the solutions of some files by a problem's size.
fn selection(files: &[Numbered], is_last_resort: bool) -> Value {
    let mut exact = Vec::new();
    let mut nearest = Vec::new();
    for file in files {
        if file.logic.is_exact {
            exact.extend(file.choices());
        } else {
            nearest.extend(file.choices());
        }
    }

    // These kernels take any size, so logic for exact sizes serves the others if nothing else would.
    if nearest.is_empty() && is_last_resort {
        return records::by_size(&exact, &exact);
    }
    records::by_size(&exact, &nearest)
}
