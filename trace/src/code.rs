//! A process's code objects and kernels, and the names behind its host addresses.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use hsatap_codeobj::descriptor::Descriptor;
use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::target::Target;
use hsatap_codeobj::{Region, demangle, metadata};
use hsatap_format::entry::{self, Entry};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A name, and its demangled form once that is asked for. Processes share them.
#[derive(Debug, Default)]
pub struct Symbol {
    /// The mangled name, without `.kd`.
    pub mangled: Arc<str>,
    demangled: OnceLock<String>,
}

impl Symbol {
    /// The demangled name.
    pub fn name(&self) -> &str {
        if self.mangled.starts_with("_Z") {
            self.demangled.get_or_init(|| demangle(&self.mangled))
        } else {
            &self.mangled
        }
    }
}

/// Every rank loads the same tens of thousands of names. They are long, so each is hashed once.
#[derive(Default)]
pub(crate) struct Interner(FxHashMap<u64, Arc<str>>);

impl Interner {
    fn symbol(&mut self, name: &str) -> Symbol {
        let mangled = match self.0.entry(FxBuildHasher.hash_one(name)) {
            Vacant(place) => place.insert(name.into()).clone(),
            Occupied(known) if **known.get() == *name => known.get().clone(),
            // Two names have one hash, and the second is not shared.
            Occupied(_) => name.into(),
        };
        Symbol {
            mangled,
            demangled: OnceLock::new(),
        }
    }
}

/// A code object that was loaded.
pub struct Object {
    /// What was recorded at the load.
    pub load: entry::Object,
    /// When it was unloaded.
    pub unloaded: Option<u64>,
    /// The target that it was built for.
    pub target: Option<Target>,
    /// Its code object version.
    pub version: Option<u32>,
    /// The file that it came from, if that is known.
    pub file: Option<String>,
    /// The metadata notes that describe its launched kernels, as MessagePack.
    notes: Vec<Vec<u8>>,
    /// What those say, by symbol. They are parsed when that is first asked for.
    described: OnceLock<FxHashMap<String, metadata::Kernel>>,
}

impl Object {
    fn new(load: entry::Object) -> Self {
        let header = &load.header[..];
        let elf = Elf::new(Region::new(&header, header.len() as u64)).ok();
        Self {
            unloaded: None,
            target: elf.map(|elf| elf.target()),
            version: elf.map(|elf| elf.version()),
            file: path_in(&load.uri),
            notes: Vec::new(),
            described: OnceLock::new(),
            load,
        }
    }

    fn parse_notes(&self) -> FxHashMap<String, metadata::Kernel> {
        let mut kernels = FxHashMap::default();
        for note in &self.notes {
            for kernel in metadata::parse_note(note).unwrap_or_default() {
                kernels.insert(kernel.symbol().into(), kernel);
            }
        }
        kernels
    }

    /// Its file, or else the loader's URI.
    pub fn label(&self) -> &str {
        self.file.as_deref().unwrap_or(&self.load.uri)
    }
}

/// A kernel of a loaded code object.
pub struct Kernel {
    /// Its ID in the process.
    pub id: u32,
    /// Its code object's ID.
    pub object: u32,
    /// Its name.
    pub symbol: Symbol,
    /// Its descriptor, if it was launched.
    pub descriptor: Option<Descriptor>,
    /// Whether it was launched.
    pub launched: bool,
}

/// What a host address has stood for since some time.
struct Registration {
    time: u64,
    /// The place in [`Code::modules`] of the module that it was registered in.
    module: Option<usize>,
    symbol: Symbol,
}

/// What one process loaded and registered.
#[derive(Default)]
pub struct Code {
    /// Code objects by ID.
    pub objects: BTreeMap<u32, Object>,
    /// Kernels by ID.
    pub kernels: BTreeMap<u32, Kernel>,
    /// Fat binaries and modules, each with the time of its removal.
    pub modules: Vec<(entry::Module, Option<u64>)>,
    /// By address. One address has several if a module is unloaded and another takes its place.
    registrations: FxHashMap<u64, Vec<Registration>>,
    /// The place in `modules` of each that has not been removed, by its handle.
    open_modules: FxHashMap<u64, usize>,
}

