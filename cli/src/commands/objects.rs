//! `objects`: the code objects and kernels of traces and of files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hsatap_analysis::Trace;
use hsatap_analysis::exchange::new_output::write_new;
use hsatap_analysis::tables::Cell::Plain;
use hsatap_analysis::tables::{self, Row, TextColumn, definitions, object_files};
use hsatap_analysis::units::count;
use hsatap_codeobj::Region;
use hsatap_codeobj::container::{self, Found, Origin};
use hsatap_codeobj::target::Target;
use hsatap_format::files;

use crate::input::Last;
use crate::print::layout::{Layout, headings_help};
use crate::print::output::say;
use crate::print::printer::{View, ViewPrinter};
use crate::print::table::Remark;

const TRACE_OBJECTS: View = View {
    definition: &definitions::OBJECTS,
    columns: &[
        TextColumn::right("PID", Plain("pid")),
        TextColumn::left("GPU", Plain("device")),
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::right("SIZE", Plain("size")),
        TextColumn::right("KERNELS", Plain("kernels")),
        TextColumn::left("FILE", Plain("file")),
    ],
};

const TRACE_KERNELS: View = View {
    definition: &definitions::OBJECT_KERNELS,
    columns: &[
        TextColumn::right("PID", Plain("pid")),
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::left("LAUNCHED", Plain("launched")),
        TextColumn::left("KERNEL", Plain("name")),
    ],
};

const FILE_OBJECTS: View = View {
    definition: &object_files::OBJECTS,
    columns: &[
        TextColumn::right("BUNDLE", Plain("bundle")),
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::right("VERSION", Plain("version")),
        TextColumn::right("SIZE", Plain("size")),
        TextColumn::right("KERNELS", Plain("kernels")),
        TextColumn::left("FILE", Plain("file")),
    ],
};

/// An archive holds the objects of several libraries, so its table says which each is for.
const ARCHIVE_OBJECTS: View = View {
    definition: &object_files::OBJECTS,
    columns: &[
        TextColumn::right("BUNDLE", Plain("bundle")),
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::right("VERSION", Plain("version")),
        TextColumn::right("SIZE", Plain("size")),
        TextColumn::right("KERNELS", Plain("kernels")),
        TextColumn::left("FILE", Plain("file")),
        TextColumn::left("LIBRARY", Plain("library")),
    ],
};

const FILE_KERNELS: View = View {
    definition: &object_files::KERNELS,
    columns: &[
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::right("VGPR", Plain("vgprs")),
        TextColumn::right("AGPR", Plain("agprs")),
        TextColumn::right("SGPR", Plain("sgprs")),
        TextColumn::right("LDS", Plain("lds")),
        TextColumn::right("SCRATCH", Plain("scratch")),
        TextColumn::left("KERNEL", Plain("name")),
    ],
};

const FILE_GLOBALS: View = View {
    definition: &object_files::GLOBALS,
    columns: &[
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::left("KIND", Plain("kind")),
        TextColumn::right("SIZE", Plain("size")),
        TextColumn::left("NAME", Plain("name")),
    ],
};

const FILE_CHOICES: View = View {
    definition: &object_files::CHOICES,
    columns: &[
        TextColumn::right("BUNDLE", Plain("bundle")),
        TextColumn::left("LOADS", Plain("target")),
        TextColumn::left("FILE", Plain("file")),
        TextColumn::left("WHY", Plain("reason")).prose(),
    ],
};

const COPY_BUFFER_LEN: usize = 1 << 20;

#[derive(Args)]
#[command(after_long_help = columns_help())]
pub struct Arguments {
    /// Trace folders, or else code objects, offload bundles, kpack archives, and HIP programs,
    /// libraries, object files and static archives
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
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    last: Last,
}

fn columns_help() -> String {
    let views = [
        ("The columns for a trace", TRACE_OBJECTS),
        ("With --kernels", TRACE_KERNELS),
        ("The columns for a file", ARCHIVE_OBJECTS),
        ("With --kernels", FILE_KERNELS),
        ("With --globals", FILE_GLOBALS),
        ("With --gpu", FILE_CHOICES),
    ];
    let help =
        |(title, view): (&str, View)| headings_help(title, Some(view.definition), &view.headings());
    views.map(help).join("\n")
}

fn parse_gpu(text: &str) -> Result<Target, String> {
    Target::parse(&text.to_lowercase())
        .filter(Target::is_known_gpu)
        .ok_or("expected a GPU such as gfx90a or gfx942:sramecc+:xnack-".into())
}

impl Arguments {
    /// Whether the paths are traces, and not files.
    fn names_traces(&self) -> Result<bool> {
        let mut folder_count = 0;
        for path in &self.paths {
            let metadata = path
                .metadata()
                .with_context(|| path.display().to_string())?;
            folder_count += usize::from(metadata.is_dir());
        }
        let is_mixed = folder_count > 0 && folder_count < self.paths.len();
        ensure!(!is_mixed, "give either traces or files, not both");
        Ok(folder_count > 0)
    }

    fn view_of_traces(&self) -> Result<View> {
        ensure!(
            !self.globals && self.gpu.is_none(),
            "--globals and --gpu take files; `objects --extract DIR TRACE` makes them from a trace"
        );
        Ok(if self.kernels {
            TRACE_KERNELS
        } else {
            TRACE_OBJECTS
        })
    }

    fn view_of_files(&self) -> View {
        if self.kernels {
            FILE_KERNELS
        } else if self.globals {
            FILE_GLOBALS
        } else if self.gpu.is_some() {
            FILE_CHOICES
        } else if self.names_an_archive() {
            ARCHIVE_OBJECTS
        } else {
            FILE_OBJECTS
        }
    }

