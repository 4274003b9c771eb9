//! Reads logic files: Tensile's and TensileLite's, as lists or as maps.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hsatap_codeobj::target::Target;
use serde_json::Value;

use super::kernel::{Kind, Tiling};
use super::located::Located;
use crate::data_type::{BF16, DataType, F16, F32, F64};
use crate::{Result, document};

/// Problem types with any of these on are something else than a plain product.
const REFUSED: [&str; 9] = [
    "GroupedGemm",
    "Gradient",
    "Sparse",
    "UseInitialStrides",
    "UseInitialStridesAB",
    "UseInitialStridesCD",
    "SwizzleTensorA",
    "SwizzleTensorB",
    "StochasticRounding",
];
/// rocBLAS's arguments have no place for these.
const EPILOGUES: [&str; 8] = [
    "UseBias",
    "Activation",
    "UseE",
    "UseScaleAB",
    "UseScaleCD",
    "UseScaleAlphaVec",
    "OutputAmaxD",
    "F32XdlMathOp",
];
/// A solution's settings that the portable kernel does without, and the value at which each is off.
const TUNINGS: [(&str, &str, f64); 12] = [
    ("GlobalSplitU", "split-K (GlobalSplitU)", 1.0),
    (
        "LocalSplitU",
        "split-K within a workgroup (LocalSplitU)",
        1.0,
    ),
    ("StreamK", "stream-K (StreamK)", 0.0),
    (
        "PersistentKernel",
        "persistent workgroups (PersistentKernel)",
        0.0,
    ),
    (
        "MatrixInstruction",
        "matrix instructions (MatrixInstruction)",
        0.0,
    ),
    (
        "WorkGroupMapping",
        "the order of tiles (WorkGroupMapping)",
        1.0,
    ),
    ("StaggerU", "a staggered start in K (StaggerU)", 0.0),
    (
        "PrefetchGlobalRead",
        "prefetching (PrefetchGlobalRead)",
        0.0,
    ),
    ("DirectToLds", "loads straight to LDS (DirectToLds)", 0.0),
    ("VectorWidth", "vector accesses (VectorWidth)", 1.0),
    (
        "PrefetchLocalRead",
        "prefetching from LDS (PrefetchLocalRead)",
        0.0,
    ),
    ("InnerUnroll", "unrolling (InnerUnroll)", 1.0),
];

/// One logic file.
pub struct Logic {
    /// Its name in the match table.
    pub name: String,
    /// `None` for fallback logic.
    pub processor: Option<String>,
    pub compute_units: Option<u32>,
    pub kind: Kind,
    pub solutions: Vec<Tiling>,
    /// M, N, batch and K, the position of the solution for them, and its speed.
    pub sizes: Vec<([u32; 4], usize, f64)>,
    /// Whether its solutions are for exactly those sizes.
    pub is_exact: bool,
    /// What it asks for that is not honoured, and for how many solutions.
    pub unhonoured: BTreeMap<String, usize>,
}

/// Why a file gives no logic, though it is well formed.
pub enum Left {
    Experimental,
    OtherTarget,
    /// Its problem type cannot be generated.
    Refused(crate::Error),
}

fn data_type(found: &Located) -> Result<std::result::Result<DataType, String>> {
    let by_name = found.value.as_str().and_then(DataType::from_name);
    let number = || {
        found
            .number(0..=255)
            .map_err(|_| found.expected("a data type's number or name"))
    };
    Ok(match by_name {
        Some(ty) => Ok(ty),
        None => number().map(|number| {
            DataType::from_number(number.into()).ok_or(format!("data type {number}"))
        })?,
    })
}

