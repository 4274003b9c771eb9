//! Real code objects and Tensile libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use hsatap_codeobj::{Region, bundle, container, metadata};
use hsatap_tensile::library::Library;
use hsatap_tensile::name::{Helper, Name};

use crate::support::*;

fn libraries() -> impl Iterator<Item = (Stack, Library)> {
    let folders = [B, C].into_iter().flat_map(|stack| {
        ["rocblas", "hipblaslt"]
            .map(|name| (stack, stack.path("usr/lib/x86_64-linux-gnu").join(name)))
    });
    folders.map(|(stack, folder)| (stack, Library::open_all(&folder).unwrap().remove(0)))
}

/// A library in which every file for one target is a link to the real one.
fn linked(case: &Case, library: &Library, target: &str) -> PathBuf {
    fs::create_dir(case.path("library")).unwrap();
    for file in library
        .files
        .iter()
        .filter(|file| file.contains(target) || file.ends_with("fallback.dat"))
    {
        std::os::unix::fs::symlink(library.path(file), case.path("library").join(file)).unwrap();
    }
    case.path("library")
}

#[test]
fn code_objects_have_the_kernels_that_llvm_readelf_finds() {
    let mut total = 0;
    for (stack, library) in libraries() {
        let (case, all) = (
            Case::new(stack),
            library.files.iter().filter(|file| file.ends_with("co")),
        );
        for files in all
            .step_by(if is_full() { 1 } else { 150 })
            .collect::<Vec<_>>()
            .chunks(20)
        {
            let paths = shell_words::join(
                files
                    .iter()
                    .map(|file| library.path(file).display().to_string()),
            );
            let rows = case
                .hsatap(&format!(
                    "objects --kernels --format json --extract out {paths}"
                ))
                .ok()
                .rows();
            let listed = case
                .run("sh -c '$(ls /usr/bin/llvm-readelf-* | head -1) --dyn-syms out/*; rm -r out'")
                .ok()
                .out;
            let mut theirs: Vec<&str> = listed
                .lines()
                .filter_map(|line| line.rsplit(' ').next()?.strip_suffix(".kd"))
                .collect();
            let mut ours: Vec<&str> = rows
                .iter()
                .map(|row| row["symbol"].as_str().unwrap())
                .collect();
            [&mut ours, &mut theirs]
                .into_iter()
                .for_each(|names| names.sort_unstable());
            assert!(ours == theirs, "{paths}");
            total += ours.len();
        }
    }
    println!("{total} kernels compared");
    assert!(total > 1000);
}

