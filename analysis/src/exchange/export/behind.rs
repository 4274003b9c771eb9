//! Writes a file on a thread of its own, while the next bytes are made.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{Builder, JoinHandle};

/// How many bytes are worth handing over.
pub const BLOCK_LEN: usize = 1 << 20;
const DEPTH: usize = 4;

pub struct Behind {
    full: SyncSender<Vec<u8>>,
    spent: Receiver<Vec<u8>>,
    writer: Option<JoinHandle<io::Result<()>>>,
}

fn outcome(writer: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    let ended = writer.and_then(|writer| writer.join().ok());
    ended.unwrap_or_else(|| Err(io::Error::other("the file's writer has stopped")))
}

impl Behind {
    pub fn new(mut file: File) -> io::Result<Self> {
        let ((full, blocks), (give_back, spent)) = (sync_channel::<Vec<u8>>(DEPTH), channel());
        let write =
            move |block: Vec<u8>| file.write_all(&block).map(|()| _ = give_back.send(block));
        let writer = Builder::new().spawn(move || blocks.into_iter().try_for_each(write))?;
        Ok(Self {
            full,
            spent,
            writer: Some(writer),
        })
    }

    /// Takes a block, and leaves an empty one.
    pub fn put(&mut self, block: &mut Vec<u8>) -> io::Result<()> {
        let full = std::mem::replace(block, self.spent.try_recv().unwrap_or_default());
        block.clear();
        self.full
            .send(full)
            .or_else(|_| outcome(self.writer.take()))
    }

    /// Takes the last block, and waits until all are written.
    pub fn finish(mut self, mut block: Vec<u8>) -> io::Result<()> {
        self.put(&mut block)?;
        drop(self.full);
        outcome(self.writer)
    }
}
