//! The recipes of `docs/codegen.md`, followed on a copy of the generator's inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hsatap_codegen::model::{self, Declaration, Model};
use hsatap_codegen::{generate, project_root, regenerate, update_model};
use hsatap_format::ops::{Api, ID_LIMIT, OP_LIMIT};
use hsatap_format::schema::Schema;
use tempfile::TempDir;

/// A source tree that has only the `codegen` folder.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(TempDir::new().unwrap());
        let copied = Command::new("cp")
            .arg("-r")
            .arg(project_root().join("codegen"))
            .arg(tree.0.path())
            .status();
        assert!(copied.unwrap().success());
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn append(&self, name: &str, line: &str) {
        fs::write(self.path(name), self.read(name) + line + "\n").unwrap();
    }

    fn write_model(&self, name: &str, model: &impl serde::Serialize) {
        let path = self.path("codegen/models").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, model::to_lines(model).unwrap()).unwrap();
    }

    /// The generated files by their paths, or the error with all its causes.
    fn generate(&self) -> Result<BTreeMap<String, String>, String> {
        match generate(self.0.path()) {
            Ok(files) => Ok(files.into_iter().collect()),
            Err(error) => Err(format!("{error:#}")),
        }
    }

    fn parse_toy_library(&self) -> anyhow::Result<()> {
        update_model(self.0.path(), "toy", &[self.path("codegen/tests/toy")])
    }
}

/// Checks for some code in a file, wherever the printer has put spaces and line breaks.
#[track_caller]
fn assert_has_code(file: &str, code: &str) {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    assert!(squeeze(file).contains(&squeeze(code)), "no `{code}`");
}

fn schema_of(text: &str) -> Schema {
    serde_json::from_str(text).unwrap()
}

fn committed_schema() -> Schema {
    schema_of(hsatap_format::ops::SCHEMA)
}

/// The first ID of a new library that comes after `added` other new ones.
fn first_id(added: u16) -> u16 {
    ID_LIMIT.max(OP_LIMIT) + 1024 * added
}

/// The plugin bit of that library.
fn plugin_bit(added: u16) -> u32 {
    (Api::PLUGIN_BITS + 1).next_power_of_two().max(256) << added
}

fn add_entry(tree: &Tree, name: &str, added: u16, functions: &str) {
    let ids = format!("{}..{}", first_id(added), first_id(added + 1));
    let bit = plugin_bit(added);
    let entry = format!("{name} Toy {ids} {bit} lib{name}.so toy/toy.h {functions}");
    tree.append("codegen/domains.txt", &entry);
}

fn function_without_parameters(api: &str, name: &str) -> Declaration {
    Declaration {
        api: api.into(),
        name: name.into(),
        result: "void".into(),
        params: Vec::new(),
        spellings: vec!["void".into()],
    }
}

/// Adds a library with this many functions, without running libclang.
fn add_made_up_library(tree: &Tree, added: u16, function_count: usize) {
    let name = format!("toy{added}");
    add_entry(tree, &name, added, "*");

    let mut library = Model::default();
    for index in 0..function_count {
        let function = function_without_parameters(&name, &format!("{name}_{index}"));
        library.functions.insert(function.name.clone(), function);
    }
    tree.write_model(&format!("libraries/{name}.json"), &library);
}

