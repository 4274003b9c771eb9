//! The functions of a trace's schema, and what each means to the analysis.

use std::rc::Rc;

use hsatap_format::ops::OP_LIMIT;
use hsatap_format::options::glob_matches;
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

/// The first pattern that matches gives the role. `_spt` is left off.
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
];

/// One signature of a function.
pub struct Function {
    /// The number in its records.
    pub op: u16,
    /// `hsa`, `hip` or `roctx`.
    pub api: String,
    /// Its name.
    pub name: String,
    /// What it does.
    pub role: Role,
    /// Whether its result is a status, of which 0 is success.
    pub has_status: bool,
    pub(crate) result: Rc<Type>,
    pub(crate) params: Vec<Param>,
}

pub(crate) struct Param {
    pub name: String,
    pub ty: Rc<Type>,
    /// Where its words start in the entry record.
    pub word: usize,
    pub target: Target,
    pub is_output: bool,
}

type Attributes = Rc<FxHashMap<u32, (String, Rc<Type>)>>;

/// What a parameter leads to.
pub(crate) enum Target {
    Nothing,
    One(Rc<Type>),
    List(Rc<Type>),
    Text,
    /// A value whose type follows from the attribute in this parameter.
    Info(usize, Attributes),
    /// It is the attribute.
    Attribute(Attributes),
    /// The name that is registered for the address in this parameter.
    NameOf(usize),
}

impl Target {
    pub fn is_copied(&self) -> bool {
        matches!(
            self,
            Self::One(_) | Self::List(_) | Self::Text | Self::Info(..)
        )
    }
}

/// All the functions of a schema.
#[derive(Default)]
pub struct Api(Vec<Option<Function>>);

impl Api {
    pub(crate) fn new(schema: &Schema) -> Self {
        let mut types = Types::new(&schema.types);
        let groups = schema.attributes.iter().map(|(group, attributes)| {
            let typed =
                attributes.iter().rev().map(|(number, name, ty)| {
                    let ty = ty.as_deref().map_or("void", |ty| {
                        if ty.starts_with("text:") { "char" } else { ty }
                    });
                    (*number, (name.clone(), types.get(ty)))
                });
            (&**group, Rc::new(typed.collect()))
        });
        let groups: FxHashMap<&str, Attributes> = groups.collect();
        let mut all: Vec<_> = (0..OP_LIMIT).map(|_| None).collect();
        for function in &schema.functions {
            if let Some(place) = all.get_mut(usize::from(function.op)) {
                *place = Some(Function::new(function, &mut types, &groups));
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

impl Function {
    fn new(
        function: &schema::Function,
        types: &mut Types,
        groups: &FxHashMap<&str, Attributes>,
    ) -> Self {
        let place_of = |name: &str| function.params.iter().position(|param| param.name == name);
        let mut word = 0usize;
        let mut params = Vec::new();
        for (place, param) in function.params.iter().enumerate() {
            let target = match &param.pointee {
                None => Target::Nothing,
                Some(Pointee::In(ty) | Pointee::Out(ty)) => Target::One(types.get(ty)),
                Some(Pointee::InList(ty) | Pointee::OutList(ty)) => Target::List(types.get(ty)),
                Some(Pointee::InText | Pointee::OutText) => Target::Text,
                Some(Pointee::Info { by, group }) => Target::Info(
                    place_of(by).unwrap_or(place),
                    groups.get(&**group).cloned().unwrap_or_default(),
                ),
                Some(Pointee::NameOf(other)) => Target::NameOf(place_of(other).unwrap_or(place)),
                Some(Pointee::Registered) => Target::NameOf(place),
            };
            let (ty, is_output) = (
                types.get(&param.ty),
                param.pointee.as_ref().is_some_and(Pointee::is_output),
            );
            let next = word.saturating_add(ty.words());
            params.push(Param {
                name: param.name.clone(),
                ty,
                word,
                target,
                is_output,
            });
            word = next;
        }
        for place in 0..params.len() {
            if let Target::Info(by, group) = &params[place].target
                && let (by, group) = (*by, group.clone())
                && matches!(params[by].target, Target::Nothing)
            {
                params[by].target = Target::Attribute(group);
            }
        }
        let name = function.name.trim_end_matches("_spt");
        let role = ROLES
            .iter()
            .find(|(_, globs)| globs.split(' ').any(|glob| glob_matches(glob, name)));
        Self {
            op: function.op,
            api: function.api.clone(),
            name: function.name.clone(),
            role: role.map_or(Role::Plain, |role| role.0),
            has_status: ["hsa_status_t", "hipError_t", "hiprtcResult"].contains(&&*function.result),
            result: types.get(&function.result),
            params,
        }
    }

    /// Whether an outermost call of it holds the host up until the GPU has caught up.
    pub fn blocks(&self) -> bool {
        let synchronous = !self.name.contains("Async");
        self.role == Role::Wait
            || synchronous && (self.name.starts_with("hipMemcpy") || self.name == "hipFree")
    }

    /// The name of a result.
    pub fn result_name(&self, result: u32) -> String {
        self.result.decode_words(&[result.into()]).to_string()
    }
}
