//! The records that differ for hipBLASLt, as of ROCm 7.1 and 7.2.

use serde_json::{Value, json};

use super::{has_contiguous_columns, math_type, typed};
use crate::create::kernel::Kernel;
use crate::create::kind::{Kind, Scales};
use crate::data_type::{BF16, F16, F32};

/// The activations that `hip/epilogue.hip` applies, and those whose gradient it applies.
const ACTIVATIONS: [&str; 5] = ["None", "Gelu", "Relu", "Silu", "Clamp"];
const GRADIENTS: [&str; 2] = ["None", "Dgelu"];

/// The one name of the two types that are multiplied, such as `Float8BFloat8_fnuz`.
fn multiplied_type(kind: &Kind) -> String {
    let [a, b] = kind.multiplied.map(|ty| ty.record);
    if a == b {
        return a.into();
    }
    [a.trim_end_matches("_fnuz"), b].concat()
}

fn bias_types(kind: &Kind) -> Vec<&'static str> {
    if kind.compute == F32 {
        vec![F32.record, F16.record, BF16.record]
    } else {
        vec![kind.compute.record]
    }
}

/// The matrix that a bias goes with, by its place among A, B, C and D.
fn bias_sources(kind: &Kind) -> [u32; 1] {
    [u32::from(kind.features.summed.unwrap_or('D')) - u32::from('A')]
}

fn activation_type(kind: &Kind) -> &'static str {
    if kind.features.has_activation {
        "Hipblaslt_all"
    } else {
        "None"
    }
}

fn input_scales(kind: &Kind) -> &'static str {
    match kind.features.input_scales {
        None => "",
        Some(Scales::Scalar) => "Scalar",
        Some(Scales::Vector) => "Vector",
    }
}

/// The predicate that holds for the problems that a kind's kernels solve.
pub fn is_of_kind(kind: &Kind) -> Value {
    let features = &kind.features;
    let [a, b] = kind.stored.map(|ty| ty.record);
    let output = kind.output.record;
    let activations: &[&str] = if features.is_gradient {
        &GRADIENTS
    } else {
        &ACTIVATIONS
    };
    let mut tests = vec![
        typed(
            "TypesEqual",
            json!([a, b, output, output, multiplied_type(kind)]),
        ),
        typed("HighPrecisionAccumulate", kind.sums_wider()),
        typed("F32XdlMathOp", math_type(kind)),
        typed("Activation", activation_type(kind)),
        typed("ActivationComputeType", kind.compute.record),
        typed("UseGradient", features.is_gradient),
        typed("UseBias", u32::from(features.has_bias)),
        typed("UseE", features.aux.is_some()),
        typed("AmaxDCheck", features.has_amax),
        typed("StridedBatched", true),
        typed("GroupedGemm", features.is_grouped),
        typed("UseScaleAB", input_scales(kind)),
        typed("UseScaleCD", features.scales_outputs),
        typed("UseScaleAlphaVec", u32::from(features.has_alpha_vector)),
        typed("Sparse", 0),
        typed("SwizzleTensorA", false),
        typed("SwizzleTensorB", false),
    ];
    if features.has_activation {
        tests.push(typed("ActivationEnumWhiteList", activations));
    }
    if features.has_bias {
        tests.push(typed("BiasDataTypeWhiteList", bias_types(kind)));
        tests.push(typed("BiasSrcWhiteList", &bias_sources(kind)[..]));
    }
    if let Some(aux) = features.aux {
        tests.push(typed("DataTypeE", aux.record));
    }
    typed("And", tests)
}

