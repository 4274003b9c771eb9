//! The pieces of a master or shard, in the shapes that rocBLAS and hipBLASLt read.

pub mod lite;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::kernel::Kernel;
use super::kind::Kind;
use crate::blas::Blas;
use crate::data_type::{F32, XF32};
use crate::library::{ProblemType, SizeMapping};

/// A row of a node that tries its rows in order, and takes the first whose predicate holds.
fn row(predicate: Value, library: Value) -> Value {
    json!({"predicate": predicate, "library": library})
}

fn typed(kind: &str, value: impl Into<Value>) -> Value {
    json!({"type": kind, "value": value.into()})
}

fn always() -> Value {
    json!({"type": "TruePred"})
}

/// A master or a shard.
pub fn document(solutions: Vec<Value>, library: Value) -> Value {
    json!({"solutions": solutions, "library": library})
}

/// The node that stands for a shard in its master.
pub fn placeholder(shard: &str) -> Value {
    typed("Placeholder", shard)
}

/// The node at the top of a master.
pub fn by_hardware(rows: Vec<Value>) -> Value {
    json!({"type": "Hardware", "rows": rows})
}

/// A row of that node. With no processor, it is for every GPU.
pub fn hardware_row(processor: Option<&str>, compute_units: Option<u32>, library: Value) -> Value {
    let Some(processor) = processor else {
        return row(always(), library);
    };
    let mut tests = vec![typed("Processor", processor)];
    if let Some(count) = compute_units {
        tests.push(typed("CUCount", count));
    }
    row(typed("AMDGPU", typed("And", tests)), library)
}

/// The node that leads from a problem's transposes and types to the node for that kind.
pub fn by_kind(libraries: BTreeMap<Kind, Value>, caller: Blas) -> Value {
    let mut rows_by_operation: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for (kind, library) in libraries {
        let rows = rows_by_operation.entry(kind.operation()).or_default();
        let predicate = match caller {
            Blas::Rocblas => has_types_of(&kind),
            Blas::Hipblaslt => lite::is_of_kind(&kind),
        };
        rows.push(row(predicate, library));
    }

    let map: BTreeMap<String, Value> = rows_by_operation
        .into_iter()
        .map(|(operation, rows)| (operation, json!({"type": "Problem", "rows": rows})))
        .collect();
    json!({"type": "ProblemMap", "property": {"type": "OperationIdentifier"}, "map": map})
}

fn has_types_of(kind: &Kind) -> Value {
    let [a, b] = kind.stored;
    let types = [a, b, kind.output, kind.output].map(|ty| ty.record);
    let mut tests = vec![
        typed("TypesEqual", &types[..]),
        typed("HighPrecisionAccumulate", kind.sums_wider()),
        typed("StridedBatched", !kind.pointer_array),
    ];
    // An f32 kernel may serve a caller who allows xf32, and old versions do not know this test.
    if kind.is_xf32 {
        tests.push(typed("F32XdlMathOp", math_type(kind)));
    }
    typed("And", tests)
}

fn math_type(kind: &Kind) -> &'static str {
    if kind.is_xf32 {
        XF32.record
    } else {
        F32.record
    }
}

/// The tests that each column of each matrix is contiguous, which the kernels take it to be.
fn has_contiguous_columns() -> Vec<Value> {
    let test = |matrix| json!({"type": format!("Stride{matrix}Equal"), "index": 0, "value": 1});
    ["A", "B", "C", "D"].map(test).into()
}

/// A size, and the solution for it.
pub struct Choice {
    /// M, N, the batch count and K.
    pub sizes: [u32; 4],
    pub index: i64,
    pub speed: f64,
}

/// The node that tries the `exact` sizes first, and then takes the `nearest`.
pub fn by_size(exact: &[Choice], nearest: &[Choice]) -> Value {
    let mut rows = Vec::new();
    if !exact.is_empty() {
        let table = size_table(exact, &[M, N, BATCH, K], "Equality");
        rows.push(row(json!({"type": "EqualityMatching"}), table));
    }
    if !nearest.is_empty() {
        rows.push(row(always(), size_table(nearest, &[M, N, K], "Euclidean")));
    }
    json!({"type": "Problem", "rows": rows})
}

/// One of the sizes: its place in [`Choice::sizes`], and rocBLAS's name for it.
struct Axis {
    place: usize,
    property: &'static str,
}

const M: Axis = Axis {
    place: 0,
    property: "FreeSizeA",
};
const N: Axis = Axis {
    place: 1,
    property: "FreeSizeB",
};
const BATCH: Axis = Axis {
    place: 2,
    property: "BatchSize",
};
const K: Axis = Axis {
    place: 3,
    property: "BoundSize",
};

fn size_table(choices: &[Choice], axes: &[Axis], distance: &str) -> Value {
    let key_of = |choice: &Choice| -> Vec<u32> {
        axes.iter().map(|axis| choice.sizes[axis.place]).collect()
    };

    // rocBLAS expects the table in the order of its keys, and the fastest first among equal ones.
    let mut sorted: Vec<&Choice> = choices.iter().collect();
    sorted.sort_by(|left, right| {
        let fastest_first = right.speed.total_cmp(&left.speed);
        key_of(left).cmp(&key_of(right)).then(fastest_first)
    });

    let properties: Vec<Value> = axes
        .iter()
        .map(|axis| json!({"type": axis.property, "index": 0}))
        .collect();
    let table: Vec<Value> = sorted
        .into_iter()
        .map(|choice| json!({"key": key_of(choice), "index": choice.index, "speed": choice.speed}))
        .collect();
    json!({"type": "Matching", "properties": properties, "table": table, "distance": distance})
}

/// rocBLAS's record of a solution, which has this `position` in its logic file.
pub fn solution(
    Kernel { kind, tiling }: &Kernel,
    name: &str,
    index: i64,
    position: usize,
) -> Value {
    let problem_type = ProblemType {
        operation_identifier: kind.operation(),
        a_type: kind.stored[0].record.into(),
        b_type: kind.stored[1].record.into(),
        c_type: kind.output.record.into(),
        d_type: kind.output.record.into(),
        use_beta: true,
        high_precision_accumulate: kind.sums_wider(),
        strided_batched: Some(!kind.pointer_array),
    };
    let size_mapping = SizeMapping {
        work_group: [tiling.threads[0], tiling.threads[1], 1],
        macro_tile: [tiling.tile[0], tiling.tile[1], 1],
        thread_tile: tiling.thread_tile(),
        depth_u: tiling.depth,
        global_split_u: 1,
        work_group_mapping: 1,
        source_kernel: true,
        ..SizeMapping::default()
    };

    let mut tests = has_contiguous_columns();
    tests.push(typed("OperationIdentifierEqual", kind.operation()));
    tests.push(has_types_of(kind));

    json!({
        "name": name,
        "index": index,
        "libraryLogicIndex": position,
        "debugKernel": false,
        "hardwarePredicate": always(),
        "problemPredicate": typed("And", tests),
        "taskPredicate": always(),
        "problemType": problem_type,
        "sizeMapping": size_mapping,
    })
}
