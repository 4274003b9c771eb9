//! Which lines, functions or ranges of the program the kernels' time is spent for.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use hsatap_format::options::glob_matches;
use hsatap_trace::stacks::{Frame, Symbolizer};
use rustc_hash::FxHashMap;

use super::time_by_site::{SiteUse, TimeBySite};

/// The files of installed packages, of Python's own library, and of its frozen modules.
const INSTALLED_FILES: [&str; 4] = [
    "*/site-packages/*",
    "*/dist-packages/*",
    "*/lib*/python3*/*",
    "<frozen *",
];
/// The scripts that `pip` makes to start a package, such as `vllm`, are in a folder of this name.
const SCRIPT_FOLDER: &str = "bin";
/// The native libraries that launch kernels on a program's behalf.
const RUNTIME_LIBRARIES: [&str; 6] = [
    "libamdhip64*",
    "libhsa*",
    "libroc*",
    "libhip*",
    "librccl*",
    "libMIOpen*",
];
/// In the path of HIP's headers, whose templates are compiled into the program.
const HIP_HEADERS: &str = "/include/hip/";
/// In the name of the function that hipcc makes for each kernel.
const KERNEL_STUB: &str = "__device_stub__";

/// What launches are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum By {
    /// The line of the innermost frame that is the program's own.
    Line,
    /// That frame's function.
    Function,
    /// The innermost ROCTx range.
    Range,
}

impl By {
    /// The words that [`Self::named`] takes.
    pub const NAMES: [&str; 3] = ["line", "function", "range"];

    /// The one of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "line" => Some(Self::Line),
            "function" => Some(Self::Function),
            "range" => Some(Self::Range),
            _ => None,
        }
    }
}

/// A line, a function or a range. All of it is `None` for launches that have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// All of it in words.
    pub label: Option<Rc<str>>,
    /// The function.
    pub function: Option<String>,
    /// Its file.
    pub file: Option<String>,
    /// The line, or the first line of a Python function.
    pub line: Option<u32>,
}

/// The launches that one place asked for, in however many processes.
#[non_exhaustive]
pub struct PlaceUse<'t> {
    /// The place.
    pub place: Place,
    /// How many launches it has.
    pub launches: u64,
    /// The time of those that have times.
    pub time: u64,
    /// The symbol of each of its kernels with that kernel's time, the longest first.
    pub kernels: Vec<(Option<&'t str>, u64)>,
}

/// The places, by total time. `own` has parts of the paths of installed files that count as the
/// program's own.
pub fn places_of<'t>(sites: &TimeBySite<'t>, by: By, own: &[String]) -> Vec<PlaceUse<'t>> {
    let mut symbolizer = Symbolizer::default();
    let mut all: Vec<PlaceUse> = Vec::new();
    let mut indices = FxHashMap::default();
    for used in sites.uses() {
        let place = place_of(used, by, own, &mut symbolizer);
        let index = *indices.entry(place.clone()).or_insert(all.len());
        if index == all.len() {
            all.push(PlaceUse {
                place,
                launches: 0,
                time: 0,
                kernels: Vec::new(),
            });
        }
        all[index].add(used);
    }

    for place in &mut all {
        place.kernels.sort_by_key(|(_, time)| Reverse(*time));
    }
    all.sort_by_key(|place| Reverse((place.time, place.launches)));
    all
}

impl<'t> PlaceUse<'t> {
    fn add(&mut self, used: &SiteUse<'t>) {
        self.launches += used.count;
        self.time = self.time.saturating_add(used.time);
        let mut kernels = self.kernels.iter_mut();
        match kernels.find(|(symbol, _)| *symbol == used.symbol) {
            Some((_, time)) => *time = time.saturating_add(used.time),
            None => self.kernels.push((used.symbol, used.time)),
        }
    }
}

