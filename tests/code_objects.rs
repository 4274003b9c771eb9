//! `objects` reads real code objects and their containers, and refuses damaged ones.

use std::collections::BTreeSet;
use std::fs;

use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::{Region, bundle, container, demangle, metadata};

use crate::library_checks::shipped_libraries;
use crate::support::*;

#[test]
fn code_objects_have_the_kernels_that_llvm_readelf_finds() {
    const READELF: &str =
        "sh -c '$(ls /usr/bin/llvm-readelf-* | head -1) --dyn-syms out/*; rm -r out'";

    let mut total = 0;
    for (stack, library) in shipped_libraries() {
        let case = Case::new(stack);
        let code_files = library.files.iter().filter(|file| file.ends_with("co"));
        let paths: Vec<String> = code_files
            .step_by(if is_full() { 1 } else { 150 })
            .map(|file| library.path(file).display().to_string())
            .collect();

        for some_paths in paths.chunks(20) {
            let words = shell_words::join(some_paths);
            let command = format!("objects --kernels --format json --extract out {words}");
            let rows = case.hsatap(&command).ok().rows();
            let mut ours: Vec<&str> = rows
                .iter()
                .map(|row| row["symbol"].as_str().unwrap())
                .collect();
            ours.sort_unstable();

            let listed = case.run(READELF).ok().out;
            let symbols = listed.lines().filter_map(|line| line.rsplit(' ').next());
            let mut theirs: Vec<&str> = symbols
                .filter_map(|name| name.strip_suffix(".kd"))
                .collect();
            theirs.sort_unstable();

            // `assert_eq!` would print thousands of long names.
            assert!(ours == theirs, "{words}");
            total += ours.len();
        }
    }
    println!("{total} kernels compared");
    assert!(total > 1000);
}

#[test]
fn programs_bundles_and_versions_are_read_and_the_choice_is_explained() {
    let case = Case::new(ROCM_7_2);
    let source = project().join("tests/programs/kernels.hip");
    let build = |stack, output: &str, flags: &str| {
        let output = case.path(output);
        let command = format!("hipcc {flags} {} -o {}", source.display(), output.display());
        Case::new(stack).run(&command).ok();
    };
    let targets =
        "--offload-arch=gfx90a:xnack+ --offload-arch=gfx90a:xnack- --offload-arch=gfx11-generic";
    build(
        ROCM_7_2,
        "lib.so",
        &format!("-shared -fPIC --offload-compress {targets}"),
    );
    build(
        ROCM_7_2,
        "v4",
        "--genco -mcode-object-version=4 --offload-arch=gfx900",
    );
    build(
        ROCM_5_2,
        "v3",
        "--genco -mcode-object-version=3 --offload-arch=gfx900",
    );
    let plain_library = ROCM_6_4.build("kernels.hip", "");

    let rows = case
        .hsatap(&format!(
            "objects --format json v3 v4 lib.so {plain_library}"
        ))
        .ok()
        .rows();
    let versions: BTreeSet<i64> = rows.iter().map(|row| int(&row["version"])).collect();
    assert_eq!(versions, [3, 4, 6].into());
    assert!(rows.iter().all(|row| row["kernels"] == 3));

    let answers = [
        ("--kernels v3", "scale(float*, float, int)"),
        ("--globals lib.so", "65536  table"),
        ("lib.so --gpu gfx90a:xnack-", "gfx90a:xnack-  lib.so"),
        ("lib.so --gpu gfx1151", "gfx11-generic"),
        (
            "lib.so --gpu gfx942",
            "none fits: it is for gfx11-generic, not gfx942",
        ),
    ];
    for (words, answer) in answers {
        case.hsatap(&format!("objects {words}")).ok().says(answer);
    }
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

        let original = case.built("hsa_kernels.cl");
        case.run(&format!("sh -c 'cmp out/* {original}'")).ok();
        case.hsatap("objects t --extract out")
            .code(2)
            .says("already exists");
    }
}

/// The methods of compression, as a compressed bundle's header numbers them.
const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

/// A compressed bundle whose header says that it unpacks to `claimed_size`.
fn compress(version: u16, method: u16, bundle: &[u8], claimed_size: u64) -> Vec<u8> {
    let data = match method {
        ZSTD => zstd::bulk::compress(bundle, 1).unwrap(),
        _ => miniz_oxide::deflate::compress_to_vec_zlib(bundle, 1),
    };

    let mut bytes = b"CCOB".to_vec();
    bytes.extend(version.to_le_bytes());
    bytes.extend(method.to_le_bytes());
    // Version 2 added the size of the whole, and version 3 made both sizes wider.
    match version {
        1 => bytes.extend((claimed_size as u32).to_le_bytes()),
        2 => {
            bytes.extend((data.len() as u32 + 24).to_le_bytes());
            bytes.extend((claimed_size as u32).to_le_bytes());
        }
        _ => {
            bytes.extend((data.len() as u64 + 32).to_le_bytes());
            bytes.extend(claimed_size.to_le_bytes());
        }
    }
    let hash = [0; 8];
    bytes.extend(hash);
    bytes.extend(data);
    bytes
}

