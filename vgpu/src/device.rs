//! The state that the driver keeps for one process.
//!
//! `/dev/kfd` and every render node are duplicates of one file in memory, which holds the
//! doorbells. They are recognised by their inode, because libdrm duplicates them again.

use std::ffi::c_int;
use std::io;
use std::sync::Once;

use crate::buffer_objects::BufferObjects;
use crate::events::Events;
use crate::lock::PriorityLock;
use crate::queues::{ALL_DOORBELL_BYTES, Queues};
use crate::raw::Memory;
use crate::raw::os::{self, AtomicRef, FileId, MappedFile};
use crate::{config, die};

pub struct Device {
    file: MappedFile,
    file_id: Option<FileId>,
    pub memory: PriorityLock<Memory>,
    pub buffer_objects: BufferObjects,
    pub events: Events,
    pub queues: Queues,
    engine_start: Once,
}

static DEVICE: AtomicRef<Device> = AtomicRef::empty();

/// As with the real driver, a child of `fork` inherits no GPU state.
extern "C" fn forget_device() {
    DEVICE.clear();
}

impl Device {
    /// The device, if `fd` is open on it.
    pub fn behind(fd: c_int) -> Option<&'static Self> {
        let device = DEVICE.get()?;
        (fd >= 0 && FileId::of(fd) == device.file_id).then_some(device)
    }

    /// A new descriptor for the device, which is made on first use.
    pub fn open() -> io::Result<c_int> {
        static FORK_HANDLER: Once = Once::new();
        FORK_HANDLER.call_once(|| os::call_in_forked_child(forget_device));

        let device = match DEVICE.get() {
            Some(device) => device,
            // The loser of a race leaks its device, which nothing uses.
            None => DEVICE.set_if_empty(Box::leak(Box::new(Self::new()?))),
        };
        device.file.duplicate()
    }

    fn new() -> io::Result<Self> {
        let file = MappedFile::new(ALL_DOORBELL_BYTES)?;
        Ok(Self {
            file_id: file.id(),
            queues: Queues::new(file.words),
            file,
            memory: PriorityLock::default(),
            buffer_objects: BufferObjects::default(),
            events: Events::default(),
            engine_start: Once::new(),
        })
    }

    /// Starts the thread that runs the queues, unless it is running.
    pub fn start_engine(&'static self) {
        self.engine_start.call_once(|| {
            let serve = || self.queues.serve(config::get(), &self.events, &self.memory);
            if let Err(error) = os::spawn_without_signals("virtual-gpu", serve) {
                die(format!("cannot start its thread: {error}"));
            }
        });
    }
}