fn place_of(used: &SiteUse, by: By, own: &[String], symbolizer: &mut Symbolizer) -> Place {
    if by == By::Range {
        return Place {
            label: used.range.clone(),
            ..Place::default()
        };
    }
    let frames = symbolizer.frames(used.process, used.site.frames());
    place_at(&frames, by, own)
}

/// The line or the function that a stack stands for.
pub(super) fn place_at(frames: &[Arc<Frame>], by: By, own: &[String]) -> Place {
    let Some(frame) = own_frame(frames, own) else {
        return Place::default();
    };
    let line = match by {
        By::Line => frame.line,
        _ => frame.first_line,
    };
    let label = match (&frame.function, &frame.file, line) {
        (Some(function), Some(file), Some(line)) => format!("{function} at {file}:{line}"),
        (Some(function), ..) if by == By::Function => function.clone(),
        _ => frame.text.clone(),
    };
    Place {
        label: Some(label.into()),
        function: frame.function.clone(),
        file: frame.file.clone(),
        line,
    }
}

/// The innermost Python frame that is not in an installed file, or else the innermost Python frame.
/// A stack with none has the innermost frame outside ROCm's libraries.
pub(super) fn own_frame<'f>(frames: &'f [Arc<Frame>], own: &[String]) -> Option<&'f Arc<Frame>> {
    let mut python = frames.iter().filter(|frame| frame.is_python);
    let Some(innermost) = python.clone().next() else {
        return frames.iter().find(|frame| !is_in_runtime(frame));
    };
    let is_own = |frame: &&Arc<Frame>| {
        let file = frame.file.as_deref().unwrap_or_default();
        own.iter().any(|part| file.contains(part)) || !is_installed(frame, file)
    };
    python.find(is_own).or(Some(innermost))
}

fn is_installed(frame: &Frame, file: &str) -> bool {
    let is_top_level = frame.function.as_deref() == Some("<module>");
    let is_script = file.rsplit('/').nth(1) == Some(SCRIPT_FOLDER) && !file.ends_with(".py");
    (is_top_level && is_script) || INSTALLED_FILES.iter().any(|glob| glob_matches(glob, file))
}

fn is_in_runtime(frame: &Frame) -> bool {
    let library = frame.library.as_deref().unwrap_or_default();
    let is_stub = frame.text.contains(KERNEL_STUB);
    let file = frame.file.as_deref().unwrap_or_default();
    is_stub
        || file.contains(HIP_HEADERS)
        || RUNTIME_LIBRARIES
            .iter()
            .any(|glob| glob_matches(glob, library))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(files: &[&str], own: &[&str]) -> String {
        let python = |file: &&str| {
            let mut frame = Frame::default();
            frame.is_python = true;
            frame.function = Some("<module>".into());
            frame.file = Some(file.to_string());
            Arc::new(frame)
        };
        let frames = Vec::from_iter(files.iter().map(python));
        let own = Vec::from_iter(own.iter().map(|part| part.to_string()));
        own_frame(&frames, &own).unwrap().file.clone().unwrap()
    }

    const TORCH: &str = "/v/lib/python3.12/site-packages/torch/nn/linear.py";
    const VLLM: &str = "/usr/local/lib/python3/dist-packages/vllm/llama.py";

    #[test]
    fn packages_and_python_s_own_library_are_passed_over() {
        let standard = "/usr/lib64/python3.12/contextlib.py";
        let files = [
            TORCH,
            standard,
            "<frozen runpy>",
            "/me/model.py",
            "/me/a.py",
        ];
        assert_eq!(chosen(&files, &[]), "/me/model.py");
    }

    #[test]
    fn a_program_that_is_all_installed_has_its_innermost_line_or_that_of_a_named_package() {
        let files = [TORCH, VLLM, "/usr/local/bin/vllm"];
        assert_eq!(chosen(&files, &[]), TORCH);
        assert_eq!(chosen(&files, &["vllm"]), VLLM);
    }
}