/// The kind of problem, or what about it cannot be generated.
fn kind_of(problem: &Located, alternative: bool) -> Result<std::result::Result<Kind, String>> {
    let main = data_type(&problem.key("DataType"))?;
    let other = |key: &str| {
        problem
            .key(key)
            .given()
            .map_or(Ok(main.clone()), |found| data_type(&found))
    };
    let (a, b, d) = (
        other("DataTypeA")?,
        other("DataTypeB")?,
        other("DestDataType")?,
    );
    let is_transposed = |matrix: &str, plain: [u32; 3]| match problem
        .key(&format!("IndexAssignments{matrix}"))
        .given()
    {
        None => Ok(Some(problem.key(&format!("Transpose{matrix}")).is_on())),
        Some(indices) => indices
            .items()?
            .iter()
            .map(|index| index.number(0..=63))
            .collect::<Result<Vec<_>>>()
            .map(|indices| {
                [plain, [plain[1], plain[0], 2]]
                    .iter()
                    .position(|form| *form == *indices)
                    .map(|place| place == 1)
            }),
    };
    let transposes = is_transposed("A", [0, 3, 2])?.zip(is_transposed("B", [3, 1, 2])?);
    let decide = || {
        let (main, a, b, output) = (main.clone()?, a?, b?, d?);
        let compute =
            if main == BF16 || main == F16 && problem.key("HighPrecisionAccumulate").is_on() {
                F32
            } else {
                main
            };
        if ![F32, F64, F16, BF16].contains(&main)
            || [a, b] != [main; 2]
            || ![main, compute].contains(&output)
        {
            return Err(format!("{} times {} into {}", a.name, b.name, output.name));
        }
        let refused = REFUSED
            .into_iter()
            .find(|key| problem.key(key).is_on())
            .or((alternative || problem.key("Fp16AltImpl").is_on()).then_some("Fp16AltImpl"));
        refused.map_or(Ok(()), |key| Err(key.to_string()))?;
        let (a, b) = transposes.ok_or("a contraction that is no batched GEMM")?;
        let pointer_array = problem
            .key("StridedBatched")
            .given()
            .is_some_and(|found| !found.is_on());
        Ok(Kind {
            transposed: [a, b],
            input: main,
            output,
            compute,
            pointer_array,
        })
    };
    Ok(decide())
}

fn check_isa(solution: &Located, processor: Option<&str>) -> Result {
    let is_assembly = solution
        .key("KernelLanguage")
        .value
        .as_str()
        .is_some_and(|language| language.eq_ignore_ascii_case("Assembly"));
    let Some(isa) = solution.key("ISA").given().filter(|_| is_assembly) else {
        return Ok(());
    };
    let own = match isa.numbers(0..=99)? {
        [0, 0, 0] => {
            return Err(isa.error(
                "an assembly solution has the ISA 0,0,0; give its file's, or leave it out",
            ));
        }
        [major, minor, step] => format!("gfx{major}{minor:x}{step:x}"),
    };
    let file = processor.unwrap_or("fallback");
    if own == file {
        Ok(())
    } else {
        Err(isa.error(format!(
            "an assembly solution has the ISA of {own}, but its file is for {file}"
        )))
    }
}

fn tiling_of(
    solution: &Located,
    kind: &Kind,
    unhonoured: &mut BTreeMap<String, usize>,
) -> Result<Tiling> {
    let workgroup: [u32; 3] = solution.key("WorkGroup").numbers(1..=1024)?;
    let side = |axis: usize| match solution.key(&format!("MacroTile{axis}")).given() {
        Some(given) => given.number(1..=2048),
        None => Ok(workgroup[axis] * solution.key("ThreadTile").numbers::<2>(1..=512)?[axis]),
    };
    let (tile, depth) = (
        [side(0)?, side(1)?],
        solution.key("DepthU").number(1..=4096)?,
    );
    let tiling =
        Tiling::new(kind, tile, depth, workgroup).map_err(|cause| solution.error(cause))?;
    let is_used =
        |key: &str, off: f64| solution.key(key).is_on() && solution.key(key).real() != Some(off);
    let notes = TUNINGS
        .iter()
        .filter(|(key, _, off)| is_used(key, *off))
        .map(|tuning| tuning.1);
    let is_assembly = solution.key("KernelLanguage").value.as_str() == Some("Assembly");
    let more = [
        (is_assembly, "assembly (KernelLanguage)"),
        (
            tiling.threads != workgroup[..2],
            "a shape that does not suit the tile (WorkGroup)",
        ),
        (
            tiling.depth != depth,
            "a depth that does not fit in LDS (DepthU)",
        ),
    ];
    notes
        .chain(more.into_iter().filter(|note| note.0).map(|note| note.1))
        .for_each(|note| *unhonoured.entry(note.into()).or_default() += 1);
    Ok(tiling)
}

/// A row is `[sizes, [solution, speed]]`, or a map with `key` and `index`.
fn sizes_of(
    table: &Located,
    positions: &BTreeMap<u32, usize>,
) -> Result<Vec<([u32; 4], usize, f64)>> {
    let row = |row: &Located| {
        let choice = row.item(1, "the solution and its speed");
        let (key, index, speed) = match row.value {
            Value::Object(_) => (
                row.key("key"),
                row.key("index").given().unwrap_or(row.key("value")),
                row.key("speed"),
            ),
            _ => (
                row.item(0, "the list of sizes"),
                choice.item(0, "the solution"),
                choice.item(1, "the speed"),
            ),
        };
        let sizes = if key.items()?.len() == 3 {
            key.numbers(0..=u32::MAX).map(|[m, n, k]| [m, n, 1, k])
        } else {
            key.numbers(0..=u32::MAX)
        }?;
        let position = positions
            .get(&index.number(0..=u32::MAX)?)
            .ok_or_else(|| index.expected("the SolutionIndex of one of the file's solutions"))?;
        Ok((sizes, *position, speed.real().unwrap_or(0.0)))
    };
    table.clone().given().map_or(Ok(Vec::new()), |table| {
        table.items()?.iter().map(row).collect()
    })
}

