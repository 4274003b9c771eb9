//! Hooks that record what host addresses and handles stand for. They run even while paused.
//!
//! Every hook here is bound only together with its real function, and passes the caller's arguments
//! on unchanged: that is why each call through `real()` is sound.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hsatap_codeobj::{Region, bundle};
use hsatap_format::entry::{Module, ModuleGone, Registered};

use crate::api::{self, Slot, dim3, hooks};
use crate::memory::{self, peek};
use crate::recorder::{self, thread};
use crate::{clock, control, libraries, plugins, sys};

const FAT_BINARY_MAGIC: u32 = 0x4849_5046;
/// Enough of a compressed bundle to unpack its header: one zstd block, and a little.
const COMPRESSED_START: usize = 132 << 10;

/// After an unload, an address can come to mean something else.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Makes a hook that calls through, and then runs a block with the result.
macro_rules! after {
    ($name:ident($($param:ident: $ty:ty),*) -> $result:ident: $result_ty:ty $body:block) => {{
        unsafe extern "C-unwind" fn hook($($param: $ty),*) -> $result_ty {
            // SAFETY: see the module's comment.
            let $result = unsafe { api::$name::real()($($param),*) };
            let _discreet = sys::Discreet::new();
            $body
            plugins::deliver();
            $result
        }
        hooks![$name => hook][0]
    }};
}

/// Makes a hook for a function that loads a module from an image in memory.
macro_rules! load_image {
    ($name:ident($($param:ident: $ty:ty),*)) => {
        after!($name(module: u64, image: u64 $(, $param: $ty)*) -> status: u32 {
            loaded(if status == 0 { peek(module) } else { 0 }, image);
        })
    };
}

/// The same for a module in a file.
macro_rules! load_file {
    ($name:ident($($param:ident: $ty:ty),*)) => {
        after!($name(module: u64, path: u64 $(, $param: $ty)*) -> status: u32 {
            let handle = if status == 0 { peek(module) } else { 0 };
            let path = libraries::real_path(&memory::name(path));
            recorder::write(Module { handle, time: clock::now(), path, ..Module::default() });
        })
    };
}

pub static HOOKS: [Slot; 24] = [
    after!(__hipRegisterFatBinary(wrapper: u64) -> handle: u64 {
        let known = peek(wrapper) as u32 == FAT_BINARY_MAGIC;
        loaded(handle, if known { peek(wrapper.wrapping_add(8)) } else { 0 });
    }),
    after!(__hipUnregisterFatBinary(handle: u64) -> unit: () { gone(handle); }),
    after!(__hipRegisterFunction(
        handle: u64, host: u64, function: u64, name: u64, limit: u32, a: u64, b: u64, c: u64, d: u64, e: u64
    ) -> unit: () { register(host, handle, name); }),
    after!(__hipRegisterVar(
        handle: u64, host: u64, host_name: u64, name: u64, ext: i32, size: u64, constant: i32, global: i32
    ) -> unit: () { register(host, handle, name); }),
    after!(__hipRegisterManagedVar(handle: u64, host: u64, value: u64, name: u64, size: u64, align: u32) -> unit: () {
        register(host, handle, name);
        register(peek(host), handle, name);
    }),
    after!(__hipRegisterSurface(handle: u64, host: u64, host_name: u64, name: u64, kind: i32, ext: i32) -> unit: () {
        register(host, handle, name);
    }),
    after!(__hipRegisterTexture(
        handle: u64, host: u64, host_name: u64, name: u64, kind: i32, norm: i32, ext: i32
    ) -> unit: () { register(host, handle, name); }),
    load_file!(hipModuleLoad()),
    load_file!(hipLibraryLoadFromFile(a: u64, b: u64, c: u32, d: u64, e: u64, f: u32)),
    load_image!(hipLibraryLoadData(a: u64, b: u64, c: u32, d: u64, e: u64, f: u32)),
    load_image!(hipModuleLoadData()),
    load_image!(hipModuleLoadFatBinary()),
    load_image!(hipModuleLoadDataEx(count: u32, options: u64, values: u64)),
    load_image!(hipModuleLoadDataEx_v5(count: u32, options: u64, values: u64)),
    after!(hipModuleUnload(module: u64) -> status: u32 { if status == 0 { gone(module); } }),
    after!(hipLibraryUnload(library: u64) -> status: u32 { if status == 0 { gone(library); } }),
    after!(hipGetFuncBySymbol(function: u64, host: u64) -> status: u32 {
        if status == 0 && api::real_address(api::hipKernelNameRef::OP) != 0 {
            // SAFETY: it is bound, and only reads the name of the handle that has just been given.
            register(peek(function), 0, unsafe { api::hipKernelNameRef::real()(peek(function)) });
        }
    }),
    after!(hipModuleGetFunction(function: u64, module: u64, name: u64) -> status: u32 {
        if status == 0 { register(peek(function), module, name); }
    }),
    after!(hipLibraryGetKernel(kernel: u64, library: u64, name: u64) -> status: u32 {
        if status == 0 { register(peek(kernel), library, name); }
    }),
    after!(hipModuleGetGlobal(address: u64, size: u64, module: u64, name: u64) -> status: u32 {
        if status == 0 { register(peek(address), module, name); }
    }),
    after!(hipModuleGetTexRef(texture: u64, module: u64, name: u64) -> status: u32 {
        if status == 0 { register(peek(texture), module, name); }
    }),
    after!(hipConfigureCall(grid: dim3, block: dim3, lds: u64, stream: u64) -> status: u32 {
        thread::current().configured_stream.set(stream);
    }),
    after!(roctxProfilerPause(thread: u64) -> status: i32 { control::set_paused(true); }),
    after!(roctxProfilerResume(thread: u64) -> status: i32 { control::set_paused(false); }),
];

fn loaded(handle: u64, image: u64) {
    let source = memory::At(image);
    let region = Region::unbounded(&source);
    let targets = bundle::targets(region).unwrap_or_default();
    let mut module = Module {
        handle,
        time: clock::now(),
        targets,
        ..Module::default()
    };
    if let Some((_, library)) = libraries::holding(image as usize) {
        (module.path, module.file_address) =
            (libraries::real_path(&library.path), image - library.bias);
    } else if handle == 0 && region.starts_with(bundle::COMPRESSED_MAGIC) {
        let mut lengths = (1..=COMPRESSED_START / 512).rev().map(|n| n * 512);
        module.start = lengths
            .find_map(|len| memory::bytes(image, len))
            .unwrap_or_default()
            .into();
    }
    recorder::write(module);
}

fn gone(handle: u64) {
    UNLOADS.fetch_add(1, Relaxed);
    // A forked child that only exits has no trace to say this in.
    if let Some(process) = recorder::existing() {
        process.write(ModuleGone {
            handle,
            time: clock::now(),
        });
    }
}

/// A service may look a kernel up for every request, so what has just been written is not again.
fn register(address: u64, module: u64, name: u64) {
    static RECENT: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];
    let (symbol, mut hasher) = (memory::name(name), DefaultHasher::new());
    (address, module, &symbol, UNLOADS.load(Relaxed)).hash(&mut hasher);
    let hash = hasher.finish();
    let set = RECENT.as_chunks::<4>().0;
    let set = &set[hash as usize % set.len()];
    if address != 0 && set.iter().all(|recent| recent.load(Relaxed) != hash) {
        recorder::write(Registered {
            address,
            module,
            time: clock::now(),
            symbol,
        });
        set.iter()
            .fold(hash, |newer, recent| recent.swap(newer, Relaxed));
    }
}
