//! A program whose GPU code is in kpack archives is followed to them.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

/// The name that `kpack_program.cpp` has in the archives.
const PROGRAM: &str = "bin/demo";

#[derive(Clone, Copy)]
enum Scheme {
    Plain,
    Zstd,
}

/// A code object of two kernels.
fn code_for(target: &str) -> Vec<u8> {
    fs::read(ROCM_7_2.build("hsa_kernels.cl", target)).unwrap()
}

/// Writes the archive of one target, which has the same code under each of these keys.
fn write_archive(case: &Case, target: &str, keys: &[&str], scheme: Scheme) {
    const HEADER_SIZE: usize = 16;

    let code = code_for(target);
    let mut data = Vec::new();
    let mut table = match scheme {
        Scheme::Plain => {
            let mut blobs = Vec::new();
            for _ in keys {
                blobs.push(json!({"offset": HEADER_SIZE + data.len(), "size": code.len()}));
                data.extend(&code);
            }
            json!({"compression_scheme": "none", "blobs": blobs})
        }
        Scheme::Zstd => {
            let frame = zstd::bulk::compress(&code, 3).unwrap();
            data.extend((keys.len() as u32).to_le_bytes());
            for _ in keys {
                data.extend((frame.len() as u32).to_le_bytes());
                data.extend(&frame);
            }
            json!({"compression_scheme": "zstd-per-kernel", "zstd_offset": HEADER_SIZE, "zstd_size": data.len()})
        }
    };
    for (ordinal, key) in keys.iter().enumerate() {
        table["toc"][key][target] = json!({"ordinal": ordinal, "original_size": code.len()});
    }

    let mut file = b"KPAK".to_vec();
    file.extend(1u32.to_le_bytes());
    file.extend(((HEADER_SIZE + data.len()) as u64).to_le_bytes());
    file.extend(data);
    file.extend(rmp_serde::to_vec(&table).unwrap());
    fs::write(case.path(&format!(".kpack/demo_{target}.kpack")), file).unwrap();
}

/// The program in `bin`, and no archives.
fn program_alone() -> Case {
    let case = Case::new(ROCM_7_2);
    fs::create_dir(case.path("bin")).unwrap();
    // A copy that this process wrote could not be run while another test's child had it open.
    case.run(&format!("cp @kpack_program.cpp {PROGRAM}")).ok();
    case
}

/// The program, with a plain archive for gfx1250 and a compressed one for a family.
fn installation() -> Case {
    let case = program_alone();
    fs::create_dir(case.path(".kpack")).unwrap();
    write_archive(
        &case,
        "gfx1250",
        &["bin/demo#0", "lib/other.so#0"],
        Scheme::Plain,
    );
    write_archive(&case, "gfx11-generic", &["bin/demo#0"], Scheme::Zstd);
    case
}

fn list(case: &Case, words: &str) -> Vec<Value> {
    case.hsatap(&format!("objects {words} --format json"))
        .ok()
        .rows()
}

#[test]
fn a_program_has_its_own_objects_from_every_archive() {
    let case = installation();
    // The archives are found from the program's real folder, and not from that of a link.
    symlink(PROGRAM, case.path("link")).unwrap();
    let rows = list(&case, "link --extract out");
    assert_eq!(rows.len(), 2);

    for (row, target) in rows.iter().zip(["gfx11-generic", "gfx1250"]) {
        assert_eq!(row["target"], target);
        assert_eq!(row["kernels"], 2);
        assert_eq!(row["library"], PROGRAM);

        let archive = case.path(&format!(".kpack/demo_{target}.kpack"));
        assert_eq!(row["archive"], json!(archive.canonicalize().unwrap()));
        let extracted = fs::read(case.path(&format!("out/link-0-{target}.hsaco"))).unwrap();
        assert!(extracted == code_for(target));
    }
    assert_eq!(rows[0]["compressed"], true);
    assert_eq!(rows[1]["offset"], 16);

    assert_eq!(list(&case, "link --kernels").len(), 4);
    assert_eq!(
        list(&case, "link --gpu gfx1151")[0]["target"],
        "gfx11-generic"
    );
    assert_eq!(list(&case, "link --gpu gfx1170")[0]["target"], Value::Null);
}

#[test]
fn an_archive_has_the_objects_of_all_its_libraries() {
    let case = installation();
    let rows = list(&case, ".kpack/demo_gfx1250.kpack");
    let found: Value = rows
        .iter()
        .map(|row| json!([row["bundle"], row["library"], row["archive"]]))
        .collect();
    assert_eq!(
        found,
        json!([[0, PROGRAM, null], [1, "lib/other.so", null]])
    );

    case.hsatap("objects .kpack/demo_gfx1250.kpack")
        .ok()
        .says("lib/other.so");
}

#[test]
fn a_missing_or_damaged_archive_is_named() {
    program_alone()
        .hsatap("objects bin/demo")
        .code(2)
        .says("its GPU code is in kpack archives, and there is none at")
        .says("/.kpack/demo_@GFXARCH@.kpack");

    let case = installation();
    let archive = case.path(".kpack/demo_gfx1250.kpack");
    fs::write(&archive, &fs::read(&archive).unwrap()[..1000]).unwrap();
    case.hsatap("objects bin/demo")
        .code(2)
        .says("demo_gfx1250.kpack")
        .says("the table of contents");
}

#[test]
fn a_trace_says_what_the_archives_offer_a_gpu_that_has_no_code() {
    let case = installation();
    case.record("", PROGRAM).ok().says("refused");
    case.hsatap("check t --fail-on-findings")
        .code(1)
        .says("bin/demo has no code for GPU 03:00.0, which is gfx90a")
        .says("it offers gfx11-generic, gfx1250");

    fs::remove_dir_all(case.path(".kpack")).unwrap();
    case.hsatap("check t --fail-on-findings")
        .code(1)
        .says("its targets are unknown: its GPU code is in kpack archives");
}

#[test]
fn the_targets_are_unknown_if_the_process_looked_for_archives_elsewhere() {
    let case = installation().with("ROCM_KPACK_PATH", "elsewhere.kpack");
    case.record("", PROGRAM).ok();
    case.hsatap("check t --fail-on-findings")
        .code(1)
        .says("its targets are unknown: ROCM_KPACK_PATH chose its kpack archives");
}
