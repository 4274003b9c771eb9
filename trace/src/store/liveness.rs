//! Tells whether the process that owns a folder still runs.
//!
//! No one test holds on every file system and from every container and host. So there are four, and
//! each is trusted only for what it proves:
//!
//! | Evidence | Proves | Is silent |
//! |---|---|---|
//! | The kernel marked the state's robust futex | Death | Before the drain thread starts, and on other hosts |
//! | The state is locked | Life | On overlayfs, where a mapping does not keep a lock |
//! | The process ID and its start time | Either | From another PID namespace or host |
//! | A recent heartbeat | Life | While the process is stopped, or if clocks disagree |

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use hsatap_format::files;
use hsatap_format::state::{Gauge, Owner, ProcessStatus, Viewpoint};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::frames;
use super::memory::{StateLocation, locate_state};
use super::state_file::StateFile;

/// For how long a heartbeat shows life. One comes each second, and the rest allows for the caches
/// of network file systems and for hosts' clocks that differ.
const HEARTBEAT_SECONDS: u64 = 10;
/// The type that `statfs` gives for overlayfs.
const OVERLAYFS: u32 = 0x794c_7630;

/// Whether a process still runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Liveness {
    /// It runs.
    Alive,
    /// It has ended or called `exec`, so its files will not change.
    #[default]
    Dead,
    /// It cannot be told from here. Its files are read, but never sealed.
    Unknown,
}

/// Whether the process that owns this folder is known to run. If not, it may still be running:
/// see [`liveness`].
pub fn is_alive(folder: &Path) -> bool {
    liveness(folder) == Liveness::Alive
}

/// Whether the process that owns this folder still runs.
pub fn liveness(folder: &Path) -> Liveness {
    if let StateLocation::Memory(memory) = locate_state(folder)
        && let Ok(evidence) = Evidence::gather(&memory)
    {
        return evidence.verdict();
    }
    match Evidence::gather(folder) {
        Ok(evidence) => evidence.verdict(),
        // Sealing removes the state, and an imported process never had one.
        Err(error) if is_absence(&error) => Liveness::Dead,
        Err(_) => Liveness::Unknown,
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// What can be learnt about the owner of a state file.
#[derive(Clone, Copy, Default)]
struct Evidence {
    is_marked_dead: bool,
    is_locked: bool,
    /// Whether the process is there, if we can look for it.
    exists: Option<bool>,
    has_heartbeat: bool,
}

impl Evidence {
    fn gather(folder: &Path) -> io::Result<Self> {
        let path = folder.join(files::STATE);
        let file = frames::open(&path)?;
        let is_locked =
            flock(&file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK);
        let state = StateFile::read(&path, &file).map_err(io::Error::other)?;

        let exists = match state.owner() {
            Some(owner) => look_for(&owner),
            // A tracer that records no owner has only its lock to go by.
            None if state.is_anonymous() && !is_on_overlayfs(&file) => Some(is_locked),
            None => None,
        };
        Ok(Self {
            is_marked_dead: state.owner_died(),
            is_locked,
            exists,
            has_heartbeat: state.gauge(Gauge::Heartbeat).is_some_and(is_recent),
        })
    }

    fn verdict(self) -> Liveness {
        // The mark comes first, because a process keeps its ID across `exec`.
        if self.is_marked_dead {
            return Liveness::Dead;
        }
        if self.is_locked {
            return Liveness::Alive;
        }
        match self.exists {
            Some(true) => Liveness::Alive,
            Some(false) => Liveness::Dead,
            None if self.has_heartbeat => Liveness::Alive,
            None => Liveness::Unknown,
        }
    }
}

fn is_on_overlayfs(file: &fs::File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|found| found.f_type as u32 == OVERLAYFS)
}

fn is_recent(heartbeat: u64) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.is_ok_and(|now| now.as_secs().abs_diff(heartbeat) <= HEARTBEAT_SECONDS)
}