#[test]
fn every_kernel_name_parses_and_agrees_with_its_solution() {
    let (mut total, mut wrong) = (0, BTreeSet::new());
    for (_, library) in libraries() {
        let wanted = |target: &str| is_full() || ["gfx900", "gfx908"].contains(&target);
        let visited = library.each_document::<hsatap_tensile::Error>(wanted, |_, _, document| {
            for solution in &document.solutions {
                let (name, sizes, problem) = (
                    Name::parse(solution.kernel())
                        .unwrap_or_else(|| panic!("{}", solution.kernel())),
                    &solution.size_mapping,
                    &solution.problem_type,
                );
                let [a, b, d] = problem.types();
                let types_agree = [
                    name.types.a.name,
                    name.types.b.name,
                    name.types.d.map_or(d, |d| d.name),
                ] == [a, b, d];
                let split_agrees = solution.kernel_name.is_some()
                    || name.number("GSU").unwrap_or(1) as i32 == sizes.global_split_u;
                let shape = (String::from_iter(name.trans), name.tile, name.has("GB"));
                if !types_agree
                    || !split_agrees
                    || shape
                        != (
                            problem.operation(),
                            Some([sizes.macro_tile[0], sizes.macro_tile[1], sizes.depth_u]),
                            problem.strided_batched == Some(false),
                        )
                {
                    wrong.insert(format!(
                        "{:.50} {a} {b} {d}",
                        solution.kernel().split("_MT").next().unwrap()
                    ));
                }
            }
            total += document.solutions.len();
            Ok(())
        });
        visited.unwrap();
        for file in library
            .files
            .iter()
            .filter(|file| file.starts_with("Kernels.so") && file.contains("gfx908"))
        {
            let kernels = library.code(file).unwrap().remove(0).kernels;
            assert!(
                kernels
                    .iter()
                    .all(|kernel| kernel.starts_with("_Z") || Helper::parse(kernel).is_some())
            );
        }
    }
    println!("{total} solutions compared");
    assert!(total > 10_000 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_shipped_libraries_pass_the_check() {
    for (stack, library) in libraries() {
        let case = Case::new(stack);
        let folder = if is_full() {
            library.folder.clone()
        } else {
            linked(&case, &library, "gfx908")
        };
        case.hsatap(&format!("tensile check {}", folder.display()))
            .ok()
            .says("0 faults");
        case.hsatap(&format!(
            "tensile list {} --target gfx908",
            folder.display()
        ))
        .ok()
        .says("gfx908  NN ");
    }
}

#[test]
fn the_check_names_the_file_and_kernel_of_each_fault() {
    let case = Case::new(B);
    let (_, library) = libraries().next().unwrap();
    let folder = linked(&case, &library, "gfx900");
    let file = |kind: &str, end: &str| format!("TensileLibrary_Type_{kind}_Cijk_Dijk_{end}");
    let replace = |name: &str, bytes: Option<Vec<u8>>| {
        fs::remove_file(folder.join(name)).unwrap();
        bytes
            .into_iter()
            .for_each(|bytes| fs::write(folder.join(name), bytes).unwrap());
    };
    let real = |name: &str| fs::read(library.path(name)).unwrap();
    let edited = |name: &str, from: &[u8], to: &[u8]| {
        let mut bytes = real(name);
        let at = bytes
            .windows(from.len())
            .position(|window| window == from)
            .unwrap();
        bytes[at..at + to.len()].copy_from_slice(to);
        Some(bytes)
    };
    let [nn, nt, tn, tt] = ["Ailk_Bljk", "Ailk_Bjlk", "Alik_Bljk", "Alik_Bjlk"]
        .map(|layout| format!("SS_Contraction_l_{layout}"));
    replace(&file(&nn, "gfx900.dat"), None);
    replace(&file(&nt, "gfx900.co"), None);
    replace(&file(&tn, "gfx900.co"), Some(real(&file(&tn, "gfx906.co"))));
    replace(
        &file(&tt, "gfx900.dat"),
        edited(&file(&tt, "gfx900.dat"), b"ISA900", b"ISA000"),
    );
    replace(
        &file(&nn, "fallback.dat"),
        Some(real(&file(&nt, "fallback.dat"))),
    );
    replace(
        &file(&tt, "fallback_gfx900.hsaco"),
        Some(real(&file(&tt, "fallback_gfx900.hsaco"))[..5000].into()),
    );
    let faults = case
        .hsatap("tensile check library --format json")
        .code(1)
        .rows();
    for (name, cause, has_kernel) in [
        (
            file(&nn, "gfx900.dat"),
            "missing; TensileLibrary_lazy_gfx900.dat refers to it",
            false,
        ),
        (file(&nt, "gfx900.co"), "missing; the kernels of", false),
        (file(&tn, "gfx900.co"), "the code is for gfx906", true),
        (file(&tn, "gfx900.co"), "the kernel is missing", true),
        (file(&tn, "gfx900.co"), "no solution in", true),
        (
            file(&tt, "gfx900.dat"),
            "an assembly kernel with ISA 0,0,0",
            true,
        ),
        (file(&nn, "fallback.dat"), "is also used in", true),
        (file(&tt, "fallback_gfx900.hsaco"), "at offset 0x", false),
    ] {
        let is_it = |fault: &Value| {
            fault["file"] == format!("library/{name}")
                && fault["fault"].as_str().unwrap().contains(cause)
                && fault["kernel"].is_string() == has_kernel
        };
        assert!(faults.iter().any(is_it), "{name}: {cause}");
    }
}

#[test]
fn programs_bundles_and_versions_are_read_and_the_choice_is_explained() {
    let (case, source) = (Case::new(C), project().join("tests/programs/kernels.hip"));
    let build = |flags: &str| {
        case.run(&format!("hipcc {flags} {}", source.display()))
            .ok()
    };
    build(
        "-shared -fPIC -o lib.so --offload-compress --offload-arch=gfx90a:xnack+ --offload-arch=gfx90a:xnack- --offload-arch=gfx11-generic",
    );
    build("--genco -o v4 -mcode-object-version=4 --offload-arch=gfx900");
    Case::new(A)
        .run(&format!(
            "hipcc --genco -mcode-object-version=3 --offload-arch=gfx900 {} -o {}",
            source.display(),
            case.path("v3").display()
        ))
        .ok();
    let rows = case
        .hsatap(&format!(
            "objects --format json v3 v4 lib.so {}",
            B.build("kernels.hip", "")
        ))
        .ok()
        .rows();
    assert_eq!(
        rows.iter()
            .map(|row| (int(&row["version"]), int(&row["kernels"])))
            .collect::<BTreeSet<_>>(),
        [(3, 3), (4, 3), (6, 3)].into()
    );
    case.hsatap("objects --kernels v3")
        .ok()
        .says("scale(float*, float, int)");
    case.hsatap("objects --globals lib.so")
        .ok()
        .says("65536  table");
    case.hsatap("objects lib.so --gpu gfx90a:xnack-")
        .ok()
        .says("gfx90a:xnack-  lib.so");
    case.hsatap("objects lib.so --gpu gfx1151")
        .ok()
        .says("gfx11-generic");
    case.hsatap("objects lib.so --gpu gfx942")
        .ok()
        .says("none fits: it is for gfx11-generic, not gfx942");
    case.hsatap("objects /bin/sh")
        .code(2)
        .says("/bin/sh: at offset 0x0: a host file with no .hip_fatbin section");
}

#[test]
fn kept_objects_come_back_byte_for_byte() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("--keep-objects", "@queues.cpp cycles @hsa_kernels.cl")
            .ok();
        case.hsatap("objects t --extract out")
            .ok()
            .says("extracted 1 object");
        case.run(&format!(
            "sh -c 'cmp out/* {}'",
            case.built("hsa_kernels.cl")
        ))
        .ok();
        case.hsatap("objects t --extract out")
            .code(2)
            .says("already exists");
    }
}

