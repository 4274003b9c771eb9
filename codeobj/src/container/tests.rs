use std::fs::{self, File};
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::metadata;
use crate::samples::{self, GFX942, GFX1170, Packed, Scheme, code_object, region};

/// A line for each object in a file: its bundle, target, kernels, and how it was stored.
fn describe(file: Region) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for_each_with_origin::<Error>(file, |found, origin| {
        let mut line = format!("{} {}", found.bundle, found.target);
        if let Some(elf) = found.elf {
            elf.symbols()?;
            for kernel in metadata::kernels(&elf)? {
                line += &format!(" {}", kernel.symbol());
            }
        }
        if found.compressed {
            line += ", compressed";
        }
        if let Some(archive) = origin.and_then(|origin| origin.archive) {
            line += &format!(", in {}", archive.file_name().unwrap().display());
        }
        lines.push(line);
        Ok(())
    })?;
    Ok(lines)
}

fn describe_bytes(bytes: &[u8]) -> Result<Vec<String>> {
    describe(region(&bytes))
}

fn program_with_two_bundles() -> Vec<u8> {
    let mut bundles = bundle::write(&[
        ("host-x86_64-unknown-linux-gnu-", b""),
        (
            "hipv4-amdgcn-amd-amdhsa--gfx942:xnack-",
            &code_object(GFX942, &["fill"]),
        ),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"\x03\x02\x23\x07"),
    ]);
    bundles.extend([0; 5000]);

    // The ID of this old kind is wrong, and the ELF header is right.
    let old = bundle::write(&[(
        "hip-amdgcn-amd-amdhsa-gfx900",
        &code_object(GFX1170, &["sum"]),
    )]);
    bundles.extend(compressed::pack(&old).unwrap());
    samples::host_file(&[(".hipFatBinSegment", b"FPIH"), (".hip_fatbin", &bundles)])
}

fn gfx942_objects() -> Vec<Packed> {
    vec![
        Packed::new(
            "lib/libblas.so#0",
            "gfx942",
            &code_object(GFX942, &["axpy"]),
        ),
        Packed::new("lib/libblas.so#1", "gfx942", &code_object(GFX942, &["dot"])),
        Packed::new(
            "lib/libblas.so.old#0",
            "gfx942",
            &code_object(GFX942, &["other"]),
        ),
    ]
}

/// A tree like ROCm's, with `lib/libblas.so` and no archives yet.
struct Installation {
    folder: TempDir,
}

impl Installation {
    fn new(search_paths: &[&str]) -> Self {
        let installation = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        installation.write(
            "lib/libblas.so",
            &samples::kpack_library("lib/libblas.so", search_paths),
        );
        installation
    }

    fn with_two_gpus() -> Self {
        let installation = Self::new(&["../.kpack/blas_@GFXARCH@.kpack"]);
        let axpy = Packed::new(
            "lib/libblas.so#0",
            "gfx1170",
            &code_object(GFX1170, &["axpy"]),
        );
        installation.write(
            ".kpack/blas_gfx942.kpack",
            &samples::archive(&gfx942_objects(), Scheme::Zstd),
        );
        installation.write(
            ".kpack/blas_gfx1170.kpack",
            &samples::archive(&[axpy], Scheme::Plain),
        );
        installation
    }

    fn path(&self, inside: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(inside)
    }

