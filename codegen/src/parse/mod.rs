//! Reads installed headers into a model.
//!
//! `compiler` runs libclang, `declarations` indexes what it finds, and `types` translates C's types.
//! On top of those, `hsa`, `hip` and `library` each know where one kind of API keeps its functions.

mod compiler;
mod declarations;
mod hip;
mod hsa;
mod library;
mod types;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use hsatap_format::schema::Definition;

use self::compiler::{Compiler, Language, find_under};
use self::declarations::{Declarations, Enums};
use self::types::Types;
use crate::model::domains::{Domains, HIP, HSA};
use crate::model::{Model, Release, read_text, words_of};

pub use library::parse_library;

const HSA_SOURCE: &str = include_str!("../../sources/hsa.h");
const HIP_SOURCE: &str = include_str!("../../sources/hip.h");

/// Builds the model of the ROCm under `prefix`, the folder that holds `include` and `lib`.
pub fn parse(prefix: &Path) -> Result<Model> {
    Ok(parse_release(&[prefix.into()], None)?.model)
}

/// Builds the model of a release whose parts lie under several prefixes. The first prefix that has
/// a part gives it. `supplements` is a folder of our declarations of what those parts lack.
pub fn parse_release(prefixes: &[PathBuf], supplements: Option<&Path>) -> Result<Release> {
    let hip_prefix = find_under(prefixes, "include/hip")?.join("../..");
    let compiler = Compiler::new(prefixes, &[HSA, HIP])?;
    let index = compiler.index();
    let mut model = Model::default();
    let mut types = Types::default();

    let source = with_supplement(HSA_SOURCE, supplements, "hsa.h")?;
    let hsa_unit = compiler.compile(&index, &source, Language::Cpp)?;
    let hsa_declarations = Declarations::of(&hsa_unit);
    hsa::read(&hsa_declarations, &mut types, &mut model)?;

    let source = with_supplement(HIP_SOURCE, supplements, "hip.h")?;
    let hip_unit = compiler.compile(&index, &source, Language::Cpp)?;
    let hip_declarations = Declarations::of(&hip_unit);
    hip::read(&hip_declarations, &hip_prefix, &mut types, &mut model)?;
    let hip_version = hip::version(&hip_declarations)?;

    model.types = types.definitions;
    add_constants(&mut model, &hsa_declarations.supplement.constants)?;
    add_constants(&mut model, &hip_declarations.supplement.constants)?;

    let domains = Domains::built_in()?;
    let source = domains.named(HSA)?.includes() + &domains.named(HIP)?.includes();
    let public_unit = compiler.compile(&index, &source, Language::C)?;
    model.public_types = public_types(&model, &Declarations::of(&public_unit));

    Ok(Release { model, hip_version })
}

fn with_supplement(source: &str, supplements: Option<&Path>, name: &str) -> Result<String> {
    let mut source = source.to_string();
    if let Some(path) = supplements.map(|folder| folder.join(name))
        && path.exists()
    {
        source += &read_text(&path)?;
    }
    Ok(source)
}

/// Adds a supplement's constants to the model's enums.
fn add_constants(model: &mut Model, additions: &Enums) -> Result<()> {
    for (enum_name, constants) in additions {
        let Some(Definition::Enum { values, .. }) = model.types.get_mut(enum_name) else {
            bail!("no signature uses an enum {enum_name}");
        };
        for (name, value) in constants {
            // A value is printed by its first name, so a new one goes before an older alias.
            let alias = values.iter().position(|(_, other)| other == value);
            values.insert(alias.unwrap_or(values.len()), (name.clone(), *value));
        }
    }
    Ok(())
}

/// The typedefs in a model's signatures that a plugin gets by including the public headers.
fn public_types(model: &Model, public: &Declarations) -> BTreeSet<String> {
    model
        .functions
        .values()
        .flat_map(|function| &function.spellings)
        .flat_map(|spelling| words_of(spelling))
        .filter(|word| public.is_typedef(word))
        .map(String::from)
        .collect()
}