fn compressed(version: u16, method: u16, bytes: &[u8], claimed: u64) -> Vec<u8> {
    let data = if method == 1 {
        zstd::bulk::compress(bytes, 1).unwrap()
    } else {
        miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1)
    };
    let sizes = match version {
        1 => (claimed as u32).to_le_bytes().to_vec(),
        2 => [data.len() as u32 + 24, claimed as u32]
            .map(u32::to_le_bytes)
            .concat(),
        _ => [data.len() as u64 + 32, claimed]
            .map(u64::to_le_bytes)
            .concat(),
    };
    [
        &b"CCOB"[..],
        &version.to_le_bytes(),
        &method.to_le_bytes(),
        &sizes,
        &[0; 8],
        &data,
    ]
    .concat()
}

/// Runs every parser, and counts the kernels.
fn parse_all(bytes: &[u8]) -> hsatap_codeobj::Result<usize> {
    let mut count = 0;
    let _ = container::targets(Region::new(&bytes, bytes.len() as u64));
    container::for_each(Region::new(&bytes, bytes.len() as u64), |found| {
        let Some(elf) = found.elf else { return Ok(()) };
        count += metadata::kernels(&elf)?
            .iter()
            .inspect(|kernel| drop(hsatap_codeobj::demangle(kernel.symbol())))
            .count();
        elf.symbols()?.iter().for_each(|symbol| {
            _ = elf
                .descriptor(symbol)
                .map(|found| found.occupancy(&elf.target(), 64, found.lds))
        });
        Ok::<(), hsatap_codeobj::Error>(())
    })?;
    Ok(count)
}

#[test]
fn cut_corrupt_and_over_large_input_gets_an_error_and_no_panic() {
    let object = fs::read(C.build("hsa_kernels.cl", "gfx900")).unwrap();
    let plain = bundle::write(&[
        ("host-x86_64-unknown-linux", &[]),
        ("hcc-amdgcn-amd-amdhsa--gfx900", &object),
        ("hip-amdgcn-amd-amdhsa-gfx900", &object),
    ]);
    let mut samples = vec![object.clone(), plain.clone()];
    samples.extend((1..=3).flat_map(|version| {
        [0, 1].map(|method| compressed(version, method, &plain, plain.len() as u64))
    }));
    assert_eq!(
        samples
            .iter()
            .map(|sample| parse_all(sample).unwrap())
            .collect::<Vec<_>>(),
        [2, 4, 4, 4, 4, 4, 4, 4]
    );
    assert_eq!(
        parse_all(&[&samples[2][..], &[0; 100], &samples[3]].concat()).unwrap(),
        8
    );
    assert!((0..object.len()).all(|len| parse_all(&object[..len]).is_err()));
    let huge = parse_all(&compressed(3, 1, &plain, 100 << 30)).unwrap_err();
    assert_eq!(
        huge.to_string(),
        "at offset 0x10: it claims to unpack to 107374182400 bytes; the limit is 4294967296"
    );
    // In memory, where only the start is known, the size follows from the headers.
    let padded = &[&object[..], &[7; 999]].concat()[..];
    assert_eq!(
        hsatap_codeobj::elf::Elf::new(Region::unbounded(&padded))
            .unwrap()
            .size()
            .unwrap(),
        object.len() as u64
    );

    let (mut random, mut refused) = (fastrand::Rng::with_seed(3), 0);
    for round in 0..if is_full() { 2_000_000 } else { 40_000 } {
        let mut bytes = samples[if round % 8 == 0 {
            random.usize(..8)
        } else {
            round % 2
        }]
        .clone();
        for _ in 0..random.usize(1..4) {
            let (at, extreme) = (
                random.usize(..bytes.len() - 8),
                random
                    .choice([0, 1 << 31, 1 << 63, u64::MAX, u64::MAX - 7])
                    .unwrap(),
            );
            if random.bool() {
                bytes[at] = random.u8(..)
            } else {
                bytes[at & !7..][..8].copy_from_slice(&extreme.to_le_bytes())
            }
        }
        refused += usize::from(parse_all(&bytes).is_err());
    }
    assert!(refused > 1000);
}
