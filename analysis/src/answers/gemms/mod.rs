//! Which GEMM each Tensile launch was.
//!
//! [`Gemms`] collects launches into a [`Gemm`] for each problem and kernel. [`solve`] then adds what
//! the libraries say about those kernels: from what the trace has kept, or from installed ones.

mod collector;
mod coverage;
mod hints;
mod kept;
mod operators;
mod overrides;
mod roofline;
mod solutions;
mod stacks;

use std::borrow::Cow;

pub use collector::Gemms;
pub use coverage::Coverage;
use hsatap_codeobj::descriptor::Occupancy;
use hsatap_codeobj::target::Target;
use hsatap_tensile::bench::Bench;
use hsatap_tensile::gemm::{Problem, Tuning, decode_group};
use hsatap_tensile::library::Numbering;
use hsatap_tensile::name::Name;
use hsatap_trace::launch::Launch;
pub use kept::keep_solutions;
pub use overrides::ineffective_overrides;
pub use roofline::Roofline;
pub use solutions::{Solutions, find_solutions, libraries_of, numbering_of, solve};
pub use stacks::{GemmStacks, StackUse};

use crate::answers::statistics::Distribution;

const GIGA_PER_TERA: f64 = 1000.0;

/// A problem, or why it is unknown.
pub type Decoded = Result<Problem, &'static str>;

/// One problem on one kernel.
pub struct Gemm<'t> {
    /// The problem.
    pub problem: Decoded,
    /// The kernel's name.
    pub name: Name<'t>,
    /// How it was told to work.
    pub tuning: Tuning,
    /// The first launch of the main kernel.
    pub first: Launch<'t>,
    /// How often it was called.
    pub calls: u64,
    /// How many kernels those calls launched.
    pub launches: u64,
    /// The GPU time of each call whose kernels all have times.
    pub durations: Distribution,
    /// What the library says about the kernel.
    pub solutions: Option<Solutions>,
}

impl Gemm<'_> {
    /// Whether its sizes come from the shapes of a PyTorch operator. Nothing else of its problem is
    /// then known: no strides, scalars or epilogue.
    pub fn is_from_shapes(&self) -> bool {
        self.problem.is_ok() && self.first.process.is_imported()
    }

    /// `N`, `T` or `C` for A or for B, counted from 0, if that is known.
    pub fn transpose(&self, matrix: usize) -> Option<char> {
        Some(self.name.trans[matrix]).filter(|letter| *letter != operators::UNKNOWN_TRANSPOSE)
    }

    /// The problems of a grouped GEMM, if the host passed their sizes.
    pub fn group(&self) -> Option<Vec<Problem>> {
        group_of(&self.first, &self.name)
    }

    /// All that one call solves: its problem, those of its group, or none if they are unknown.
    pub fn problems(&self) -> Cow<'_, [Problem]> {
        match &self.problem {
            Ok(problem) => Cow::Borrowed(std::slice::from_ref(problem)),
            Err(_) => self.group().unwrap_or_default().into(),
        }
    }

    /// The sum of an amount over its problems, if it is known.
    fn sum_of(&self, amount: fn(&Problem) -> Option<f64>) -> Option<f64> {
        let problems = self.problems();
        problems.first()?;
        problems.iter().map(amount).sum()
    }

    /// The indices that its solutions have in their library, if they are known.
    pub fn library_indices(&self) -> Option<Vec<i64>> {
        let numbers = self.solutions.as_ref()?.numbers.iter().copied();
        let index_of = |number| {
            if self.tuning.lite {
                number
            } else {
                Numbering::index_of(number)
            }
        };
        Some(numbers.map(index_of).collect())
    }

    /// Its speed in TFLOP/s.
    pub fn tflops(&self) -> Option<f64> {
        let operations = self.sum_of(Problem::operations)?;
        Some(self.billions_per_second(operations)? / GIGA_PER_TERA)
    }

    /// Its speed in GB/s, if each matrix crosses the memory bus once.
    pub fn bandwidth(&self) -> Option<f64> {
        let bytes = self.sum_of(Problem::bytes)?;
        self.billions_per_second(bytes)
    }

    /// The rate at which it gets through an amount that each call has.
    fn billions_per_second(&self, amount: f64) -> Option<f64> {
        let nanoseconds = self.durations.mean().filter(|mean| *mean > 0.0)?;
        Some(amount / nanoseconds)
    }

    /// The share of its tiles' area that lies outside D.
    pub fn edge_waste(&self) -> Option<f64> {
        let problem = self.problem.as_ref().ok()?;
        Some(problem.edge_waste(self.name.tile?))
    }

    /// The main kernel's workgroups.
    pub fn workgroups(&self) -> u64 {
        let along_axes = self.first.workgroups().map(u64::from);
        along_axes.into_iter().fold(1, u64::saturating_mul)
    }

    /// How many waves of the main kernel fit on a SIMD.
    pub fn occupancy(&self) -> Option<Occupancy> {
        let gpu = Target::parse(&self.first.gpu?.target)?;
        let descriptor = self.first.kernel?.descriptor?;
        let packet = &self.first.packet;

        let along_axes = packet.workgroup.map(u32::from);
        let work_items = along_axes.into_iter().fold(1, u32::saturating_mul);
        Some(descriptor.occupancy(&gpu, work_items, packet.lds))
    }

    /// The problem in its bench tool's terms, pinned to its solution if that is known.
    pub fn bench(&self) -> Option<Bench> {
        let mut bench = match &self.problem {
            Ok(_) if self.is_from_shapes() => return None,
            Ok(problem) => Bench::new(problem, &self.name, &self.tuning)?,
            Err(_) => Bench::of_group(&self.group()?, &self.name, &self.tuning)?,
        };

        if let Some(solutions) = &self.solutions
            && let Some(&number) = solutions.numbers.first()
        {
            // A split of K that is not the solution's own was the caller's, and must be asked for.
            let split_k = (!solutions.own_split).then_some(self.tuning.split_k);
            bench.pin(number, split_k);
        }
        Some(bench)
    }
}

fn group_of(launch: &Launch, name: &Name) -> Option<Vec<Problem>> {
    decode_group(name, launch.metadata()?, &launch.kernarg)
}

/// Whether a symbol is that of a GEMM's main kernel, whose launches are decoded.
pub fn is_gemm_kernel(symbol: &str) -> bool {
    Name::parse(symbol).is_some()
}

/// A problem in a few words, such as `NT f16 512x384x256 batch 4`.
pub fn describe(problem: &Problem) -> String {
    let [trans_a, trans_b] = problem.trans;
    let types = problem.types.label();
    let Problem { m, n, batch, .. } = problem;
    let k = problem.k.map_or("?".into(), |k| k.to_string());

    let single = format!("{trans_a}{trans_b} {types} {m}x{n}x{k}");
    if *batch > 1 {
        format!("{single} batch {batch}")
    } else {
        single
    }
}
