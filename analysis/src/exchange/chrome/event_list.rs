//! The list `traceEvents`, with one event on each line. This module knows nothing of calls or kernels.

use std::fmt;
use std::io::{self, Write};

use hsatap_trace::value::{Value, record};

/// Kineto's category and name for the arrows from the CPU to the GPU.
const ARROW: &str = "ac2g";

/// Where an event is shown. For GPU work, the "process" is a GPU and the "thread" is a stream.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Track {
    pub pid: u64,
    pub tid: u64,
}

/// An event with a length. Its times are the trace's, in nanoseconds.
pub struct Slice<'a> {
    pub category: &'static str,
    pub name: &'a str,
    pub track: Track,
    pub start: u64,
    pub end: u64,
    pub args: Value<'a>,
}

/// Shows nanoseconds in the format's unit, exactly.
struct Microseconds {
    nanoseconds: u64,
}

impl Microseconds {
    fn between(start: u64, end: u64) -> Self {
        let nanoseconds = end.saturating_sub(start);
        Self { nanoseconds }
    }
}

impl fmt::Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}.{:03}",
            self.nanoseconds / 1000,
            self.nanoseconds % 1000
        )
    }
}

/// Writes the items of the list, but not its brackets.
pub struct EventList<W> {
    out: W,
    /// The time that is 0 in the file. Readers keep times in doubles, which a time since boot
    /// would overtax.
    origin: u64,
    is_empty: bool,
}

impl<W: Write> EventList<W> {
    pub fn new(out: W, origin: u64) -> Self {
        Self {
            out,
            origin,
            is_empty: true,
        }
    }

    pub fn slice(&mut self, slice: &Slice) -> io::Result<()> {
        let category = slice.category;
        let time = Microseconds::between(self.origin, slice.start);
        let length = Microseconds::between(slice.start, slice.end);
        self.event(
            format_args!(r#""ph":"X","cat":"{category}","ts":{time},"dur":{length}"#),
            slice.name,
            slice.track,
            &slice.args,
        )
    }

    pub fn name_process(&mut self, track: Track, name: String) -> io::Result<()> {
        self.metadata("process_name", track, name)
    }

    pub fn name_thread(&mut self, track: Track, name: String) -> io::Result<()> {
        self.metadata("thread_name", track, name)
    }

    /// Starts an arrow at the slice that a track has at some time.
    pub fn arrow_start(&mut self, id: u64, track: Track, time: u64) -> io::Result<()> {
        self.flow("s", id, track, time)
    }

    /// Ends the arrow with this ID.
    pub fn arrow_end(&mut self, id: u64, track: Track, time: u64) -> io::Result<()> {
        self.flow("f", id, track, time)
    }

    fn metadata(&mut self, key: &str, track: Track, name: String) -> io::Result<()> {
        let args = record! { name: name };
        self.event(format_args!(r#""ph":"M","ts":0"#), key, track, &args)
    }

    fn flow(&mut self, phase: &str, id: u64, track: Track, time: u64) -> io::Result<()> {
        let time = Microseconds::between(self.origin, time);
        // `"bp":"e"` binds the arrow to the slice that encloses the time, and not to the next.
        self.event(
            format_args!(r#""ph":"{phase}","cat":"{ARROW}","bp":"e","id":{id},"ts":{time}"#),
            ARROW,
            track,
            &Value::Fields(Vec::new()),
        )
    }

    /// `own_members` is JSON as it stands, so it must hold no text from the trace.
    fn event(
        &mut self,
        own_members: fmt::Arguments,
        name: &str,
        Track { pid, tid }: Track,
        args: &Value,
    ) -> io::Result<()> {
        if !self.is_empty {
            self.out.write_all(b",\n")?;
        }
        self.is_empty = false;

        write!(
            self.out,
            r#"{{{own_members},"pid":{pid},"tid":{tid},"name":"#
        )?;
        serde_json::to_writer(&mut self.out, name)?;
        self.out.write_all(br#","args":"#)?;
        serde_json::to_writer(&mut self.out, args)?;
        self.out.write_all(b"}")
    }
}
