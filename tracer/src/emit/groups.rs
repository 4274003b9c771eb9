//! Keeps the host's copy of a grouped GEMM's sizes.
//!
//! hipBLASLt builds a table of them in host memory, copies it to the GPU, and may free it. The
//! kernel gets only the address on the GPU. So an upload that looks like such a table is kept.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::sync::{Mutex, MutexGuard};

use crate::os::ErrnoGuard;
use crate::os::memory::{self, Readable};

/// The bytes that a table has for each problem: a word at its start, and then a record.
const BYTES_FOR_EACH: RangeInclusive<usize> = 92..=260;
/// The most bytes of a table, which is enough for 300 problems.
const TABLE_LIMIT: usize = 48 << 10;
/// The most tables that are kept.
const KEPT_LIMIT: usize = 64;
/// The top two bits of a launch's first argument, if the library made a table.
const LIBRARY_TABLE: u32 = 1;
/// Which word of those arguments is the table's address.
const ADDRESS_WORD: usize = 2;
/// Where the upper halves of the addresses of D and A are in a record.
const UPPER_HALVES: [usize; 2] = [20, 36];

/// Each table with its address on the GPU, the latest first.
type Tables = VecDeque<(u64, Vec<u8>)>;

/// Nobody waits for this lock: without it, the sizes only stay unknown.
static TABLES: Mutex<Tables> = Mutex::new(VecDeque::new());
/// Set when a table was uploaded and could not be kept. Any of the kept ones may then be out of date.
static HAS_MISSED_TABLE: AtomicBool = AtomicBool::new(false);

fn current_tables() -> Option<MutexGuard<'static, Tables>> {
    let mut tables = TABLES.try_lock().ok()?;
    if HAS_MISSED_TABLE.swap(false, AcqRel) {
        let _errno = ErrnoGuard::new();
        tables.clear();
    }
    Some(tables)
}

/// Whether an upload of this many bytes can be a table.
#[inline]
pub fn may_be_table(len: u64) -> bool {
    (*BYTES_FOR_EACH.start()..=TABLE_LIMIT).contains(&(len as usize))
}

/// Keeps an upload, if it looks like a table.
pub fn note_upload(destination: u64, source: u64, len: usize) {
    // The first problem starts at workgroup 0, and what follows is not 0.
    let start = memory::peek(source);
    if start as u32 != 0 || start == 0 {
        return;
    }
    let Some(bytes) = memory::copy(source, len).filter(|bytes| has_records(bytes)) else {
        return;
    };
    let Some(mut tables) = current_tables() else {
        HAS_MISSED_TABLE.store(true, Release);
        return;
    };
    tables.retain(|(address, _)| *address != destination);
    tables.truncate(KEPT_LIMIT - 1);
    tables.push_front((destination, bytes));
}

/// Whether, for some number of problems, the first record has addresses where it should.
fn has_records(bytes: &[u8]) -> bool {
    let is_of_an_address = |offset: usize| {
        let word = bytes.get(offset..).and_then(<[u8]>::first_chunk);
        word.is_some_and(|word| (1..1 << 16).contains(&u32::from_le_bytes(*word)))
    };
    let mut sizes = BYTES_FOR_EACH.filter(|each| bytes.len().is_multiple_of(*each));
    sizes.any(|each| {
        let first_record = bytes.len() / each * 4;
        UPPER_HALVES
            .iter()
            .all(|half| is_of_an_address(first_record + half))
    })
}

/// The address on the GPU of the table that a GEMM's arguments name, if the library made one.
pub fn table_address(arguments: &[u64]) -> Option<u64> {
    let first_argument = *arguments.first()? as u32;
    let address = *arguments.get(ADDRESS_WORD)?;
    (first_argument >> 30 == LIBRARY_TABLE).then_some(address)
}

/// Runs `job` on the table with this address, which is empty if it was not kept.
pub fn with_table(on_gpu: u64, job: impl FnOnce(&Readable)) {
    let tables = current_tables();
    let mut all = tables.iter().flat_map(|tables| tables.iter());
    match all.find(|(address, _)| *address == on_gpu) {
        Some((_, bytes)) => memory::with_bytes(bytes.as_ptr() as u64, bytes.len(), |table| {
            job(table.unwrap_or(Readable::EMPTY));
        }),
        None => job(Readable::EMPTY),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKSPACE: u64 = 0x7000_0000_0000;

    fn upload_table() {
        let mut table = [0u32; 25];
        table[1] = 64;
        for half in UPPER_HALVES {
            table[1 + half / 4] = 0x7f00;
        }
        note_upload(WORKSPACE, table.as_ptr() as u64, size_of_val(&table));
    }

    fn kept_len() -> usize {
        let mut len = 0;
        with_table(WORKSPACE, |table| len = table.len());
        len
    }

    #[test]
    fn a_table_is_forgotten_if_the_one_that_replaces_it_cannot_be_kept() {
        upload_table();
        assert_eq!(kept_len(), 100);

        with_table(WORKSPACE, |_while_locked| upload_table());
        assert_eq!(kept_len(), 0);
    }
}
