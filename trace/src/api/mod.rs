//! The functions of a trace's schema, and what each means to the analysis.

use std::sync::Arc;

use hsatap_format::graph_role::matches_any;
pub(crate) use hsatap_format::graph_role::{GraphRole, graph_role_of};
use hsatap_format::ops::OP_LIMIT;
use hsatap_format::schema::{self, Pointee, Schema};
use rustc_hash::FxHashMap;

use crate::types::{Type, Types};

/// What a function does, as far as any view cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing special.
    Plain,
    /// Launches a kernel.
    Launch,
    /// Replays a graph.
    GraphLaunch,
    /// Waits for the GPU.
    Wait,
    /// Asks HIP for a copy or a fill.
    Transfer,
    /// Copies or fills inside the HSA runtime, where no GPU time can be had.
    HiddenTransfer,
    /// Allocates or pins memory.
    Allocate,
    /// Undoes that.
    Free,
    /// Frees everything.
    Reset,
    /// Begins to capture a stream into a graph.
    BeginCapture,
    /// Ends that.
    EndCapture,
    /// Looks a kernel or a variable up by name.
    LookUp,
    /// Opens or closes a ROCTx range, or sets a mark.
    Marker,
}

/// The types of result that are a status.
const STATUS_TYPES: [&str; 4] = ["hsa_status_t", "hipError_t", "hiprtcResult", "ncclResult_t"];

/// Patterns of names, with spaces between them. The first that matches gives the role.
const ROLES: &[(Role, &str)] = &[
    (Role::GraphLaunch, "hipGraphLaunch"),
    (Role::Plain, "hip*Graph*Node* hipMalloc*Array hipFree*Array"),
    (Role::Launch, "hip*Launch*Kernel* hipLaunchByPtr"),
    (
        Role::Wait,
        "hip*Synchronize hsa_signal_wait_* hsa_signal_group_wait_* hsa_amd_signal_wait_*",
    ),
    (Role::Transfer, "hipMemcpy* hipDrvMemcpy* hipMemset*"),
    (Role::HiddenTransfer, "hsa_memory_copy hsa_amd_memory_fill"),
    (
        Role::Allocate,
        "hipMalloc* hipExtMallocWithFlags hipHostMalloc hipHostAlloc hipMemAllocHost hipMemAllocPitch hipMemMap",
    ),
    (
        Role::Allocate,
        "hsa_memory_allocate hsa_amd_memory_pool_allocate hsa_amd_memory_lock* hsa_amd_vmem_map",
    ),
    (
        Role::Free,
        "hipFree* hipHostFree hipMemUnmap hsa_memory_free hsa_amd_memory_pool_free hsa_amd_memory_unlock hsa_amd_vmem_unmap",
    ),
    (Role::Reset, "hipDeviceReset"),
    (Role::BeginCapture, "hipStreamBeginCapture*"),
    (Role::EndCapture, "hipStreamEndCapture"),
    (
        Role::LookUp,
        "hipModuleGetFunction hipModuleGetGlobal hipLibraryGetKernel hsa_executable_get_symbol*",
    ),
    (Role::Marker, "roctxRange* roctxMarkA"),
    // PyTorch's traces from other GPUs can be imported, to be compared with.
    (Role::GraphLaunch, "cudaGraphLaunch"),
    (Role::Launch, "cu*Launch*Kernel*"),
    (Role::Wait, "cu*Synchronize"),
    (Role::Transfer, "cudaMemcpy* cudaMemset*"),
];

const CHANGING_STREAMS: &str = "hip*StreamCreate* hipStreamDestroy";
const MAKING_STREAM_WAIT: &str = "hipStreamWait* hipStreamBatchMemOp hipStreamAddCallback* hipLaunchHostFunc* hipWaitExternalSemaphoresAsync";

/// One signature of a function.
pub struct Function {
    /// The number in its records.
    pub op: u16,
    /// `hsa`, `hip`, `roctx` or `rccl`.
    pub api: String,
    /// Its name.
    pub name: String,
    /// What it does.
    pub role: Role,
    /// Whether its result is a status, of which 0 is success.
    pub has_status: bool,
    /// Whether it belongs to a library on top of HIP.
    pub(crate) is_of_library: bool,
    pub(crate) sets_device: bool,
    /// Whether it creates or destroys a stream.
    pub(crate) changes_streams: bool,
    /// Whether it makes or releases a handle of HSA's virtual memory management.
    pub(crate) changes_memory_handles: bool,
    pub(crate) graph_role: Option<GraphRole>,
    /// Whether a walk has anything to follow when it returns.
    pub(crate) has_effect: bool,
    /// Whether one record can stand for a run of its calls.
    pub(crate) can_be_folded: bool,
    makes_stream_wait: bool,
    blocks: bool,
    pub(crate) result: Arc<Type>,
    pub(crate) params: Vec<Param>,
}

