//! `gemms`: a row for each GEMM problem on each kernel.

use hsatap_tensile::gemm::Problem;
use hsatap_tensile::peaks::Peaks;
use hsatap_trace::Result;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::{Calls, Event};

use crate::answers::gemms::{Coverage, Gemm, GemmStacks, Gemms, Solutions, solve};
use crate::tables::stack::stack_value;
use crate::tables::table::{Scope, Sink, Source, Table, Totals};
use crate::tables::{Row, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Totals(|_| Box::new(Gemms::default())),
};

// The places of the matrices in a problem's arrays.
const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const D: usize = 3;

listing! {
    /// A row for each GEMM problem on each kernel, by total time. A GEMM computes
    /// D = alpha × A × B + beta × C, and its matrices are stored by columns.
    pub const DEFINITION = "gemms";

    pub fn gemm_row_with<'a>(gemm: &'a Gemm, peaks: &Peaks, stacks: &GemmStacks, symbolizer: &mut Symbolizer) {
        let problem = gemm.problem.as_ref().ok();
        let whole_problem = problem.filter(|_| !gemm.is_from_shapes());
        let solutions = gemm.solutions.as_ref();
        let types = problem.map_or(gemm.name.types, |problem| problem.types);
        let occupancy = gemm.occupancy();
        let roofline = gemm.roofline(peaks);
    } => {
        /// The number of rows of D.
        m Integer: problem.map(|problem| problem.m),
        /// The number of columns of D.
        n Integer: problem.map(|problem| problem.n),
        /// The length of each sum.
        k Integer: problem.and_then(|problem| problem.k),
        /// How many products one call computes.
        batch Integer: problem.map(|problem| problem.batch),
        /// How A is used: `N` as it is, `T` transposed, or `C` transposed and conjugated.
        trans_a Text: gemm.transpose(A).map(String::from),
        /// How B is used, in the same letters.
        trans_b Text: gemm.transpose(B).map(String::from),
        /// The type of A's elements, such as `f16`.
        a_type Text: types.a.name,
        /// The type of B's elements.
        b_type Text: types.b.name,
        /// The type of C's and D's elements.
        d_type Text: types.d.map(|element| element.name),
        /// The type of alpha, beta and the sums.
        compute_type Text: types.compute.name,
        /// The leading dimension of A, in elements.
        lda Integer: problem.and_then(|problem| problem.leading(A)),
        /// The leading dimension of B.
        ldb Integer: problem.and_then(|problem| problem.leading(B)),
        /// The leading dimension of C.
        ldc Integer: problem.and_then(|problem| problem.leading(C)),
        /// The leading dimension of D.
        ldd Integer: problem.and_then(|problem| problem.leading(D)),
        /// The elements from one A of a batch to the next, or null unless the batch is strided.
        stride_a Integer: problem.map(|problem| batch_stride(problem, A)),
        /// The same stride for B.
        stride_b Integer: problem.map(|problem| batch_stride(problem, B)),
        /// The same stride for C.
        stride_c Integer: problem.map(|problem| batch_stride(problem, C)),
        /// The same stride for D.
        stride_d Integer: problem.map(|problem| batch_stride(problem, D)),
        /// Whether the kernel takes a batch as arrays of pointers.
        pointer_array Flag: problem.map_or(gemm.name.has("GB"), |problem| problem.pointer_array),
        /// The factor of A × B, as a number or, for a complex type, as `[real, imaginary]`.
        alpha Any: whole_problem.map(|problem| scalar(problem, problem.alpha())),
        /// The factor of C, in the same form.
        beta Any: whole_problem.map(|problem| scalar(problem, problem.beta())),
        /// The type of the bias that is added to the result, or null if there is none.
        bias Text: problem.and_then(|problem| problem.epilogue.bias).map(|element| element.name),
        /// The activation function that is applied to the result, or null if there is none.
        activation Text: problem.and_then(|problem| problem.epilogue.activation_name()),
        /// How many times the GEMM was computed.
        calls Integer: gemm.calls,
        /// How many kernels those calls launched, with the helpers before and after the main one.
        launches Integer: gemm.launches,
        /// The GPU time of all the calls whose kernels all have times.
        total_ns Integer: gemm.durations.total(),
        /// The median GPU time of one call.
        median_ns Integer: gemm.durations.median(),
        /// Its speed in TFLOP/s, from the mean time of a call.
        tflops Real: gemm.tflops(),
        /// Its speed in GB/s, if each matrix crosses the memory bus once.
        gb_per_s Real: gemm.bandwidth(),
        /// The part of D that one workgroup computes, and its step along K, as `[m, n, k]`.
        tile Nested: gemm.name.tile.map(Value::list),
        /// The share of the tiles' area that lies outside D, from 0 to 1.
        edge_waste Real: gemm.edge_waste(),
        /// How many workgroups the main kernel has.
        workgroups Integer: gemm.first.has_sizes().then(|| gemm.workgroups()),
        /// How many compute units the GPU has.
        compute_units Integer: gemm.first.gpu.map(|gpu| gpu.compute_units),
        /// How many workgroups share each sum.
        split_k Integer: gemm.tuning.split_k,
        /// How many waves of the main kernel fit on one SIMD at once.
        waves_per_simd Real: occupancy.as_ref().map(|occupancy| occupancy.waves),
        /// What limits that number: `registers`, `LDS` or `wave slots`.
        occupancy_limit Text: occupancy.as_ref().map(|occupancy| occupancy.limit),
        /// The reasons why it may be slow, as a list of phrases.
        hints Nested: Value::list(gemm.hints()),
        /// The name of the main kernel.
        symbol Text: gemm.first.symbol(),
        /// The file of the Tensile library that holds its solution, or null if none was found.
        library Text: solutions.and_then(|found| found.files.first()?.to_str()),
        /// The indices of the solutions that use this kernel, as the bench tools number them.
        solutions Nested: solutions.map(|found| Value::list(found.numbers.iter().copied())),
        /// The logic file and the position in it of each solution, if the library has a match table.
        logic Nested: solutions.map(logic_places),
        /// A command line of `rocblas-bench` or `hipblaslt-bench` that repeats the problem.
        bench Text: gemm.bench().map(|bench| bench.line()),
        /// Why the problem, or a part of it, could not be decoded.
        unknown Text: why_unknown(gemm),
        /// Whether it ran on the virtual GPU, whose times are made up.
        virtual_gpu Flag: gemm.first.process.virtual_driver.is_some(),
        /// Each stack that it was called from, as `calls` and `stack`, the most frequent first, or
        /// null unless the trace was recorded with `--stacks`.
        stacks Nested: stacks_value(gemm, stacks, symbolizer),
        /// How A is scaled: `scalar`, `vector`, `blocks of` some number of elements, or null.
        a_scale Text: scale_of(gemm, A),
        /// How B is scaled, in the same words.
        b_scale Text: scale_of(gemm, B),
        /// Whether its epilogue is a gradient's.
        gradient Flag: gemm.name.is_gradient(),
        /// The `m`, `n`, `k` and `batch` of each problem of a grouped GEMM, if the host passed them.
        group Nested: gemm.group().map(|group| Value::list(group.iter().map(sizes_of))),
        /// The least time that the GPU's peaks allow for a call, over its mean time.
        roofline_share Real: roofline.map(|roofline| roofline.share),
        /// Which peak sets that time: `compute` or `memory`.
        roofline_limit Text: roofline.map(|roofline| roofline.limit),
        /// The GPU time that all its calls would save at the roofline.
        roofline_saving_ns Integer: roofline.map(|roofline| roofline.saving),
        /// Where its sizes come from: the kernel's `arguments`, the `shapes` of a PyTorch operator in
        /// an imported trace, or null if they are unknown.
        sizes_from Text: source_of_sizes(gemm),
    }
}

