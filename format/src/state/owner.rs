//! Which process a state file belongs to, exactly enough that a reader can look for it.

use std::os::unix::fs::MetadataExt;

use crate::{files, frame};

/// The place from which a process sees the others. A process ID and a start time mean the same to
/// two processes only if their viewpoints are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Viewpoint {
    /// The check sum of the boot ID, then that of the host's name. Clones of a virtual machine
    /// share the first.
    pub machine: u64,
    /// The inode number of the PID namespace.
    pub pid_namespace: u64,
    /// The inode number of the time namespace, which shifts start times. It is 0 before Linux 5.6.
    pub time_namespace: u64,
}

impl Viewpoint {
    /// That of the calling process, unless `/proc` does not tell.
    pub fn current() -> Option<Self> {
        let boot_id = files::boot_id();
        if boot_id.is_empty() {
            return None;
        }
        let boot = frame::checksum(boot_id.as_bytes());
        let host = frame::checksum(files::host_name().as_bytes());
        Some(Self {
            machine: (u64::from(boot) << 32) | u64::from(host),
            pid_namespace: namespace("pid")?,
            time_namespace: namespace("time").unwrap_or(0),
        })
    }
}

fn namespace(kind: &str) -> Option<u64> {
    let link = std::fs::metadata(format!("/proc/self/ns/{kind}")).ok()?;
    Some(link.ino())
}

/// What `/proc/PID/stat` says about a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessStatus {
    /// When it started, in clock ticks since the boot. This tells it from a later one with its ID.
    pub start_time: u64,
    /// Whether all its threads have ended, and it only waits for its parent.
    pub has_ended: bool,
    /// Whether a signal or a debugger has stopped it.
    pub is_stopped: bool,
}

impl ProcessStatus {
    /// Reads it. `process` is an ID or `self`.
    pub fn read(process: impl std::fmt::Display) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
        Self::parse(&String::from_utf8_lossy(&stat))
    }

    fn parse(stat: &str) -> Option<Self> {
        // These are the places of the fields after the command, which may hold any character.
        const STATE: usize = 0;
        const THREADS: usize = 17;
        const START_TIME: usize = 19;

        let (_, after_command) = stat.rsplit_once(") ")?;
        let fields: Vec<&str> = after_command.split(' ').collect();
        let start_time = fields.get(START_TIME)?.parse().ok()?;
        // The first thread is a zombie after `pthread_exit` too, while the others go on.
        let is_zombie = matches!(fields[STATE], "Z" | "X");
        let is_alone = matches!(fields[THREADS], "0" | "1");
        Some(Self {
            start_time,
            has_ended: is_zombie && is_alone,
            is_stopped: matches!(fields[STATE], "T" | "t"),
        })
    }
}

/// The process that writes a state file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// Where `pid` and `start_time` hold. It is all zeroes if the process could not tell.
    pub viewpoint: Viewpoint,
    /// Its process ID.
    pub pid: u32,
    /// See [`ProcessStatus::start_time`].
    pub start_time: u64,
    /// The random number that names its memory folder, or 0 if it maps the trace's own files.
    pub memory_token: u64,
    /// The inode number of its folder in the trace, which tells that folder from a copy of it.
    pub folder_inode: u64,
}

impl Owner {
    /// How many words it takes in the file. The last is the check sum of the others.
    pub const WORDS: usize = 8;

    /// The calling process, with no memory token and no folder.
    pub fn current() -> Self {
        let mut owner = Self {
            pid: std::process::id(),
            ..Self::default()
        };
        if let Some(viewpoint) = Viewpoint::current()
            && let Some(status) = ProcessStatus::read("self")
        {
            owner.viewpoint = viewpoint;
            owner.start_time = status.start_time;
        }
        owner
    }

    /// Its words in the file.
    pub fn to_words(&self) -> [u64; Self::WORDS] {
        let mut words = [
            self.viewpoint.machine,
            self.viewpoint.pid_namespace,
            self.viewpoint.time_namespace,
            self.pid.into(),
            self.start_time,
            self.memory_token,
            self.folder_inode,
            0,
        ];
        let sum = frame::checksum(words.map(u64::to_le_bytes).as_flattened());
        words[Self::WORDS - 1] = sum.into();
        words
    }

    /// Reads those words, unless they are damaged or were never written.
    pub fn from_words(words: &[u64; Self::WORDS]) -> Option<Self> {
        let owner = Self {
            viewpoint: Viewpoint {
                machine: words[0],
                pid_namespace: words[1],
                time_namespace: words[2],
            },
            pid: words[3] as u32,
            start_time: words[4],
            memory_token: words[5],
            folder_inode: words[6],
        };
        (owner.to_words() == *words).then_some(owner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(state: &str, threads: u32) -> Option<ProcessStatus> {
        ProcessStatus::parse(&format!(
            "7 (a) b) {state} 1 7 7 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 {threads} 0 555 1000 200"
        ))
    }

    #[test]
    fn a_process_has_ended_only_when_its_last_thread_has() {
        for (state, threads, has_ended) in [("S", 1, false), ("Z", 3, false), ("Z", 1, true)] {
            let expected = ProcessStatus {
                start_time: 555,
                has_ended,
                is_stopped: false,
            };
            assert_eq!(status(state, threads), Some(expected));
        }
        assert_eq!(ProcessStatus::parse("7 (a) S 1"), None);
    }

    #[test]
    fn an_owner_is_read_back_unless_a_word_has_changed() {
        let owner = Owner {
            memory_token: 5,
            folder_inode: 6,
            ..Owner::current()
        };
        assert_eq!(Owner::from_words(&owner.to_words()), Some(owner));
        assert_eq!(Owner::from_words(&[0; Owner::WORDS]), None);
        for place in 0..Owner::WORDS {
            let mut words = owner.to_words();
            words[place] ^= 1 << 40;
            assert_eq!(Owner::from_words(&words), None);
        }
    }
}
