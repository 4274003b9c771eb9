//! Perfetto's packets: tracks, names and events. This module knows nothing of calls or kernels.

use std::mem;

use hsatap_trace::value::Value;
use rustc_hash::FxHashMap;

use super::fields::{
    counter_descriptor, debug_annotation, interned_data, interned_name, process_descriptor,
    thread_descriptor, trace, trace_packet, track_descriptor, track_event,
};
use crate::exchange::protobuf::Message;

/// The whole file is one sequence of packets, so a name is interned once for all processes.
const SEQUENCE_ID: u64 = 1;

/// What Perfetto knows a track by.
#[derive(Clone, Copy)]
pub struct TrackId(u64);

/// What Perfetto knows a text by, once it is in the file.
#[derive(Clone, Copy)]
pub struct TextId(u64);

/// What a track stands for, and its heading.
pub enum TrackKind<'a> {
    Process {
        pid: u64,
        name: String,
    },
    Thread {
        pid: u64,
        tid: u64,
        name: Option<&'a str>,
    },
    /// A graph of a number of bytes.
    ByteCounter {
        name: &'a str,
    },
    Slices {
        name: String,
    },
}

/// A name is known by where its text is, which is much faster than to hash the text.
#[derive(PartialEq, Eq, Hash)]
struct NameKey {
    /// The field of `InternedData` that lists this kind of name.
    list: u64,
    address: usize,
    len: usize,
}

/// Encodes packets.
///
/// An event takes two steps. First its name, arguments and flows are added. Then [`Self::slice`] or
/// [`Self::instant`] writes it, and starts the next.
#[derive(Default)]
pub struct Packets {
    file: Message,
    /// The fields of the event that is being made.
    event: Message,
    name_ids: FxHashMap<NameKey, u64>,
    interned_count: u64,
    track_count: u64,
}

impl Packets {
    /// Starts a file.
    pub fn new() -> Self {
        let mut packets = Self::default();
        add_packet(&mut packets.file, |packet| {
            let flags = trace_packet::SEQ_INCREMENTAL_STATE_CLEARED;
            packet.number(trace_packet::SEQUENCE_FLAGS, flags);
        });
        packets
    }

    /// The bytes that are ready for the file. The caller may take them at any time.
    #[inline]
    pub fn encoded(&mut self) -> &mut Vec<u8> {
        &mut self.file.bytes
    }

    /// An ID for a new track, which must be described before an event is put on it.
    pub fn new_track(&mut self) -> TrackId {
        self.track_count += 1;
        TrackId(self.track_count)
    }

    /// Says what a track is. To describe it again renames it.
    pub fn describe_track(&mut self, track: TrackId, parent: Option<TrackId>, kind: &TrackKind) {
        add_packet(&mut self.file, |packet| {
            packet.nested(trace_packet::TRACK_DESCRIPTOR, |descriptor| {
                descriptor.number(track_descriptor::UUID, track.0);
                if let Some(parent) = parent {
                    descriptor.number(track_descriptor::PARENT_UUID, parent.0);
                }
                add_track_kind(descriptor, kind);
            });
        });
    }

    /// Names the event. The text must stay where it is until the export ends.
    #[inline]
    pub fn add_interned_name(&mut self, name: &str) {
        let id = self.intern(interned_data::EVENT_NAMES, name);
        self.event.number(track_event::NAME_IID, id);
    }

    /// Gives the event a category. The text must stay where it is until the export ends.
    #[inline]
    pub fn add_category(&mut self, category: &str) {
        let id = self.intern(interned_data::EVENT_CATEGORIES, category);
        self.event.number(track_event::CATEGORY_IIDS, id);
    }

    /// Names the event with text that may not last.
    pub fn add_name(&mut self, name: &str) {
        self.event.text(track_event::NAME, name);
    }

    /// Gives the event an argument, unless its value is null. The text of `name`, and that of a
    /// [`Value::Word`], must stay where it is until the export ends.
    #[inline]
    pub fn add_argument(&mut self, name: &str, value: &Value) {
        if matches!(value, Value::Null) {
            return;
        }
        if let Value::Word(word) = value {
            let text = self.intern(interned_data::DEBUG_ANNOTATION_STRING_VALUES, word);
            return self.add_text_argument(name, TextId(text));
        }
        let id = self.intern(interned_data::DEBUG_ANNOTATION_NAMES, name);
        self.event
            .nested(track_event::DEBUG_ANNOTATIONS, |annotation| {
                annotation.number(debug_annotation::NAME_IID, id);
                add_value(annotation, value);
            });
    }

    /// Writes a long text that many events have as an argument.
    pub fn add_text(&mut self, text: &str) -> TextId {
        TextId(self.write_interned(interned_data::DEBUG_ANNOTATION_STRING_VALUES, text))
    }

    /// Gives the event such a text as an argument.
    pub fn add_text_argument(&mut self, name: &str, text: TextId) {
        let id = self.intern(interned_data::DEBUG_ANNOTATION_NAMES, name);
        self.event
            .nested(track_event::DEBUG_ANNOTATIONS, |annotation| {
                annotation.number(debug_annotation::NAME_IID, id);
                annotation.number(debug_annotation::STRING_VALUE_IID, text.0);
            });
    }

    /// Makes the event part of a flow: a chain of arrows through the events that share an ID.
    #[inline]
    pub fn add_flow(&mut self, id: u64) {
        self.event.fixed(track_event::FLOW_IDS, id);
    }

    /// Makes the event the last of a flow.
    #[inline]
    pub fn add_end_of_flow(&mut self, id: u64) {
        self.event.fixed(track_event::TERMINATING_FLOW_IDS, id);
    }

