//! The numbers of the fields and enumerators in Perfetto's public `.proto` files.
//!
//! There is a module for each message, and the names are Perfetto's own.

pub mod trace {
    pub const PACKET: u64 = 1;
}

pub mod trace_packet {
    pub const TIMESTAMP: u64 = 8;
    pub const TRUSTED_PACKET_SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const COMPRESSED_PACKETS: u64 = 50;
    pub const TRACK_DESCRIPTOR: u64 = 60;

    pub const SEQ_INCREMENTAL_STATE_CLEARED: u64 = 1;
    pub const SEQ_NEEDS_INCREMENTAL_STATE: u64 = 2;
}

pub mod track_event {
    pub const CATEGORY_IIDS: u64 = 3;
    pub const DEBUG_ANNOTATIONS: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_IID: u64 = 10;
    pub const TRACK_UUID: u64 = 11;
    pub const NAME: u64 = 23;
    pub const COUNTER_VALUE: u64 = 30;
    pub const FLOW_IDS: u64 = 47;
    pub const TERMINATING_FLOW_IDS: u64 = 48;

    pub const TYPE_SLICE_BEGIN: u64 = 1;
    pub const TYPE_SLICE_END: u64 = 2;
    pub const TYPE_INSTANT: u64 = 3;
    pub const TYPE_COUNTER: u64 = 4;
}

pub mod debug_annotation {
    pub const NAME_IID: u64 = 1;
    pub const BOOL_VALUE: u64 = 2;
    pub const UINT_VALUE: u64 = 3;
    pub const INT_VALUE: u64 = 4;
    pub const DOUBLE_VALUE: u64 = 5;
    pub const STRING_VALUE: u64 = 6;
    pub const POINTER_VALUE: u64 = 7;
    pub const NAME: u64 = 10;
    pub const DICT_ENTRIES: u64 = 11;
    pub const ARRAY_VALUES: u64 = 12;
    pub const STRING_VALUE_IID: u64 = 17;
}

pub mod interned_data {
    pub const EVENT_CATEGORIES: u64 = 1;
    pub const EVENT_NAMES: u64 = 2;
    pub const DEBUG_ANNOTATION_NAMES: u64 = 3;
    pub const DEBUG_ANNOTATION_STRING_VALUES: u64 = 29;
}

/// `EventCategory`, `EventName`, `DebugAnnotationName` and `InternedString` have the same fields.
pub mod interned_name {
    pub const IID: u64 = 1;
    pub const NAME: u64 = 2;
}

pub mod track_descriptor {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;
    pub const PARENT_UUID: u64 = 5;
    pub const COUNTER: u64 = 8;
}

pub mod process_descriptor {
    pub const PID: u64 = 1;
    pub const PROCESS_NAME: u64 = 6;
}

pub mod thread_descriptor {
    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;
}

pub mod counter_descriptor {
    pub const UNIT: u64 = 3;

    pub const UNIT_SIZE_BYTES: u64 = 3;
}
