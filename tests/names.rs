//! The names of kernels and of frames, and files in which kernels are easy to miss.

use std::fs;

use crate::support::*;

fn source(name: &str) -> String {
    let path = project().join("tests/programs").join(name);
    path.display().to_string()
}

#[test]
fn the_kernels_of_cpp_20_are_demangled() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@new_names.hip").ok();
    let launches = case.rows("launches");
    let without_parameters = |launch: &Value| {
        let (name, _) = launch["name"].as_str().unwrap().split_once(">(").unwrap();
        format!("{name}>")
    };
    let expected = [
        "void constrained<float>",
        "void required<_Float16>",
        "void required<std::bfloat16_t>",
        "void tiled<Tile{16, 8}>",
        "void deduced<3>",
        "void for_each<main::{lambda(auto:1)#1}>",
    ];
    assert_eq!(
        Vec::from_iter(launches.iter().map(without_parameters)),
        expected
    );
}

#[test]
fn the_kernels_of_rocblas_are_demangled_as_llvm_does_it() {
    let case = Case::new(ROCM_7_2);
    let library = "/usr/lib/x86_64-linux-gnu/librocblas.so.5";
    let listed = case.run(&format!("hsatap objects --kernels {library} --format json"));
    let mut names = std::collections::BTreeMap::new();
    for row in listed.ok().rows() {
        let symbol = row["symbol"].as_str().unwrap().split(".intern.").next();
        names.insert(format!("{}\n", symbol.unwrap()), row["name"].clone());
    }
    assert!(names.len() > 5000);

    fs::write(
        case.path("symbols"),
        String::from_iter(names.keys().cloned()),
    )
    .unwrap();
    let theirs = case
        .run("sh -c '/usr/bin/llvm-cxxfilt-[0-9]* < symbols'")
        .ok();
    assert_eq!(theirs.out.lines().count(), names.len());
    for (ours, theirs) in names.values().zip(theirs.out.lines()) {
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_frame_with_no_symbol_gets_no_other_functions_name() {
    let case = Case::new(ROCM_7_2);
    let library = case.built("stripped.c");
    let program = format!("sh -c 'LD_PRELOAD=\"$LD_PRELOAD {library}\" /bin/true'");
    case.record("--stacks", &program).ok();

    let call = case.rows("calls --name hipDeviceSynchronize").remove(0);
    let frames = call["stack"].as_array().unwrap();
    let [nameless, exported] = [0, 1].map(|place| frames[place].as_str().unwrap());
    assert!(nameless.starts_with("stripped+0x"), "{nameless}");
    assert!(exported.starts_with("exported (stripped+0x"), "{exported}");
}

#[test]
fn static_archives_are_listed_and_unlinked_code_is_explained() {
    let case = Case::new(ROCM_7_2);
    let compile = format!(
        "hipcc -c --offload-arch=gfx90a {}",
        source("matrix_core.hip")
    );
    case.run(&format!("{compile} -o one.o")).ok();
    case.run(&format!("{compile} -fgpu-rdc -o rdc.o")).ok();
    let script = "cp one.o two.o; echo 'int x;' | gcc -xc -c - -o host.o
        ar rcs both.a one.o host.o two.o; ar rcs rdc.a one.o rdc.o; ar rcs host.a host.o";
    run(&mut case.shell(script)).ok();

    let objects = case.hsatap("objects both.a --format json").ok().rows();
    assert_eq!(column(&objects, "bundle"), [0, 1]);
    assert_eq!(column(&objects, "kernels"), [1, 1]);
    for file in ["rdc.o", "rdc.a"] {
        let refused = case.hsatap(&format!("objects --kernels {file}")).code(2);
        refused
            .says(file)
            .says("bitcode for gfx90a")
            .says("at the link");
    }
    case.hsatap("objects --kernels rdc.a").says("multiply(");
    case.hsatap("objects host.a").code(2).says("no GPU code");
}

#[test]
fn gfx908_has_the_accumulation_registers_of_its_metadata() {
    let case = Case::new(ROCM_7_2).on("gfx908");
    let source = source("matrix_core.hip");
    case.run(&format!(
        "hipcc -O2 --offload-arch=gfx908 {source} -o program"
    ))
    .ok();
    case.record("", "./program").ok();

    let in_file = case.hsatap("objects --kernels program --format json").ok();
    assert_eq!(in_file.rows()[0]["agprs"], 32);
    assert_eq!(case.rows("kernels")[0]["agprs"], 32);
    case.hsatap("export t --to rocprofv3 -o csv").ok();
    case.hsatap("import csv -o imported").ok();
    let imported = case.hsatap("kernels imported --format json").ok();
    assert_eq!(imported.rows()[0]["agprs"], 32);
}

#[test]
fn the_first_hsa_init_is_recorded_once() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("", "@phases.cpp").ok();
        let calls = case.rows("calls --api hsa");
        assert_eq!(calls[0]["name"], "hsa_init", "{stack:?}");
        assert_eq!(calls[0]["result"], "HSA_STATUS_SUCCESS");
        assert_eq!(named(&calls, "hsa_init").len(), 1, "{stack:?}");
    }
}
