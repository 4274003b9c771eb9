//! Executables, the code objects that are loaded into them, and their kernels.

use super::{Runtime, query};
use crate::api::functions::*;

const LOADER_EXTENSION: u16 = 0x201;

const OBJECT_KIND: u32 = 2;
const OBJECT_AGENT: u32 = 3;
const OBJECT_FILE_ADDRESS: u32 = 5;
const OBJECT_FILE_SIZE: u32 = 6;
const OBJECT_ADDRESS: u32 = 9;
const OBJECT_SIZE: u32 = 10;
const OBJECT_URI_LENGTH: u32 = 11;
const OBJECT_URI: u32 = 12;
const OBJECT_FOR_AGENT: u32 = 2;

const SYMBOL_KIND: u32 = 0;
const SYMBOL_NAME_LENGTH: u32 = 1;
const SYMBOL_NAME: u32 = 2;
const SYMBOL_KERNARG_SIZE: u32 = 11;
const SYMBOL_KERNEL_OBJECT: u32 = 22;
const SYMBOL_OF_KERNEL: u32 = 1;

type ObjectInfo = unsafe extern "C" fn(object: u64, attribute: u32, out: u64) -> u32;

/// The start of the table of AMD's loader extension.
#[derive(Default)]
#[repr(C)]
struct LoaderTable {
    host_address: Option<unsafe extern "C" fn(device_address: u64, out: u64) -> u32>,
    unused: [usize; 2],
    iterate_objects: Option<unsafe extern "C" fn(executable: u64, callback: u64, data: u64) -> u32>,
    object_info: Option<ObjectInfo>,
}

impl Runtime {
    fn loader(self) -> LoaderTable {
        let len = size_of::<LoaderTable>() as u64;
        // SAFETY: the module's terms, and the runtime writes at most `len` bytes.
        query::value(|out| unsafe {
            hsa_system_get_major_extension_table::real()(LOADER_EXTENSION, 1, len, out)
        })
    }

    /// Whether it can list an executable's code objects.
    pub fn has_loader(self) -> bool {
        self.loader().object_info.is_some()
    }

    /// Where the loader's own copy of what it loaded at a device address is.
    pub fn host_address_of(self, device_address: u64) -> Option<u64> {
        let ask = self.loader().host_address?;
        // SAFETY: it is the loader's function, which looks the address up and yields a pointer.
        let address: u64 = query::value(|out| unsafe { ask(device_address, out) });
        (address != 0).then_some(address)
    }
}

/// What the loader says about a code object.
pub struct CodeObject {
    /// It is 0 for a code object of the whole program.
    pub agent: u64,
    pub uri: String,
    /// Where it is on the device, and its size there.
    pub address: u64,
    pub size: u64,
    /// Where the caller of the load has the ELF file, which may go as soon as the load returns.
    pub file_address: u64,
    pub file_size: u64,
}

#[derive(Clone, Copy)]
pub struct Executable {
    runtime: Runtime,
    handle: u64,
}

impl Executable {
    /// # Safety
    /// The runtime must have accepted this handle. Neither the result nor its symbols may be used
    /// once the executable has been destroyed.
    pub unsafe fn from_handle(runtime: Runtime, handle: u64) -> Self {
        Self { runtime, handle }
    }

    pub fn runtime(self) -> Runtime {
        self.runtime
    }

    pub fn handle(self) -> u64 {
        self.handle
    }

    pub fn code_objects(self) -> Vec<CodeObject> {
        let loader = self.runtime.loader();
        let (Some(iterate), Some(info)) = (loader.iterate_objects, loader.object_info) else {
            return Vec::new();
        };
        // SAFETY: these are the loader's functions, and it has just given the objects' handles.
        unsafe {
            let handles =
                query::handles_in_executable(|callback, data| iterate(self.handle, callback, data));
            handles
                .into_iter()
                .map(|handle| describe(info, handle))
                .collect()
        }
    }

    pub fn kernels(self) -> Vec<KernelSymbol> {
        // SAFETY: the module's terms, and the callback takes the executable, a handle and its data.
        let handles = query::handles_in_executable(|callback, data| unsafe {
            hsa_executable_iterate_symbols::real()(self.handle, callback, data)
        });
        let symbols = handles.into_iter().map(KernelSymbol);
        symbols.filter(KernelSymbol::is_kernel).collect()
    }
}

/// # Safety
/// `info` must be the loader's function, and `object` a loaded code object.
unsafe fn describe(info: ObjectInfo, object: u64) -> CodeObject {
    // SAFETY: the caller's promise, and each attribute yields the type that it is read as.
    unsafe {
        let word = |attribute| query::value::<u64>(|out| info(object, attribute, out));
        let number = |attribute| query::value::<u32>(|out| info(object, attribute, out));
        let is_for_agent = number(OBJECT_KIND) == OBJECT_FOR_AGENT;
        let uri_len = number(OBJECT_URI_LENGTH) as usize;
        CodeObject {
            agent: if is_for_agent { word(OBJECT_AGENT) } else { 0 },
            uri: query::text(uri_len, |out| info(object, OBJECT_URI, out)),
            address: word(OBJECT_ADDRESS),
            size: word(OBJECT_SIZE),
            file_address: word(OBJECT_FILE_ADDRESS),
            file_size: word(OBJECT_FILE_SIZE),
        }
    }
}

pub struct KernelSymbol(u64);

impl KernelSymbol {
    /// # Safety
    /// `out` must have room for the attribute's value.
    unsafe fn ask(&self, attribute: u32, out: u64) -> u32 {
        // SAFETY: the module's terms, and the caller's promise.
        unsafe { hsa_executable_symbol_get_info::real()(self.0, attribute, out) }
    }

    fn is_kernel(&self) -> bool {
        // SAFETY: the attribute yields four bytes.
        query::value::<u32>(|out| unsafe { self.ask(SYMBOL_KIND, out) }) == SYMBOL_OF_KERNEL
    }

    /// The name of its descriptor, which ends in `.kd`.
    pub fn name(&self) -> String {
        // SAFETY: the attribute yields four bytes.
        let len: u32 = query::value(|out| unsafe { self.ask(SYMBOL_NAME_LENGTH, out) });
        // SAFETY: the attribute yields that many bytes.
        query::text(len as usize, |out| unsafe { self.ask(SYMBOL_NAME, out) })
    }

    /// The device address of its descriptor, by which a packet names it.
    pub fn address(&self) -> u64 {
        // SAFETY: the attribute yields eight bytes.
        query::value(|out| unsafe { self.ask(SYMBOL_KERNEL_OBJECT, out) })
    }

    /// The size of its arguments, as its descriptor states it.
    pub fn kernarg_size(&self) -> u32 {
        // SAFETY: the attribute yields four bytes.
        query::value(|out| unsafe { self.ask(SYMBOL_KERNARG_SIZE, out) })
    }
}
