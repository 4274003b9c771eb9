//! The entries that frames hold.
//!
//! An entry is its tag and then its fields in order. A later version may add tags, and fields at the
//! end: a reader skips those that it does not know, and gives missing ones their defaults.
//! Times are nanoseconds on `CLOCK_BOOTTIME` unless they are called ticks.

use crate::field::Field;

/// Defines a struct for each entry, and an enum that writes and reads them all.
macro_rules! entries {
    ($(#[$any_attribute:meta])* enum $any:ident; $($(#[$doc:meta])* $tag:literal $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $ty:ty,)*
    })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Default, PartialEq, Eq)]
            pub struct $name { $($(#[$field_doc])* pub $field: $ty,)* }

            impl From<$name> for $any {
                fn from(entry: $name) -> Self { Self::$name(entry) }
            }
        )*

        $(#[$any_attribute])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $any {
            $($(#[$doc])* $name($name),)*
            /// An entry of a later version.
            Unknown,
        }

        impl $any {
            pub(crate) fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$name(entry) => {
                        out.push($tag);
                        $(entry.$field.put(out);)*
                    })*
                    Self::Unknown => out.push(0),
                }
            }

            /// Reads a frame's body.
            pub fn parse(body: &[u8]) -> Option<Self> {
                let (tag, mut rest) = body.split_first()?;
                Some(match tag {
                    $($tag => Self::$name($name {
                        $($field: if rest.is_empty() { <$ty>::default() } else { Field::take(&mut rest)? },)*
                    }),)*
                    _ => Self::Unknown,
                })
            }
        }
    };
}
pub(crate) use entries;

/// The tag of [`Events`].
const EVENTS_TAG: u8 = 20;

impl Events {
    /// Reads all but the `data` from the start of a frame's body, if that is an entry of this kind.
    pub fn parse_head(body: &[u8]) -> Option<Self> {
        let mut rest = body.strip_prefix(&[EVENTS_TAG])?;
        Some(Self {
            ring: Field::take(&mut rest)?,
            start: Field::take(&mut rest)?,
            ticks: Field::take(&mut rest)?,
            compressed: Field::take(&mut rest)?,
            data: Vec::new(),
        })
    }
}

