//! What the follower must do about the calls of each function.

use crate::graph_role::{GraphRole, graph_role_of, matches_any};
use crate::ops::{ApiId, OP_LIMIT};

/// A family of allocations, within which an address or a handle names one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Hip,
    HipMapping,
    Hsa,
    HsaMapping,
    Locked,
    /// The handles of HSA's virtual memory management.
    Physical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Plain,
    Allocate(Space),
    /// Its first argument says what is freed.
    Free(Space),
    Reset,
    NewStream,
    EndStream,
    PushRange,
    PopRange,
    StartRange,
    StopRange,
    Graph(GraphRole),
}

/// The first pattern that matches gives the rule. The reader's tests check that they agree with the
/// roles that it gives the functions.
const RULES: &[(Rule, &str)] = &[
    (Rule::Plain, "hipMalloc*Array hipFree*Array"),
    (
        Rule::Allocate(Space::Hip),
        "hipMalloc* hipExtMallocWithFlags hipHostMalloc hipHostAlloc hipMemAllocHost hipMemAllocPitch",
    ),
    (Rule::Free(Space::Hip), "hipFree* hipHostFree"),
    (Rule::Allocate(Space::HipMapping), "hipMemMap"),
    (Rule::Free(Space::HipMapping), "hipMemUnmap"),
    (
        Rule::Allocate(Space::Hsa),
        "hsa_memory_allocate hsa_amd_memory_pool_allocate",
    ),
    (
        Rule::Free(Space::Hsa),
        "hsa_memory_free hsa_amd_memory_pool_free",
    ),
    (Rule::Allocate(Space::HsaMapping), "hsa_amd_vmem_map"),
    (Rule::Free(Space::HsaMapping), "hsa_amd_vmem_unmap"),
    (Rule::Allocate(Space::Locked), "hsa_amd_memory_lock*"),
    (Rule::Free(Space::Locked), "hsa_amd_memory_unlock"),
    (
        Rule::Allocate(Space::Physical),
        "hsa_amd_vmem_handle_create",
    ),
    (Rule::Free(Space::Physical), "hsa_amd_vmem_handle_release"),
    (Rule::Reset, "hipDeviceReset"),
    (Rule::NewStream, "hip*StreamCreate*"),
    (Rule::EndStream, "hipStreamDestroy"),
    (Rule::PushRange, "roctxRangePushA"),
    (Rule::PopRange, "roctxRangePop"),
    (Rule::StartRange, "roctxRangeStartA"),
    (Rule::StopRange, "roctxRangeStop"),
];

#[derive(Clone, Copy)]
pub struct Function {
    pub id: Option<ApiId>,
    pub rule: Rule,
    /// It may have this beside another rule, as `hipMallocAsync` has.
    pub graph_role: Option<GraphRole>,
    pub is_of_library: bool,
}

impl Function {
    const UNKNOWN: Self = Self {
        id: None,
        rule: Rule::Plain,
        graph_role: None,
        is_of_library: false,
    };

    pub fn new(id: ApiId) -> Self {
        let name = id.name();
        let graph_role = graph_role_of(name);
        let found = RULES.iter().find(|(_, globs)| matches_any(globs, name));
        let rule = found.map(|(rule, _)| *rule).or(graph_role.map(Rule::Graph));
        Self {
            id: Some(id),
            rule: rule.unwrap_or(Rule::Plain),
            graph_role,
            is_of_library: id.api().is_library(),
        }
    }
}

/// A value for each op of a function.
pub type ByOp<T> = [T; OP_LIMIT as usize];

/// Gives the function of an op.
pub type Identify = Box<dyn Fn(u16) -> Option<ApiId> + Send>;

/// The functions by op. Each is looked up when it is first met, since a program calls few of them.
pub struct Functions {
    identify: Identify,
    known: Vec<Option<Function>>,
    /// Whether each is known to be [`Rule::Plain`].
    pub are_plain: Box<ByOp<bool>>,
}

impl Functions {
    pub fn new(identify: Identify) -> Self {
        Self {
            identify,
            known: vec![None; OP_LIMIT.into()],
            are_plain: Box::new([false; OP_LIMIT as usize]),
        }
    }

    #[inline]
    pub fn get(&mut self, op: u32) -> Function {
        let Some(place) = self.known.get_mut(op as usize) else {
            return Function::UNKNOWN;
        };
        let look_up = || {
            let function = (self.identify)(op as u16).map_or(Function::UNKNOWN, Function::new);
            self.are_plain[op as usize] = function.rule == Rule::Plain;
            function
        };
        *place.get_or_insert_with(look_up)
    }
}