/// The path in a `file://` URI.
fn path_in(uri: &str) -> Option<String> {
    let escaped = uri.strip_prefix("file://")?.split(['#', '?']).next()?;
    let mut parts = escaped.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, plain) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(plain.as_bytes());
    }
    Some(String::from_utf8_lossy(&bytes).into())
}

/// Reading a process's entries.
impl Code {
    /// Takes in an entry. One that is about something else, or about a lost entry, is ignored.
    pub(crate) fn add(&mut self, entry: Entry, names: &mut Interner) {
        match entry {
            Entry::Object(load) => {
                self.objects.insert(load.id, Object::new(load));
            }
            Entry::Unload(unload) => {
                if let Some(object) = self.objects.get_mut(&unload.object) {
                    object.unloaded = Some(unload.time);
                }
            }
            Entry::Metadata(note) => {
                if let Some(object) = self.objects.get_mut(&note.object) {
                    object.notes.push(note.bytes);
                    object.described.take();
                }
            }
            Entry::Kernel(loaded) => {
                let kernel = Kernel {
                    id: loaded.id,
                    object: loaded.object,
                    symbol: names.symbol(&loaded.symbol),
                    descriptor: None,
                    launched: false,
                };
                self.kernels.insert(kernel.id, kernel);
            }
            Entry::Descriptor(descriptor) => {
                if let Some(kernel) = self.kernels.get_mut(&descriptor.kernel) {
                    kernel.descriptor = Descriptor::parse(&descriptor.bytes);
                    kernel.launched = true;
                }
            }
            Entry::Module(module) => {
                self.open_modules.insert(module.handle, self.modules.len());
                self.modules.push((module, None));
            }
            Entry::ModuleGone(gone) => {
                if let Some(index) = self.open_modules.remove(&gone.handle) {
                    let (_module, removed) = &mut self.modules[index];
                    *removed = Some(gone.time);
                }
            }
            Entry::Registered(registered) => self.register(registered, names),
            _ => {}
        }
    }

    pub(crate) fn register(&mut self, registered: entry::Registered, names: &mut Interner) {
        let module = self.open_modules.get(&registered.module).copied();
        let earlier = self.registrations.entry(registered.address).or_default();
        // Programs look one kernel up again and again.
        let is_repeat = earlier
            .last()
            .is_some_and(|last| last.module == module && *last.symbol.mangled == registered.symbol);
        if !is_repeat {
            earlier.push(Registration {
                time: registered.time,
                module,
                symbol: names.symbol(&registered.symbol),
            });
        }
    }

    /// HIP hands most objects to the loader in memory. Where it was asked for one of an object's
    /// kernels in only one module of the time, that module's file is the object's.
    pub(crate) fn find_files(&mut self) {
        let launched = || self.kernels.values().filter(|kernel| kernel.launched);

        let mut modules_of: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for kernel in launched() {
            modules_of.insert(&kernel.symbol.mangled, Vec::new());
        }
        for registration in self.registrations.values().flatten() {
            if let Some(module) = registration.module
                && let Some(modules) = modules_of.get_mut(&*registration.symbol.mangled)
            {
                modules.push(module);
            }
        }

        for kernel in launched() {
            if let Some(object) = self.objects.get_mut(&kernel.object)
                && object.file.is_none()
            {
                let indices = &modules_of[&*kernel.symbol.mangled];
                let candidates = indices.iter().map(|index| &self.modules[*index]);
                object.file = only_file_during(object, candidates);
            }
        }
    }

    /// A forked child knows the addresses that its parent had registered.
    pub(crate) fn inherited(&self, until: u64) -> Vec<entry::Registered> {
        let mut inherited = Vec::new();
        for (address, registrations) in &self.registrations {
            for registration in registrations {
                if registration.time <= until {
                    inherited.push(entry::Registered {
                        address: *address,
                        module: 0,
                        time: registration.time,
                        symbol: registration.symbol.mangled.to_string(),
                    });
                }
            }
        }
        inherited
    }
}

/// The file of those modules that were there while an object was, if they all have the same one.
fn only_file_during<'a>(
    object: &Object,
    modules: impl Iterator<Item = &'a (entry::Module, Option<u64>)>,
) -> Option<String> {
    let mut file: Option<&String> = None;
    for (module, removed) in modules {
        let left_before = removed.is_some_and(|removed| removed < object.load.time);
        let came_after = object.unloaded.is_some_and(|time| time < module.time);
        if left_before || came_after {
            continue;
        }
        if file.is_some_and(|file| *file != module.path) {
            return None;
        }
        file = Some(&module.path);
    }
    file.filter(|file| !file.is_empty()).cloned()
}

