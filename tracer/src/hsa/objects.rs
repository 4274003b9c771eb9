//! Follows code objects and their kernels from load to unload. This goes on while paused.
//!
//! Handles and addresses are reused after an unload, so objects and kernels get IDs of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsatap_format::entry::{Descriptor, Kernel, Object, Unload};
use hsatap_format::options::KernelArgs;
use hsatap_format::record::KERNARG_LIMIT;

use super::{collect_in_executable, info, info_text, metadata};
use crate::api::{self, Slot, hooks};
use crate::per_process::PerProcess;
use crate::sync::lock;
use crate::{clock, libraries, memory, plugins, recorder, setup, sys};

const LOADER_EXTENSION: u16 = 0x201;
const OBJECT_AGENT: u32 = 3;
const OBJECT_STORAGE: u32 = 5;
const OBJECT_STORAGE_SIZE: u32 = 6;
const OBJECT_ADDRESS: u32 = 9;
const OBJECT_SIZE: u32 = 10;
const OBJECT_URI_LENGTH: u32 = 11;
const OBJECT_URI: u32 = 12;
const OBJECT_KIND: u32 = 2;
const KIND_AGENT: u32 = 2;
const SYMBOL_KIND: u32 = 0;
const SYMBOL_NAME_LENGTH: u32 = 1;
const SYMBOL_NAME: u32 = 2;
const SYMBOL_KERNARG_SIZE: u32 = 11;
const SYMBOL_KERNEL_OBJECT: u32 = 22;
const KIND_KERNEL: u32 = 1;

/// The start of the loader extension's table.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Loader {
    host_address: Option<unsafe extern "C" fn(u64, u64) -> u32>,
    unused: [usize; 2],
    iterate_objects: Option<unsafe extern "C" fn(u64, u64, u64) -> u32>,
    object_info: Option<unsafe extern "C" fn(u64, u32, u64) -> u32>,
}

/// What a dispatch needs to know about its kernel.
#[derive(Clone, Copy, Default)]
pub struct Launchable {
    /// 0 if no loaded object has the kernel.
    pub id: u32,
    /// How many bytes of arguments to copy.
    pub args_len: u32,
}

struct LoadedKernel {
    id: u32,
    symbol: u64,
    /// Known from its first launch.
    args_len: Option<u32>,
}

struct LoadedObject {
    id: u32,
    executable: u64,
    size: u64,
    /// Where the loader's own copy of the image is, or 0.
    host_address: u64,
    kernels: BTreeMap<u64, LoadedKernel>,
    /// The offsets of the notes that have been written.
    notes: BTreeSet<u64>,
}

#[derive(Default)]
struct Objects {
    loader: Loader,
    by_address: BTreeMap<u64, LoadedObject>,
}

static OBJECTS: PerProcess<Mutex<Objects>> = PerProcess::new();
static LAST_OBJECT: AtomicU32 = AtomicU32::new(0);
static LAST_KERNEL: AtomicU32 = AtomicU32::new(0);
static GENERATION: AtomicU64 = AtomicU64::new(1);

/// Changes whenever an address may have come to mean another kernel.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Acquire)
}

/// Makes a hook that calls through, and looks at the executable if that succeeded.
macro_rules! then {
    ($look:ident after $name:ident($($param:ident),*)) => {{
        unsafe extern "C-unwind" fn hook(executable: u64, $($param: u64),*) -> u32 {
            // SAFETY: hooks are bound only with both tables, and the arguments are the caller's.
            unsafe {
                let status = api::$name::real()(executable, $($param),*);
                if status == 0 {
                    let _discreet = sys::Discreet::new();
                    $look(executable);
                    plugins::deliver();
                }
                status
            }
        }
        hooks![$name => hook][0]
    }};
}

pub static HOOKS: [Slot; 5] = [
    then!(record_objects after hsa_executable_load_agent_code_object(agent, reader, options, loaded)),
    then!(record_objects after hsa_executable_load_program_code_object(reader, options, loaded)),
    then!(record_objects after hsa_executable_load_code_object(agent, object, options)),
    then!(record_kernels after hsa_executable_freeze(options)),
    hooks![hsa_executable_destroy => destroy][0],
];

