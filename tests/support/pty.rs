//! Runs `hsatap` on a pseudo-terminal, and shows what a person would see there.

use std::io::{Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use super::{Case, HSATAP, kill_group, wait_until};

const ROWS: u16 = 40;
const COLUMNS: u16 = 110;

pub struct Terminal {
    child: Child,
    screen: Arc<Mutex<vt100::Parser>>,
    pid_file: std::path::PathBuf,
}

impl Terminal {
    pub fn start(case: &Case, words: &str) -> Self {
        let line = format!("stty rows {ROWS} cols {COLUMNS}; echo $$ > pid; exec {HSATAP} {words}");
        let mut script = case.host("script");
        script
            .args(["-qec", &line, "/dev/null"])
            .env("TERM", "xterm");
        let spawned = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.unwrap();

        let screen = Arc::new(Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0)));
        let mut output = child.stdout.take().unwrap();
        let same_screen = screen.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(len @ 1..) = output.read(&mut bytes) {
                same_screen.lock().unwrap().process(&bytes[..len]);
            }
        });
        let pid_file = case.path("pid");
        Self {
            child,
            screen,
            pid_file,
        }
    }

    pub fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    /// Waits until the screen has all these texts, and returns it.
    #[track_caller]
    pub fn wait_for(&self, wanted: &[&str]) -> String {
        let mut text = String::new();
        wait_until(|| {
            text = self.text();
            wanted.iter().all(|part| text.contains(part))
        });
        text
    }

    pub fn pid(&self) -> u32 {
        let text = std::fs::read_to_string(&self.pid_file).unwrap();
        text.trim().parse().unwrap()
    }

    pub fn press(&mut self, keys: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the command has ended, and has left the terminal as it found it.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        let mut status = None;
        wait_until(|| {
            status = self.child.try_wait().unwrap();
            let parser = self.screen.lock().unwrap();
            let screen = parser.screen();
            status.is_some() && !screen.alternate_screen() && !screen.hide_cursor()
        });
        status.unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            kill_group(&mut self.child);
        }
    }
}
