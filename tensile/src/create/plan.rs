//! Lays a library out: its indices, its masters and shards, and its code objects.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_codeobj::target::Target;
use serde_json::{Value, json};

use super::Settings;
use super::kernel::{Kernel, Kind, Namer};
use super::logic::Logic;
use crate::library::{ProblemType, SizeMapping};

/// Without shards, kernels are compiled this many to a file.
const KERNELS_IN_A_FILE: usize = 16;

/// A code object to compile.
pub struct Unit {
    pub file: String,
    pub target: Target,
    pub source: String,
    pub kernels: usize,
}

#[derive(Default)]
pub struct Plan {
    /// Masters and shards, by their names without the extension.
    pub documents: BTreeMap<String, Value>,
    pub units: Vec<Unit>,
    /// For each index, its logic file and its position there.
    pub origins: BTreeMap<i64, (String, usize)>,
    pub kernels: usize,
}

/// Logic files, each with the index of its first solution.
type Indexed<'a> = Vec<(&'a Logic, i64)>;
/// The hardware that some logic is for, in the order in which it is tried.
type Hardware<'a> = (bool, Option<&'a str>, bool, Option<u32>);

fn predicate(kind: &str, value: impl Into<Value>) -> Value {
    json!({"type": kind, "value": value.into()})
}

fn always() -> Value {
    json!({"type": "TruePred"})
}

fn rows(kind: &str, rows: impl IntoIterator<Item = (Value, Value)>) -> Value {
    json!({"type": kind, "rows": rows.into_iter().map(|(predicate, library)| json!({"predicate": predicate, "library": library})).collect::<Vec<_>>()})
}

fn accepts(kind: &Kind) -> Value {
    let types = [kind.input, kind.input, kind.output, kind.output].map(|ty| ty.record);
    let parts = [
        predicate("TypesEqual", &types[..]),
        predicate("HighPrecisionAccumulate", kind.sums_wider()),
        predicate("StridedBatched", !kind.pointer_array),
    ];
    predicate("And", &parts[..])
}

fn solution(kernel @ (kind, tiling): &Kernel, namer: &Namer, index: i64, position: usize) -> Value {
    let [a_type, b_type, c_type, d_type] =
        [kind.input, kind.input, kind.output, kind.output].map(|ty| ty.record.into());
    let (operation_identifier, high_precision_accumulate, strided_batched) = (
        kind.operation(),
        kind.sums_wider(),
        Some(!kind.pointer_array),
    );
    let sizes = SizeMapping {
        work_group: [tiling.threads[0], tiling.threads[1], 1],
        macro_tile: [tiling.tile[0], tiling.tile[1], 1],
        thread_tile: tiling.thread_tile(),
        depth_u: tiling.depth,
        global_split_u: 1,
        work_group_mapping: 1,
        source_kernel: true,
        ..SizeMapping::default()
    };
    let unit_strides = ["A", "B", "C", "D"]
        .map(|matrix| json!({"type": format!("Stride{matrix}Equal"), "index": 0, "value": 1}));
    json!({
        "name": namer.name(kernel),
        "index": index,
        "libraryLogicIndex": position,
        "debugKernel": false,
        "hardwarePredicate": always(),
        "problemPredicate": predicate("And", [&unit_strides[..], &[predicate("OperationIdentifierEqual", kind.operation()), accepts(kind)]].concat()),
        "taskPredicate": always(),
        "problemType": ProblemType { operation_identifier, a_type, b_type, c_type, d_type, use_beta: true, high_precision_accumulate, strided_batched },
        "sizeMapping": sizes,
    })
}

