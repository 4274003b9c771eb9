//! `objects`: the code objects and kernels of traces and of files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use hsatap_analysis::listing::{
    Kind, Listing, OBJECT_KERNELS, OBJECTS, Row, object_kernel_rows, object_rows,
};
use hsatap_analysis::units::count;
use hsatap_analysis::value::Value;
use hsatap_codeobj::container::{self, Found};
use hsatap_codeobj::elf::SymbolKind;
use hsatap_codeobj::target::{Fit, Target};
use hsatap_codeobj::{Region, demangle, metadata};
use hsatap_format::files::{self, plain};

use crate::commands::selection::Opened;
use crate::print::output::{Format, Printer, say};

#[derive(Args)]
pub struct Arguments {
    /// Trace folders, or else code objects, offload bundles, and HIP programs and libraries
    #[arg(required = true, value_name = "TRACE|FILE")]
    paths: Vec<PathBuf>,
    /// List each object's kernels
    #[arg(long, group = "view")]
    kernels: bool,
    /// List each object's variables and undefined symbols (files only)
    #[arg(long, group = "view")]
    globals: bool,
    /// Say which object this GPU would load, or why none fits, such as gfx90a:xnack- (files only)
    #[arg(long, group = "view", value_name = "TARGET", value_parser = parse_gpu)]
    gpu: Option<Target>,
    /// Write each object to a file in this folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
}

fn parse_gpu(text: &str) -> Result<Target, String> {
    Target::parse(&text.to_lowercase())
        .filter(Target::is_known_gpu)
        .ok_or("expected a GPU such as gfx90a or gfx942:sramecc+:xnack-".into())
}

use Kind::{Flag, Integer, Text};