/// Whether a process is known to have been stopped by a signal or a debugger.
pub(super) fn is_stopped(owner: &Owner) -> bool {
    look_for(owner) == Some(true)
        && ProcessStatus::read(owner.pid).is_some_and(|status| status.is_stopped)
}

/// Whether a process is there, if its ID means the same to us as it did to it.
fn look_for(owner: &Owner) -> Option<bool> {
    if Viewpoint::current()? != owner.viewpoint {
        return None;
    }
    // This sends no signal. Unlike `/proc`, it never hides another user's process.
    let pid = Pid::from_raw(owner.pid.try_into().ok()?)?;
    if test_kill_process(pid) == Err(Errno::SRCH) {
        return Some(false);
    }
    if !proc_shows_own_namespace() {
        return None;
    }
    let status = ProcessStatus::read(owner.pid)?;
    Some(status.start_time == owner.start_time && !status.has_ended)
}

/// After `unshare --pid`, `/proc` still numbers processes as the outer namespace does. It then gives
/// more than one ID for us.
fn proc_shows_own_namespace() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    ids.is_some_and(|ids| ids.split_whitespace().count() == 1)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::store::fixture::Fixture;

    fn now() -> u64 {
        UNIX_EPOCH.elapsed().unwrap().as_secs()
    }

    #[test]
    fn a_process_that_holds_no_lock_is_alive_while_it_exists() {
        let fixture = Fixture::in_folder(Owner::current());
        assert_eq!(liveness(&fixture.folder), Liveness::Alive);
    }

    #[test]
    fn the_kernels_mark_shows_death_though_the_process_id_lives_on_after_exec() {
        let fixture = Fixture::in_folder(Owner::current());
        fixture.mark_dead();
        assert_eq!(liveness(&fixture.folder), Liveness::Dead);
    }

    #[test]
    fn a_process_whose_id_is_free_or_is_used_again_is_dead() {
        let mut child = Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let gone = Owner {
            pid: child.id(),
            ..Owner::current()
        };
        let earlier = Owner {
            start_time: Owner::current().start_time - 1,
            ..Owner::current()
        };
        for owner in [gone, earlier] {
            let fixture = Fixture::in_folder(owner);
            assert_eq!(liveness(&fixture.folder), Liveness::Dead);
        }
    }

    #[test]
    fn a_process_elsewhere_is_alive_by_its_heartbeat_and_otherwise_unknown() {
        let mut on_other_host = Owner::current();
        on_other_host.viewpoint.machine += 1;
        let mut in_other_namespace = Owner::current();
        in_other_namespace.viewpoint.pid_namespace += 1;

        for owner in [on_other_host, in_other_namespace] {
            let fixture = Fixture::in_folder(owner);
            fixture.set_gauge(Gauge::Heartbeat, now() - 3600);
            assert_eq!(liveness(&fixture.folder), Liveness::Unknown);
            fixture.set_gauge(Gauge::Heartbeat, now());
            assert_eq!(liveness(&fixture.folder), Liveness::Alive);
            fixture.mark_dead();
            assert_eq!(liveness(&fixture.folder), Liveness::Dead);
        }
    }

    #[test]
    fn a_lock_shows_life_and_its_absence_shows_nothing() {
        let fixture = Fixture::in_folder(Owner::default());
        assert_eq!(liveness(&fixture.folder), Liveness::Unknown);

        let state = fs::File::open(fixture.folder.join(files::STATE)).unwrap();
        flock(&state, FlockOperation::LockExclusive).unwrap();
        assert_eq!(liveness(&fixture.folder), Liveness::Alive);
    }

    #[test]
    fn the_mark_is_found_in_memory_though_the_copy_lacks_it() {
        let fixture = Fixture::in_memory(Owner::current());
        assert_eq!(liveness(&fixture.folder), Liveness::Alive);
        fixture.mark_dead();
        assert_eq!(liveness(&fixture.folder), Liveness::Dead);
    }
}
