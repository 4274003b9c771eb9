//! Follows code objects and their kernels from load to unload.
//!
//! Handles and addresses are reused after an unload, so objects and kernels get IDs of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsatap_format::entry::{Descriptor, Kernel, Metadata, Object, Unload};
use hsatap_format::frame::checksum;
use hsatap_format::options::KernelArgs;
use hsatap_format::record::KERNARG_LIMIT;

use super::metadata;
use crate::api::hsa::{CodeObject, Executable, KernelSymbol};
use crate::os::sync::lock;
use crate::os::{ErrnoGuard, PerProcess, clock, failure, memory};
use crate::{config, emit, recorder};

const ELF_HEADER_LEN: usize = 64;
/// A compiler that runs in the program makes objects far smaller than this.
const CHECKSUM_LIMIT: u64 = 1 << 20;
const DESCRIPTOR_LEN: usize = 64;
/// How the names of HIP's own kernels start, which copy and fill memory.
const RUNTIME_PREFIX: &str = "__amd_rocclr_";
/// How the names of those and of Tensile's kernels start.
const DECODED_PREFIXES: [&str; 6] = [
    "Cijk_",
    "Dijk_",
    "Custom_Cijk_",
    "DGEMM_",
    "RR_GEMM_",
    RUNTIME_PREFIX,
];

/// What a dispatch needs to know about its kernel.
#[derive(Clone, Copy, Default)]
pub struct LaunchInfo {
    /// It is 0 if no loaded object has the kernel.
    pub id: u32,
    /// How many bytes of arguments to copy.
    pub args_len: u32,
    /// Whether it is TensileLite's, and so may be launched for a group of problems.
    pub takes_groups: bool,
    /// Whether it is one of HIP's own.
    pub is_of_runtime: bool,
}

struct LoadedKernel {
    id: u32,
    symbol: KernelSymbol,
    /// It is known from the kernel's first launch.
    info: Option<LaunchInfo>,
}

struct LoadedObject {
    id: u32,
    executable: u64,
    /// Its place on the device.
    address: u64,
    size: u64,
    /// Where the loader's own copy of the image is.
    host_address: Option<u64>,
    /// By the address of their descriptors.
    kernels: BTreeMap<u64, LoadedKernel>,
    /// The offsets of the metadata notes that the trace has.
    written_notes: BTreeSet<u64>,
}

/// By address.
type Objects = BTreeMap<u64, LoadedObject>;

static OBJECTS: PerProcess<Mutex<Objects>> = PerProcess::new();
static LAST_OBJECT_ID: AtomicU32 = AtomicU32::new(0);
static LAST_KERNEL_ID: AtomicU32 = AtomicU32::new(0);
static GENERATION: AtomicU64 = AtomicU64::new(1);

/// A number that changes whenever an address may have come to mean another kernel.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Acquire)
}

fn object_at(objects: &mut Objects, address: u64) -> Option<&mut LoadedObject> {
    let (_, object) = objects.range_mut(..=address).next_back()?;
    (address - object.address < object.size).then_some(object)
}

/// Records an executable's new code objects. This runs right after a load, while the caller's copy
/// of the file is still there.
pub fn record_loaded(executable: Executable) {
    failure::checkpoint("load");
    emit::libraries::write_new();
    for object in executable.code_objects() {
        let mut objects = lock(OBJECTS.get());
        if objects.contains_key(&object.address) {
            continue;
        }
        let loaded = LoadedObject {
            id: LAST_OBJECT_ID.fetch_add(1, Relaxed) + 1,
            executable: executable.handle(),
            address: object.address,
            size: object.size,
            host_address: None,
            kernels: BTreeMap::new(),
            written_notes: BTreeSet::new(),
        };
        emit::entry(Object {
            id: loaded.id,
            time: clock::now(),
            agent: object.agent,
            address: object.address,
            size: object.size,
            file_size: object.file_size,
            header: fingerprint(&object).unwrap_or_default(),
            hash: keep_if_wanted(&object).unwrap_or(0),
            uri: object.uri,
        });
        objects.insert(loaded.address, loaded);
    }
}

/// An object's ELF header and, if it is small, a checksum of all of it. Two builds of one kernel can
/// differ in nothing but their code.
fn fingerprint(object: &CodeObject) -> Option<Vec<u8>> {
    let mut bytes = memory::copy(object.file_address, ELF_HEADER_LEN)?;
    if object.file_size <= CHECKSUM_LIMIT
        && let Some(file) = memory::copy(object.file_address, object.file_size as usize)
    {
        bytes.extend(checksum(&file).to_le_bytes());
    }
    Some(bytes)
}