/// Exact sizes are tried first, and then the nearest. Logic for exact sizes alone serves the nearest
/// too if it `is_last_resort`, since these kernels take any size.
fn selection(files: &Indexed, is_last_resort: bool) -> Value {
    let table = |exact: bool, wanted: &dyn Fn(&Logic) -> bool| {
        let all = files
            .iter()
            .filter(|(logic, _)| wanted(logic))
            .flat_map(|(logic, first)| {
                logic
                    .sizes
                    .iter()
                    .map(move |row| (row.0, first + row.1 as i64, row.2))
            });
        let mut all: Vec<_> = all
            .map(|([m, n, batch, k], index, speed)| {
                (
                    if exact {
                        vec![m, n, batch, k]
                    } else {
                        vec![m, n, k]
                    },
                    index,
                    speed,
                )
            })
            .collect();
        all.sort_by(|a, b| a.0.cmp(&b.0).then(b.2.total_cmp(&a.2)));
        let properties = ["FreeSizeA", "FreeSizeB", "BatchSize", "BoundSize"]
            .into_iter()
            .filter(|name| exact || *name != "BatchSize");
        let node = json!({
            "type": "Matching",
            "properties": properties.map(|name| json!({"type": name, "index": 0})).collect::<Vec<_>>(),
            "table": all.iter().map(|(key, index, speed)| json!({"key": key, "index": index, "speed": speed})).collect::<Vec<_>>(),
            "distance": if exact { "Equality" } else { "Euclidean" },
        });
        (!all.is_empty()).then(|| {
            (
                if exact {
                    json!({"type": "EqualityMatching"})
                } else {
                    always()
                },
                node,
            )
        })
    };
    let nearest =
        table(false, &|logic| !logic.is_exact).or_else(|| table(false, &|_| is_last_resort));
    rows(
        "Problem",
        table(true, &|logic| logic.is_exact)
            .into_iter()
            .chain(nearest),
    )
}

fn xnack_suffix(target: &Target) -> &'static str {
    target
        .xnack
        .map_or("", |on| if on { "-xnack+" } else { "-xnack-" })
}

struct Planner<'a> {
    settings: &'a Settings,
    namer: Namer,
    groups: BTreeMap<Hardware<'a>, BTreeMap<Kind, Indexed<'a>>>,
    plan: Plan,
}

impl Planner<'_> {
    fn solutions(&self, files: &Indexed) -> Vec<Value> {
        let each = files.iter().flat_map(|(logic, first)| {
            logic
                .solutions
                .iter()
                .enumerate()
                .map(move |(place, tiling)| ((logic.kind, *tiling), first + place as i64, place))
        });
        each.map(|(kernel, index, position)| solution(&kernel, &self.namer, index, position))
            .collect()
    }

    fn compile(&mut self, stem: String, target: &Target, kernels: &[Kernel]) {
        let (file, source) = (
            format!("{stem}{}.hsaco", xnack_suffix(target)),
            self.namer.source(kernels),
        );
        self.plan.units.push(Unit {
            file,
            target: target.clone(),
            source,
            kernels: kernels.len(),
        });
    }

    fn shard_name((_, processor, _, units): &Hardware, kind: &Kind) -> String {
        let extras = [(kind.sums_wider(), "_HPA"), (kind.pointer_array, "_GB")]
            .map(|(has, word)| if has { word } else { "" })
            .concat();
        let units = units.map(|count| format!("_CU{count}")).unwrap_or_default();
        format!(
            "TensileLibrary_Type_{}{}{extras}_{}{units}_{}",
            kind.input.code,
            kind.output.code,
            kind.operation(),
            processor.unwrap_or("fallback")
        )
    }

    fn master(&mut self, name: String, processors: &BTreeSet<&str>) {
        let (mut solutions, mut hardware_rows) = (Vec::new(), Vec::new());
        for (hardware @ (_, processor, _, units), kinds) in self
            .groups
            .iter()
            .filter(|(hardware, _)| hardware.1.is_none_or(|own| processors.contains(own)))
        {
            let mut operations: BTreeMap<String, Vec<(Value, Value)>> = BTreeMap::new();
            for (kind, files) in kinds {
                let has_later = self.groups.range(hardware..).skip(1).any(|(later, kinds)| {
                    (later.1.is_none() || later.1 == *processor && later.2)
                        && kinds.contains_key(kind)
                });
                let (own, mut library) = (self.solutions(files), selection(files, !has_later));
                if self.settings.lazy {
                    let shard = Self::shard_name(hardware, kind);
                    self.plan
                        .documents
                        .insert(shard.clone(), json!({"solutions": own, "library": library}));
                    library = predicate("Placeholder", shard);
                } else {
                    solutions.extend(own);
                }
                operations
                    .entry(kind.operation())
                    .or_default()
                    .push((accepts(kind), library));
            }
            let map: BTreeMap<_, _> = operations
                .into_iter()
                .map(|(operation, own)| (operation, rows("Problem", own)))
                .collect();
            let tests = processor
                .map(|name| predicate("Processor", name))
                .into_iter()
                .chain(units.map(|count| predicate("CUCount", count)));
            let test = if processor.is_some() {
                predicate("AMDGPU", predicate("And", tests.collect::<Vec<_>>()))
            } else {
                always()
            };
            hardware_rows.push((test, json!({"type": "ProblemMap", "property": {"type": "OperationIdentifier"}, "map": map})));
        }
        let mut master =
            json!({"solutions": solutions, "library": rows("Hardware", hardware_rows)});
        self.settings
            .version
            .iter()
            .for_each(|version| master["version"] = json!(version));
        self.plan.documents.insert(name, master);
    }

    fn code(&mut self, target: &Target) {
        let processor = &*target.processor;
        let own = self
            .groups
            .iter()
            .filter(|(hardware, _)| hardware.1.is_none_or(|own| own == processor));
        let shards = own.flat_map(|(hardware, kinds)| {
            kinds.iter().map(move |(kind, files)| {
                let kernels = files
                    .iter()
                    .flat_map(|(logic, _)| logic.solutions.iter().map(|tiling| (*kind, *tiling)));
                (
                    Self::shard_name(hardware, kind)
                        .replace("_fallback", &format!("_fallback_{processor}")),
                    Vec::from_iter(kernels.collect::<BTreeSet<_>>()),
                )
            })
        });
        let shards: Vec<(String, Vec<Kernel>)> = shards.collect();
        if self.settings.lazy {
            self.compile(format!("Kernels.so-000-{processor}"), target, &[]);
            shards
                .into_iter()
                .for_each(|(stem, kernels)| self.compile(stem, target, &kernels));
            return;
        }
        let all = Vec::from_iter(
            shards
                .into_iter()
                .flat_map(|shard| shard.1)
                .collect::<BTreeSet<_>>(),
        );
        all.chunks(KERNELS_IN_A_FILE)
            .enumerate()
            .for_each(|(number, kernels)| {
                self.compile(
                    format!("Kernels.so-{number:03}-{processor}"),
                    target,
                    kernels,
                )
            });
    }
}