pub(crate) struct Param {
    pub name: String,
    pub ty: Arc<Type>,
    /// Where its words start in the entry record.
    pub word: usize,
    pub target: Target,
    pub is_output: bool,
}

/// One thing that a `get_info` function can be asked for.
pub(crate) struct Attribute {
    pub name: String,
    /// The type of the answer.
    pub ty: Arc<Type>,
}

/// The attributes of some `get_info` functions, by number.
type Attributes = Arc<FxHashMap<u32, Attribute>>;

/// What a parameter leads to.
pub(crate) enum Target {
    Nothing,
    One(Arc<Type>),
    List(Arc<Type>),
    Text,
    /// A value whose type follows from the attribute in the parameter with the index `by`.
    Info {
        by: usize,
        attributes: Attributes,
    },
    /// It is the attribute.
    Attribute(Attributes),
    /// The name that is registered for the address in the parameter with this index.
    NameOf(usize),
}

impl Target {
    pub fn is_copied(&self) -> bool {
        matches!(
            self,
            Self::One(_) | Self::List(_) | Self::Text | Self::Info { .. }
        )
    }
}

/// All the functions of a schema, indexed by op.
#[derive(Default)]
pub struct Api(Vec<Option<Function>>);

impl Api {
    pub(crate) fn new(schema: &Schema) -> Self {
        let mut types = Types::new(&schema.types);
        let mut groups = FxHashMap::default();
        for (group, attributes) in &schema.attributes {
            groups.insert(group.as_str(), resolve_attributes(attributes, &mut types));
        }

        let mut all: Vec<_> = (0..OP_LIMIT).map(|_| None).collect();
        for function in &schema.functions {
            if let Some(slot) = all.get_mut(usize::from(function.op)) {
                *slot = Some(Function::new(function, &mut types, &groups));
            }
        }
        Self(all)
    }

    /// The function whose records carry this number.
    #[inline]
    pub fn get(&self, op: u16) -> Option<&Function> {
        self.0.get(usize::from(op))?.as_ref()
    }
}

fn resolve_attributes(attributes: &schema::Attributes, types: &mut Types) -> Attributes {
    let mut resolved = FxHashMap::default();
    for (number, name, type_name) in attributes {
        let type_name = match type_name.as_deref() {
            Some(text) if text.starts_with("text:") => "char",
            Some(other) => other,
            None => "void",
        };
        // Of two names for one number, the first is the current one.
        resolved.entry(*number).or_insert_with(|| Attribute {
            name: name.clone(),
            ty: types.get(type_name),
        });
    }
    Arc::new(resolved)
}

fn resolve_params(
    declared: &[schema::Param],
    types: &mut Types,
    groups: &FxHashMap<&str, Attributes>,
) -> Vec<Param> {
    let mut params = Vec::new();
    let mut word: usize = 0;

    for (index, param) in declared.iter().enumerate() {
        let index_of = |name: &str| {
            let found = declared.iter().position(|other| other.name == name);
            found.unwrap_or(index)
        };
        let target = match &param.pointee {
            None => Target::Nothing,
            Some(Pointee::In(ty) | Pointee::Out(ty)) => Target::One(types.get(ty)),
            Some(Pointee::InList(ty) | Pointee::OutList(ty)) => Target::List(types.get(ty)),
            Some(Pointee::InText | Pointee::OutText) => Target::Text,
            Some(Pointee::Info { by, group }) => Target::Info {
                by: index_of(by),
                attributes: groups.get(group.as_str()).cloned().unwrap_or_default(),
            },
            Some(Pointee::NameOf(other)) => Target::NameOf(index_of(other)),
            Some(Pointee::Registered) => Target::NameOf(index),
        };

        let ty = types.get(&param.ty);
        let next_word = word.saturating_add(ty.words());
        params.push(Param {
            name: param.name.clone(),
            ty,
            word,
            target,
            is_output: param.pointee.as_ref().is_some_and(Pointee::is_output),
        });
        word = next_word;
    }

    mark_attribute_params(&mut params);
    params
}

