//! Writes imported runs as the records that the tracer would have made. Ticks are nanoseconds.

mod chunks;
mod process;
mod schema;
mod steps;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use hsatap_format::{entry, files, frame};

use self::process::ProcessWriter;
use super::run::Run;

/// Writes a whole trace into an empty folder.
pub fn write(runs: &[Run], folder: &Path) -> io::Result<()> {
    let schema = schema::schema_of(runs)?;
    let ops = schema::ops_by_name(&schema);
    let text = serde_json::to_string(&schema)?;
    let checksum = frame::checksum(text.as_bytes());
    let schema_file = frame::file_of(&[entry::Schema { text }.into()]);
    fs::write(folder.join(files::MARKER), frame::file_of(&[]))?;
    fs::write(folder.join(files::schema_name(checksum)), schema_file)?;

    let mut process_count = 0;
    for run in runs {
        for (pid, threads) in steps::steps_by_process(run) {
            let name = format!("{}imported-{pid}-{process_count}", files::PROCESS_PREFIX);
            let process_folder = folder.join(name);
            process_count += 1;
            fs::create_dir(&process_folder)?;
            let file = File::create(process_folder.join(files::SEALED))?;

            let starts = threads.values().flatten().map(|step| step.span().start);
            let start = starts.min().unwrap_or(0);
            let about = entry::Process {
                host: run.host.clone(),
                pid,
                command: run.command.clone(),
                schema: checksum,
                time: start,
                realtime: start,
                imported_from: "rocprofv3".into(),
                ..Default::default()
            };

            let mut writer = ProcessWriter::new(file, about, &run.agents, &ops)?;
            for (number, (tid, steps)) in (0..).zip(threads) {
                writer.write_thread(number, tid, steps)?;
            }
            writer.finish()?;
        }
    }
    Ok(())
}
