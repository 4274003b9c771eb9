//! Reads the headers and libraries of one ROCm installation into a model.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clang::diagnostic::Severity;
use clang::{Clang, Entity, EntityKind, Index, TranslationUnit, Type, Unsaved};
use hsatap_format::schema::array_parts;
use object::{Object, ObjectSymbol, SymbolKind};

use crate::model::{Declaration, Model, Release, Table};
use crate::types::{Types, documented_type};

const CPP: [&str; 3] = ["-xc++", "-std=c++17", "-DAMD_INTERNAL_BUILD"];
const C: [&str; 3] = ["-xc", "-std=c11", "-UAMD_INTERNAL_BUILD"];
const HSA_SOURCE: &str = include_str!("../hsa_source.h");
const HIP_SOURCE: &str = include_str!("../hip_source.h");
/// What our C headers include.
pub const PUBLIC_HSA: &str =
    "#include <hsa/hsa.h>\n#include <hsa/hsa_ext_amd.h>\n#include <hsa/hsa_ext_image.h>\n";
pub const PUBLIC_HIP: &str = "#include <hip/hip_runtime_api.h>\n";
const OUR_NAMESPACES: [&str; 3] = ["undeclared", "mangled", "more_functions"];

/// Builds the model of the ROCm under `prefix`, the folder that holds `include` and `lib`.
pub fn parse(prefix: &Path) -> Result<Model> {
    Ok(parse_release(&[prefix.into()], None)?.model)
}