/// What can be asked once the entries are read.
impl Code {
    /// The kernel or variable that a host address or handle stood for at some time.
    pub fn registered(&self, address: u64, time: u64) -> Option<&Symbol> {
        let all = self.registrations.get(&address)?.iter();
        let latest = all
            .filter(|registration| registration.time <= time)
            .max_by_key(|registration| registration.time)?;
        Some(&latest.symbol)
    }

    /// The module in which a host address was last registered.
    pub fn module_of(&self, address: u64) -> Option<&entry::Module> {
        let latest = self.registrations.get(&address)?.last()?;
        let (module, _removed) = self.modules.get(latest.module?)?;
        Some(module)
    }

    /// A kernel's code object.
    pub fn object_of(&self, kernel: &Kernel) -> Option<&Object> {
        self.objects.get(&kernel.object)
    }

    /// What the compiler says about a kernel that was launched.
    pub fn metadata(&self, kernel: &Kernel) -> Option<&metadata::Kernel> {
        let object = self.object_of(kernel)?;
        let described = object.described.get_or_init(|| object.parse_notes());
        described.get(&*kernel.symbol.mangled)
    }

    /// Whether an address is in a code object on a device, as that of a device variable is.
    pub(crate) fn holds(&self, address: u64) -> bool {
        let mut loads = self.objects.values().map(|object| &object.load);
        loads.any(|load| address.wrapping_sub(load.address) < load.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code_of(entries: impl IntoIterator<Item = Entry>) -> Code {
        let mut code = Code::default();
        let mut names = Interner::default();
        for entry in entries {
            code.add(entry, &mut names);
        }
        code.find_files();
        code
    }

    /// A module that is loaded at some time, and registers a kernel at the address 0x10.
    fn module(handle: u64, time: u64, path: &str, symbol: &str) -> [Entry; 2] {
        let module = entry::Module {
            handle,
            time,
            path: path.into(),
            ..entry::Module::default()
        };
        let registered = entry::Registered {
            address: 0x10,
            module: handle,
            time,
            symbol: symbol.into(),
        };
        [module.into(), registered.into()]
    }

    /// The file that is found for an object that is loaded at the time 50, and launches `scale`.
    fn file_found(earlier: &[&[Entry]]) -> Option<String> {
        let object = entry::Object {
            time: 50,
            ..entry::Object::default()
        };
        let kernel = entry::Kernel {
            symbol: "scale".into(),
            ..entry::Kernel::default()
        };
        let launch = entry::Descriptor::default();

        let mut entries = earlier.concat();
        entries.extend([object.into(), kernel.into(), launch.into()]);
        code_of(entries).objects[&0].file.clone()
    }

    #[test]
    fn a_file_uri_is_unescaped() {
        let path = path_in("file:///a%20b/lib.so#offset=8&size=9");
        assert_eq!(path.unwrap(), "/a b/lib.so");
        assert_eq!(path_in("memory://7#offset=0x10"), None);
        assert_eq!(path_in("file:///cut%2"), None);
    }

    #[test]
    fn an_address_stands_for_what_was_last_registered_before() {
        let code = code_of([module(1, 10, "a.so", "old"), module(2, 20, "b.so", "new")].concat());
        let name_at = |time| code.registered(0x10, time).map(Symbol::name);

        assert_eq!(name_at(9), None);
        assert_eq!(name_at(19), Some("old"));
        assert_eq!(name_at(20), Some("new"));
        assert_eq!(code.module_of(0x10).unwrap().path, "b.so");
        assert_eq!(code.inherited(15).len(), 1);
    }

    #[test]
    fn an_object_gets_a_file_only_if_one_module_can_have_held_it() {
        let first = module(1, 10, "a.so", "scale");
        let second = module(2, 30, "b.so", "scale");
        let first_gone = [entry::ModuleGone {
            handle: 1,
            time: 20,
        }
        .into()];

        assert_eq!(file_found(&[&first]).unwrap(), "a.so");
        assert_eq!(file_found(&[&first, &second]), None);
        assert_eq!(file_found(&[&first, &first_gone, &second]).unwrap(), "b.so");
    }
}
