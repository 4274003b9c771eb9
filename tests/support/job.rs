//! Jobs of several processes, each on a virtual GPU of its own.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use hsatap_format::entry::Entry;
use hsatap_format::note::Note;
use hsatap_format::{files, frame};

use super::{Case, ROCM_7_2, kill_group, sealed, wait_until};

const RANKS_ON_A_HOST: u32 = 8;

/// A job that hangs must not outlive a test that fails.
struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        kill_group(&mut self.0);
    }
}

/// Lets a job run until something holds, and then kills all of it.
#[track_caller]
pub fn kill_once(job: &mut Command, mut condition: impl FnMut() -> bool) {
    job.stdout(Stdio::null()).stderr(Stdio::null());
    let _running = KilledOnDrop(job.spawn().unwrap());
    wait_until(|| {
        // The job needs the cores more.
        std::thread::sleep(Duration::from_millis(500));
        condition()
    });
}

impl Case {
    /// A case whose RCCL talks only over the loopback interface.
    pub fn with_rccl() -> Self {
        Self::new(ROCM_7_2)
            .with("NCCL_SOCKET_IFNAME", "lo")
            .with("NCCL_IB_DISABLE", 1)
    }

    /// Records so many ranks of `@SOURCE ARGUMENTS`. Rank 1 is the culprit, and gets the variables.
    pub fn job(&self, flags: &str, size: u32, program: &str, variables: &str) -> Command {
        let (source, arguments) = program.split_once(' ').unwrap_or((program, ""));
        let program = self.built(source.trim_start_matches('@'));
        let last = size - 1;
        let launcher = format!(
            "export WORLD_SIZE={size} CULPRIT=1
            for rank in $(seq 0 {last}); do
                if [ $rank = 1 ]; then own=\"{variables}\"; else own=; fi
                env RANK=$rank $own {program} {arguments} &
            done
            wait"
        );
        let flags = format!("--gpu-count {size} {flags}");
        self.recorder(&flags, &format!("sh -c '{launcher}'"))
    }

    /// Makes a larger job of the sealed trace `t`, which has two ranks and one communicator. One rank
    /// is a copy of rank 1, and all others are copies of rank 0.
    pub fn copy_job(&self, name: &str, size: u32, culprit: u32) {
        let copy = format!("cp -r t {name}; rm -r {name}/{}*", files::PROCESS_PREFIX);
        super::run(&mut self.shell(&copy)).ok();
        let folders = self.process_folders();
        let read = |folder: &std::path::PathBuf| sealed::entries_in(&folder.join(files::SEALED));
        let mut originals = Vec::from_iter(folders.iter().map(read));
        originals.sort_by_key(|entries| {
            let is_second = |entry: &Entry| {
                matches!(entry, Entry::Process(about) if about.environment.contains(&"RANK=1".into()))
            };
            entries.iter().any(is_second)
        });

        for rank in 0..size {
            let original = &originals[usize::from(rank == culprit)];
            let entries = original.iter().map(|entry| as_rank(entry, rank, size));
            let folder = self.path(&format!("{name}/{}{rank}", files::PROCESS_PREFIX));
            fs::create_dir(&folder).unwrap();
            let bytes = frame::file_of(&Vec::from_iter(entries));
            fs::write(folder.join(files::SEALED), bytes).unwrap();
        }
    }
}

fn as_rank(entry: &Entry, rank: u32, size: u32) -> Entry {
    match (entry.clone(), Note::in_entry(entry)) {
        (Entry::Process(mut about), _) => {
            about.host = format!("node{}", rank / RANKS_ON_A_HOST);
            about.boot_id = about.host.clone();
            about.pid += rank;
            about.environment = vec![format!("RANK={rank}"), format!("WORLD_SIZE={size}")];
            about.into()
        }
        (_, Some(Note::Communicator(mut communicator))) => {
            communicator.rank = rank;
            communicator.size = size;
            Note::from(communicator).to_entry()
        }
        (other, _) => other,
    }
}
