//! A process's code objects and kernels, and the names behind its host addresses.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::hash::BuildHasher;
use std::rc::Rc;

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
    pub mangled: Rc<str>,
    demangled: OnceCell<String>,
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
pub(crate) struct Interner(FxHashMap<u64, Rc<str>>);

impl Interner {
    fn symbol(&mut self, name: &str) -> Symbol {
        let mangled = match self.0.entry(FxBuildHasher.hash_one(name)) {
            Vacant(place) => place.insert(name.into()).clone(),
            Occupied(known) if **known.get() == *name => known.get().clone(),
            Occupied(_) => name.into(),
        };
        Symbol {
            mangled,
            demangled: OnceCell::new(),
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
    notes: Vec<Vec<u8>>,
    described: OnceCell<FxHashMap<String, metadata::Kernel>>,
}

impl Object {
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

/// What one process loaded and registered.
#[derive(Default)]
pub struct Code {
    /// Code objects by ID.
    pub objects: BTreeMap<u32, Object>,
    /// Kernels by ID.
    pub kernels: BTreeMap<u32, Kernel>,
    /// Fat binaries and modules, each with the time of its removal.
    pub modules: Vec<(entry::Module, Option<u64>)>,
    /// For each address, what it has stood for: since when, in which module, and the name.
    registered: FxHashMap<u64, Vec<(u64, u64, Symbol)>>,
    open_modules: FxHashMap<u64, usize>,
}

/// The path in a `file://` URI.
fn path_in(uri: &str) -> Option<String> {
    let mut parts = uri
        .strip_prefix("file://")?
        .split(['#', '?'])
        .next()?
        .split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(part.get(..2)?, 16).ok()?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    Some(String::from_utf8_lossy(&bytes).into())
}

impl Code {
    /// Takes in an entry, or gives it back if it is about something else.
    pub(crate) fn add(&mut self, entry: Entry, names: &mut Interner) -> Option<Entry> {
        match entry {
            Entry::Object(load) => {
                let header = &load.header[..];
                let elf = Elf::new(Region::new(&header, header.len() as u64)).ok();
                let (target, version) = (elf.map(|elf| elf.target()), elf.map(|elf| elf.version()));
                let (file, notes, described) = (path_in(&load.uri), Vec::new(), OnceCell::new());
                self.objects.insert(
                    load.id,
                    Object {
                        load,
                        unloaded: None,
                        target,
                        version,
                        file,
                        notes,
                        described,
                    },
                );
            }
            Entry::Unload(unload) => {
                self.objects.get_mut(&unload.object)?.unloaded = Some(unload.time)
            }
            Entry::Metadata(note) => self.objects.get_mut(&note.object)?.notes.push(note.bytes),
            Entry::Kernel(entry::Kernel {
                id, object, symbol, ..
            }) => {
                self.kernels.insert(
                    id,
                    Kernel {
                        id,
                        object,
                        symbol: names.symbol(&symbol),
                        descriptor: None,
                        launched: false,
                    },
                );
            }
            Entry::Descriptor(found) => {
                let kernel = self.kernels.get_mut(&found.kernel)?;
                (kernel.descriptor, kernel.launched) = (Descriptor::parse(&found.bytes), true);
            }
            Entry::Module(module) => {
                self.open_modules.insert(module.handle, self.modules.len());
                self.modules.push((module, None));
            }
            Entry::ModuleGone(gone) => {
                self.modules[self.open_modules.remove(&gone.handle)?].1 = Some(gone.time)
            }
            Entry::Registered(entry::Registered {
                address,
                module,
                time,
                symbol,
            }) => {
                let meanings = self.registered.entry(address).or_default();
                let module = self
                    .open_modules
                    .get(&module)
                    .map_or(u64::MAX, |place| *place as u64);
                if meanings
                    .last()
                    .is_none_or(|last| last.1 != module || *last.2.mangled != symbol)
                {
                    meanings.push((time, module, names.symbol(&symbol)));
                }
            }
            other => return Some(other),
        }
        None
    }

    /// HIP hands most objects to the loader in memory. Where it was asked for one of an object's
    /// kernels in only one module of the time, that module's file is the object's.
    pub(crate) fn find_files(&mut self) {
        let launched = self.kernels.values().filter(|kernel| kernel.launched);
        let mut modules_of: FxHashMap<&str, Vec<&(entry::Module, Option<u64>)>> = launched
            .map(|kernel| (&*kernel.symbol.mangled, Vec::new()))
            .collect();
        for (_, module, symbol) in self.registered.values().flatten() {
            if let Some(modules) = modules_of.get_mut(&*symbol.mangled) {
                modules.extend(self.modules.get(*module as usize));
            }
        }
        for kernel in self.kernels.values().filter(|kernel| kernel.launched) {
            let Some(object) = self
                .objects
                .get_mut(&kernel.object)
                .filter(|o| o.file.is_none())
            else {
                continue;
            };
            let all = modules_of
                .get(&*kernel.symbol.mangled)
                .into_iter()
                .flatten();
            let mut paths = all
                .filter(|(_, gone)| gone.is_none_or(|gone| gone >= object.load.time))
                .filter(|(module, _)| {
                    object
                        .unloaded
                        .is_none_or(|unloaded| module.time <= unloaded)
                })
                .map(|(module, _)| &module.path);
            object.file = paths
                .next()
                .filter(|first| !first.is_empty() && paths.all(|path| path == *first))
                .cloned();
        }
    }

    /// A forked child knows the addresses that its parent had registered.
    pub(crate) fn inherited(&self, until: u64) -> Vec<entry::Registered> {
        let all = self
            .registered
            .iter()
            .flat_map(|(address, meanings)| meanings.iter().map(move |m| (*address, m)));
        all.filter(|(_, meaning)| meaning.0 <= until)
            .map(|(address, (time, _, symbol))| entry::Registered {
                address,
                module: 0,
                time: *time,
                symbol: symbol.mangled.to_string(),
            })
            .collect()
    }

    /// The kernel or variable that a host address or handle stood for at some time.
    pub fn registered(&self, address: u64, time: u64) -> Option<&Symbol> {
        let meanings = self
            .registered
            .get(&address)?
            .iter()
            .filter(|meaning| meaning.0 <= time);
        meanings
            .max_by_key(|meaning| meaning.0)
            .map(|meaning| &meaning.2)
    }

    /// The module in which a host address was last registered.
    pub fn module_of(&self, address: u64) -> Option<&entry::Module> {
        Some(
            &self
                .modules
                .get(self.registered.get(&address)?.last()?.1 as usize)?
                .0,
        )
    }

    /// A kernel's code object.
    pub fn object_of(&self, kernel: &Kernel) -> Option<&Object> {
        self.objects.get(&kernel.object)
    }

    /// What the compiler says about a kernel that was launched.
    pub fn metadata(&self, kernel: &Kernel) -> Option<&metadata::Kernel> {
        let object = self.object_of(kernel)?;
        let described = object.described.get_or_init(|| {
            let all = object
                .notes
                .iter()
                .flat_map(|note| metadata::parse_note(note).unwrap_or_default());
            all.map(|kernel| (kernel.symbol().into(), kernel)).collect()
        });
        described.get(&*kernel.symbol.mangled)
    }
}
