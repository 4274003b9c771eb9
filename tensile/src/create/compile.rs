//! Compiles each kernel by itself, unless the cache has it, and links them into code objects.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use hsatap_codeobj::target::Target;
use hsatap_codeobj::{bundle, compressed};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::plan::Unit;
use super::{Settings, parallel, source};
use crate::blas::Blas;
use crate::{Error, Result, about};

/// With these flags the output depends on neither this machine, its GPU nor the folders.
const FLAGS: [&str; 9] = [
    "-x",
    "hip",
    "-std=c++17",
    "-O3",
    "-nogpuinc",
    "-nogpulib",
    "-fuse-cuid=none",
    "--cuda-device-only",
    "--no-gpu-bundle-output",
];
/// Stops before the linker. The flag that is meant for this is not in ROCm 5's compiler.
const TO_OBJECT: [&str; 3] = ["-S", "-Xclang", "-emit-obj"];
/// Puts the names of the parameters into the metadata, where hipBLASLt's own kernels have them.
const KEEP_NAMES: &str = "-fno-discard-value-names";
/// The variables that add to the flags of hipcc and of Clang.
const FLAG_VARIABLES: [&str; 2] = ["HIPCC_COMPILE_FLAGS_APPEND", "CCC_OVERRIDE_OPTIONS"];
/// The folder, within that of the build, in which the compiler works.
const SCRATCH: &str = "kernels";
/// The source with which the compiler is made to link.
const EMPTY_SOURCE: &str = "empty.hip";

/// Makes the code objects of a library.
pub struct Compiler<'a> {
    pub settings: &'a Settings,
    pub caller: Blas,
    pub cache: Option<&'a Path>,
    /// Where the uncompressed objects go.
    pub build: &'a Path,
}

/// One definition, for one target.
struct Piece<'a> {
    /// The first unit that has it.
    unit: &'a Unit,
    definition: &'a str,
    /// How many of all units' GEMM kernels it is.
    kernels: usize,
}