/// A listing, the headings of its table, and the columns under them.
type View = (Listing, &'static str, &'static [&'static str]);

const TRACE_OBJECTS: View = (
    OBJECTS,
    "PID,GPU,<TARGET,SIZE,KERNELS,<FILE",
    &["pid", "gpu", "target", "size", "kernels", "file"],
);
const TRACE_KERNELS: View = (
    OBJECT_KERNELS,
    "PID,<TARGET,<LAUNCHED,<KERNEL",
    &["pid", "target", "launched", "name"],
);
const FILE_OBJECTS: View = (
    Listing {
        name: "objects",
        columns: &[
            ("file", Text),
            ("target", Text),
            ("version", Integer),
            ("size", Integer),
            ("kernels", Integer),
            ("bundle", Integer),
            ("offset", Integer),
            ("compressed", Flag),
        ],
    },
    "BUNDLE,<TARGET,VERSION,SIZE,KERNELS,<FILE",
    &["bundle", "target", "version", "size", "kernels", "file"],
);
const FILE_KERNELS: View = (
    Listing {
        name: "kernels",
        columns: &[
            ("file", Text),
            ("target", Text),
            ("symbol", Text),
            ("name", Text),
            ("vgprs", Integer),
            ("sgprs", Integer),
            ("lds", Integer),
            ("scratch", Integer),
            ("kernarg_size", Integer),
        ],
    },
    "<TARGET,VGPR,SGPR,LDS,SCRATCH,<KERNEL",
    &["target", "vgprs", "sgprs", "lds", "scratch", "name"],
);
const FILE_GLOBALS: View = (
    Listing {
        name: "globals",
        columns: &[
            ("file", Text),
            ("target", Text),
            ("symbol", Text),
            ("name", Text),
            ("kind", Text),
            ("size", Integer),
        ],
    },
    "<TARGET,<KIND,SIZE,<NAME",
    &["target", "kind", "size", "name"],
);
const FILE_CHOICES: View = (
    Listing {
        name: "choices",
        columns: &[
            ("file", Text),
            ("bundle", Integer),
            ("target", Text),
            ("reason", Text),
        ],
    },
    "BUNDLE,<LOADS,<FILE,<WHY",
    &["bundle", "target", "file", "reason"],
);

struct Lister<'a> {
    arguments: &'a Arguments,
    view: View,
    printer: Printer,
    extracted: u64,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let is_folder = |path: &PathBuf| {
        Ok(path
            .metadata()
            .with_context(|| path.display().to_string())?
            .is_dir())
    };
    let folders = arguments
        .paths
        .iter()
        .map(is_folder)
        .collect::<Result<Vec<bool>>>()?;
    let of_traces = folders[0];
    ensure!(
        folders.iter().all(|is_folder| *is_folder == of_traces),
        "give either traces or files, not both"
    );
    let view = match arguments {
        Arguments { kernels: true, .. } => {
            if of_traces {
                TRACE_KERNELS
            } else {
                FILE_KERNELS
            }
        }
        Arguments {
            globals: false,
            gpu: None,
            ..
        } => {
            if of_traces {
                TRACE_OBJECTS
            } else {
                FILE_OBJECTS
            }
        }
        _ if of_traces => bail!(
            "--globals and --gpu take files; `objects --extract DIR TRACE` makes them from a trace"
        ),
        Arguments { globals: true, .. } => FILE_GLOBALS,
        _ => FILE_CHOICES,
    };
    let mut lister = Lister {
        arguments,
        printer: Printer::new(arguments.format, &view.0, view.1)?,
        view,
        extracted: 0,
    };
    let listed = arguments.paths.iter().try_for_each(|path| {
        match if of_traces {
            lister.trace(path)
        } else {
            lister.file(path)
        } {
            Err(error) if error.is::<hsatap_codeobj::Error>() => {
                Err(anyhow!("{}: {error}", path.display()))
            }
            other => other,
        }
    });
    lister.printer.finish()?;
    arguments.extract.iter().for_each(|folder| {
        say(format_args!(
            "extracted {} to {}",
            count(lister.extracted, "object"),
            folder.display()
        ))
    });
    listed
}

impl Lister<'_> {
    fn print(&mut self, row: Row) -> io::Result<()> {
        self.printer.push_row(&self.view.0, row, self.view.2)
    }

    fn extract(&mut self, name: &str, mut bytes: impl Read) -> Result<()> {
        let Some(folder) = &self.arguments.extract else {
            return Ok(());
        };
        let path = folder.join(plain(&name.replace("+", "-on")));
        let mut write = || {
            fs::create_dir_all(folder)?;
            hsatap_analysis::draft::write_new(&path, |file| {
                Ok(io::copy(&mut bytes, file).map(drop)?)
            })
            .map_err(anyhow::Error::from)
        };
        write()?;
        self.extracted += 1;
        Ok(())
    }

    fn trace(&mut self, path: &Path) -> Result<()> {
        let trace = Opened::new(path)?;
        let (mut kept, mut lacking) = (std::collections::BTreeSet::new(), 0);
        for process in &trace.processes {
            if self.arguments.kernels {
                object_kernel_rows(process).try_for_each(|row| self.print(row))?;
            } else {
                object_rows(process).try_for_each(|row| self.print(row))?;
            }
            lacking += process
                .code
                .objects
                .values()
                .filter(|object| object.load.hash == 0)
                .count();
            kept.extend(
                process
                    .code
                    .objects
                    .values()
                    .filter(|o| o.load.hash != 0)
                    .map(|o| files::object_name(o.load.hash, o.load.file_size)),
            );
        }
        if self.arguments.extract.is_some() {
            for name in kept {
                let stored = path.join(files::OBJECTS).join(&name);
                self.extract(
                    &name,
                    File::open(&stored).with_context(|| stored.display().to_string())?,
                )?;
            }
            ensure!(
                lacking == 0,
                "{}: it does not hold {}; record with --keep-objects",
                path.display(),
                count(lacking as u64, "code object")
            );
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let name = &*path.to_string_lossy();
        ensure!(path.is_file(), "{name}: not a file");
        let file = File::open(path).with_context(|| name.to_string())?;
        let mut offers: Vec<(usize, Target)> = Vec::new();
        if self.arguments.paths.len() > 1 && (self.arguments.kernels || self.arguments.globals) {
            self.printer.remark(format_args!("{name}:"))?;
        }
        container::for_each(Region::new(&file, file.metadata()?.len()), |found| {
            let stem = path.file_name().unwrap_or_default().to_string_lossy();
            self.extract(
                &format!("{stem}-{}-{}.hsaco", found.bundle, found.target),
                io::BufReader::with_capacity(1 << 20, found.region),
            )?;
            offers.push((found.bundle, found.target.clone()));
            self.object(name, &found)
        })?;
        let Some(gpu) = &self.arguments.gpu else {
            return Ok(());
        };
        Ok(offers
            .chunk_by(|a, b| a.0 == b.0)
            .try_for_each(|bundle| self.print(choice(name, bundle, gpu)))?)
    }

    fn object(&mut self, file: &str, found: &Found) -> Result<()> {
        let target = &*found.target.to_string();
        if self.arguments.kernels {
            for kernel in found
                .elf
                .iter()
                .map(metadata::kernels)
                .next()
                .transpose()?
                .unwrap_or_default()
            {
                let metadata::Kernel {
                    vgprs,
                    sgprs,
                    lds,
                    scratch,
                    kernarg_size,
                    ..
                } = kernel;
                let names = [
                    file.into(),
                    target.into(),
                    kernel.symbol().into(),
                    demangle(kernel.symbol()).into(),
                ];
                self.print(
                    names
                        .into_iter()
                        .chain(
                            [vgprs, sgprs, Some(lds), Some(scratch), Some(kernarg_size)]
                                .map(Value::from),
                        )
                        .collect(),
                )?;
            }
        } else if self.arguments.gpu.is_none() {
            let symbols = found
                .elf
                .map(|elf| elf.symbols())
                .transpose()?
                .unwrap_or_default();
            if !self.arguments.globals {
                let kernels = found.elf.map(|_| {
                    symbols
                        .iter()
                        .filter(|symbol| symbol.kind == SymbolKind::Kernel)
                        .count() as u64
                });
                let (version, offset) = (
                    found.elf.map(|elf| elf.version().into()),
                    (!found.compressed).then(|| found.region.start()),
                );
                let numbers = [
                    version,
                    Some(found.region.size()),
                    kernels,
                    Some(found.bundle as u64),
                    offset,
                ]
                .map(Value::from);
                return Ok(self.print(
                    [file.into(), target.into()]
                        .into_iter()
                        .chain(numbers)
                        .chain([found.compressed.into()])
                        .collect(),
                )?);
            }
            for symbol in symbols.iter().filter(|symbol| {
                [SymbolKind::Variable, SymbolKind::Undefined].contains(&symbol.kind)
            }) {
                let kind = if symbol.kind == SymbolKind::Variable {
                    "variable"
                } else {
                    "undefined"
                };
                self.print(vec![
                    file.into(),
                    target.into(),
                    Value::from(&*symbol.name),
                    demangle(&symbol.name).into(),
                    kind.into(),
                    symbol.size.into(),
                ])?;
            }
        }
        Ok(())
    }
}

/// Which object of one bundle a GPU gets.
fn choice<'a>(file: &'a str, bundle: &[(usize, Target)], gpu: &Target) -> Row<'a> {
    let fits = bundle
        .iter()
        .filter_map(|(_, target)| Some((target.fit(gpu).ok()?, target)));
    let best = fits.rev().max_by_key(|(fit, _)| *fit);
    let open = |target: &Target| {
        target.xnack.is_some() && gpu.xnack.is_none()
            || target.sramecc.is_some() && gpu.sramecc.is_none()
    };
    let reason = match best {
        Some((_, target)) if open(target) => {
            "if the GPU has those features; name them to be sure".into()
        }
        Some((Fit::Exact, _)) => "it is built for this processor".into(),
        Some((Fit::Generic, _)) => "it is built for this processor's family".into(),
        Some((Fit::Portable, _)) => "HIP compiles SPIR-V when it loads it".into(),
        None => format!(
            "none fits: {}",
            bundle
                .iter()
                .filter_map(|(_, target)| target.fit(gpu).err())
                .collect::<Vec<_>>()
                .join("; ")
        ),
    };
    vec![
        file.into(),
        (bundle[0].0 as u64).into(),
        best.map(|(_, target)| target.to_string()).into(),
        reason.into(),
    ]
}