/// Builds the model of a release whose parts lie under several prefixes. The first prefix that has
/// a part gives it. `supplements` is a folder of our declarations of what those parts lack.
pub fn parse_release(prefixes: &[PathBuf], supplements: Option<&Path>) -> Result<Release> {
    let find = |part: &str| {
        let mut paths = prefixes.iter().map(|prefix| prefix.join(part));
        paths
            .find(|path| path.exists())
            .with_context(|| format!("no prefix has {part}"))
    };
    let include = [find("include/hsa")?, find("include/hip")?];
    let prefix = &include[1].join("../..");
    let supplement = |name: &str| match supplements.map(|folder| folder.join(name)) {
        Some(path) if path.exists() => fs::read_to_string(path),
        _ => Ok(String::new()),
    };
    let clang = Clang::new().map_err(|error| anyhow!("cannot load libclang: {error}"))?;
    let index = Index::new(&clang, false, false);
    let mut model = Model::default();
    let mut types = Types::default();

    let unit = compile(
        &index,
        &include,
        &[HSA_SOURCE, &supplement("hsa.h")?].concat(),
        CPP,
    )?;
    let declared = Declarations::of(&unit);
    read_hsa(&declared, &mut types, &mut model)?;
    let hsa_constants = declared.more_constants;

    let unit = compile(
        &index,
        &include,
        &[HIP_SOURCE, &supplement("hip.h")?].concat(),
        CPP,
    )?;
    let declared = Declarations::of(&unit);
    let mut missing = Vec::new();
    let roctx = declared
        .functions
        .keys()
        .filter(|name| name.starts_with("roctx"))
        .cloned();
    for symbol in exports(&find_hip(prefix)?)?
        .into_iter()
        .chain(roctx)
        .chain(declared.more_functions.clone())
    {
        let Some(function) = declared.functions.get(&symbol) else {
            missing.push(symbol);
            continue;
        };
        let api = if symbol.starts_with("roctx") {
            "roctx"
        } else {
            "hip"
        };
        let name = if symbol.starts_with("_Z") {
            function.get_name()
        } else {
            None
        };
        let name = name.unwrap_or_else(|| symbol.clone());
        model
            .functions
            .insert(symbol, declaration(api, name, *function, &mut types)?);
    }
    ensure!(
        missing.is_empty(),
        "HIP exports functions that no header declares; add them to hip_source.h: {}",
        missing.join(" ")
    );
    model.types = types.definitions;
    for (name, constants) in hsa_constants.iter().chain(&declared.more_constants) {
        let Some(hsatap_format::schema::Definition::Enum { values, .. }) =
            model.types.get_mut(name)
        else {
            bail!("no signature uses an enum {name}");
        };
        for constant in constants {
            let place = values.iter().position(|known| known.1 == constant.1);
            values.insert(place.unwrap_or(values.len()), constant.clone());
        }
    }
    let hip_version = declared
        .constant("supplemented_version")
        .or(declared.constant("header_version"))
        .context("HIP states no version")?;
    model.hip_tables = ["HipDispatchTable", "HipCompilerDispatchTable"]
        .iter()
        .filter_map(|name| hip_table(&declared, name))
        .collect();
    for table in &mut model.hip_tables {
        declared.add_slots(&table.name, &mut table.slots)?;
    }

    let unit = compile(&index, &include, &[PUBLIC_HSA, PUBLIC_HIP].concat(), C)?;
    let public = Declarations::of(&unit);
    let spellings = model
        .functions
        .values()
        .flat_map(|function| &function.spellings);
    let words = spellings
        .flat_map(|spelling| spelling.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    model.public_types = words
        .filter(|word| {
            public
                .ty(word)
                .is_some_and(|_| public.named[*word].get_kind() == EntityKind::TypedefDecl)
        })
        .map(String::from)
        .collect();
    Ok(Release { model, hip_version })
}

fn compile<'i>(
    index: &'i Index,
    include: &[PathBuf; 2],
    source: &str,
    language: [&str; 3],
) -> Result<TranslationUnit<'i>> {
    // The folder may be another system's /usr/include, with a C library that does not go with
    // this machine's C++ library. Only ROCm's own folders are taken from it.
    let view = std::env::temp_dir().join(format!("hsatap-codegen-{}", std::process::id()));
    fs::create_dir(&view).with_context(|| view.display().to_string())?;
    for (folder, path) in ["hsa", "hip"].into_iter().zip(include) {
        std::os::unix::fs::symlink(fs::canonicalize(path)?, view.join(folder))?;
    }
    let mut arguments: Vec<String> = language.map(String::from).into();
    arguments.push("-D__HIP_PLATFORM_AMD__".into());
    arguments.extend([&view, &view.join("hsa")].map(|path| format!("-I{}", path.display())));
    let unit = index
        .parser("source.h")
        .arguments(&arguments)
        .unsaved(&[Unsaved::new("source.h", source)])
        .skip_function_bodies(true)
        .detailed_preprocessing_record(true)
        .parse();
    let problem = unit.as_ref().ok().and_then(|unit| {
        let errors = unit.get_diagnostics().into_iter();
        errors
            .filter(|d| d.get_severity() >= Severity::Error)
            .map(|d| d.to_string())
            .next()
    });
    fs::remove_dir_all(&view)?;
    match problem {
        Some(problem) => bail!("{problem}"),
        None => Ok(unit?),
    }
}

/// The top-level declarations of a translation unit.
#[derive(Default)]
struct Declarations<'u> {
    /// By symbol.
    functions: BTreeMap<String, Entity<'u>>,
    /// Structs, typedefs and constants, by name.
    named: BTreeMap<String, Entity<'u>>,
    /// The functions that a supplement adds.
    more_functions: Vec<String>,
    /// The slots that a supplement adds to each table.
    more_slots: BTreeMap<String, Vec<(String, i64)>>,
    /// The constants that a supplement adds to each enum.
    more_constants: BTreeMap<String, Vec<(String, i64)>>,
}

impl<'u> Declarations<'u> {
    fn of(unit: &'u TranslationUnit) -> Self {
        Self::within(unit.get_entity())
    }

    fn within(parent: Entity<'u>) -> Self {
        let mut found = Self::default();
        found.visit(parent);
        found
    }

    /// Appends the slots that a supplement adds to a table.
    fn add_slots(&self, table: &str, slots: &mut Vec<String>) -> Result<()> {
        for (slot, index) in self.more_slots.get(table).into_iter().flatten() {
            ensure!(
                *index == slots.len() as i64,
                "{slot} is not the next slot of {table}"
            );
            slots.push(slot.clone());
        }
        Ok(())
    }

