//! Writes steps as the records that the tracer would have made. Ticks are the files' nanoseconds.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `thread` | Nests one thread's calls and ranges |
//! | `stacks` | Follows its Python frames |
//! | `process` | Writes a process's work, and describes what that refers to |
//! | `schema` | The functions that records refer to |
//! | `chunks` | Packs records |

mod chunks;
mod process;
mod schema;
mod stacks;
mod thread;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use hsatap_format::{entry, files, frame};

use self::process::ProcessWriter;
use self::thread::ThreadWriter;
use super::join::join;
use super::progress::Progress;
use super::run::{Run, tell_profiles_apart};
use super::stage::Stage;
use super::steps::{Place, SortedSteps, Step};

/// Writes a whole trace into an empty folder.
pub fn write(mut stage: Stage, folder: &Path, progress: &Progress) -> io::Result<()> {
    for run in &mut stage.runs {
        run.settle_pid();
    }
    tell_profiles_apart(&mut stage.runs);
    join(
        stage.by_correlation,
        &stage.runs,
        &mut stage.steps,
        progress,
    )?;

    let text = serde_json::to_string(&schema::schema_of(&stage.names.functions))?;
    let checksum = frame::checksum(text.as_bytes());
    let schema_file = frame::file_of(&[entry::Schema { text }.into()]);
    fs::write(folder.join(files::MARKER), frame::file_of(&[]))?;
    fs::write(folder.join(files::schema_name(checksum)), schema_file)?;

    let mut steps = stage.steps.into_sorted()?;
    let mut starts = std::mem::take(&mut steps.starts);
    starts.retain(|(run, _pid), _start| !stage.runs[*run].is_left_out);
    let mut steps = Unwritten::new(steps, progress)?;

    for (number, (process, start)) in starts.into_iter().enumerate() {
        let (run, pid) = process;
        let run = &stage.runs[run];
        let process_folder =
            folder.join(format!("{}imported-{pid}-{number}", files::PROCESS_PREFIX));
        fs::create_dir(&process_folder)?;
        let file = File::create(process_folder.join(files::SEALED))?;
        let about = describe(run, pid, start, checksum);
        let mut writer = ProcessWriter::new(file, about, run, &stage.names)?;

        let process_of = |place: &Place| (place.run, place.thread.pid);
        while steps
            .take_if(|place| process_of(place) < process)?
            .is_some()
        {}
        while let Some(first) = steps
            .next_place()
            .filter(|place| process_of(place) == process)
        {
            let is_same_thread =
                |place: &Place| place.run == first.run && place.thread == first.thread;
            let mut thread = ThreadWriter::new(&mut writer, first.thread.tid);
            while let Some((place, step)) = steps.take_if(is_same_thread)? {
                thread.write(place, step)?;
            }
            thread.finish()?;
        }
        writer.finish()?;
    }
    progress.finish();
    Ok(())
}

fn describe(run: &Run, pid: u32, start: u64, schema: u32) -> entry::Process {
    let time = start.saturating_add(run.time_base);
    // Hosts are told apart by their boots when collectives correct their clocks.
    let boot_id = if run.is_on_wall_clock { &run.host } else { "" };
    entry::Process {
        host: run.host.clone(),
        boot_id: boot_id.into(),
        pid,
        command: run.command.clone(),
        environment: run.environment.clone(),
        schema,
        time,
        realtime: time,
        imported_from: run.tool.into(),
        ..Default::default()
    }
}

/// The steps that are left, with a look at the next.
struct Unwritten<'a> {
    steps: SortedSteps,
    next: Option<(Place, Step)>,
    taken: u64,
    progress: &'a Progress<'a>,
}

impl<'a> Unwritten<'a> {
    fn new(mut steps: SortedSteps, progress: &'a Progress<'a>) -> io::Result<Self> {
        Ok(Self {
            next: steps.take_next()?,
            steps,
            taken: 0,
            progress,
        })
    }

    fn next_place(&self) -> Option<Place> {
        self.next.as_ref().map(|(place, _step)| *place)
    }

    fn take_if(&mut self, is_wanted: impl Fn(&Place) -> bool) -> io::Result<Option<(Place, Step)>> {
        let taken = self.next.take_if(|(place, _step)| is_wanted(place));
        if taken.is_some() {
            self.next = self.steps.take_next()?;
            self.taken += 1;
            self.progress.set_written(self.taken, self.steps.count);
        }
        Ok(taken)
    }
}