impl Compiler<'_> {
    /// Writes the units into `output`, and returns how many kernels came from the cache. `progress`
    /// gets kernels as they are done.
    pub fn compile_all(
        &self,
        units: &[Unit],
        output: &Path,
        progress: &dyn Fn(usize),
    ) -> Result<usize> {
        let scratch = self.build.join(SCRATCH);
        fs::create_dir(&scratch).map_err(about(&scratch))?;
        fs::write(scratch.join(EMPTY_SOURCE), "").map_err(about(&scratch))?;
        let identity = self.identity()?;

        let mut pieces = BTreeMap::new();
        let mut contents = Vec::new();
        for unit in units {
            let mut keys = Vec::new();
            for definition in &unit.definitions {
                let key = self.key_of(&identity, &unit.target, definition);
                let piece = pieces.entry(key.clone()).or_insert(Piece {
                    unit,
                    definition,
                    kernels: 0,
                });
                piece.kernels += usize::from(unit.kernels > 0);
                keys.push(key);
            }
            contents.push((unit, keys));
        }

        let jobs = self.settings.jobs;
        let reused = parallel::map(
            &Vec::from_iter(pieces),
            jobs,
            |(key, piece)| self.make_object(key, piece),
            |(_, piece)| progress(piece.kernels),
        )?;
        let link = |(unit, keys): &(&Unit, Vec<String>)| self.link(unit, keys, output);
        parallel::map(&contents, jobs, link, |_| {})?;

        fs::remove_dir_all(&scratch).map_err(about(&scratch))?;
        Ok(reused.iter().sum())
    }

    /// A hash of what tells this compiler from others. A script that wraps one has its version.
    fn identity(&self) -> Result<Vec<u8>> {
        let program = &self.settings.compiler;
        let mut hash = Sha256::new();
        hash.update(self.run(Command::new(program).arg("--version"))?.stdout);
        hash.update(program.as_os_str().as_encoded_bytes());
        if program.is_absolute() {
            hash.update(fs::read(program).map_err(about(program))?);
        }
        for name in FLAG_VARIABLES {
            hash.update(format!("{:?}", std::env::var_os(name)));
        }
        Ok(hash.finalize().to_vec())
    }

    /// A name for all that an object depends on.
    fn key_of(&self, identity: &[u8], target: &Target, definition: &str) -> String {
        let mut hash = Sha256::new();
        hash.update(identity);
        hash.update(self.flags(target).join(" "));
        hash.update(source::templates(self.caller));
        hash.update(definition);
        format!("{:.32x}", hash.finalize())
    }

    /// Puts a piece's object into the scratch folder. Returns its kernels if the cache had it.
    fn make_object(&self, key: &str, piece: &Piece) -> Result<usize> {
        let scratch = self.build.join(SCRATCH);
        let name = format!("{key}.o");
        let object = scratch.join(&name);
        if let Some(cache) = self.cache
            && fs::copy(cache.join(&name), &object).is_ok()
        {
            return Ok(piece.kernels);
        }

        let source_name = format!("{key}.hip");
        let text = [source::templates(self.caller), piece.definition].concat();
        fs::write(scratch.join(&source_name), text).map_err(about(&scratch))?;
        let mut arguments = Vec::from(TO_OBJECT);
        arguments.extend([&source_name, "-o", &name]);
        self.compile(piece.unit, &arguments)?;

        let code = self.read_output(&object)?;
        if let Some(cache) = self.cache {
            // A cache that cannot be written only costs time.
            let _ = keep(cache, &name, &code);
        }
        Ok(0)
    }

    fn link(&self, unit: &Unit, keys: &[String], output: &Path) -> Result {
        // A linker script lists the objects, of which a command line could not hold enough.
        let scratch = self.build.join(SCRATCH);
        let script = format!("{}.ld", unit.file);
        let objects = String::from_iter(keys.iter().map(|key| format!("\"{key}.o\"\n")));
        fs::write(scratch.join(&script), format!("INPUT({objects})")).map_err(about(&scratch))?;

        let linked = format!("../{}", unit.file);
        let mut arguments = vec!["-c", EMPTY_SOURCE, "-o", &linked];
        // Each object has the same marker of its source file.
        for given in [&script, "--allow-multiple-definition"] {
            arguments.extend(["-Xoffload-linker", given]);
        }
        self.compile(unit, &arguments)?;

        let mut code = self.read_output(&self.build.join(&unit.file))?;
        if self.settings.compress {
            // Only a bundle can be compressed, and a bundle always has an entry for the host.
            let device_id = format!("hipv4-amdgcn-amd-amdhsa--{}", unit.target);
            let entries: [(&str, &[u8]); 2] =
                [("host-x86_64-unknown-linux-gnu-", &[]), (&device_id, &code)];
            code = compressed::pack(&bundle::write(&entries)).map_err(about(output))?;
        }
        fs::write(output.join(&unit.file), code).map_err(about(output))
    }

    fn flags(&self, target: &Target) -> Vec<String> {
        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--offload-arch={target}"));
        if let Some(version) = self.settings.code_object_version {
            flags.push(format!("-mcode-object-version={version}"));
        }
        if self.caller == Blas::Hipblaslt {
            flags.push(KEEP_NAMES.into());
        }
        flags
    }

    fn compile(&self, unit: &Unit, arguments: &[&str]) -> Result {
        let mut command = Command::new(&self.settings.compiler);
        let ran = self.run(command.args(self.flags(&unit.target)).args(arguments))?;
        if ran.status.success() {
            return Ok(());
        }
        let messages = String::from_utf8_lossy(&ran.stderr);
        let first_error = messages.lines().find(|line| line.contains("error"));
        let message = first_error.or(messages.lines().next()).unwrap_or_default();
        let source = unit.source_name();
        Err(self.error(format!("it failed on {source} ({}): {message}", ran.status)))
    }

    fn run(&self, command: &mut Command) -> Result<Output> {
        command.current_dir(self.build.join(SCRATCH));
        command.stdin(Stdio::null()).output().map_err(|error| {
            self.error(format!(
                "cannot run the compiler: {error}; install hipcc, or name one with --compiler"
            ))
        })
    }

    fn read_output(&self, path: &Path) -> Result<Vec<u8>> {
        fs::read(path).map_err(|error| self.error(format!("it made no code object: {error}")))
    }

    fn error(&self, cause: String) -> Error {
        Error::new(&self.settings.compiler, cause)
    }
}

/// Adds an object to the cache, whole or not at all.
fn keep(cache: &Path, name: &str, code: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(cache)?;
    let draft = NamedTempFile::new_in(cache)?;
    fs::write(&draft, code)?;
    draft.as_file().sync_data()?;
    draft.persist(cache.join(name))?;
    Ok(())
}