/// # Safety
/// The core table must be bound.
pub unsafe fn start() {
    let len = size_of::<Loader>() as u64;
    // SAFETY: the caller's promise, and the runtime writes at most `len` bytes.
    let query = |table| unsafe {
        api::hsa_system_get_major_extension_table::real()(LOADER_EXTENSION, 1, len, table)
    };
    let loader: Loader = info(query);
    if loader.object_info.is_none() {
        recorder::notice("kernels have no names: the HSA runtime has no loader extension".into());
    }
    lock(OBJECTS.get()).loader = loader;
}

/// Runs right after a load, while the caller's copy of the file is still there.
unsafe fn record_objects(executable: u64) {
    let Loader {
        iterate_objects: Some(iterate),
        object_info: Some(get),
        ..
    } = lock(OBJECTS.get()).loader
    else {
        return;
    };
    libraries::record_new();
    // SAFETY: these are the loader's functions, and each attribute yields the type it is read as.
    unsafe {
        for handle in collect_in_executable(|callback, data| iterate(executable, callback, data)) {
            let query = |attribute| move |value| get(handle, attribute, value);
            let [address, size, storage, file_size]: [u64; 4] = [
                OBJECT_ADDRESS,
                OBJECT_SIZE,
                OBJECT_STORAGE,
                OBJECT_STORAGE_SIZE,
            ]
            .map(|a| info(query(a)));
            let for_agent = info::<u32>(query(OBJECT_KIND)) == KIND_AGENT;
            let agent = if for_agent {
                info(query(OBJECT_AGENT))
            } else {
                0
            };
            let uri = info_text(
                info::<u32>(query(OBJECT_URI_LENGTH)) as usize,
                query(OBJECT_URI),
            );
            let mut objects = lock(OBJECTS.get());
            if objects.by_address.contains_key(&address) {
                continue;
            }
            let id = LAST_OBJECT.fetch_add(1, Relaxed) + 1;
            let header = memory::bytes(storage, 64).unwrap_or_default().into();
            let hash = setup::options()
                .keep_objects
                .then(|| keep(storage, file_size))
                .flatten()
                .unwrap_or(0);
            recorder::write(Object {
                id,
                time: clock::now(),
                agent,
                uri,
                address,
                size,
                file_size,
                header,
                hash,
            });
            let (kernels, notes) = Default::default();
            objects.by_address.insert(
                address,
                LoadedObject {
                    id,
                    executable,
                    size,
                    host_address: 0,
                    kernels,
                    notes,
                },
            );
        }
    }
}

fn keep(storage: u64, size: u64) -> Option<u64> {
    let bytes = memory::bytes(storage, size as usize)?;
    let mut hasher = std::hash::DefaultHasher::new();
    hasher.write(bytes);
    let hash = hasher.finish() | 1;
    recorder::process()?
        .keep_object(hash, bytes)
        .then_some(hash)
}

unsafe fn symbol_query(symbol: u64, attribute: u32) -> impl Fn(u64) -> u32 {
    // SAFETY: the caller has a live symbol, and room for the attribute's value.
    move |value| unsafe { api::hsa_executable_symbol_get_info::real()(symbol, attribute, value) }
}

unsafe fn name_of(symbol: u64) -> String {
    // SAFETY: the caller has a live symbol.
    unsafe {
        info_text(
            info::<u32>(symbol_query(symbol, SYMBOL_NAME_LENGTH)) as usize,
            symbol_query(symbol, SYMBOL_NAME),
        )
    }
}

