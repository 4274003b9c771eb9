//! A mount namespace in which a case's trace is on another file system, as in a container.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::next_line;

/// The file system that the trace is on. Sizes are as `mount` takes them, such as `6m`.
#[derive(Clone, Copy, Debug)]
pub enum Disk {
    Tmpfs(&'static str),
    /// An overlayfs over a tmpfs. Docker gives a container's own files an overlayfs.
    Overlay(&'static str),
    /// It copies on write. See [`Disk::can_mount_btrfs`].
    Btrfs(&'static str),
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Disk {
    /// It needs root, a loop device, and a kernel that has btrfs.
    pub fn can_mount_btrfs() -> bool {
        let known = std::fs::read_to_string("/proc/filesystems").unwrap();
        is_root() && known.contains("btrfs") && Path::new("/dev/loop-control").exists()
    }

    /// A script that mounts it at `disk`, and shows an empty folder of it at `t`.
    fn mount_script(self) -> String {
        let tmpfs = |size| format!("mount -t tmpfs -o size={size} none disk");
        let bind = "mkdir disk/t; mount --bind disk/t t";
        match self {
            Self::Tmpfs(size) => format!("{}; {bind}", tmpfs(size)),
            Self::Overlay(size) => format!(
                "{}; mkdir disk/lower disk/upper disk/work; \
                 mount -t overlay -o lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work none t",
                tmpfs(size)
            ),
            Self::Btrfs(size) => format!(
                "truncate -s {size} image; mkfs.btrfs --quiet --mixed image >/dev/null; \
                 mount -o loop image disk; {bind}"
            ),
        }
    }
}

/// The namespace, which has an empty `/dev/shm` too. It lasts as long as the process that holds it.
pub struct Container {
    holder: Child,
}

impl Container {
    pub fn new(folder: &Path, disk: Disk) -> Self {
        let script = format!(
            "mkdir disk t; {}; mount -t tmpfs none /dev/shm; echo ready; exec cat",
            disk.mount_script()
        );
        let mut command = Command::new("unshare");
        if !is_root() {
            command.arg("--map-root-user");
        }
        command.args(["--mount", "sh", "-ec", &script]);
        command.current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());

        let mut holder = command.spawn().unwrap();
        next_line(&mut holder);
        Self { holder }
    }

    /// A command that runs a program of this machine inside, in the case's folder.
    pub fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new("nsenter");
        if !is_root() {
            command.args(["--user", "--preserve-credentials"]);
        }
        command.args(["--target", &self.holder.id().to_string(), "--mount", "--wd"]);
        command.arg(program);
        command
    }

    /// The case's folder as it is seen inside.
    pub fn folder(&self) -> PathBuf {
        format!("/proc/{}/cwd", self.holder.id()).into()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.holder.wait();
    }
}
