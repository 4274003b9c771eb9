//! Reads the `codegen` folder into the one value from which every file is emitted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hsatap_format::schema::Schema;

use super::domains::{Domain, Domains};
use super::ids::Ids;
use super::merge::{Merger, Signature};
use super::release::read_json;
use super::roles::Roles;
use super::tables::{HsaTable, check_hip_tables};
use super::{Model, Release, hip_versions, load_releases, read_text};

/// Everything that the emitters need.
pub struct Api {
    pub domains: Domains,
    pub ids: Ids,
    /// The ROCm versions, newest first. There is at least one.
    pub releases: Vec<Release>,
    /// The model of each library, by the name of its domain.
    pub libraries: BTreeMap<String, Model>,
    /// For each symbol its signatures, newest first.
    pub signatures: BTreeMap<String, Vec<Signature>>,
    pub schema: Schema,
    /// HSA's tables, in the order of the root table.
    pub hsa_tables: Vec<HsaTable>,
    /// For each major version of HIP but the oldest, a function that it was the first to export.
    pub hip_markers: BTreeMap<u32, String>,
}

impl Api {
    /// Reads the models and the hand-kept files in `folder`, and merges them.
    pub fn load(folder: &Path) -> Result<Self> {
        let read = |name: &str| read_text(&folder.join(name));
        let domains = Domains::parse(&read("domains.txt")?)?;
        let roles = Roles::parse(&read("roles.txt")?)?;
        let releases = load_releases(&folder.join("models"))?;
        let libraries = load_libraries(folder, &domains)?;

        let mut ids = Ids::parse(&read("ids.txt")?, &domains)?;
        let rocm_models = releases.iter().map(|release| &release.model);
        for model in rocm_models.chain(libraries.values()) {
            ids.assign(model, &domains)?;
        }

        // Libraries come last, so that adding one changes no op and no type's name.
        let mut merger = Merger::new(&roles, &ids);
        for release in &releases {
            merger.add_release(release)?;
        }
        for domain in domains.libraries() {
            merger.add_library(&domain.name, &libraries[&domain.name])?;
        }
        let merged = merger.finish()?;

        let newest = &releases.first().context("codegen/models is empty")?.model;
        let extra_layouts = read("layouts.txt")?;
        let mut hsa_tables = Vec::new();
        for table in &newest.tables {
            hsa_tables.push(HsaTable::collect(table, &releases, &extra_layouts)?);
        }
        check_hip_tables(&newest.hip_tables, &releases)?;

        Ok(Self {
            hip_markers: hip_versions::markers(&read("hip_versions.txt")?, &releases)?,
            domains,
            ids,
            releases,
            libraries,
            signatures: merged.signatures,
            schema: merged.schema,
            hsa_tables,
        })
    }

    pub fn newest(&self) -> &Release {
        &self.releases[0]
    }

    /// Every signature, by symbol and then from the newest.
    pub fn all_signatures(&self) -> impl Iterator<Item = &Signature> {
        self.signatures.values().flatten()
    }

    /// The signatures of one domain, in the same order.
    pub fn signatures_of(&self, domain: &Domain) -> Vec<&Signature> {
        self.all_signatures()
            .filter(|signature| signature.function.api == domain.name)
            .collect()
    }
}

/// Where a library's model is kept, under the `codegen` folder.
pub fn library_path(folder: &Path, domain: &Domain) -> PathBuf {
    folder.join(format!("models/libraries/{}.json", domain.name))
}

fn load_libraries(folder: &Path, domains: &Domains) -> Result<BTreeMap<String, Model>> {
    let mut libraries = BTreeMap::new();
    for domain in domains.libraries() {
        let name = &domain.name;
        let model = read_json(&library_path(folder, domain))
            .with_context(|| format!("`hsatap-codegen {name} PREFIX` makes the model of {name}"))?;
        libraries.insert(name.clone(), model);
    }
    Ok(libraries)
}
