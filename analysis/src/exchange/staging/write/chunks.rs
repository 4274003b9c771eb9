//! Packs one thread's records into chunks, as the tracer's ring does.

use std::io;

use hsatap_format::codec::Encoder;
use hsatap_format::entry::Events;
use hsatap_format::record::{self, CALLS_PER_THREAD, CHUNK_WORDS, ChunkStart, EXIT};
use hsatap_trace::store::Sealer;

/// A record's op and its time come before its body.
const RECORD_HEAD_WORDS: usize = 2;

/// A process's sealed file, and the chunk that is being filled for it.
pub struct ChunkWriter {
    pub file: Sealer,
    /// The thread's state after the latest record.
    state: ChunkStart,
    /// Its state before the first record of `words`.
    state_at_chunk_start: ChunkStart,
    words: Vec<u64>,
    encoder: Encoder,
}

impl ChunkWriter {
    pub fn new(file: Sealer) -> Self {
        Self {
            file,
            state: ChunkStart::default(),
            state_at_chunk_start: ChunkStart::default(),
            words: Vec::new(),
            encoder: Encoder::default(),
        }
    }

    /// Starts a thread's records. Those of the previous thread must have been flushed.
    pub fn start_thread(&mut self, number: u32, tid: u32) {
        self.state = ChunkStart {
            thread: number,
            tid,
            last_call: u64::from(number) * CALLS_PER_THREAD,
            ..ChunkStart::default()
        };
        self.state_at_chunk_start = self.state;
    }

    /// Adds the entry of a call, and returns the call's ID.
    pub fn enter(&mut self, op: u16, time: u64, arguments: &[u64]) -> io::Result<u64> {
        self.push(op, time, arguments)?;
        self.state.last_call += 1;
        self.state.depth += 1;
        Ok(self.state.last_call)
    }

    /// Adds the exit of the innermost open call.
    pub fn exit(&mut self, op: u16, time: u64, results: &[u64]) -> io::Result<()> {
        self.push(op + EXIT, time, results)?;
        self.state.depth -= 1;
        Ok(())
    }

    /// Adds a record that neither enters nor leaves a call.
    pub fn push(&mut self, op: u16, time: u64, body: &[u64]) -> io::Result<()> {
        if self.words.len() + RECORD_HEAD_WORDS + body.len() > CHUNK_WORDS {
            self.flush()?;
        }
        record::push(&mut self.words, op, time, body);
        Ok(())
    }

    /// Writes the chunk, if it has any records, and starts the next.
    pub fn flush(&mut self) -> io::Result<()> {
        if let [_first_op, first_time, ..] = self.words[..] {
            self.file.events(Events {
                ring: self.state.thread,
                start: self.state_at_chunk_start.to_words().into(),
                ticks: first_time,
                compressed: false,
                data: self.encoder.encode(&self.words, first_time),
            })?;
            self.state.sequence += 1;
        }
        self.words.clear();
        self.state_at_chunk_start = self.state;
        Ok(())
    }
}