/// A row of the listing `gemms`, in which the stacks are null.
pub fn gemm_row<'a>(gemm: &'a Gemm) -> Row<'a> {
    gemm_row_with(
        gemm,
        &Peaks::default(),
        &GemmStacks::default(),
        &mut Symbolizer::default(),
    )
}

fn source_of_sizes(gemm: &Gemm) -> Option<&'static str> {
    gemm.problems().first()?;
    Some(if gemm.is_from_shapes() {
        "shapes"
    } else {
        "arguments"
    })
}

fn sizes_of(problem: &Problem) -> Value<'static> {
    record! { m: problem.m, n: problem.n, k: problem.k, batch: problem.batch, }
}

fn scale_of(gemm: &Gemm, matrix: usize) -> Option<String> {
    if let Some(block) = gemm.name.scale_blocks()[matrix] {
        return Some(format!("blocks of {block}"));
    }
    let is_scaled = gemm.problems().first()?.epilogue.scaled[matrix];
    let how = if gemm.name.has("SABV") {
        "vector"
    } else {
        "scalar"
    };
    is_scaled.then(|| how.into())
}

fn stacks_value(gemm: &Gemm, stacks: &GemmStacks, symbolizer: &mut Symbolizer) -> Value<'static> {
    let uses = stacks.of(gemm, symbolizer);
    if uses.is_empty() {
        return Value::Null;
    }
    Value::list(uses.into_iter().map(|used| {
        record! {
            calls: used.calls,
            stack: stack_value(symbolizer, used.process, used.stack),
        }
    }))
}

