//! Sorts more than fits in memory: batches are sorted into a file that has no name, and then merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most memory that one batch takes.
const BATCH_LEN: usize = 48 << 20;
const WRITE_BUFFER_LEN: usize = 1 << 20;
/// Each batch has such a buffer while they are merged.
const READ_BUFFER_LEN: usize = 32 << 10;

/// An item of the batch that is being filled.
struct Held<const WORDS: usize> {
    key: [u64; WORDS],
    /// Where its coded value is.
    place: Range<u32>,
}

/// Takes values of the type `T`, with keys of `WORDS` words. Those with equal keys keep their order.
pub struct Sorter<T, const WORDS: usize> {
    file: File,
    batch_len: usize,
    held: Vec<Held<WORDS>>,
    values: Vec<u8>,
    /// Where in the file each sorted batch is.
    batches: Vec<Range<u64>>,
    count: u64,
    holds: PhantomData<T>,
}

/// Without this, a full disk would seem to be a fault of the file that was being read.
fn scratch_error(cause: io::Error) -> io::Error {
    io::Error::other(format!("cannot write the import's scratch files: {cause}"))
}

impl<T: Serialize + DeserializeOwned, const WORDS: usize> Sorter<T, WORDS> {
    /// Its file is on the disk of `folder`.
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(folder).map_err(scratch_error)?,
            batch_len: BATCH_LEN,
            held: Vec::new(),
            values: Vec::new(),
            batches: Vec::new(),
            count: 0,
            holds: PhantomData,
        })
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn push(&mut self, key: [u64; WORDS], value: &T) -> io::Result<()> {
        let start = self.values.len() as u32;
        rmp_serde::encode::write(&mut self.values, value).map_err(io::Error::other)?;
        let place = start..self.values.len() as u32;
        self.held.push(Held { key, place });
        self.count += 1;

        if size_of_val(&self.held[..]) + self.values.len() >= self.batch_len {
            self.write_batch().map_err(scratch_error)?;
        }
        Ok(())
    }

    fn write_batch(&mut self) -> io::Result<()> {
        self.held
            .sort_unstable_by_key(|held| (held.key, held.place.start));

        let mut out = BufWriter::with_capacity(WRITE_BUFFER_LEN, &self.file);
        let start = out.stream_position()?;
        for Held { key, place } in self.held.drain(..) {
            let value = &self.values[place.start as usize..place.end as usize];
            out.write_all(key.map(u64::to_le_bytes).as_flattened())?;
            out.write_all(&(value.len() as u32).to_le_bytes())?;
            out.write_all(value)?;
        }
        self.batches.push(start..out.stream_position()?);
        self.values.clear();
        Ok(())
    }

    pub fn into_sorted(mut self) -> io::Result<Sorted<T, WORDS>> {
        self.write_batch().map_err(scratch_error)?;
        let file = Rc::new(self.file);
        let mut sorted = Sorted {
            batches: Vec::new(),
            next_keys: BinaryHeap::new(),
            value: Vec::new(),
            holds: PhantomData,
        };
        for (index, unread) in self.batches.into_iter().enumerate() {
            let file = file.clone();
            let batch = BufReader::with_capacity(READ_BUFFER_LEN, Batch { file, unread });
            sorted.batches.push(batch);
            sorted.read_key(index)?;
        }
        Ok(sorted)
    }
}

/// One sorted part of the file.
struct Batch {
    file: Rc<File>,
    unread: Range<u64>,
}

impl Read for Batch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.unread.end - self.unread.start;
        let wanted = left.min(buffer.len() as u64) as usize;
        let count = self
            .file
            .read_at(&mut buffer[..wanted], self.unread.start)?;
        self.unread.start += count as u64;
        Ok(count)
    }
}

/// The items of a [`Sorter`], in order.
pub struct Sorted<T, const WORDS: usize> {
    batches: Vec<BufReader<Batch>>,
    /// The next key of each batch that has one, with the batch's index.
    next_keys: BinaryHeap<Reverse<([u64; WORDS], usize)>>,
    value: Vec<u8>,
    holds: PhantomData<T>,
}

impl<T: DeserializeOwned, const WORDS: usize> Sorted<T, WORDS> {
    pub fn take_next(&mut self) -> io::Result<Option<([u64; WORDS], T)>> {
        let Some(Reverse((key, index))) = self.next_keys.pop() else {
            return Ok(None);
        };
        let batch = &mut self.batches[index];
        let mut len = [0; size_of::<u32>()];
        batch.read_exact(&mut len)?;
        self.value.resize(u32::from_le_bytes(len) as usize, 0);
        batch.read_exact(&mut self.value)?;

        self.read_key(index)?;
        let value = rmp_serde::from_slice(&self.value).map_err(io::Error::other)?;
        Ok(Some((key, value)))
    }

    fn read_key(&mut self, index: usize) -> io::Result<()> {
        let batch = &mut self.batches[index];
        if batch.fill_buf()?.is_empty() {
            return Ok(());
        }
        let mut words = [[0; size_of::<u64>()]; WORDS];
        batch.read_exact(words.as_flattened_mut())?;
        let key = words.map(u64::from_le_bytes);
        self.next_keys.push(Reverse((key, index)));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_batches_merge_as_a_stable_sort_would_order_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sorter = Sorter::new(&std::env::temp_dir()).unwrap();
        sorter.batch_len = 2000;
        let mut expected = Vec::new();
        for number in 0..3000 {
            let key = [random.u64(..5), random.u64(..9)];
            let value = number.to_string();
            sorter.push(key, &value).unwrap();
            expected.push((key, value));
        }
        expected.sort_by_key(|(key, _)| *key);

        assert!(sorter.batches.len() > 20);
        let mut sorted = sorter.into_sorted().unwrap();
        let found = std::iter::from_fn(|| sorted.take_next().unwrap());
        assert_eq!(Vec::from_iter(found), expected);
    }
}
