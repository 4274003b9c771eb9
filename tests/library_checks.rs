//! The Tensile libraries that ROCm ships are read rightly, and `tensile check` finds what is broken.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use hsatap_tensile::library::{Library, Solution};
use hsatap_tensile::name::{Helper, Name};

use crate::support::*;

fn shipped_library(stack: Stack, name: &str) -> Library {
    let folder = stack.path("usr/lib/x86_64-linux-gnu").join(name);
    Library::open_all(&folder).unwrap().remove(0)
}

/// Those of rocBLAS and hipBLASLt, in each stack that has them.
pub fn shipped_libraries() -> Vec<(Stack, Library)> {
    let mut libraries = Vec::new();
    for stack in [ROCM_6_4, ROCM_7_2] {
        for name in ["rocblas", "hipblaslt"] {
            libraries.push((stack, shipped_library(stack, name)));
        }
    }
    libraries
}

/// Makes the folder `library`, with a link to each of a real library's files for one target.
fn link_one_target(case: &Case, library: &Library, target: &str) -> PathBuf {
    let folder = case.path("library");
    fs::create_dir(&folder).unwrap();
    for file in &library.files {
        if file.contains(target) || file.ends_with("fallback.dat") {
            symlink(library.path(file), folder.join(file)).unwrap();
        }
    }
    folder
}

/// Whether what a kernel's name says is what the record of its solution says.
fn name_agrees_with_record(solution: &Solution) -> bool {
    let Some(name) = Name::parse(solution.kernel()) else {
        return false;
    };
    let problem = &solution.problem_type;
    let sizes = &solution.size_mapping;
    let [a, b, d] = problem.types();
    let [rows, columns, _] = sizes.macro_tile;

    // TensileLite takes the split as an argument, so its names do not settle it.
    let is_lite = solution.kernel_name.is_some();
    let split_k = name.number("GSU").unwrap_or(1) as i32;

    name.types.a.name == a
        && name.types.b.name == b
        && name.types.d.is_none_or(|named| named.name == d)
        && String::from_iter(name.trans) == problem.operation()
        && name.tile == Some([rows, columns, sizes.depth_u])
        && name.has("GB") == (problem.strided_batched == Some(false))
        && (is_lite || split_k == sizes.global_split_u)
}

#[test]
fn every_kernel_name_parses_and_agrees_with_its_solution() {
    let is_wanted = |target: &str| is_full() || ["gfx900", "gfx908", "gfx942"].contains(&target);
    let mut total = 0;
    let mut wrong = BTreeSet::new();

    for (_, library) in shipped_libraries() {
        let visited =
            library.each_document::<hsatap_tensile::Error>(is_wanted, |_, _, document| {
                for solution in &document.solutions {
                    if !name_agrees_with_record(solution) {
                        wrong.insert(format!("{:.60}", solution.kernel()));
                    }
                    total += 1;
                }
                Ok(())
            });
        visited.unwrap();
    }
    println!("{total} solutions compared");
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(total > 10_000);
}

#[test]
fn every_helper_kernel_is_recognised() {
    for (_, library) in shipped_libraries() {
        let mut helpers = 0;
        for file in &library.files {
            if !file.starts_with("Kernels.so") || !file.contains("gfx908") {
                continue;
            }
            // The kernels with C++ names are not Tensile's.
            let kernels = library.code(file).unwrap().remove(0).kernels;
            for kernel in kernels.iter().filter(|kernel| !kernel.starts_with("_Z")) {
                assert!(Helper::parse(kernel).is_some(), "{kernel}");
                helpers += 1;
            }
        }
        assert!(helpers > 0, "{}", library.folder.display());
    }
}

#[test]
fn the_shipped_libraries_pass_the_check() {
    for (stack, library) in shipped_libraries() {
        let case = Case::new(stack);
        let folder = if is_full() {
            library.folder
        } else {
            link_one_target(&case, &library, "gfx908")
        };
        let folder = folder.display();
        case.hsatap(&format!("tensile check {folder}"))
            .ok()
            .says("0 faults");
        case.hsatap(&format!("tensile list {folder} --target gfx908"))
            .ok()
            .says("gfx908  NN ");
    }
}

/// The name of one of rocBLAS's files for f32 with these transposes.
fn sgemm_file(transposes: &str, ending: &str) -> String {
    let operands = match transposes {
        "NN" => "Ailk_Bljk",
        "NT" => "Ailk_Bjlk",
        "TN" => "Alik_Bljk",
        _ => "Alik_Bjlk",
    };
    format!("TensileLibrary_Type_SS_Contraction_l_{operands}_Cijk_Dijk_{ending}")
}

#[test]
fn the_check_names_the_file_and_kernel_of_each_fault() {
    let case = Case::new(ROCM_6_4);
    let library = shipped_library(ROCM_6_4, "rocblas");
    let folder = link_one_target(&case, &library, "gfx900");

    let original = |name: &str| fs::read(library.path(name)).unwrap();
    let remove = |name: &str| fs::remove_file(folder.join(name)).unwrap();
    let replace = |name: &str, bytes: &[u8]| {
        // To write through the link would damage the stack's own file.
        remove(name);
        fs::write(folder.join(name), bytes).unwrap();
    };

    let missing_shard = sgemm_file("NN", "gfx900.dat");
    remove(&missing_shard);

    let missing_code = sgemm_file("NT", "gfx900.co");
    remove(&missing_code);

    let other_gpu = sgemm_file("TN", "gfx900.co");
    replace(&other_gpu, &original(&sgemm_file("TN", "gfx906.co")));

    let no_isa = sgemm_file("TT", "gfx900.dat");
    let mut bytes = original(&no_isa);
    let isa_at = bytes.windows(6).position(|text| text == b"ISA900").unwrap();
    bytes[isa_at..][..6].copy_from_slice(b"ISA000");
    replace(&no_isa, &bytes);

    let other_shard = sgemm_file("NN", "fallback.dat");
    replace(&other_shard, &original(&sgemm_file("NT", "fallback.dat")));

    let cut_code = sgemm_file("TT", "fallback_gfx900.hsaco");
    replace(&cut_code, &original(&cut_code)[..5000]);

    let faults = case
        .hsatap("tensile check library --format json")
        .code(1)
        .rows();
    let kernel_of_fault = |file: &str, cause: &str| {
        let found = faults.iter().find(|fault| {
            fault["file"] == format!("library/{file}")
                && fault["fault"].as_str().unwrap().contains(cause)
        });
        found.unwrap_or_else(|| panic!("no fault `{cause}` in {file}"))["kernel"].as_str()
    };

    let about_files = [
        (
            &missing_shard,
            "missing; TensileLibrary_lazy_gfx900.dat refers to it",
        ),
        (&missing_code, "missing; the kernels of"),
        (&cut_code, "at offset 0x"),
    ];
    for (file, cause) in about_files {
        assert_eq!(kernel_of_fault(file, cause), None, "{cause}");
    }

    let about_kernels = [
        (&other_gpu, "the code is for gfx906"),
        (&other_gpu, "the kernel is missing"),
        (&other_gpu, "no solution in"),
        (&no_isa, "an assembly kernel with ISA 0,0,0"),
        (&other_shard, "is also used in"),
    ];
    for (file, cause) in about_kernels {
        assert!(kernel_of_fault(file, cause).is_some(), "{cause}");
    }
}