    fn visit(&mut self, parent: Entity<'u>) {
        for child in parent.get_children() {
            match (child.get_kind(), child.get_name()) {
                (EntityKind::LinkageSpec | EntityKind::UnexposedDecl, _) => self.visit(child),
                (EntityKind::Namespace, Some(name)) if OUR_NAMESPACES.contains(&&*name) => {
                    if name == "more_functions" {
                        self.more_functions = Self::within(child).functions.into_keys().collect();
                    }
                    self.visit(child)
                }
                (EntityKind::Namespace, Some(name)) if name == "more_slots" => {
                    self.more_slots = enums_in(child)
                }
                (EntityKind::Namespace, Some(name)) if name == "more_constants" => {
                    self.more_constants = enums_in(child)
                }
                (EntityKind::FunctionDecl, _) => {
                    if let Some(symbol) = child.get_mangled_name() {
                        self.functions.entry(symbol).or_insert(child);
                    }
                }
                (
                    EntityKind::StructDecl | EntityKind::TypedefDecl | EntityKind::VarDecl,
                    Some(name),
                ) => {
                    self.named.insert(name, child);
                }
                _ => {}
            }
        }
    }

    fn ty(&self, name: &str) -> Option<Type<'u>> {
        self.named.get(name)?.get_type()
    }

    fn constant(&self, name: &str) -> Option<u32> {
        match self.named.get(name)?.evaluate()? {
            clang::EvaluationResult::SignedInteger(value) => value.try_into().ok(),
            _ => None,
        }
    }
}

fn enums_in(namespace: Entity) -> BTreeMap<String, Vec<(String, i64)>> {
    let mut enums = BTreeMap::new();
    for child in namespace.get_children() {
        enums.insert(
            child.get_name().unwrap_or_default(),
            Types::default().constants(child),
        );
    }
    enums
}

/// The export that each slot serves.
fn hip_table(declared: &Declarations, name: &str) -> Option<Table> {
    let slots = declared
        .ty(name)?
        .get_fields()?
        .into_iter()
        .skip(1)
        .filter_map(|field| field.get_name());
    // This one slot kept its name when it took the newer struct.
    let export = |slot: String| {
        slot.replace("hipChooseDevice_fn", "hipChooseDeviceR0600")
            .trim_end_matches("_fn")
            .into()
    };
    Some(Table {
        name: name.into(),
        major: None,
        slots: slots.map(export).collect(),
    })
}

fn read_hsa(declared: &Declarations, types: &mut Types, model: &mut Model) -> Result<()> {
    model.root_major = declared.constant("major_of_root");
    model.hsa_interface = declared
        .constant("interface_version")
        .context("HSA states no version")?;
    let root = declared.ty("HsaApiTable").and_then(|ty| ty.get_fields());
    for member in root
        .context("hsa_api_trace.h has no HsaApiTable")?
        .iter()
        .skip(1)
    {
        let name = member
            .get_name()
            .unwrap_or_default()
            .trim_end_matches('_')
            .to_string();
        let fields = member
            .get_type()
            .and_then(|ty| ty.get_pointee_type()?.get_fields());
        let mut slots = Vec::new();
        for field in fields
            .with_context(|| format!("{name} is not a table"))?
            .iter()
            .skip(1)
        {
            let slot = field
                .get_name()
                .unwrap_or_default()
                .trim_end_matches("_fn")
                .to_string();
            let offset = field.get_offset_of_field()? / 8;
            ensure!(
                offset == 16 + 8 * slots.len(),
                "{slot} is at {offset}, not in the next slot"
            );
            let function = slot_function(declared, *field, &slot)
                .with_context(|| format!("slot {slot} has no declaration"))?;
            let declaration = declaration("hsa", slot.clone(), function, types)?;
            model.functions.insert(slot.clone(), declaration);
            slots.push(slot);
        }
        let from_headers = slots.len();
        let table_type = member
            .get_type()
            .and_then(|ty| ty.get_pointee_type())
            .context("no table")?;
        declared.add_slots(&table_type.get_display_name(), &mut slots)?;
        for slot in &slots[from_headers..] {
            let function = declared
                .functions
                .get(slot)
                .with_context(|| format!("slot {slot} has no declaration"))?;
            model.functions.insert(
                slot.clone(),
                declaration("hsa", slot.clone(), *function, types)?,
            );
        }
        let major = declared.constant(&format!("major_of_{name}"));
        model.tables.push(Table { name, major, slots });
    }

    // Some attribute enums and event structs appear in no signature.
    for (name, entity) in &declared.named {
        let wanted = name.ends_with("_info_t") || name.starts_with("hsa_amd_event_scratch");
        if let (true, true, Some(ty)) = (name.starts_with("hsa_"), wanted, entity.get_type()) {
            types.of_value(ty, name);
        }
    }
    for (constant, doc) in std::mem::take(&mut types.constant_docs) {
        let Some(c_type) = documented_type(&doc) else {
            continue;
        };
        let (element, suffix) = match array_parts(&c_type) {
            Some((element, count)) => (element, format!("[{count}]")),
            None => (c_type.as_str(), String::new()),
        };
        let element = match element {
            "bool" | "char" => Some(element.to_string()),
            name => declared.ty(name).map(|ty| types.of_value(ty, name)),
        };
        if let Some(element) = element.filter(|element| element != "char" || !suffix.is_empty()) {
            model.attributes.insert(constant, element + &suffix);
        }
    }
    Ok(())
}