/// A real code object of two kernels, and bundles that hold it twice.
struct Samples {
    object: Vec<u8>,
    bundle: Vec<u8>,
    /// In each version, with each method.
    compressed: Vec<Vec<u8>>,
}

impl Samples {
    fn new() -> Self {
        let object = fs::read(ROCM_7_2.build("hsa_kernels.cl", "gfx900")).unwrap();
        let bundle = bundle::write(&[
            ("host-x86_64-unknown-linux", &[]),
            ("hcc-amdgcn-amd-amdhsa--gfx900", &object),
            ("hip-amdgcn-amd-amdhsa-gfx900", &object),
        ]);
        let mut compressed = Vec::new();
        for version in 1..=3 {
            for method in [ZLIB, ZSTD] {
                compressed.push(compress(version, method, &bundle, bundle.len() as u64));
            }
        }
        Self {
            object,
            bundle,
            compressed,
        }
    }
}

/// Runs every parser, and counts the kernels. Most answers are dropped: only a panic would matter.
fn parse_all(bytes: &[u8]) -> hsatap_codeobj::Result<usize> {
    let file = Region::new(&bytes, bytes.len() as u64);
    let _ = container::targets(file);

    let mut count = 0;
    container::for_each::<hsatap_codeobj::Error>(file, |found| {
        let Some(elf) = found.elf else {
            return Ok(());
        };
        for kernel in metadata::kernels(&elf)? {
            demangle(kernel.symbol());
            count += 1;
        }
        for symbol in elf.symbols()? {
            if let Ok(descriptor) = elf.descriptor(&symbol) {
                descriptor.occupancy(&elf.target(), 64, descriptor.lds);
            }
        }
        Ok(())
    })?;
    Ok(count)
}

#[test]
fn every_kind_of_bundle_gives_its_kernels() {
    let samples = Samples::new();
    assert_eq!(parse_all(&samples.object).unwrap(), 2);
    assert_eq!(parse_all(&samples.bundle).unwrap(), 4);
    for bytes in &samples.compressed {
        assert_eq!(parse_all(bytes).unwrap(), 4);
    }

    let two_with_padding = samples.compressed[..2].join(&[0; 100][..]);
    assert_eq!(parse_all(&two_with_padding).unwrap(), 8);
}

#[test]
fn the_size_of_an_object_in_memory_follows_from_its_headers() {
    let object = Samples::new().object;
    let memory = &[&object[..], &[7; 999]].concat()[..];
    let elf = Elf::new(Region::unbounded(&memory)).unwrap();
    assert_eq!(elf.size().unwrap(), object.len() as u64);
}

#[test]
fn cut_and_over_large_input_gets_an_error() {
    let Samples { object, bundle, .. } = Samples::new();
    for size in 0..object.len() {
        assert!(parse_all(&object[..size]).is_err(), "cut to {size} bytes");
    }

    let error = parse_all(&compress(3, ZSTD, &bundle, 100 << 30)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "at offset 0x10: it claims to unpack to 107374182400 bytes; the limit is 4294967296"
    );
}

/// Changes one byte to any value, or one word to a value at which arithmetic overflows.
fn corrupt(bytes: &mut [u8], random: &mut fastrand::Rng) {
    const EXTREMES: [u64; 5] = [0, 1 << 31, 1 << 63, u64::MAX, u64::MAX - 7];

    if random.bool() {
        bytes[random.usize(..bytes.len())] = random.u8(..);
    } else {
        let (words, _) = bytes.as_chunks_mut();
        words[random.usize(..words.len())] = random.choice(EXTREMES).unwrap().to_le_bytes();
    }
}

#[test]
fn corrupt_input_never_causes_a_panic() {
    let samples = Samples::new();
    let mut random = fastrand::Rng::with_seed(3);
    let rounds = if is_full() { 2_000_000 } else { 40_000 };

    let mut refused = 0;
    for round in 0..rounds {
        // To unpack is slow, and most damage to compressed data ends there.
        let mut bytes = match round % 8 {
            0 => random.choice(&samples.compressed).unwrap().clone(),
            1..4 => samples.object.clone(),
            _ => samples.bundle.clone(),
        };
        for _ in 0..random.usize(1..4) {
            corrupt(&mut bytes, &mut random);
        }
        refused += usize::from(parse_all(&bytes).is_err());
    }
    assert!(refused > 1000, "the damage did not reach the parsers");
}
