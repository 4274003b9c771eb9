//! The list `traceEvents`, with one event on each line. This module knows nothing of calls or kernels.
//!
//! It puts the JSON together from bytes, because `write!` would take most of the export's time.

use hsatap_trace::value::Value;

/// Where an event is shown. For GPU work, the "process" is a GPU and the "thread" is a stream.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Track {
    pub pid: u64,
    pub tid: u64,
}

/// An event with a length. Its times are the trace's, in nanoseconds.
pub struct Slice<'a> {
    pub category: &'static str,
    /// It is JSON already.
    pub name: &'a [u8],
    pub track: Track,
    pub start: u64,
    pub end: u64,
}

/// Writes the members of an object, but not its braces.
pub struct Members<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> Members<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self {
            out,
            is_empty: true,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, key: &'static str, value: &Value) {
        self.add_key(key);
        match value {
            Value::Uint(number) => push_number(self.out, *number),
            _ => value.write_json(self.out),
        }
    }

    /// The same, unless the value is null.
    #[inline(always)]
    pub fn add_known(&mut self, key: &'static str, value: &Value) {
        if !matches!(value, Value::Null) {
            self.add(key, value);
        }
    }

    /// Adds a member whose value is JSON already.
    #[inline(always)]
    pub fn add_json(&mut self, key: &'static str, json: &[u8]) {
        self.add_key(key);
        self.out.extend_from_slice(json);
    }

    /// Adds the members that another has written. There must be some.
    #[inline]
    pub fn add_all(&mut self, members: &[u8]) {
        self.separate();
        self.out.extend_from_slice(members);
    }

    /// A key is never text from the trace, and so needs no escapes.
    #[inline(always)]
    fn add_key(&mut self, key: &'static str) {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
    }

    #[inline(always)]
    fn separate(&mut self) {
        if !self.is_empty {
            self.out.push(b',');
        }
        self.is_empty = false;
    }
}

/// Encodes the items of the list, but not its brackets.
pub struct EventList {
    /// The bytes that are ready for the file. The caller may take them between two events.
    pub out: Vec<u8>,
    /// The time that is 0 in the file. Readers keep times in doubles, which a time since boot
    /// would overtax.
    origin: u64,
    is_empty: bool,
}

impl EventList {
    /// `head` is what comes before the first item.
    pub fn new(head: Vec<u8>, origin: u64) -> Self {
        Self {
            out: head,
            origin,
            is_empty: true,
        }
    }

    #[inline(always)]
    pub fn slice(&mut self, slice: &Slice, add_arguments: impl FnOnce(&mut Members)) {
        self.begin(br#"{"ph":"X","cat":""#);
        self.push(slice.category.as_bytes());
        self.push(br#"","ts":"#);
        self.push_microseconds(self.origin, slice.start);
        self.push(br#","dur":"#);
        self.push_microseconds(slice.start, slice.end);
        self.end(slice.track, slice.name, add_arguments);
    }

    pub fn name_process(&mut self, track: Track, name: String) {
        self.metadata(br#""process_name""#, track, name);
    }

    pub fn name_thread(&mut self, track: Track, name: String) {
        self.metadata(br#""thread_name""#, track, name);
    }

    /// Starts an arrow at the slice that a track has at some time.
    pub fn arrow_start(&mut self, id: u64, track: Track, time: u64) {
        self.begin(br#"{"ph":"s""#);
        self.end_flow(id, track, time);
    }

    /// Ends the arrow with this ID.
    pub fn arrow_end(&mut self, id: u64, track: Track, time: u64) {
        self.begin(br#"{"ph":"f""#);
        self.end_flow(id, track, time);
    }

    fn metadata(&mut self, key: &[u8], track: Track, name: String) {
        self.begin(br#"{"ph":"M","ts":0"#);
        self.end(track, key, |arguments| arguments.add("name", &name.into()));
    }

    fn end_flow(&mut self, id: u64, track: Track, time: u64) {
        // `ac2g` is Kineto's category and name for the arrows from the CPU to the GPU.
        // `"bp":"e"` binds the arrow to the slice that encloses the time, and not to the next.
        self.push(br#","cat":"ac2g","bp":"e","id":"#);
        push_number(&mut self.out, id);
        self.push(br#","ts":"#);
        self.push_microseconds(self.origin, time);
        self.end(track, br#""ac2g""#, |_| {});
    }

    #[inline(always)]
    fn begin(&mut self, opening: &[u8]) {
        if !self.is_empty {
            self.push(b",\n");
        }
        self.is_empty = false;
        self.push(opening);
    }

    /// Adds the members that every event has. `name` is JSON already.
    #[inline(always)]
    fn end(&mut self, track: Track, name: &[u8], add_arguments: impl FnOnce(&mut Members)) {
        self.push(br#","pid":"#);
        push_number(&mut self.out, track.pid);
        self.push(br#","tid":"#);
        push_number(&mut self.out, track.tid);
        self.push(br#","name":"#);
        self.push(name);
        self.push(br#","args":{"#);
        add_arguments(&mut Members::new(&mut self.out));
        self.push(b"}}");
    }

    /// Shows the time between two moments in the format's unit, exactly.
    #[inline]
    fn push_microseconds(&mut self, start: u64, end: u64) {
        let nanoseconds = end.saturating_sub(start);
        push_number(&mut self.out, nanoseconds / 1000);
        let fraction = (nanoseconds % 1000) as u16;
        let digit = |unit: u16| b'0' + (fraction / unit % 10) as u8;
        self.push(&[b'.', digit(100), digit(10), digit(1)]);
    }

    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }
}

#[inline]
fn push_number(out: &mut Vec<u8>, number: u64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// A text as JSON.
pub fn json_of(text: &str) -> Vec<u8> {
    let mut json = Vec::new();
    Value::from(text).write_json(&mut json);
    json
}