/// Fallback solutions are numbered from 0, and a processor's from its digits, as Tensile does it.
pub fn plan(all: &[Logic], targets: &[Target], settings: &Settings) -> Plan {
    let kernels = all
        .iter()
        .flat_map(|logic| logic.solutions.iter().map(|tiling| (logic.kind, *tiling)))
        .collect();
    let mut planner = Planner {
        settings,
        namer: Namer::new(&kernels),
        groups: BTreeMap::new(),
        plan: Plan {
            kernels: kernels.len(),
            ..Plan::default()
        },
    };
    let mut next: BTreeMap<Option<&str>, i64> = BTreeMap::new();
    for logic in all {
        let processor = logic.processor.as_deref();
        let first = next.entry(processor).or_insert_with(|| {
            processor
                .and_then(|name| i64::from_str_radix(&name[3..], 16).ok())
                .unwrap_or(0)
                << 18
        });
        let hardware = (
            processor.is_none(),
            processor,
            logic.compute_units.is_none(),
            logic.compute_units,
        );
        planner
            .groups
            .entry(hardware)
            .or_default()
            .entry(logic.kind)
            .or_default()
            .push((logic, *first));
        planner.plan.origins.extend(
            (0..logic.solutions.len())
                .map(|position| (*first + position as i64, (logic.name.clone(), position))),
        );
        *first += logic.solutions.len() as i64;
    }
    let processors: BTreeSet<&str> = targets.iter().map(|target| &*target.processor).collect();
    if settings.merged {
        planner.master("TensileLibrary".into(), &processors);
    } else {
        processors.iter().for_each(|own| {
            planner.master(
                format!(
                    "TensileLibrary_{}{own}",
                    if settings.lazy { "lazy_" } else { "" }
                ),
                &[*own].into(),
            )
        });
    }
    targets.iter().for_each(|target| planner.code(target));
    planner.plan
}
