//! GEMMs whose sizes come from the shapes of a PyTorch operator, in an imported trace.
//!
//! One call of an operator is all the kernels that it launched itself, whoever made those.

use std::sync::Arc;

use hsatap_format::record::MatrixProduct;
use hsatap_tensile::data_type::F32;
use hsatap_tensile::gemm::Problem;
use hsatap_tensile::name::{Name, Types};
use hsatap_tensile::tunable_op::type_named;
use hsatap_trace::launch::Launch;
use hsatap_trace::site::Site;
use rustc_hash::FxHashMap;

/// What stands for a transpose that neither the kernel's name nor the operator's strides tell.
pub const UNKNOWN_TRANSPOSE: char = '?';

/// The launches of one call of an operator.
pub struct OperatorCall<'t> {
    product: MatrixProduct,
    /// That of Tensile's main kernel, or else the longest.
    pub main: Launch<'t>,
    pub stack: Option<Arc<[u64]>>,
    pub launches: u64,
    /// It is `None` if one of the launches has no duration.
    pub time: Option<u64>,
}

fn tensile_name<'t>(launch: &Launch<'t>) -> Option<Name<'t>> {
    Name::parse(launch.symbol()?)
}

impl<'t> OperatorCall<'t> {
    fn add(&mut self, launch: &Launch<'t>) {
        let duration = launch.ending.duration();
        self.launches += 1;
        self.time = self
            .time
            .zip(duration)
            .map(|(sum, more)| sum.saturating_add(more));

        let claim = |launch: &Launch| (tensile_name(launch).is_some(), launch.ending.duration());
        if claim(launch) > claim(&self.main) {
            self.main = launch.clone();
        }
    }

    /// What is known of its kernel, and its problem. It is `None` if the types are unknown.
    ///
    /// PyTorch stores a result by rows, and BLAS by columns. So PyTorch asks for the transposed
    /// product, in which its right matrix is A, and the result's columns are M.
    pub fn describe(&self) -> Option<(Name<'t>, Problem)> {
        let name = tensile_name(&self.main).or_else(|| self.name_from_operator())?;
        let product = &self.product;
        let sizes = [product.columns, product.rows, product.depth];
        let problem = Problem::of_sizes(sizes, product.batch, name.trans, name.types);
        Some((name, problem))
    }

    fn name_from_operator(&self) -> Option<Name<'t>> {
        let [b, a] = self
            .product
            .types
            .map(|id| type_named(self.main.process.text(id)?));
        let a = a?;
        let letter = |is_by_columns| if is_by_columns { 'T' } else { 'N' };
        Some(Name {
            trans: match self.product.are_by_columns {
                Some([left, right]) => [letter(right), letter(left)],
                None => [UNKNOWN_TRANSPOSE; 2],
            },
            types: Types {
                a,
                b: b?,
                // The caller chooses the type of the result of 8-bit matrices.
                d: (a.bits > 8).then_some(a),
                compute: if a.bits > F32.bits { a } else { F32 },
                math: None,
            },
            flags: "",
            features: Vec::new(),
            tile: None,
            parameters: Vec::new(),
        })
    }
}

/// The latest call of each thread, by its process's index and its ID.
#[derive(Default)]
pub struct OperatorCalls<'t>(FxHashMap<(usize, u32), OperatorCall<'t>>);

impl<'t> OperatorCalls<'t> {
    /// Takes in a launch that works on a product. Returns the thread's previous call if that is over.
    pub fn add(
        &mut self,
        launch: &Launch<'t>,
        site: &Site,
        product: MatrixProduct,
    ) -> Option<OperatorCall<'t>> {
        let thread = (launch.process.index, launch.origin.tid);
        if let Some(call) = self.0.get_mut(&thread)
            && call.product.instance == product.instance
        {
            call.add(launch);
            return None;
        }
        let call = OperatorCall {
            product,
            main: launch.clone(),
            stack: site.stack.clone(),
            launches: 1,
            time: launch.ending.duration(),
        };
        self.0.insert(thread, call)
    }

    /// The problem of a launch that has just been added, if it is its call's main one so far.
    pub fn problem_of(&self, launch: &Launch) -> Option<Problem> {
        let call = self.0.get(&(launch.process.index, launch.origin.tid))?;
        let (_name, problem) = call.describe()?;
        (call.main.packet.key == launch.packet.key).then_some(problem)
    }

    pub fn into_calls(self) -> impl Iterator<Item = OperatorCall<'t>> {
        self.0.into_values()
    }
}