entries! {
    /// Any entry. A new kind is added as a [`Note`](crate::note::Note).
    enum Entry;

    /// A process began to record.
    1 Process {
        /// The host's name.
        host: String,
        /// The ID of the host's boot, within which times compare.
        boot_id: String,
        /// The process ID.
        pid: u32,
        /// The folder of the process that forked it, whose registered names it inherits.
        parent: String,
        /// The command line.
        command: Vec<String>,
        /// The working folder.
        directory: String,
        /// `NAME=VALUE` for the variables that bear on ROCm and ranks.
        environment: Vec<String>,
        /// The check sum of its schema.
        schema: u32,
        /// The tracer's version.
        tracer: String,
        /// When it began.
        time: u64,
        /// The same moment on `CLOCK_REALTIME`.
        realtime: u64,
        /// The tool whose files it was made from, if it was not recorded.
        imported_from: String,
    }
    /// One moment on both clocks.
    2 Clock {
        /// In the ticks that records carry.
        ticks: u64,
        /// In nanoseconds.
        time: u64,
    }
    /// A runtime library is being traced.
    3 Runtime {
        /// `hsa`, `hip` or `roctx`.
        api: String,
        /// The file that was loaded.
        path: String,
        /// How the tracer got in.
        route: String,
    }
    /// An HSA dispatch table was offered.
    4 Table {
        /// The root table's name for it.
        name: String,
        /// Its major version.
        major: u32,
        /// How many slots it has.
        slots: u32,
        /// How many of them are traced.
        traced: u32,
    }
    /// An HSA agent.
    5 Agent {
        /// Its handle.
        handle: u64,
        /// Whether it is a GPU.
        is_gpu: bool,
        /// Its place among the agents of its kind.
        index: u32,
        /// The driver's node.
        node: u32,
        /// The target ID, such as `gfx90a:sramecc-:xnack-`.
        target: String,
        /// The marketing name.
        product: String,
        /// PCI domain and location, which tell GPUs apart across processes.
        pci: u64,
        /// Compute units.
        compute_units: u32,
        /// SIMDs in a compute unit.
        simds_per_cu: u32,
        /// The most waves on a compute unit.
        waves_per_cu: u32,
        /// Work-items in a wave.
        wave_size: u32,
        /// The highest clock rate in MHz.
        clock_mhz: u32,
        /// Its memory pools and regions.
        pools: Vec<u64>,
        /// The processor that the driver reports, which `HSA_OVERRIDE_GFX_VERSION` does not change.
        driver_target: String,
    }
    /// The runtime runs on a stand-in for the driver, so GPU times are made up.
    6 VirtualDriver {
        /// What the stand-in is.
        description: String,
    }
    /// A code object was loaded.
    7 Object {
        /// Its ID in the process.
        id: u32,
        /// When.
        time: u64,
        /// The agent, or 0 for a program code object.
        agent: u64,
        /// Where the loader says that it came from.
        uri: String,
        /// Its address on the device.
        address: u64,
        /// Its size there.
        size: u64,
        /// The size of the ELF file.
        file_size: u64,
        /// The 64 bytes of the ELF header. The CRC-32 of the whole file may follow them.
        header: Vec<u8>,
        /// The hash under which the whole object is kept, or 0.
        hash: u64,
    }
    /// A code object is about to be unloaded.
    8 Unload {
        /// Its ID.
        object: u32,
        /// When.
        time: u64,
    }
    /// A kernel of a loaded code object.
    9 Kernel {
        /// Its ID in the process, from 1.
        id: u32,
        /// The code object's ID.
        object: u32,
        /// The address of its descriptor.
        address: u64,
        /// The mangled name, without `.kd`.
        symbol: String,
    }
    /// A kernel was launched for the first time.
    10 Descriptor {
        /// The kernel's ID.
        kernel: u32,
        /// Its 64-byte descriptor.
        bytes: Vec<u8>,
    }
    /// A metadata note that describes a launched kernel.
    11 Metadata {
        /// The code object's ID.
        object: u32,
        /// The note's MessagePack.
        bytes: Vec<u8>,
    }
    /// A queue was created.
    12 Queue {
        /// Its ID in the process, from 1.
        id: u32,
        /// Its agent.
        agent: u64,
        /// The address of its `hsa_queue_t`.
        address: u64,
        /// How many packets it holds.
        size: u32,
    }
    /// A fat binary was registered with HIP, or a module was loaded.
    13 Module {
        /// The handle that HIP returned, or 0 if it failed.
        handle: u64,
        /// When.
        time: u64,
        /// The file that holds it, if known.
        path: String,
        /// The targets on offer, if they can be read without unpacking or opening a kpack archive.
        targets: Vec<String>,
        /// The image's address in that file, if it is part of a program or library.
        file_address: u64,
        /// The first bytes of a compressed image that failed to load.
        start: Vec<u8>,
    }
    /// A fat binary was removed, or a module unloaded.
    14 ModuleGone {
        /// Its handle.
        handle: u64,
        /// When.
        time: u64,
    }
    /// An address that stands for a kernel or a device variable.
    15 Registered {
        /// A host function, a host variable, a `hipFunction_t` or a module's global.
        address: u64,
        /// The fat binary or module.
        module: u64,
        /// When.
        time: u64,
        /// The mangled name on the device.
        symbol: String,
    }
    /// A file that is mapped into the process.
    16 Library {
        /// Its path.
        path: String,
        /// What was added to its addresses.
        bias: u64,
        /// Its lowest address.
        start: u64,
        /// The address after its last.
        end: u64,
        /// Its build ID.
        build_id: Vec<u8>,
    }
    /// Something is not traced.
    17 Notice {
        /// What, and why.
        text: String,
    }
    /// The runtime reported a GPU memory fault.
    18 Fault {
        /// When.
        time: u64,
        /// The GPU's agent.
        agent: u64,
        /// The address, which hardware rounds down to a page.
        address: u64,
        /// HSA's mask of reasons.
        reasons: u32,
    }
    /// Recording was paused or resumed.
    19 Window {
        /// When.
        time: u64,
        /// Whether it is now paused.
        paused: bool,
    }
    /// The records of one chunk.
    20 Events {
        /// The ring that held it.
        ring: u32,
        /// The body of its [`ChunkStart`](crate::record::ChunkStart).
        start: Vec<u64>,
        /// The ticks of that record.
        ticks: u64,
        /// Whether `data` was also compressed with zstd.
        compressed: bool,
        /// The other records, as [`codec`](crate::codec) codes them.
        data: Vec<u8>,
    }
    /// More frames, compressed together with zstd.
    21 Packed {
        /// The compressed frames.
        data: Vec<u8>,
    }
    /// The last entry of a sealed file.
    22 Seal {
        /// The state file's counters.
        counters: Vec<u64>,
    }
    /// `hsatap record` started a command.
    23 Run {
        /// The host's name.
        host: String,
        /// The command line.
        command: Vec<String>,
        /// What identifies the launcher's job, if there is one.
        job: String,
        /// Its rank in that job.
        rank: String,
        /// The most that the host's wall clock is off by, or 0 if it is not synchronised.
        clock_error: u64,
    }
    /// That command ended.
    24 RunEnd {
        /// Its wait status.
        status: u32,
        /// How long it ran.
        duration: u64,
    }
    /// The API schema.
    25 Schema {
        /// Its JSON.
        text: String,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame;

    #[test]
    fn an_entry_round_trips_and_no_damaged_frame_passes() {
        let command = vec!["a b".into(), "ü".into()];
        let entry = Entry::from(Process {
            pid: 7,
            time: u64::MAX,
            command,
            ..Process::default()
        });
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &entry);
        let read =
            |bytes: &[u8]| Entry::parse(frame::body_of(bytes.get(..frame::frame_len(bytes)?)?)?);
        assert_eq!(read(&bytes), Some(entry));
        for at in 0..bytes.len() {
            assert_eq!(read(&bytes[..at]), None);
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            assert_eq!(read(&damaged), None);
        }
    }

    #[test]
    fn later_tags_and_fields_are_skipped_and_missing_fields_default() {
        assert_eq!(Entry::parse(&[200, 1, 2]), Some(Entry::Unknown));
        assert_eq!(
            Entry::parse(&[2, 5, 6, 7]),
            Some(Clock { ticks: 5, time: 6 }.into())
        );
        assert_eq!(
            Entry::parse(&[2, 5]),
            Some(Clock { ticks: 5, time: 0 }.into())
        );
    }
}
