//! The listings that sum launches up.

use hsatap_tensile::gemm::Problem;
use hsatap_trace::value::Value;

use super::listing;
use crate::answers::gemms::Gemm;
use crate::answers::kernels::KernelUse;

listing! {
    /// The kernels that were launched.
    KERNELS "kernels",
    pub fn kernel_row<'a>(kernel: &KernelUse<'a>) {
        let (first, durations) = (&kernel.first, &kernel.durations);
    } => {
        symbol Text: first.mangled(),
        name Text: first.name(),
        calls Integer: kernel.calls,
        total_ns Integer: durations.total(),
        median_ns Integer: durations.median(),
        vgprs Integer: kernel.vgprs(),
        sgprs Integer: kernel.sgprs(),
        lds Integer: kernel.lds,
        scratch Integer: kernel.scratch,
        object Text: first.object_label(),
        timed Integer: durations.tally.count,
        min_ns Integer: durations.min(),
        max_ns Integer: durations.max(),
        stddev_ns Real: durations.deviation(),
        agprs Integer: first.metadata().and_then(|metadata| metadata.agprs),
        spills Integer: kernel.spills(),
        target Text: first.object().and_then(|object| object.target.as_ref()).map(ToString::to_string),
        virtual_gpu Flag: first.process.virtual_driver.is_some(),
    }
}

/// A number, or its two parts if the type is complex.
fn scalar(problem: &Problem, parts: [f64; 2]) -> Value<'static> {
    if problem.types.compute.is_complex() {
        Value::list(parts)
    } else {
        parts[0].into()
    }
}

listing! {
    /// GEMM problems, each on one kernel.
    GEMMS "gemms",
    pub fn gemm_row<'a>(gemm: &'a Gemm) {
        let (problem, solutions) = (gemm.problem.as_ref().ok(), gemm.solutions.as_ref());
        let types = problem.map_or(gemm.name.types, |problem| problem.types);
        let leading = |matrix: usize| problem?.leading(matrix);
        let stride = |matrix: usize| Some(problem.filter(|p| p.batch > 1 && !p.pointer_array)?.strides[matrix]?[1]);
        let logic = |(file, position): &'a (String, u64)| Value::fields([("file", Value::from(&**file)), ("position", (*position).into())]);
    } => {
        m Integer: problem.map(|problem| problem.m),
        n Integer: problem.map(|problem| problem.n),
        k Integer: problem.and_then(|problem| problem.k),
        batch Integer: problem.map(|problem| problem.batch),
        trans_a Text: gemm.name.trans[0].to_string(),
        trans_b Text: gemm.name.trans[1].to_string(),
        a_type Text: types.a.name,
        b_type Text: types.b.name,
        d_type Text: types.d.map(|ty| ty.name),
        compute_type Text: types.compute.name,
        lda Integer: leading(0),
        ldb Integer: leading(1),
        ldc Integer: leading(2),
        ldd Integer: leading(3),
        stride_a Integer: stride(0),
        stride_b Integer: stride(1),
        stride_c Integer: stride(2),
        stride_d Integer: stride(3),
        pointer_array Flag: gemm.name.has("GB"),
        alpha Any: problem.map(|problem| scalar(problem, problem.alpha())),
        beta Any: problem.map(|problem| scalar(problem, problem.beta())),
        bias Text: problem.and_then(|problem| problem.epilogue.bias).map(|ty| ty.name),
        activation Text: problem.and_then(|problem| problem.epilogue.activation_name()),
        calls Integer: gemm.calls,
        launches Integer: gemm.launches,
        total_ns Integer: gemm.durations.total(),
        median_ns Integer: gemm.durations.median(),
        tflops Real: gemm.tflops(),
        gb_per_s Real: gemm.bandwidth(),
        tile Nested: gemm.name.tile.map(Value::list),
        edge_waste Real: gemm.edge_waste(),
        workgroups Integer: gemm.workgroups(),
        compute_units Integer: gemm.first.gpu.map(|gpu| gpu.compute_units),
        split_k Integer: gemm.tuning.split_k,
        waves_per_simd Real: gemm.occupancy().map(|occupancy| occupancy.waves),
        occupancy_limit Text: gemm.occupancy().map(|occupancy| occupancy.limit),
        hints Nested: Value::list(gemm.hints()),
        symbol Text: gemm.first.symbol(),
        library Text: solutions.and_then(|found| found.files.first()?.to_str()),
        solutions Nested: solutions.map(|found| Value::list(found.numbers.iter().copied())),
        logic Nested: solutions.filter(|found| !found.logic.is_empty()).map(|found| Value::list(found.logic.iter().map(logic))),
        bench Text: gemm.bench().map(|bench| bench.line()),
        unknown Text: gemm.problem.as_ref().map_or_else(|reason| Some(*reason), |p| p.k.is_none().then_some("rocBLAS does not pass K when alpha is 0")),
        virtual_gpu Flag: gemm.first.process.virtual_driver.is_some(),
    }
}
