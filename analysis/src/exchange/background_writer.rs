//! Writes a file on a thread of its own, while the caller makes the next bytes.

use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

const BLOCK_CAPACITY: usize = 1 << 20;
/// A block counts as full with this much room left, so that the event that fills it seldom makes
/// it grow.
const BLOCK_HEADROOM: usize = 64 << 10;
/// How many blocks there are beside the caller's. They are all made at the start, so the memory
/// that an export needs does not depend on how fast the disk is, or on how threads are scheduled.
const SPARE_BLOCKS: usize = 4;

/// Whether a block has enough bytes to be handed to [`BackgroundWriter::write_block`].
#[inline]
pub fn is_full(block: &[u8]) -> bool {
    block.len() > BLOCK_CAPACITY - BLOCK_HEADROOM
}

/// A file that is written in blocks, which go to a thread when full and come back empty.
pub struct BackgroundWriter {
    full_blocks: Sender<Vec<u8>>,
    empty_blocks: Receiver<Vec<u8>>,
    /// It is `None` once the thread's error has been returned.
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl BackgroundWriter {
    /// Starts the thread.
    pub fn new(mut file: File) -> io::Result<Self> {
        let (full_blocks, blocks_to_write) = channel::<Vec<u8>>();
        let (written_blocks, empty_blocks) = channel();
        for _ in 0..SPARE_BLOCKS {
            let block = Vec::with_capacity(BLOCK_CAPACITY);
            written_blocks.send(block).map_err(io::Error::other)?;
        }

        let thread = thread::Builder::new().spawn(move || {
            for mut block in blocks_to_write {
                file.write_all(&block)?;
                block.clear();
                // This fails only if the export has been given up, and needs no more blocks.
                let _ = written_blocks.send(block);
            }
            Ok(())
        })?;
        Ok(Self {
            full_blocks,
            empty_blocks,
            thread: Some(thread),
        })
    }

    /// Takes a block to write, and leaves an empty one in its place. It waits if none is free.
    ///
    /// An error may be that of an earlier block.
    pub fn write_block(&mut self, block: &mut Vec<u8>) -> io::Result<()> {
        if self.full_blocks.send(mem::take(block)).is_ok()
            && let Ok(empty) = self.empty_blocks.recv()
        {
            *block = empty;
            return Ok(());
        }
        // The channels close only when the thread ends, and it ends early only with an error.
        join(self.thread.take())
    }

    /// Takes the last block, and waits until all are written.
    pub fn finish(self, last_block: Vec<u8>) -> io::Result<()> {
        // This fails only if the thread has ended with an error, which `join` returns.
        let _ = self.full_blocks.send(last_block);
        drop(self.full_blocks);
        join(self.thread)
    }
}

fn join(thread: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    match thread.map(JoinHandle::join) {
        Some(Ok(written)) => written,
        _ => Err(io::Error::other("the file's writer has stopped")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full_disk() -> BackgroundWriter {
        let device = File::options().write(true).open("/dev/full").unwrap();
        BackgroundWriter::new(device).unwrap()
    }

    #[test]
    fn blocks_are_written_in_order() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = BackgroundWriter::new(file.reopen().unwrap()).unwrap();
        let mut block = Vec::new();
        for number in 0..100 {
            block.push(number);
            writer.write_block(&mut block).unwrap();
        }
        writer.finish(vec![100]).unwrap();

        let expected: Vec<u8> = (0..=100).collect();
        assert_eq!(std::fs::read(file.path()).unwrap(), expected);
    }

    #[test]
    fn an_error_in_the_last_block_is_returned() {
        let error = full_disk().finish(vec![1]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }

    #[test]
    fn an_error_is_returned_at_the_latest_when_the_spare_blocks_run_out() {
        let mut writer = full_disk();
        let error = (0..=SPARE_BLOCKS).find_map(|_| writer.write_block(&mut vec![1]).err());
        assert_eq!(error.unwrap().kind(), io::ErrorKind::StorageFull);
    }
}
