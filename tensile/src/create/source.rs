//! The HIP source of kernels: the templates in the folder `hip`, and a definition for each kernel.

use std::fmt::Write;

use super::kernel::Kernel;
use super::kind::{Kind, Scales};
use crate::blas::Blas;
use crate::data_type::{BF16, F16, F32};

/// The bytes of the header that hipBLASLt puts before a problem's arguments.
const HEADER_BYTES: u32 = 16;
const WORD_BYTES: u32 = 4;

/// The shapes in which hipBLASLt launches the kernel that sums a bias gradient: the two sides of a
/// workgroup, and the rows of each thread.
const REDUCTION_SHAPES: [[u32; 3]; 7] = [
    [256, 1, 1],
    [128, 2, 1],
    [64, 4, 1],
    [32, 8, 1],
    [16, 16, 1],
    [8, 32, 1],
    [32, 32, 4],
];

/// What goes before the definitions.
pub fn templates(caller: Blas) -> &'static str {
    match caller {
        Blas::Rocblas => concat!(
            include_str!("hip/numbers.hip"),
            include_str!("hip/product.hip"),
            include_str!("hip/rocblas.hip"),
        ),
        Blas::Hipblaslt => concat!(
            include_str!("hip/numbers.hip"),
            include_str!("hip/product.hip"),
            include_str!("hip/epilogue.hip"),
            include_str!("hip/hipblaslt.hip"),
        ),
    }
}

/// The helper kernels of a library. Both libraries want a file of them, even if none is needed.
pub fn helpers(sums_biases: bool) -> String {
    let mut source = String::from("\nKERNEL(no_helper_is_needed, 64)() {}\n");
    if !sums_biases {
        return source;
    }
    for bias in [F32, F16, BF16] {
        for [down, across, each] in REDUCTION_SHAPES {
            let name = format!("Dijk_{}S_MT{down}x{across}_VW{each}_Reduction", bias.code);
            let threads = down * across;
            let rows = down * each;
            source += &format!("BIAS_REDUCTION({name}, {threads}, {rows}, {})\n", bias.name);
        }
    }
    source
}

/// The class that describes a kernel to the templates, and the kernel itself.
pub fn definition(kernel: &Kernel, name: &str, caller: Blas) -> String {
    let class = format!("Of{name}");
    let mut members = common_members(kernel);
    let function = match caller {
        Blas::Rocblas if kernel.kind.pointer_array => {
            format!("POINTER_ARRAY_GEMM({name}, {class})")
        }
        Blas::Rocblas => format!("STRIDED_GEMM({name}, {class})"),
        Blas::Hipblaslt => {
            let arguments = lite_arguments(&kernel.kind);
            members.extend(lite_members(&kernel.kind, &arguments));
            let parameters = parameters(&arguments);
            format!("KERNEL({name}, {class}::THREADS)({parameters}) {{ gemm<{class}>(); }}")
        }
    };
    let members = members.join(";\n    ");
    format!("\nstruct {class} {{\n    {members};\n}};\n{function}\n")
}

fn common_members(Kernel { kind, tiling }: &Kernel) -> Vec<String> {
    let [factor_a, factor_b] = kind.factors();
    let types = [
        ("A", kind.stored[0]),
        ("B", kind.stored[1]),
        ("FactorA", factor_a),
        ("FactorB", factor_b),
        ("Sum", kind.sum()),
        ("Scalar", kind.compute),
        ("Out", kind.output),
    ];
    let [rows, columns] = tiling.threads;
    let sizes = [
        ("MT0", tiling.tile[0]),
        ("MT1", tiling.tile[1]),
        ("DEPTH", tiling.depth),
        ("ROWS", rows),
        ("COLUMNS", columns),
        ("THREADS", rows * columns),
    ];
    let [a, b] = kind.trans;

    let mut members = Vec::new();
    members.extend(types.map(|(name, ty)| format!("using {name} = {}", ty.name)));
    members.extend(sizes.map(|(name, size)| format!("static constexpr u32 {name} = {size}")));
    members.push(format!(
        "static constexpr char TRANS_A = '{a}', TRANS_B = '{b}'"
    ));
    members
}

