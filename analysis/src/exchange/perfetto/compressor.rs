//! Compresses blocks of packets on all cores, and writes each as one packet of the file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZero;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{mem, thread};

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::fields::{trace, trace_packet};
use crate::exchange::protobuf::Message;

/// Perfetto wants a compressed packet to have less than 512 KiB.
const BLOCK_LEN: usize = 256 << 10;
/// The lowest level that fits its codes to the data.
const LEVEL: Compression = Compression::new(2);
/// One walk cannot keep more threads busy.
const THREAD_LIMIT: usize = 3;
const BLOCKS_FOR_EACH_THREAD: usize = 3;

/// Whether a block has enough bytes to be handed to [`Compressor::write_block`].
#[inline]
pub fn is_full(block: &[u8]) -> bool {
    block.len() >= BLOCK_LEN
}

/// What a thread has made of a block.
struct Done {
    packet: io::Result<Vec<u8>>,
    /// The block itself, to be used again.
    spent: Vec<u8>,
}

/// One thread. It ends when this is dropped.
struct Worker {
    blocks: Sender<Vec<u8>>,
    done: Receiver<Done>,
}

impl Worker {
    fn start() -> io::Result<Self> {
        let (blocks, blocks_to_compress) = channel::<Vec<u8>>();
        let (deliver, done) = channel();
        thread::Builder::new().spawn(move || {
            for mut spent in blocks_to_compress {
                let packet = packet_of(&spent);
                spent.clear();
                // This fails only if the export has been given up.
                let _ = deliver.send(Done { packet, spent });
            }
        })?;
        Ok(Self { blocks, done })
    }
}

fn packet_of(block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), LEVEL);
    encoder.write_all(block)?;
    let compressed = encoder.finish()?;

    let mut file = Message::default();
    file.nested(trace::PACKET, |packet| {
        packet.data(trace_packet::COMPRESSED_PACKETS, &compressed);
    });
    Ok(file.bytes)
}

/// A file of compressed packets. The threads take its blocks in turn.
pub struct Compressor {
    file: File,
    workers: Vec<Worker>,
    next_worker: usize,
    /// The worker of each block that is not written yet, the oldest first.
    unwritten: VecDeque<usize>,
}

impl Compressor {
    /// Starts the threads.
    pub fn new(file: File) -> io::Result<Self> {
        let core_count = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = (0..core_count.min(THREAD_LIMIT)).map(|_| Worker::start());
        Ok(Self {
            file,
            workers: workers.collect::<io::Result<_>>()?,
            next_worker: 0,
            unwritten: VecDeque::new(),
        })
    }

    /// Takes a block of whole packets, and leaves an empty one in its place.
    pub fn write_block(&mut self, block: &mut Vec<u8>) -> io::Result<()> {
        let sent = self.workers[self.next_worker].blocks.send(mem::take(block));
        sent.map_err(io::Error::other)?;
        self.unwritten.push_back(self.next_worker);
        self.next_worker = (self.next_worker + 1) % self.workers.len();

        if self.unwritten.len() > BLOCKS_FOR_EACH_THREAD * self.workers.len()
            && let Some(oldest) = self.unwritten.pop_front()
        {
            *block = self.write_next_of(oldest)?;
        }
        Ok(())
    }

    /// Takes the last block, and waits until all are written.
    pub fn finish(mut self, last_block: &mut Vec<u8>) -> io::Result<()> {
        if !last_block.is_empty() {
            self.write_block(last_block)?;
        }
        while let Some(oldest) = self.unwritten.pop_front() {
            self.write_next_of(oldest)?;
        }
        Ok(())
    }

    /// Waits for a worker's next packet and writes it. Returns the spent block.
    fn write_next_of(&mut self, worker: usize) -> io::Result<Vec<u8>> {
        let done = self.workers[worker].done.recv().map_err(io::Error::other)?;
        self.file.write_all(&done.packet?)?;
        Ok(done.spent)
    }
}
