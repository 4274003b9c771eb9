//! What a master or shard records of each solution.

use serde::{Deserialize, Serialize};

use crate::data_type::DataType;
use crate::name::Name;

/// The kind of problem that a solution solves.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs)] // The fields have Tensile's own names.
pub struct ProblemType {
    pub operation_identifier: String,
    pub a_type: String,
    pub b_type: String,
    pub c_type: String,
    pub d_type: String,
    pub use_beta: bool,
    pub high_precision_accumulate: bool,
    pub strided_batched: Option<bool>,
}

/// How a solution divides its work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs)] // The fields have Tensile's own names.
pub struct SizeMapping {
    pub work_group: [u32; 3],
    pub macro_tile: [u32; 3],
    pub thread_tile: [u32; 2],
    pub depth_u: u32,
    pub stagger_u: u32,
    pub stagger_stride_shift: u32,
    pub global_split_u: i32,
    pub work_group_mapping: i32,
    pub persistent_kernel: i32,
    pub persistent_kernel_along_batch: bool,
    pub source_kernel: bool,
    pub global_accumulation: u32,
    pub workspace_size_per_elem_c: u32,
}

/// One way to solve a kind of problem.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Solution {
    /// Its name.
    pub name: String,
    /// TensileLite's name for its kernel, which leaves out what is passed as arguments.
    pub kernel_name: Option<String>,
    /// Its index in this build of the library.
    pub index: i64,
    /// What it solves.
    pub problem_type: ProblemType,
    /// How.
    pub size_mapping: SizeMapping,
}

impl Solution {
    /// The symbol that it launches.
    pub fn kernel(&self) -> &str {
        self.kernel_name.as_deref().unwrap_or(&self.name)
    }
}

impl ProblemType {
    /// The transposes of A and B, such as `NT`, or else the whole operation.
    pub fn operation(&self) -> String {
        // An identifier such as `Contraction_l_Ailk_Bjlk_Cijk_Dijk` spells the operands as a
        // kernel's name does, so it is made into one.
        let symbol = self
            .operation_identifier
            .replace("Contraction_l", "Cijk")
            .replace("Cijk_Dijk", "SB");
        match Name::parse(&symbol) {
            Some(name) => name.trans.iter().collect(),
            None => self.operation_identifier.clone(),
        }
    }

    /// Our names for the types of A, B and D.
    pub fn types(&self) -> [&str; 3] {
        [&self.a_type, &self.b_type, &self.d_type]
            .map(|name| DataType::from_name(name).map_or(name.as_str(), |ty| ty.name))
    }
}