    fn write(&self, inside: &str, bytes: &[u8]) {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn describe(&self, inside: &str) -> Result<Vec<String>> {
        let file = File::open(self.path(inside)).unwrap();
        describe(Region::new(&file, file.metadata().unwrap().len()))
    }

    /// Why the library cannot be read, with `ROOT` for the temporary folder.
    fn refusal(&self) -> String {
        let cause = self.describe("lib/libblas.so").unwrap_err().cause;
        cause.replace(self.path("").to_str().unwrap(), "ROOT/")
    }
}

#[test]
fn a_program_has_a_bundle_for_each_source_file() {
    assert_eq!(
        describe_bytes(&program_with_two_bundles()).unwrap(),
        [
            "0 gfx942:xnack- fill",
            "0 amdgcnspirv",
            "1 gfx1170 sum, compressed"
        ]
    );
}

#[test]
fn an_archive_numbers_the_bundles_of_all_its_libraries() {
    assert_eq!(
        describe_bytes(&samples::archive(&gfx942_objects(), Scheme::Plain)).unwrap(),
        ["0 gfx942 axpy", "1 gfx942 dot", "2 gfx942 other"]
    );
}

#[test]
fn a_library_is_followed_to_its_own_objects_in_every_archive() {
    let installation = Installation::with_two_gpus();
    let expected = [
        "0 gfx1170 axpy, in blas_gfx1170.kpack",
        "0 gfx942 axpy, compressed, in blas_gfx942.kpack",
        "1 gfx942 dot, compressed, in blas_gfx942.kpack",
    ];
    assert_eq!(installation.describe("lib/libblas.so").unwrap(), expected);

    // The search starts from the library itself, and not from a link to it.
    std::os::unix::fs::symlink("lib/libblas.so", installation.path("link.so")).unwrap();
    assert_eq!(installation.describe("link.so").unwrap(), expected);
}

#[test]
fn the_earlier_search_path_wins() {
    let installation = Installation::new(&["patched.kpack", "absent.kpack", "all.kpack"]);
    let patched = Packed::new(
        "lib/libblas.so#1",
        "gfx942",
        &code_object(GFX942, &["better_dot"]),
    );
    installation.write(
        "lib/patched.kpack",
        &samples::archive(&[patched], Scheme::Plain),
    );
    installation.write(
        "lib/all.kpack",
        &samples::archive(&gfx942_objects(), Scheme::Plain),
    );

    assert_eq!(
        installation.describe("lib/libblas.so").unwrap(),
        [
            "0 gfx942 axpy, in all.kpack",
            "1 gfx942 better_dot, in patched.kpack"
        ]
    );
}

#[test]
fn kpack_metadata_offers_the_targets_that_are_installed() {
    let installation = Installation::with_two_gpus();
    let file = File::open(installation.path("lib/libblas.so")).unwrap();
    let library = Elf::new(Region::new(&file, file.metadata().unwrap().len())).unwrap();
    let image = library.section(".rocm_kpack_ref").unwrap().unwrap();

    assert!(Reference::is_at(image));
    assert!(!Reference::is_at(library.region()));
    assert_eq!(targets(image).unwrap(), ["gfx1170", "gfx942"]);
}

#[test]
fn a_missing_or_wrong_archive_is_named() {
    let installation = Installation::new(&["../.kpack/blas_@GFXARCH@.kpack"]);
    assert_eq!(
        installation.refusal(),
        "its GPU code is in kpack archives, and there is none at ROOT/.kpack/blas_@GFXARCH@.kpack"
    );

    installation.write(
        ".kpack/blas_gfx942.kpack",
        &samples::archive(&[], Scheme::Zstd),
    );
    assert_eq!(
        installation.refusal(),
        "its GPU code is in kpack archives, and there is nothing for lib/libblas.so in \
         ROOT/.kpack/blas_gfx942.kpack"
    );

    installation.write(".kpack/blas_gfx942.kpack", b"<html>");
    assert_eq!(
        installation.refusal(),
        "in its kpack archive ROOT/.kpack/blas_gfx942.kpack, at offset 0x0: expected a kpack archive"
    );
}

#[test]
fn a_library_that_cannot_be_followed_says_why() {
    let cause = |bytes: Vec<u8>| describe_bytes(&bytes).unwrap_err().cause;
    assert_eq!(
        cause(samples::kpack_library("lib/libblas.so", &["a.kpack"])),
        "its GPU code is in kpack archives, which can only be found from its file"
    );
    assert_eq!(
        cause(samples::host_file(&[(".hipFatBinSegment", b"HIPK")])),
        "a HIPK fat binary with no .rocm_kpack_ref section"
    );
    assert_eq!(
        Installation::new(&[]).refusal(),
        "its kpack metadata has no search paths"
    );
}

/// A file of each kind. They all end with a table, without which they cannot be read.
fn every_kind_of_file() -> Vec<Vec<u8>> {
    vec![
        code_object(GFX942, &["fill"]),
        program_with_two_bundles(),
        samples::archive(&gfx942_objects(), Scheme::Plain),
        samples::archive(&gfx942_objects(), Scheme::Zstd),
        samples::kpack_library("lib/libblas.so", &["a.kpack"]),
    ]
}

#[test]
fn every_truncated_file_is_an_error() {
    for bytes in every_kind_of_file() {
        for size in 0..bytes.len() {
            assert!(
                describe_bytes(&bytes[..size]).is_err(),
                "cut to {size} bytes"
            );
        }
    }
}

#[test]
fn a_wrong_byte_gives_an_error_and_never_a_panic() {
    for mut bytes in every_kind_of_file() {
        let mut errors = 0;
        for place in 0..bytes.len() {
            bytes[place] ^= 0xff;
            errors += usize::from(describe_bytes(&bytes).is_err());
            bytes[place] ^= 0xff;
        }
        assert!(errors >= 16, "only {errors} wrong bytes were noticed");
    }
}