#[test]
fn a_domain_takes_its_headers_its_roles_and_one_entry() {
    let tree = Tree::new();
    add_entry(&tree, "toy", 0, "toy*,-toyLog");
    tree.append("codegen/roles.txt", "status toyResult_t");
    tree.append("codegen/roles.txt", "toySend values in[count]");
    tree.parse_toy_library().unwrap();
    regenerate(tree.0.path()).unwrap();

    let mut added = schema_of(&tree.read("format/generated/schema.json")).functions;
    added.retain(|function| function.api == "toy");
    let names: Vec<&str> = added.iter().map(|function| &*function.name).collect();
    assert_eq!(names, ["toyOpen", "toySend"]);

    let bit = plugin_bit(0);
    let open_id = first_id(0);
    let send_id = open_id + 1;
    let send_op = added[1].op;
    let send_wrapper = format!(
        "wrapper!(toySend = {send_id} / {send_op}, (channel: u64, values: u64, count: u64) -> u32,
         Stream::None, if_zero, 1025, [input_list(values, 4, length(count))]);"
    );
    let expected_code = [
        ("tracer/generated/toy.rs", send_wrapper),
        (
            "tracer/generated/wrappers.rs",
            "include!(\"toy.rs\");".into(),
        ),
        (
            "tracer/generated/exports.rs",
            "toySend false [toySend since 0]".into(),
        ),
        (
            "format/generated/api_ids.rs",
            format!("toyOpen = {open_id},"),
        ),
        (
            "format/generated/domains.rs",
            format!("plugin_bit: {bit}, library: \"libtoy.so\""),
        ),
        (
            "plugin/generated/domains.rs",
            format!("pub const TOY: Self = Self({bit});"),
        ),
    ];
    for (path, code) in expected_code {
        assert_has_code(&tree.read(path), &code);
    }

    let plugin = format!(
        "#include <hsatap/toy_api.h>
         _Static_assert(HSATAP_DOMAIN_TOY == {bit}, \"\");
         _Static_assert(TOY_API_ID_toySend == {send_id}, \"\");
         const int* values(toy_api_data_t* data) {{ return data->args.toySend.values; }}"
    );
    fs::write(tree.path("plugin.c"), plugin).unwrap();
    let compiled = Command::new("gcc")
        .args(["-std=c11", "-Wall", "-Werror", "-fsyntax-only", "plugin.c"])
        .args(["-Iinclude", "-Icodegen/tests/toy/include", "-iquote"])
        .arg(project_root().join("include/hsatap"))
        .current_dir(tree.0.path())
        .output()
        .unwrap();
    assert!(compiled.status.success(), "{compiled:?}");
}

#[test]
fn a_function_that_cannot_be_wrapped_is_named() {
    let tree = Tree::new();
    add_entry(&tree, "toy", 0, "toy*");
    let error = tree.parse_toy_library().unwrap_err();
    assert_eq!(
        format!("{error:#}"),
        "`-toyLog` in domains.txt leaves this function out: toyLog is variadic"
    );
}

#[test]
fn eight_more_domains_change_no_id_no_op_and_no_header() {
    const LIBRARIES: u16 = 8;
    // Together they need more ops than the spare ones.
    const FUNCTIONS: usize = 100;

    let tree = Tree::new();
    for added in 0..LIBRARIES {
        add_made_up_library(&tree, added, FUNCTIONS);
    }
    let files = tree.generate().unwrap();

    assert!(files["codegen/ids.txt"].starts_with(&tree.read("codegen/ids.txt")));
    for domain in Api::ALL {
        let header = &files[&format!("include/hsatap/{}_api.h", domain.name())];
        assert!(header == domain.c_header(), "{domain:?}");
    }

    let before = committed_schema().functions;
    let mut after = schema_of(&files["format/generated/schema.json"]).functions;
    let ops: BTreeSet<u16> = after.iter().map(|function| function.op).collect();
    assert_eq!(ops.len(), before.len() + usize::from(LIBRARIES) * FUNCTIONS);
    assert!(ops.iter().all(|op| *op < OP_LIMIT));

    after.retain(|function| !function.api.starts_with("toy"));
    assert!(after == before);
}

#[test]
fn more_signatures_than_a_trace_can_name_are_refused() {
    let tree = Tree::new();
    for added in 0..4 {
        add_made_up_library(&tree, added, 1000);
    }
    let error = tree.generate().unwrap_err();
    assert!(
        error.ends_with("a trace cannot have more than 4096 signatures"),
        "{error}"
    );
}

#[test]
fn the_guard_against_a_newer_hip_goes_by_hips_own_version() {
    let tree = Tree::new();
    let mut releases = model::load_releases(&tree.path("codegen/models")).unwrap();
    let newest = &mut releases[0];
    let known_major = newest.hip_major();
    let exports = || Ok::<_, String>(tree.generate()?["tracer/generated/exports.rs"].clone());

    // A much later ROCm that still has the same HIP leaves the guard where it is.
    tree.write_model("99.0.json", newest);
    assert_has_code(
        &exports().unwrap(),
        &format!("NEWEST_MAJOR: u32 = {known_major};"),
    );

    // One with a new HIP moves it only once the tracer can recognise that HIP.
    let next_major = known_major + 1;
    let marker = function_without_parameters("hip", "hipBrandNew");
    newest.hip_version = 100 * next_major;
    newest.model.functions.insert(marker.name.clone(), marker);
    tree.write_model("99.0.json", newest);
    assert_eq!(
        exports().unwrap_err(),
        format!("hip_versions.txt names no function by which to recognise HIP {next_major}")
    );

    tree.append(
        "codegen/hip_versions.txt",
        &format!("{next_major} hipBrandNew"),
    );
    let code = exports().unwrap();
    assert_has_code(&code, &format!("NEWEST_MAJOR: u32 = {next_major};"));
    assert_has_code(&code, &format!("&[(c\"hipBrandNew\", {next_major}),"));

    tree.append(
        "codegen/hip_versions.txt",
        &format!("{next_major} hipMalloc"),
    );
    let error = exports().unwrap_err();
    assert!(
        error.ends_with(&format!("HIP {known_major} has hipMalloc too")),
        "{error}"
    );
}