/// Returns the hash under which the object's file is kept.
fn keep_if_wanted(object: &CodeObject) -> Option<u64> {
    if !config::options().keep_objects {
        return None;
    }
    let bytes = memory::copy(object.file_address, object.file_size as usize)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    // A hash of 0 means that the object was not kept.
    let hash = hasher.finish() | 1;
    recorder::get()?.keep_object(hash, &bytes).then_some(hash)
}

/// Records the kernels of an executable that has just been frozen, which gives them their addresses.
pub fn record_kernels(executable: Executable) {
    let symbols = executable.kernels();
    let mut objects = lock(OBJECTS.get());
    for symbol in symbols {
        let address = symbol.address();
        let Some(object) = object_at(&mut objects, address) else {
            continue;
        };
        if object.host_address.is_none() {
            object.host_address = executable.runtime().host_address_of(object.address);
        }

        let id = LAST_KERNEL_ID.fetch_add(1, Relaxed) + 1;
        let mut name = symbol.name();
        name.truncate(name.strip_suffix(".kd").map_or(name.len(), str::len));
        emit::entry(Kernel {
            id,
            object: object.id,
            address,
            symbol: name,
        });
        let kernel = LoadedKernel {
            id,
            symbol,
            info: None,
        };
        object.kernels.insert(address, kernel);
    }
    GENERATION.fetch_add(1, AcqRel);
}

/// The kernel at an address. At its first launch, this records its descriptor and its metadata.
#[cold]
pub fn launch_info(address: u64) -> LaunchInfo {
    let _errno = ErrnoGuard::new();
    failure::checkpoint("launch");
    let mut objects = lock(OBJECTS.get());
    let object = object_at(&mut objects, address);
    object
        .and_then(|object| object.launch_info(address))
        .unwrap_or_default()
}

impl LoadedObject {
    fn launch_info(&mut self, address: u64) -> Option<LaunchInfo> {
        let kernel = self.kernels.get(&address)?;
        let id = kernel.id;
        if kernel.info.is_some() {
            return kernel.info;
        }

        let name = kernel.symbol.name();
        let stated_size = kernel.symbol.kernarg_size();
        self.record_descriptor(id, address);
        if let Some(recorder) = recorder::existing() {
            recorder.note_launched(id, self.id, name.strip_suffix(".kd").unwrap_or(&name));
        }
        let noted_size = self.record_metadata(&name);
        // The descriptor of an assembly kernel, which the runtime goes by, states 0.
        let size = match stated_size {
            0 => noted_size.unwrap_or(0),
            size => size,
        };
        let args_len = if wants_args(&name) {
            size.min(KERNARG_LIMIT as u32)
        } else {
            0
        };
        let info = LaunchInfo {
            id,
            args_len,
            takes_groups: name.contains("_UserArgs_"),
            is_of_runtime: name.starts_with(RUNTIME_PREFIX),
        };
        Some(*self.kernels.get_mut(&address)?.info.insert(info))
    }

    fn record_descriptor(&self, kernel: u32, address: u64) {
        if let Some(image) = self.host_address {
            let bytes = memory::copy(image + (address - self.address), DESCRIPTOR_LEN);
            let bytes = bytes.unwrap_or_default();
            emit::entry(Descriptor { kernel, bytes });
        }
    }

    /// Records the note that describes a kernel, and returns the size that it gives the arguments.
    fn record_metadata(&mut self, name: &str) -> Option<u32> {
        let note = metadata::find(self.host_address?, self.size, name)?;
        if self.written_notes.insert(note.offset) {
            emit::entry(Metadata {
                object: self.id,
                bytes: note.bytes,
            });
        }
        note.kernarg_size
    }
}

fn wants_args(name: &str) -> bool {
    match config::options().kernel_args {
        KernelArgs::None => false,
        KernelArgs::Gemm => DECODED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix)),
        KernelArgs::All => true,
    }
}

/// The executable with this handle is about to be destroyed.
pub fn unload(executable: u64) {
    unload_where(|object| object.executable == executable);
}

/// The runtime is about to shut down.
pub fn unload_all() {
    unload_where(|_| true);
}

fn unload_where(is_going: impl Fn(&LoadedObject) -> bool) {
    let Some(objects) = OBJECTS.existing() else {
        return;
    };
    let mut gone_ids = Vec::new();
    lock(objects).retain(|_, object| {
        if is_going(object) {
            gone_ids.push(object.id);
        }
        !is_going(object)
    });
    GENERATION.fetch_add(1, AcqRel);
    for object in gone_ids {
        let time = clock::now();
        emit::entry(Unload { object, time });
    }
}

pub fn forget_after_fork() {
    OBJECTS.forget();
}