    fn names_an_archive(&self) -> bool {
        let mut extensions = self.paths.iter().filter_map(|path| path.extension());
        extensions.any(|extension| extension == "kpack")
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let are_traces = arguments.names_traces()?;
    let view = if are_traces {
        arguments.view_of_traces()?
    } else {
        arguments.view_of_files()
    };
    let mut lister = Lister {
        arguments,
        printer: ViewPrinter::new(&arguments.layout, view)?,
        extracted_count: 0,
    };

    // The rows from before a failure are still printed.
    let listed = lister.list_all(are_traces);
    lister.printer.finish()?;
    if let Some(folder) = &arguments.extract {
        let objects = count(lister.extracted_count, "object");
        say(format_args!("extracted {objects} to {}", folder.display()));
    }
    listed
}

/// The code objects of one bundle, of which a GPU loads one.
struct Bundle {
    number: usize,
    targets: Vec<Target>,
}

struct Lister<'a> {
    arguments: &'a Arguments,
    printer: ViewPrinter,
    extracted_count: u64,
}

impl Lister<'_> {
    fn list_all(&mut self, are_traces: bool) -> Result<()> {
        for path in &self.arguments.paths {
            if are_traces {
                self.list_trace(path)?;
            } else {
                self.list_file(path)
                    .map_err(|error| naming_the_file(error, path))?;
            }
        }
        Ok(())
    }

    fn print<'a>(&mut self, rows: impl IntoIterator<Item = Row<'a>>) -> io::Result<()> {
        for row in rows {
            self.printer.push(row)?;
        }
        Ok(())
    }

    fn list_trace(&mut self, path: &Path) -> Result<()> {
        let trace = self.arguments.last.open(path)?;
        let start = self.arguments.last.start(&trace);
        let trace = trace.without_code_before(start.unwrap_or(0));
        for process in &trace.processes {
            if self.arguments.kernels {
                self.print(tables::object_kernel_rows(process))?;
            } else {
                self.print(tables::object_rows(process))?;
            }
        }
        if let Some(folder) = &self.arguments.extract {
            self.extract_from_trace(&trace, folder)?;
        }
        Ok(())
    }

    fn extract_from_trace(&mut self, trace: &Trace, folder: &Path) -> Result<()> {
        let mut kept_names = BTreeSet::new();
        let mut lacking_count = 0;
        for object in trace
            .processes
            .iter()
            .flat_map(|process| process.code.objects.values())
        {
            // Only an object whose bytes were kept has a hash.
            if object.load.hash == 0 {
                lacking_count += 1;
            } else {
                kept_names.insert(files::object_name(object.load.hash, object.load.file_size));
            }
        }

        for name in kept_names {
            let path = trace.path.join(files::OBJECTS).join(&name);
            let file = File::open(&path).with_context(|| path.display().to_string())?;
            self.extract(file, folder, &name)?;
        }
        ensure!(
            lacking_count == 0,
            "{}: it does not hold {}; record with --keep-objects",
            trace.path.display(),
            count(lacking_count, "code object")
        );
        Ok(())
    }

    fn list_file(&mut self, path: &Path) -> Result<()> {
        let arguments = self.arguments;
        let name = &*path.to_string_lossy();
        ensure!(path.is_file(), "{name}: not a file");
        let file = File::open(path).with_context(|| name.to_string())?;
        // These two tables have no column for the file.
        if arguments.paths.len() > 1 && (arguments.kernels || arguments.globals) {
            self.printer
                .printer
                .remark(Remark::Name(format!("{name}:")))?;
        }

        let mut bundles: Vec<Bundle> = Vec::new();
        let whole_file = Region::new(&file, file.metadata()?.len());
        container::for_each_with_origin(whole_file, |found, origin| {
            match bundles.last_mut() {
                Some(last) if last.number == found.bundle => {
                    last.targets.push(found.target.clone())
                }
                _ => bundles.push(Bundle {
                    number: found.bundle,
                    targets: vec![found.target.clone()],
                }),
            }
            self.list_object(path, &found, origin)
        })?;

        if let Some(gpu) = &arguments.gpu {
            for bundle in &bundles {
                let row = object_files::choice_row(name, bundle.number, &bundle.targets, gpu);
                self.printer.push(row)?;
            }
        }
        Ok(())
    }

    fn list_object(&mut self, path: &Path, found: &Found, origin: Option<Origin>) -> Result<()> {
        let arguments = self.arguments;
        if let Some(folder) = &arguments.extract {
            let stem = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!("{stem}-{}-{}.hsaco", found.bundle, found.target);
            self.extract(
                BufReader::with_capacity(COPY_BUFFER_LEN, found.region),
                folder,
                &name,
            )?;
        }

        let file = &*path.to_string_lossy();
        if arguments.kernels {
            self.print(object_files::kernel_rows(file, found)?)?;
        } else if arguments.globals {
            self.print(object_files::global_rows(file, found)?)?;
        } else if arguments.gpu.is_none() {
            self.print(object_files::object_rows(file, found, origin)?)?;
        }
        Ok(())
    }

    fn extract(&mut self, mut bytes: impl Read, folder: &Path, name: &str) -> Result<()> {
        // A plain name has no `+`, and `xnack+` must still differ from `xnack`.
        let path = folder.join(files::plain(&name.replace('+', "-on")));
        fs::create_dir_all(folder)?;
        write_new(&path, |file| Ok(io::copy(&mut bytes, file)?))?;
        self.extracted_count += 1;
        Ok(())
    }
}

/// The parser's errors do not know which file it was given.
fn naming_the_file(error: anyhow::Error, path: &Path) -> anyhow::Error {
    if error.is::<hsatap_codeobj::Error>() {
        anyhow!("{}: {error}", path.display())
    } else {
        error
    }
}