fn lite_members(kind: &Kind, arguments: &[Argument]) -> Vec<String> {
    let features = &kind.features;
    let switches = [
        ("IS_GRADIENT", features.is_gradient),
        ("HAS_BIAS", features.has_bias),
        ("HAS_ACTIVATION", features.has_activation),
        ("HAS_AUX", features.aux.is_some()),
        ("SCALES_INPUTS", features.input_scales.is_some()),
        (
            "SCALES_BY_VECTOR",
            features.input_scales == Some(Scales::Vector),
        ),
        ("SCALES_OUTPUTS", features.scales_outputs),
        ("HAS_ALPHA_VECTOR", features.has_alpha_vector),
        ("HAS_AMAX", features.has_amax),
    ];
    let aux = features.aux.unwrap_or(kind.output).name;
    let summed = features.summed.unwrap_or('-');
    let mut fields = String::new();
    for Argument { ty, name, .. } in arguments {
        let _ = write!(fields, " {ty} {name};");
    }

    let mut members = vec![
        format!("using Aux = {aux}"),
        format!("static constexpr char SUMMED = '{summed}'"),
        format!("struct PACKED Arguments {{{fields} }}"),
    ];
    members.extend(switches.map(|(name, is_on)| format!("static constexpr bool {name} = {is_on}")));
    members
}

/// One of a problem's arguments.
struct Argument {
    ty: &'static str,
    name: &'static str,
    bytes: u32,
}

/// What hipBLASLt passes after the header, in order and with no padding.
fn lite_arguments(kind: &Kind) -> Vec<Argument> {
    let features = &kind.features;
    let word = ("u32", WORD_BYTES);
    let address = ("u64", 8);
    let scalar = (kind.compute.name, kind.compute.bits / 8);
    let describes_bias = features.has_bias && features.summed != Some('D');
    let has_aux = features.aux.is_some();
    let scales_inputs = features.input_scales.is_some();
    let groups = [
        (true, word, "SizesFree0 SizesFree1 SizesFree2 SizesSum0"),
        (true, address, "D C A B"),
        (true, word, "strideD0 strideD1 strideC0 strideC1"),
        (true, word, "strideA0 strideA1 strideB0 strideB1"),
        (true, scalar, "alpha beta"),
        (scales_inputs, address, "AddressScaleA AddressScaleB"),
        (features.scales_outputs, address, "AddressScaleC"),
        (features.scales_outputs, address, "AddressScaleD"),
        (features.has_alpha_vector, address, "AddressScaleAlphaVec"),
        (features.has_bias, address, "bias"),
        (describes_bias, word, "biasType StrideBias"),
        (has_aux, address, "E"),
        (has_aux, word, "StrideE0 StrideE1"),
        (features.has_activation, scalar, "activationAlpha"),
        (features.has_activation, scalar, "activationBeta"),
        (features.has_activation, word, "activationType"),
        (features.has_amax, address, "AddrAmaxOut AmaxWS AmaxSync"),
    ];
    let mut arguments = Vec::new();
    for (is_passed, (ty, bytes), names) in groups {
        if is_passed {
            arguments.extend(names.split(' ').map(|name| Argument { ty, name, bytes }));
        }
    }
    arguments
}

/// The kernel reads its arguments through a pointer. Its parameters only put their size and their
/// names into its metadata.
fn parameters(arguments: &[Argument]) -> String {
    let mut text = String::from("u32 Gemm_info, u32 kernel_info0, u32 kernel_info1, u32 numWG");
    let mut offset = HEADER_BYTES;
    for Argument { ty, name, bytes } in arguments {
        // The compiler would pad before a long argument that hipBLASLt does not align.
        text += &if offset.is_multiple_of(*bytes) {
            format!(", {ty} {name}")
        } else {
            format!(", u32 {name}, u32 {name}_high")
        };
        offset += bytes;
    }
    text
}
