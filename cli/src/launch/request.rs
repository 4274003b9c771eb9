//! Carries a request to pause or resume to one process, and looks for its answer.
//!
//! A process maps its state file, so a request is written straight into that. If the state is in a
//! memory folder that is out of reach, the request goes into a file that the process reads each
//! second, and the answer comes back in the trace's copy of the state.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hsatap_format::files::{REQUEST, STATE};
use hsatap_format::state::{REPLY_OFFSET, REQUEST_OFFSET, Request, STATE_LEN, WAKE_OFFSET};
use hsatap_trace::store::{StateLocation, frames, locate_state};

/// A process looks at its state at least once a second, even if it cannot be woken.
const PATIENCE: Duration = Duration::from_secs(3);
/// By file, each way takes up to a second, and a network file system may add to that.
const PATIENCE_BY_FILE: Duration = Duration::from_secs(10);

/// A request that has been left for a process.
pub struct SentRequest {
    /// The process's folder in the trace.
    pub folder: PathBuf,
    /// How long a process that runs may take to answer.
    pub patience: Duration,
    request: Request,
    /// The state file in which the answer will appear.
    state: PathBuf,
}

impl SentRequest {
    /// Leaves a request for the process that has this folder in a trace.
    pub fn send(folder: &Path, pauses: bool) -> io::Result<Self> {
        let location = locate_state(folder);
        let state = match &location {
            StateLocation::Memory(memory) => memory.join(STATE),
            StateLocation::Trace | StateLocation::OutOfReach(_) => folder.join(STATE),
        };
        let request_file = folder.join(REQUEST);
        let request = latest_request(&state, &request_file)?.next(pauses);

        let patience = if matches!(location, StateLocation::OutOfReach(_)) {
            write_request_file(&request_file, request)?;
            PATIENCE_BY_FILE
        } else {
            write_to_state(&state, request)?;
            PATIENCE
        };
        Ok(Self {
            folder: folder.into(),
            patience,
            request,
            state,
        })
    }

    /// Whether the process has carried it out.
    pub fn is_answered(&self) -> bool {
        // NFS shows another host's writes only to a file that is opened after them.
        let reply = File::open(&self.state).and_then(|state| read_word(&state, REPLY_OFFSET));
        reply.is_ok_and(|reply| reply == self.request.0)
    }
}

fn read_word(file: &File, offset: usize) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact_at(&mut bytes, offset as u64)?;
    Ok(u32::from_le_bytes(bytes))
}

fn write_word(file: &File, offset: usize, word: u32) -> io::Result<()> {
    file.write_all_at(&word.to_le_bytes(), offset as u64)
}

/// The latest request that was made in either way, which the next must differ from.
fn latest_request(state: &Path, request_file: &Path) -> io::Result<Request> {
    let state = File::open(state)?;
    let in_state = read_word(&state, REQUEST_OFFSET)?;
    let answered = read_word(&state, REPLY_OFFSET)?;
    let in_file = File::open(request_file).and_then(|file| read_word(&file, 0));
    Ok(Request(in_state.max(answered).max(in_file.unwrap_or(0))))
}

fn write_request_file(path: &Path, request: Request) -> io::Result<()> {
    // It is not truncated, so the process never finds it empty after the first request.
    let mut options = File::options();
    let file = options
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    write_word(&file, 0, request.0)?;
    file.sync_data()
}

fn write_to_state(path: &Path, request: Request) -> io::Result<()> {
    let state = File::options().read(true).write(true).open(path)?;
    write_word(&state, REQUEST_OFFSET, request.0)?;
    // A drain thread that is about to sleep does not, once this word has changed.
    let wakes = read_word(&state, WAKE_OFFSET)?;
    write_word(&state, WAKE_OFFSET, wakes.wrapping_add(1))?;
    wake_drain_thread(&state);
    Ok(())
}

/// Has the process with this folder write a new pulse, if it is on this host. That changes no file.
pub fn ask_for_pulse(folder: &Path) {
    let state = match locate_state(folder) {
        StateLocation::Memory(memory) => memory.join(STATE),
        _ => folder.join(STATE),
    };
    if let Ok(file) = frames::open(&state) {
        wake_drain_thread(&file);
    }
}

/// If this fails, the request is only seen up to a second later.
fn wake_drain_thread(state: &File) {
    // SAFETY: the mapping is new, only the kernel looks at it, and it is removed again.
    unsafe {
        let start = libc::mmap(
            std::ptr::null_mut(),
            STATE_LEN,
            libc::PROT_READ,
            libc::MAP_SHARED,
            state.as_raw_fd(),
            0,
        );
        if start != libc::MAP_FAILED {
            let word = start.byte_add(WAKE_OFFSET);
            libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE, i32::MAX);
            libc::munmap(start, STATE_LEN);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_follows_those_made_either_way_and_only_its_own_answer_counts() {
        let folder = tempfile::tempdir().unwrap();
        let state = File::create(folder.path().join(STATE)).unwrap();
        state.set_len(STATE_LEN as u64).unwrap();
        write_word(&state, REQUEST_OFFSET, 3).unwrap();
        write_request_file(&folder.path().join(REQUEST), Request(4)).unwrap();

        let sent = SentRequest::send(folder.path(), true).unwrap();
        assert_eq!(sent.request, Request(7));
        write_word(&state, REPLY_OFFSET, 4).unwrap();
        assert!(!sent.is_answered());
        write_word(&state, REPLY_OFFSET, 7).unwrap();
        assert!(sent.is_answered());
    }
}