/// Reads a file, unless it is for none of the `wanted` processors. An empty set wants all.
pub fn read(
    path: &Path,
    name: &str,
    wanted: &BTreeSet<&str>,
    experimental: bool,
) -> Result<std::result::Result<Logic, Left>> {
    let text = document::text(&document::read_bytes(path)?);
    let whole: Value = document::parse_text(path, &text)?;
    let root = Located::root(&whole, path, &text);
    if !whole.is_array() && !whole.is_object() {
        return Err(root.expected("a logic file: a list or a map"));
    }
    let part = |place: usize, key: &str| {
        if whole.is_array() {
            root.item(place, key)
        } else {
            root.key(key)
        }
    };
    let architecture = part(2, "ArchitectureName");
    let named = architecture
        .key("Architecture")
        .given()
        .unwrap_or(architecture.clone());
    let processor = Some(named.text()?.to_lowercase()).filter(|name| name != "fallback");
    if processor.as_ref().is_some_and(|name| {
        !Target::parse(name)
            .is_some_and(|target| target.is_known_gpu() && target.processor == *name)
    }) {
        return Err(named.expected("a processor such as gfx90a, or fallback"));
    }
    if processor
        .as_ref()
        .is_some_and(|name| !wanted.is_empty() && !wanted.contains(&**name))
    {
        return Ok(Err(Left::OtherTarget));
    }
    let is_marked = |text: &str| text.to_lowercase().starts_with("experimental");
    if !experimental
        && (name.split('/').rev().skip(1).any(is_marked)
            || part(10, "PerfMetric").value.as_str().is_some_and(is_marked))
    {
        return Ok(Err(Left::Experimental));
    }
    let (problem, library) = (part(4, "ProblemType"), root.key("Library"));
    let kind = match kind_of(&problem, part(11, "Fp16AltImpl").value == "Fp16AltImpl")? {
        Ok(kind) => kind,
        Err(what) => {
            return Ok(Err(Left::Refused(problem.error(format!(
                "cannot generate kernels for its problem type: {what}"
            )))));
        }
    };
    let (all, mut positions, mut solutions, mut unhonoured) = (
        part(5, "Solutions").items()?,
        BTreeMap::new(),
        Vec::new(),
        BTreeMap::new(),
    );
    for (position, solution) in all.iter().enumerate() {
        let index = solution
            .key("SolutionIndex")
            .given()
            .map_or(Ok(position as u32), |index| index.number(0..=u32::MAX))?;
        if positions.insert(index, position).is_some() {
            return Err(solution
                .key("SolutionIndex")
                .error(format!("two solutions have the index {index}")));
        }
        check_isa(solution, processor.as_deref())?;
        solutions.push(tiling_of(solution, &kind, &mut unhonoured)?);
    }
    if solutions.is_empty() {
        return Err(part(5, "Solutions").expected("at least one solution"));
    }
    unhonoured.extend(
        EPILOGUES
            .iter()
            .filter(|key| problem.key(key).is_on())
            .map(|key| (format!("{key} in the problem type"), solutions.len())),
    );
    let mut sizes = sizes_of(
        &library
            .key("table")
            .given()
            .unwrap_or(part(7, "ExactLogic")),
        &positions,
    )?;
    if sizes.is_empty() {
        unhonoured.insert(
            "selection without a table of sizes (larger tiles get larger problems)".into(),
            solutions.len(),
        );
        sizes.extend(solutions.iter().enumerate().map(|(position, own)| {
            (
                [8 * own.tile[0], 8 * own.tile[1], 1, 32 * own.depth],
                position,
                0.0,
            )
        }));
    }
    let is_exact = [
        part(11, "LibraryType"),
        part(12, "Distance"),
        library.key("distance"),
    ]
    .iter()
    .any(|found| found.value == "Equality");
    let compute_units = architecture
        .key("CUCount")
        .given()
        .or(root.key("CUCount").given())
        .map(|count| count.number(1..=4096))
        .transpose()?;
    Ok(Ok(Logic {
        name: name.into(),
        processor,
        compute_units,
        kind,
        solutions,
        sizes,
        is_exact,
        unhonoured,
    }))
}