    /// Puts the fields that `add_fields` adds in `fields`, and not in the event.
    #[inline]
    pub fn encode_apart(&mut self, fields: &mut Vec<u8>, add_fields: impl FnOnce(&mut Self)) {
        mem::swap(&mut self.event.bytes, fields);
        add_fields(self);
        mem::swap(&mut self.event.bytes, fields);
    }

    /// Gives the event the fields that [`Self::encode_apart`] made.
    #[inline]
    pub fn add_event_fields(&mut self, fields: &[u8]) {
        self.event.bytes.extend_from_slice(fields);
    }

    /// Writes the event as a slice. With no end, Perfetto shows that it did not end.
    #[inline]
    pub fn slice(&mut self, track: TrackId, start: u64, end: Option<u64>) {
        self.write_event(track_event::TYPE_SLICE_BEGIN, track, start);
        if let Some(end) = end {
            self.write_event(track_event::TYPE_SLICE_END, track, end.max(start));
        }
    }

    /// Writes the event as one of no length.
    pub fn instant(&mut self, track: TrackId, time: u64) {
        self.write_event(track_event::TYPE_INSTANT, track, time);
    }

    /// Writes a new value of a counter.
    pub fn counter(&mut self, track: TrackId, time: u64, value: u64) {
        self.event.number(track_event::COUNTER_VALUE, value);
        self.write_event(track_event::TYPE_COUNTER, track, time);
    }

    #[inline]
    fn write_event(&mut self, event_type: u64, track: TrackId, time: u64) {
        add_packet(&mut self.file, |packet| {
            packet.number(trace_packet::TIMESTAMP, time);
            // The end of a slice has no name or arguments, and so needs nothing that was interned.
            if event_type != track_event::TYPE_SLICE_END {
                let flags = trace_packet::SEQ_NEEDS_INCREMENTAL_STATE;
                packet.number(trace_packet::SEQUENCE_FLAGS, flags);
            }
            packet.nested(trace_packet::TRACK_EVENT, |event| {
                event.number(track_event::TYPE, event_type);
                event.number(track_event::TRACK_UUID, track.0);
                event.bytes.extend_from_slice(&self.event.bytes);
            });
        });
        self.event.bytes.clear();
    }

    /// The number that stands for a name in events. The first use writes the name to the file.
    #[inline]
    fn intern(&mut self, list: u64, name: &str) -> u64 {
        let key = NameKey {
            list,
            address: name.as_ptr().addr(),
            len: name.len(),
        };
        if let Some(id) = self.name_ids.get(&key) {
            return *id;
        }
        let id = self.write_interned(list, name);
        self.name_ids.insert(key, id);
        id
    }

    fn write_interned(&mut self, list: u64, name: &str) -> u64 {
        self.interned_count += 1;
        let id = self.interned_count;
        add_packet(&mut self.file, |packet| {
            packet.nested(trace_packet::INTERNED_DATA, |data| {
                data.nested(list, |entry| {
                    entry.number(interned_name::IID, id);
                    entry.text(interned_name::NAME, name);
                });
            });
        });
        id
    }
}

#[inline(always)]
fn add_packet(file: &mut Message, fill: impl FnOnce(&mut Message)) {
    file.nested(trace::PACKET, |packet| {
        packet.number(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE_ID);
        fill(packet);
    });
}

fn add_track_kind(descriptor: &mut Message, kind: &TrackKind) {
    match kind {
        TrackKind::Process { pid, name } => {
            descriptor.nested(track_descriptor::PROCESS, |process| {
                process.number(process_descriptor::PID, *pid);
                process.text(process_descriptor::PROCESS_NAME, name);
            });
        }
        TrackKind::Thread { pid, tid, name } => {
            descriptor.nested(track_descriptor::THREAD, |thread| {
                thread.number(thread_descriptor::PID, *pid);
                thread.number(thread_descriptor::TID, *tid);
                if let Some(name) = name {
                    thread.text(thread_descriptor::THREAD_NAME, name);
                }
            });
        }
        TrackKind::ByteCounter { name } => {
            descriptor.text(track_descriptor::NAME, name);
            descriptor.nested(track_descriptor::COUNTER, |counter| {
                counter.number(
                    counter_descriptor::UNIT,
                    counter_descriptor::UNIT_SIZE_BYTES,
                );
            });
        }
        TrackKind::Slices { name } => descriptor.text(track_descriptor::NAME, name),
    }
}

fn add_value(annotation: &mut Message, value: &Value) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => annotation.number(debug_annotation::BOOL_VALUE, u64::from(*flag)),
        Value::Uint(number) => annotation.number(debug_annotation::UINT_VALUE, *number),
        Value::Int(number) => annotation.number(debug_annotation::INT_VALUE, *number as u64),
        Value::Float(number) => annotation.fixed(debug_annotation::DOUBLE_VALUE, number.to_bits()),
        Value::Word(word) => annotation.text(debug_annotation::STRING_VALUE, word),
        Value::Text(text) => annotation.text(debug_annotation::STRING_VALUE, text),
        Value::Hex(address) => annotation.number(debug_annotation::POINTER_VALUE, *address),
        Value::Fields(fields) => {
            for (name, value) in fields {
                if matches!(value, Value::Null) {
                    continue;
                }
                annotation.nested(debug_annotation::DICT_ENTRIES, |entry| {
                    entry.text(debug_annotation::NAME, name);
                    add_value(entry, value);
                });
            }
        }
        Value::List(items) => {
            for item in items {
                annotation.nested(debug_annotation::ARRAY_VALUES, |entry| {
                    add_value(entry, item)
                });
            }
        }
    }
}