fn problem_type(kind: &Kind) -> Value {
    let features = &kind.features;
    json!({
        "operationIdentifier": kind.operation(),
        "transA": kind.trans[0] != 'N',
        "transB": kind.trans[1] != 'N',
        "aType": kind.stored[0].record,
        "bType": kind.stored[1].record,
        "cType": kind.output.record,
        "dType": kind.output.record,
        "eType": features.aux.unwrap_or(kind.output).record,
        "computeInputType": multiplied_type(kind),
        "computeType": kind.compute.record,
        "f32XdlMathOp": math_type(kind),
        "highPrecisionAccumulate": kind.sums_wider(),
        "useBeta": true,
        "useBias": u32::from(features.has_bias),
        "biasSrcWhiteList": bias_sources(kind),
        "biasDataTypeWhiteList": bias_types(kind),
        "useE": features.aux.is_some(),
        "useGradient": features.is_gradient,
        "useScaleAB": input_scales(kind),
        "useScaleCD": features.scales_outputs,
        "useScaleAlphaVec": u32::from(features.has_alpha_vector),
        "outputAmaxD": features.has_amax,
        "activationType": activation_type(kind),
        "activationArgLength": if features.has_activation { 2 } else { 0 },
        "activationComputeDataType": kind.compute.record,
        "activationNoGuard": false,
        "stridedBatched": true,
        "groupedGemm": features.is_grouped,
        "supportDeviceUserArguments": true,
        "useInitialStridesAB": false,
        "useInitialStridesCD": false,
        "sparse": 0,
        "swizzleTensorA": false,
        "swizzleTensorB": false,
    })
}

/// hipBLASLt insists on many settings that only its own kernels heed.
fn size_mapping(Kernel { kind, tiling }: &Kernel) -> Value {
    let [rows, columns] = tiling.threads;
    let bias_workspace = if kind.features.summed == Some('D') {
        F32.bits / 8
    } else {
        0
    };
    let mut mapping = json!({
        "workGroup": [rows, columns, 1],
        "waveNum": (rows * columns).div_ceil(64),
        "macroTile": [tiling.tile[0], tiling.tile[1], 1],
        "threadTile": tiling.thread_tile(),
        "depthU": tiling.depth,
        "matrixInstruction": [1, 1, 1, 1],
        "workspaceSizePerElemBias": bias_workspace,
        "workGroupMappingXCCGroup": -1,
        "magicDivAlg": 2,
        "CustomKernelName": "",
        "activationFused": true,
    });
    let ones = "grvwA grvwB gwvwC gwvwD globalSplitU workGroupMapping workGroupMappingXCC \
        CUOccupancy";
    let zeroes = "staggerU staggerUMapping staggerStrideShift globalSplitUPGR packBatchDims \
        streamK streamKAtomic globalAccumulation workspaceSizePerElemC PrefetchGlobalRead \
        MathClocksUnrolledLoop synchronizerSizePerWG nonTemporalA nonTemporalB";
    let off = "sourceKernel globalSplitUCoalesced globalSplitUWorkGroupMappingRoundRobin";
    for (keys, value) in [(ones, json!(1)), (zeroes, json!(0)), (off, json!(false))] {
        for key in keys.split_whitespace() {
            mapping[key] = value.clone();
        }
    }
    mapping
}

/// The record of a solution, which has this `position` in its logic file.
pub fn solution(
    kernel: &Kernel,
    processor: &str,
    name: &str,
    index: i64,
    position: usize,
) -> Value {
    let kind = &kernel.kind;
    let mut tests = has_contiguous_columns();
    tests.push(typed("OperationIdentifierEqual", kind.operation()));
    tests.push(is_of_kind(kind));

    json!({
        "name": name,
        "kernelName": name,
        "index": index,
        "libraryLogicIndex": position,
        "debugKernel": false,
        // hipBLASLt crashes on any other form of this.
        "hardwarePredicate": typed("AMDGPU", typed("Processor", processor)),
        "problemPredicate": typed("And", tests),
        "taskPredicate": {"type": "WorkspaceCheck"},
        "problemType": problem_type(kind),
        "sizeMapping": size_mapping(kernel),
        // The kernels heed no split of K, order of tiles or stagger that a caller asks for.
        "internalArgsSupport": {
            "version": 2,
            "useUniversalArgs": true,
            "gsu": false,
            "wgm": false,
            "staggerU": false,
            "useSFC": false,
        },
        "ideals": {},
        "linearModel": {},
    })
}