fn batch_stride(problem: &Problem, matrix: usize) -> Value<'static> {
    match problem.strides[matrix] {
        Some([_leading, batch]) if problem.batch > 1 && !problem.pointer_array => batch.into(),
        _ => Value::Null,
    }
}

/// A number, or its two parts if the type is complex.
fn scalar(problem: &Problem, [real, imaginary]: [f64; 2]) -> Value<'static> {
    if problem.types.compute.is_complex() {
        Value::list([real, imaginary])
    } else {
        real.into()
    }
}

fn logic_places(solutions: &Solutions) -> Value<'_> {
    if solutions.logic.is_empty() {
        return Value::Null;
    }
    Value::list(solutions.logic.iter().map(|(file, position)| {
        Value::fields([
            ("file", file.as_str().into()),
            ("position", (*position).into()),
        ])
    }))
}

fn why_unknown(gemm: &Gemm) -> Option<&'static str> {
    match &gemm.problem {
        Err(_) if gemm.group().is_some() => None,
        Err(reason) => Some(reason),
        Ok(problem) if problem.k.is_none() => Some("rocBLAS does not pass K when alpha is 0"),
        Ok(_) => None,
    }
}

impl<'t> Totals<'t> for Gemms<'t> {
    #[inline]
    fn add_event(&mut self, scope: &Scope<'t>, event: &Event<'_, 't>, site: &Site) {
        // The filter on names waits until the end, so that no GEMM loses its helper kernels.
        if let Event::Launch(launch) = event
            && scope.filter.work(&launch.origin, launch.ending)
        {
            self.add_at(launch, site);
        }
    }

    fn write_rows(self: Box<Self>, scope: &Scope<'t>, sink: &mut Sink) -> Result {
        let (mut gemms, stacks, _) = with_wanted_names(*self, scope);
        if !gemms.is_empty() {
            // Without a readable library, the solutions stay null.
            let _ = solve(&mut gemms, scope.trace);
        }
        for gemm in &gemms {
            sink(gemm_row_with(
                gemm,
                &Peaks::default(),
                &stacks,
                &mut scope.symbolizer.borrow_mut(),
            ))?;
        }
        Ok(())
    }
}

/// The GEMMs whose main kernel passes the filter.
fn with_wanted_names<'t>(
    gemms: Gemms<'t>,
    scope: &Scope<'t>,
) -> (Vec<Gemm<'t>>, GemmStacks<'t>, Coverage) {
    let (mut gemms, stacks, coverage) = gemms.finish_with_coverage();
    gemms.retain(|gemm| scope.filter.launch(&gemm.first, &scope.names));
    (gemms, stacks, coverage)
}

/// The GEMMs in a scope, by total time. Their solutions have not been looked up.
pub fn gemms_of<'t>(scope: &Scope<'t>) -> Result<Vec<Gemm<'t>>> {
    Ok(gemms_in_full(scope)?.0)
}

/// The same, with the stacks that they were called from, and the share that was not decoded.
pub fn gemms_in_full<'t>(scope: &Scope<'t>) -> Result<(Vec<Gemm<'t>>, GemmStacks<'t>, Coverage)> {
    let mut gemms = Gemms::default();
    scope.walk_with_sites(Calls::ByEnd, |event, site| {
        gemms.add_event(scope, event, site);
        Ok(())
    })?;
    Ok(with_wanted_names(gemms, scope))
}