unsafe fn record_kernels(executable: u64) {
    // SAFETY: the executable has just been frozen, so its symbols are live.
    unsafe {
        let iterate = api::hsa_executable_iterate_symbols::real();
        let symbols = collect_in_executable(|callback, data| iterate(executable, callback, data));
        let mut objects = lock(OBJECTS.get());
        let Objects { loader, by_address } = &mut *objects;
        for symbol in symbols
            .into_iter()
            .filter(|s| info::<u32>(symbol_query(*s, SYMBOL_KIND)) == KIND_KERNEL)
        {
            let address: u64 = info(symbol_query(symbol, SYMBOL_KERNEL_OBJECT));
            let Some((start, object)) = object_at(by_address, address) else {
                continue;
            };
            if let (0, Some(query)) = (object.host_address, loader.host_address) {
                object.host_address = info(|value| query(start, value));
            }
            let (id, mut name) = (LAST_KERNEL.fetch_add(1, Relaxed) + 1, name_of(symbol));
            name.truncate(name.strip_suffix(".kd").map_or(name.len(), str::len));
            recorder::write(Kernel {
                id,
                object: object.id,
                address,
                symbol: name,
            });
            object.kernels.insert(
                address,
                LoadedKernel {
                    id,
                    symbol,
                    args_len: None,
                },
            );
        }
    }
    GENERATION.fetch_add(1, AcqRel);
}

fn object_at(
    all: &mut BTreeMap<u64, LoadedObject>,
    address: u64,
) -> Option<(u64, &mut LoadedObject)> {
    let (start, object) = all.range_mut(..=address).next_back()?;
    (address - start < object.size).then_some((*start, object))
}

/// The kernel at an address. At its first launch, this records its descriptor and metadata.
#[cold]
pub fn launchable(address: u64) -> Launchable {
    let _discreet = sys::Discreet::new();
    let mut objects = lock(OBJECTS.get());
    let Some((start, object)) = object_at(&mut objects.by_address, address) else {
        return Launchable::default();
    };
    let Some(kernel) = object.kernels.get_mut(&address) else {
        return Launchable::default();
    };
    let args_len = *kernel.args_len.get_or_insert_with(|| {
        // SAFETY: an executable is taken out of the map before it is destroyed.
        let (name, stated) = unsafe {
            (
                name_of(kernel.symbol),
                info(symbol_query(kernel.symbol, SYMBOL_KERNARG_SIZE)),
            )
        };
        let mut noted = None;
        if object.host_address != 0 {
            let bytes =
                memory::bytes(object.host_address + (address - start), 64).unwrap_or_default();
            recorder::write(Descriptor {
                kernel: kernel.id,
                bytes: bytes.into(),
            });
            noted = metadata::record(
                object.id,
                (object.host_address, object.size),
                &name,
                &mut object.notes,
            );
        }
        // The descriptor of an assembly kernel, which the runtime goes by, says 0.
        let size = Some(stated).filter(|size| *size > 0).or(noted).unwrap_or(0);
        if wants_args(&name) {
            size.min(KERNARG_LIMIT as u32)
        } else {
            0
        }
    });
    Launchable {
        id: kernel.id,
        args_len,
    }
}

fn wants_args(name: &str) -> bool {
    let needed = ["Cijk_", "Dijk_", "Custom_Cijk_", "DGEMM_", "__amd_rocclr_"];
    match setup::options().kernel_args {
        KernelArgs::None => false,
        KernelArgs::Gemm => needed.iter().any(|start| name.starts_with(start)),
        KernelArgs::All => true,
    }
}

fn unload(which: impl Fn(&LoadedObject) -> bool) {
    let Some(objects) = OBJECTS.peek() else {
        return;
    };
    lock(objects).by_address.retain(|_, object| {
        let goes = which(object);
        if goes {
            recorder::write(Unload {
                object: object.id,
                time: clock::now(),
            });
        }
        !goes
    });
    GENERATION.fetch_add(1, AcqRel);
}

unsafe extern "C-unwind" fn destroy(executable: u64) -> u32 {
    let discreet = sys::Discreet::new();
    unload(|object| object.executable == executable);
    plugins::deliver();
    drop(discreet);
    // SAFETY: a hook is bound only together with its real function.
    unsafe { api::hsa_executable_destroy::real()(executable) }
}

pub fn unload_all() {
    unload(|_| true);
}

pub fn forget_all() {
    OBJECTS.forget();
}