/// Gives each parameter that holds an attribute the whole group's names. Its own type has only some:
/// the extensions' attributes are in other enums.
fn mark_attribute_params(params: &mut [Param]) {
    for index in 0..params.len() {
        if let Target::Info { by, ref attributes } = params[index].target
            && matches!(params[by].target, Target::Nothing)
        {
            params[by].target = Target::Attribute(attributes.clone());
        }
    }
}

fn always_blocks(name: &str, role: Role) -> bool {
    let is_synchronous_copy = name.starts_with("hipMemcpy") && !name.contains("Async");
    role == Role::Wait || is_synchronous_copy || name == "hipFree"
}

/// The functions whose runs of identical calls the tracer folds.
const POLLS: &str = "hsa_queue_load_read_index_* hsa_signal_load_*";

fn role_of(function: &str) -> Role {
    // HIP's variants for a per-thread default stream do what the plain functions do.
    let name = function.trim_end_matches("_spt");
    for (role, patterns) in ROLES {
        if matches_any(patterns, name) {
            return *role;
        }
    }
    Role::Plain
}

impl Function {
    /// Whether any of its arguments can be shown by what it leads to.
    #[inline]
    pub fn has_pointees(&self) -> bool {
        let leads_on =
            |param: &Param| !matches!(param.target, Target::Nothing | Target::Attribute(_));
        self.params.iter().any(leads_on)
    }

    fn new(
        function: &schema::Function,
        types: &mut Types,
        groups: &FxHashMap<&str, Attributes>,
    ) -> Self {
        let role = role_of(&function.name);
        let changes_streams = matches_any(CHANGING_STREAMS, &function.name);
        let changes_memory_handles = function.name.starts_with("hsa_amd_vmem_handle_");
        let graph_role = graph_role_of(&function.name);
        let api = hsatap_format::ops::Api::from_name(&function.api);
        let is_of_library = api.is_some_and(|api| api.is_library());
        let sets_device = function.name == "hipSetDevice";
        let bears_on_rccl = is_of_library || sets_device;
        Self {
            is_of_library,
            sets_device,
            graph_role,
            op: function.op,
            api: function.api.clone(),
            name: function.name.clone(),
            role,
            changes_streams,
            changes_memory_handles,
            has_effect: role != Role::Plain
                || changes_streams
                || changes_memory_handles
                || graph_role.is_some()
                || bears_on_rccl,
            can_be_folded: matches_any(POLLS, &function.name),
            blocks: always_blocks(&function.name, role),
            makes_stream_wait: matches_any(MAKING_STREAM_WAIT, &function.name),
            has_status: STATUS_TYPES.contains(&function.result.as_str()),
            params: resolve_params(&function.params, types, groups),
            result: types.get(&function.result),
        }
    }

    /// Whether an outermost call of it holds the host up until the GPU has caught up.
    #[inline]
    pub fn blocks(&self) -> bool {
        self.blocks
    }

    /// Whether it makes a stream's later work wait for something else: an event, a value, or a
    /// function on the host.
    #[inline]
    pub fn makes_stream_wait(&self) -> bool {
        self.makes_stream_wait
    }

    /// The name of a result.
    pub fn result_name(&self, result: u32) -> String {
        self.result.decode_words(&[result.into()]).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_keep_the_allocations_that_a_walk_follows() {
        for id in hsatap_format::ops::ApiId::ALL {
            let expected = match role_of(id.name()) {
                _ if id.name() == "hsa_amd_vmem_handle_create" => Some(true),
                _ if id.name() == "hsa_amd_vmem_handle_release" => Some(false),
                Role::Allocate => Some(true),
                Role::Free => Some(false),
                _ => None,
            };
            assert_eq!(hsatap_format::follower::allocates(*id), expected, "{id:?}");
        }
    }

    #[test]
    fn the_first_matching_pattern_gives_the_role() {
        assert_eq!(role_of("hipModuleLaunchKernel"), Role::Launch);
        assert_eq!(role_of("hipGraphLaunch_spt"), Role::GraphLaunch);
        assert_eq!(role_of("hipMallocAsync"), Role::Allocate);
        assert_eq!(role_of("hipMallocArray"), Role::Plain);
        assert_eq!(role_of("hipGetDevice"), Role::Plain);
    }
}