/// The function that a slot's type names, or else the typedef that it has.
fn slot_function<'u>(all: &Declarations<'u>, field: Entity<'u>, slot: &str) -> Option<Entity<'u>> {
    let shown = field.get_type()?.get_display_name();
    let name = shown
        .strip_prefix("decltype(")
        .and_then(|rest| rest.split(')').next());
    let name = name.unwrap_or(slot);
    let function = all
        .functions
        .values()
        .find(|f| f.get_name().as_deref() == Some(name));
    function.or_else(|| all.named.get(&shown)).copied()
}

fn declaration(api: &str, name: String, entity: Entity, types: &mut Types) -> Result<Declaration> {
    let ty = entity.get_type().context("no type")?.get_canonical_type();
    let ty = ty.get_pointee_type().unwrap_or(ty);
    ensure!(!ty.is_variadic(), "{name} is variadic");
    let children = entity.get_children();
    let mut declared = children
        .iter()
        .filter(|child| child.get_kind() == EntityKind::ParmDecl);
    let (mut params, mut spellings) = (Vec::new(), Vec::new());
    for (index, ty) in ty
        .get_argument_types()
        .unwrap_or_default()
        .into_iter()
        .enumerate()
    {
        let param = declared.next();
        params.push((
            param
                .and_then(Entity::get_name)
                .unwrap_or_else(|| format!("arg{index}")),
            types.of_param(ty),
        ));
        spellings.push(
            param
                .and_then(Entity::get_type)
                .unwrap_or(ty)
                .get_display_name(),
        );
    }
    let result = ty.get_result_type().context("no result type")?;
    spellings.push(
        entity
            .get_result_type()
            .unwrap_or(result)
            .get_display_name(),
    );
    Ok(Declaration {
        api: api.into(),
        name,
        result: types.of_param(result),
        params,
        spellings,
    })
}

fn find_hip(prefix: &Path) -> Result<PathBuf> {
    ["lib", "lib/x86_64-linux-gnu", "lib64"]
        .map(|folder| prefix.join(folder).join("libamdhip64.so"))
        .into_iter()
        .find(|path| path.exists())
        .with_context(|| format!("{}: no libamdhip64.so under lib", prefix.display()))
}

fn exports(library: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(library).with_context(|| library.display().to_string())?;
    let file = object::File::parse(&*bytes).with_context(|| library.display().to_string())?;
    let functions = file
        .dynamic_symbols()
        .filter(|s| s.is_definition() && s.kind() == SymbolKind::Text);
    // HIP also exports two half-float routines of the compiler's, which other libraries define too.
    let names = functions.filter_map(|symbol| symbol.name().ok());
    Ok(names
        .filter(|name| !name.starts_with("__gnu_"))
        .map(String::from)
        .collect())
}
